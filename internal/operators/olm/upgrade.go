package olm

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/internal/core/text"
)

const maxReasons = 10

type definition = apiextensionsv1.CustomResourceDefinition

// CheckCRDUpgrade gives the reasons for which next would lose or invalidate what is stored under live. None means that it is safe.
// It judges by the schemas, and so by what could be stored.
func CheckCRDUpgrade(live, next *unstructured.Unstructured) ([]string, error) {
	var before, after definition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &before); err != nil {
		return nil, fmt.Errorf("read the live CRD %s: %w", live.GetName(), err)
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(next.Object, &after); err != nil {
		return nil, fmt.Errorf("read the new CRD %s: %w", next.GetName(), err)
	}
	reasons := upgradeReasons(&before, &after)
	if rest := len(reasons) - maxReasons; rest > 0 {
		reasons = append(reasons[:maxReasons], fmt.Sprintf("And %d more.", rest))
	}
	for i, reason := range reasons {
		reasons[i] = text.Line(reason, 400)
	}
	return reasons, nil
}

func upgradeReasons(before, after *definition) []string {
	var reasons []string
	if before.Spec.Scope != after.Spec.Scope {
		reasons = append(reasons, fmt.Sprintf("The scope changes from %s to %s, so stored objects could not be found.", before.Spec.Scope, after.Spec.Scope))
	}
	if before.Spec.Names.Kind != after.Spec.Names.Kind {
		reasons = append(reasons, fmt.Sprintf("The kind changes from %s to %s, which stored objects do not have.", before.Spec.Names.Kind, after.Spec.Names.Kind))
	}
	if before.Spec.PreserveUnknownFields && !after.Spec.PreserveUnknownFields {
		reasons = append(reasons, "spec.preserveUnknownFields is turned off, so stored fields that the schema lacks would be dropped.")
	}
	storage := storageVersion(after)
	// Without a webhook, an object moves to the storage version as it is, and loses what does not fit there.
	movesAsItIs := storage != nil && !converts(after) && (converts(before) || storageVersion(before) == nil || storageVersion(before).Name != storage.Name)
	for _, old := range before.Spec.Versions {
		stored := old.Storage || slices.Contains(before.Status.StoredVersions, old.Name)
		kept := slices.IndexFunc(after.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == old.Name })
		switch {
		case kept < 0 && stored:
			reasons = append(reasons, fmt.Sprintf("The version %s is removed, but objects may be stored in it. Migrate them, and take it out of the CRD's status.storedVersions.", old.Name))
			continue
		case kept >= 0 && (stored || old.Served && after.Spec.Versions[kept].Served):
			reasons = append(reasons, compareSchemas("In "+old.Name, old.Schema, after.Spec.Versions[kept].Schema)...)
		}
		if stored && movesAsItIs && old.Name != storage.Name {
			reasons = append(reasons, compareSchemas(fmt.Sprintf("From %s to the storage version %s, with no conversion webhook", old.Name, storage.Name), old.Schema, storage.Schema)...)
		}
	}
	return reasons
}

func storageVersion(crd *definition) *apiextensionsv1.CustomResourceDefinitionVersion {
	for i, version := range crd.Spec.Versions {
		if version.Storage {
			return &crd.Spec.Versions[i]
		}
	}
	return nil
}

func converts(crd *definition) bool {
	return crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}
