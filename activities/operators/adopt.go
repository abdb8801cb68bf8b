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

// By these, OLM finds what to delete with its own objects, and other programs what to put their certificates in.
var formerMarks = []string{
	"olm.", "operators.coreos.com/", "core.rukpak.io/", "package-operator.run/", "meta.helm.sh/",
	"cert-manager.io/inject-", "service.beta.openshift.io/inject-cabundle",
}

func isFormerMark(key string) bool {
	return slices.ContainsFunc(formerMarks, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func (j *job) adopts(live *unstructured.Unstructured) bool {
	return j.object.Spec.CreationPolicy == v1alpha1.CreationPolicyAdopt && object.OwnerOf(live) == ""
}

// adopt frees a live object from whoever installed it, if the Operator asks for that. Its content is written next, as in an upgrade.
func (j *job) adopt(ctx context.Context, live *unstructured.Unstructured) error {
	if !j.adopts(live) {
		return nil
	}
	if err := j.fence(ctx); err != nil {
		return err
	}
	for _, field := range []string{"labels", "annotations"} {
		marks, _, _ := unstructured.NestedStringMap(live.Object, "metadata", field)
		for key := range marks {
			if isFormerMark(key) {
				unstructured.RemoveNestedField(live.Object, "metadata", field, key)
			}
		}
	}
	live.SetOwnerReferences(nil)
	object.Mark(live, operators.Owner(j.pkg), object.ManagedAsObject)
	did, err := j.owned.Rewrite(ctx, live, "adopted")
	j.did.Add(did)
	return err
}
