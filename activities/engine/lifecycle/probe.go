package lifecycle

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/step"
)

// TryRecord creates a ConfigMap and a Secret in the system namespace, as a dry run. Every object needs those for its
// record and backup, so whatever refuses them stops all work: missing rights, a full quota or a webhook that is down.
func (a *Activities) TryRecord(ctx context.Context) (step.Result, error) {
	for _, kind := range []string{"ConfigMap", "Secret"} {
		obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind}}
		obj.SetNamespace(a.Settings.SystemNamespace)
		obj.SetName("pawl-probe")
		if _, err := a.Kube.CreateObject(ctx, obj, metav1.DryRunAll); err != nil {
			return step.Result{}, err
		}
	}
	return step.Result{}, nil
}
