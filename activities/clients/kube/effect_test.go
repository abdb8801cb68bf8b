package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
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
		{"ResourceQuota", `"spec": {"hard": {"a": 0.5, "b": "1024Mi", "c": 0, "d": "100u", "e": "1e3", "f": "1024"}}`,
			`"spec": {"hard": {"a": "500m", "b": "1Gi", "c": "0", "d": "1m", "e": "1k", "f": "1Ki"}}`, false},
		{"ResourceQuota", `"spec": {"hard": {"pods": 0}}`, `"spec": {"hard": {"pods": "10"}}`, true},
		{"ResourceQuota", `"spec": {"hard": {"memory": "1G"}}`, `"spec": {"hard": {"memory": "1Gi"}}`, true},
		{"ConfigMap", `"data": {"a": "1000m"}`, `"data": {"a": "1"}`, true},
		{"Thing", `"spec": {"a": "90m", "b": "2030-01-01T01:00:00+01:00"}`,
			`"spec": {"a": "1h30m0s", "b": "2030-01-01T00:00:00Z"}`, false},
		{"Thing", `"spec": {"a": "1e-999999999"}`, `"spec": {"a": "1m"}`, true},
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

func TestValueThatAdmissionForcesOnANewObjectFailsIfAUserAskedForAnother(t *testing.T) {
	const (
		policy     = "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy"
		binding    = "apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding"
		deployment = "apiVersion: apps/v1, kind: Deployment"
		service    = "apiVersion: v1, kind: Service"
		custom     = "apiVersion: example.com/v1, kind: Thing"
		managed    = `metadata: {managedFields: [{manager: other, fieldsV1: {"f:subjects": {}}}]}, `
	)
	applied, owned, manifest := Policy{ServerSide: &ServerSide{}}, Policy{}, Policy{Manifest: true}
	for name, c := range map[string]struct {
		policy                       Policy
		kind, desired, stored, field string
	}{
		"another subject":            {applied, binding, `subjects: [{name: a}]`, `subjects: [{name: b}]`, "subjects[0].name"},
		"one more subject":           {applied, binding, `subjects: [{name: a}]`, `subjects: [{name: b}, {name: a}]`, "subjects"},
		"a subject less":             {owned, binding, `subjects: [{name: a}]`, `subjects: []`, "subjects[0].name"},
		"another manager's subjects": {applied, binding, `roleRef: {}`, managed + `subjects: [{name: b}]`, ""},
		"a rule in a default-deny":   {applied, policy, `spec: {}`, `spec: {ingress: [{}]}`, "spec.ingress"},
		"fewer pods": {applied, policy, `spec: {podSelector: {}}`, `spec: {podSelector: {matchLabels: {a: b}}}`,
			"spec.podSelector.matchLabels"},
		"two subjects of one name": {applied, binding,
			`subjects: [{name: a, namespace: p, apiGroup: ""}, {name: a, namespace: q, apiGroup: ""}]`,
			`subjects: [{name: a, namespace: p}, {name: a, namespace: q}]`, ""},
		"wrapped base64":                  {applied, custom, `spec: {caBundle: "YWJj\nZGVm\n"}`, `spec: {caBundle: YWJjZGVm}`, ""},
		"a Service's type":                {applied, service, `spec: {type: NodePort}`, `spec: {type: ClusterIP}`, "spec.type"},
		"a feature that is off":           {applied, service, `spec: {trafficDistribution: PreferClose}`, `spec: {}`, ""},
		"a custom value":                  {owned, custom, `spec: {instances: 3}`, `spec: {instances: 1}`, "spec.instances"},
		"a removed value":                 {applied, custom, `spec: {tls: true}`, `spec: {}`, "spec.tls"},
		"a field that an older CRD lacks": {owned, custom, `spec: {tls: true}`, `spec: {}`, ""},
		"an addition":                     {applied, custom, `spec: {hosts: [a]}`, `spec: {hosts: [b, a], port: 1}`, ""},
		"a mirror":                        {applied, custom, `spec: {imageName: a}`, `spec: {imageName: mirror/a}`, ""},
		"a pod template": {applied, deployment, `spec: {template: {spec: {priorityClassName: a}}}`,
			`spec: {template: {spec: {priorityClassName: b}}}`, ""},
		"a user's Deployment":    {applied, deployment, `spec: {paused: true}`, `spec: {paused: false}`, "spec.paused"},
		"Pawl's Deployment":      {owned, deployment, `spec: {minReadySeconds: 1}`, `spec: {minReadySeconds: 5}`, ""},
		"an operator's Service":  {manifest, service, `spec: {type: NodePort}`, `spec: {type: ClusterIP}`, ""},
		"an operator's replicas": {manifest, deployment, `spec: {replicas: 2}`, `spec: {replicas: 1}`, "spec.replicas"},
	} {
		parse := func(content string) *unstructured.Unstructured {
			obj := &unstructured.Unstructured{}
			require.NoError(t, yaml.Unmarshal([]byte("{"+c.kind+", "+content+"}"), obj))
			return obj
		}
		err := new(Client).checkEffect(t.Context(), Write{Policy: c.policy, Desired: parse(c.desired)}, parse(c.stored))
		if c.field == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, "has not stored "+c.field+" as", name)
		}
	}
}
