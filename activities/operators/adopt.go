package operators

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/operators"
)

// installerPrefixes start the labels and annotations by which OLM and other installers find what to delete, and by
// which other controllers find where to inject their certificates.
var installerPrefixes = []string{
	"olm.", "operators.coreos.com/", "core.rukpak.io/", "package-operator.run/", "meta.helm.sh/",
	"cert-manager.io/inject-", "service.beta.openshift.io/inject-cabundle",
}

func (j *packageJob) adopts(live *unstructured.Unstructured) bool {
	return j.object.Spec.CreationPolicy == v1alpha1.CreationPolicyAdopt && object.OwnerOf(live) == ""
}

// adopt takes a live object from its former installer, if the Operator asks for that. The caller writes its content.
func (j *packageJob) adopt(ctx context.Context, live *unstructured.Unstructured) error {
	if !j.adopts(live) {
		return nil
	}
	if err := j.fence(ctx); err != nil {
		return err
	}
	for _, field := range []string{"labels", "annotations"} {
		marks, _, _ := unstructured.NestedStringMap(live.Object, "metadata", field)
		for key := range marks {
			if slices.ContainsFunc(installerPrefixes, func(p string) bool { return strings.HasPrefix(key, p) }) {
				unstructured.RemoveNestedField(live.Object, "metadata", field, key)
			}
		}
	}
	live.SetOwnerReferences(nil)
	object.Mark(live, operators.Owner(j.pkg), object.ManagedAsObject)
	result, err := j.owned.Rewrite(ctx, live, "adopted")
	j.result.Add(result)
	return err
}
