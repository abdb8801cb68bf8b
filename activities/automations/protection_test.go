package automations

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

func TestProtectByDefaultHoldsUndosOnlyForPawlsOwnKinds(t *testing.T) {
	for matched, held := range map[v1alpha1.MatchedObject]bool{
		{Group: "pawl.dev", Kind: "Cluster"}:           true,
		{Group: "pawl.dev", Kind: "Tenant"}:            true,
		{Group: "postgresql.cnpg.io", Kind: "Cluster"}: false,
		{Kind: "Namespace"}:                            false,
	} {
		j := &job{
			Systems: &Systems{Settings: settings.Settings{ProtectByDefault: true}},
			run:     &v1alpha1.AutomationRun{Spec: v1alpha1.AutomationRunSpec{Object: matched}},
			object:  &unstructured.Unstructured{},
		}
		_, err := j.holdForObject()
		assert.Equal(t, held, step.HasReason(err, string(object.Protected)), matched)
	}
}
