package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestWhatTheAPIServerFillsInOrReencodesIsNoOverride(t *testing.T) {
	for _, c := range []struct {
		kind, desired, stored string
		overridden            bool
	}{
		{"Secret", `"data": {"a": "YWJj\nZGVm\n"}`, `"data": {"a": "YWJjZGVm"}`, false},
		{"Secret", `"data": {"a": "YWJj\nZGVm\n"}`, `"data": {"a": "YWJj"}`, true},
		{"ConfigMap", `"binaryData": {"a": "YWJj\r\n"}`, `"binaryData": {"a": "YWJj"}`, false},
		{"ConfigMap", `"data": {"a": "text\n"}`, `"data": {"a": "text"}`, true},
		{"ConfigMap", `"data": {"a": ""}`, `"data": {"a": "text"}`, true},
		{"Service", `"spec": {"clusterIP": ""}`, `"spec": {"clusterIP": "10.0.0.7"}`, false},
		{"Service", `"spec": {"ports": [{"nodePort": 0}]}`, `"spec": {"ports": [{"nodePort": 30007}]}`, false},
		{"ReplicationController", `"spec": {"replicas": 0}`, `"spec": {"replicas": 1}`, true},
	} {
		parse := func(content string) *unstructured.Unstructured {
			obj := &unstructured.Unstructured{}
			require.NoError(t, obj.UnmarshalJSON([]byte(`{"apiVersion": "v1", "kind": "`+c.kind+`", `+content+`}`)))
			return obj
		}
		assert.Equal(t, c.overridden, len(overrides(parse(c.stored), parse(c.desired))) > 0, c.desired)
	}
}
