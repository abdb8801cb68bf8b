package olm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/core/text"
)

const maxReasons = 5

type (
	definition = apiextensionsv1.CustomResourceDefinition
	crdVersion = apiextensionsv1.CustomResourceDefinitionVersion
)

// Risk is a change to a CRD that can harm stored objects. Whether it does depends on the objects.
type Risk struct {
	// Change says what the new CRD no longer takes.
	Change string
	// Kind is the version in which to read the objects. It is empty if the change is unsafe whatever is stored, or if
	// the objects cannot be read.
	Kind schema.GroupVersionKind
	// RemovesVersion is set if a version goes in which objects may be stored.
	RemovesVersion bool
	// before and after are nil if every object is at risk.
	before, after *crd.Schema
}

// Harm says what the change would do to an object, or returns "". It repeats none of the object's values.
func (r Risk) Harm(ctx context.Context, stored *unstructured.Unstructured) string {
	if r.after == nil {
		return r.Change
	}
	var harms []string
	for _, fault := range r.before.Harm(ctx, r.after, stored.Object) {
		harms = append(harms, strings.TrimPrefix(fault.Field+": ", ": ")+strings.TrimSuffix(fault.Cause, ".")+".")
	}
	return summarize(harms)
}

func summarize(sentences []string) string {
	var shown []string
	for _, sentence := range sentences[:min(len(sentences), maxReasons)] {
		shown = append(shown, text.Line(sentence, 300))
	}
	if rest := len(sentences) - maxReasons; rest > 0 {
		shown = append(shown, fmt.Sprintf("And %d more.", rest))
	}
	return strings.Join(shown, " ")
}

// CRDRisks returns the changes by which next could lose or invalidate objects stored under live.
func CRDRisks(live, next *unstructured.Unstructured) ([]Risk, error) {
	var u crdUpgrade
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &u.before); err != nil {
		return nil, fmt.Errorf("read the live CRD %s: %w", live.GetName(), err)
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(next.Object, &u.after); err != nil {
		return nil, fmt.Errorf("read the new CRD %s: %w", next.GetName(), err)
	}
	const immutable = "The %s changes from %s to %s, which Kubernetes does not allow."
	if from, to := u.before.Spec.Scope, u.after.Spec.Scope; from != to {
		return []Risk{{Change: fmt.Sprintf(immutable, "scope", from, to)}}, nil
	}
	if from, to := u.before.Spec.Names.Kind, u.after.Spec.Names.Kind; from != to {
		return []Risk{{Change: fmt.Sprintf(immutable, "kind", from, to)}}, nil
	}
	for _, old := range u.before.Spec.Versions {
		u.compareVersion(old)
	}
	return u.risks, nil
}

// StoredVersions returns status.storedVersions for a new CRD: its storage version, and the old ones that it still has.
func StoredVersions(next *unstructured.Unstructured, old []string) (kept []string) {
	field, _, _ := unstructured.NestedFieldNoCopy(next.Object, "spec", "versions")
	versions, _ := field.([]any)
	for _, entry := range versions {
		version, _ := entry.(map[string]any)
		if name, _ := version["name"].(string); version["storage"] == true || slices.Contains(old, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

// crdUpgrade collects the risks of replacing one CRD with another.
type crdUpgrade struct {
	before, after definition
	risks         []Risk
}

func (u *crdUpgrade) compareVersion(old crdVersion) {
	stored := old.Storage || slices.Contains(u.before.Status.StoredVersions, old.Name)
	kept := findVersion(&u.after, func(v crdVersion) bool { return v.Name == old.Name })
	switch {
	case kept == nil && stored:
		// The API does not tell in which version an object is stored.
		change := fmt.Sprintf("The version %s is removed, but objects may be stored in it. "+
			"Migrate them, and take it out of the CRD's status.storedVersions.", old.Name)
		u.risks = append(u.risks, Risk{Change: change, Kind: u.readable(old), RemovesVersion: true})
		return
	case kept != nil && (stored || old.Served && kept.Served):
		u.compare("In "+old.Name, old, kept)
	}
	// Without a webhook, an object moves to the storage version as it is, and loses what does not fit there.
	storage := findVersion(&u.after, isStorage)
	if stored && storage != nil && old.Name != storage.Name && !converts(&u.after) && !u.movesAlreadyTo(storage) {
		u.compare("From "+old.Name+" to the storage version "+storage.Name+", with no conversion webhook", old, storage)
	}
}

func (u *crdUpgrade) movesAlreadyTo(storage *crdVersion) bool {
	was := findVersion(&u.before, isStorage)
	return !converts(&u.before) && was != nil && was.Name == storage.Name
}

func (u *crdUpgrade) compare(where string, old crdVersion, next *crdVersion) {
	from, to := schemaOf(&old), schemaOf(next)
	reasons := compareSchemas(where, from, to)
	if u.before.Spec.PreserveUnknownFields && !u.after.Spec.PreserveUnknownFields {
		reasons = append(reasons,
			"spec.preserveUnknownFields is turned off, so stored fields that the schema lacks would be dropped.")
	}
	if len(reasons) == 0 {
		return
	}
	risk := Risk{Change: summarize(reasons), Kind: u.readable(old)}
	before, oldErr := crd.Compile(from)
	after, newErr := crd.Compile(to)
	// An object that is read in another version does not show what it holds in this one.
	if old.Served && oldErr == nil && newErr == nil {
		risk.before, risk.after = before, after
	}
	u.risks = append(u.risks, risk)
}

// readable returns the version if it is served, or else another that is, or else nothing.
func (u *crdUpgrade) readable(version crdVersion) schema.GroupVersionKind {
	served := &version
	if !version.Served {
		served = findVersion(&u.before, func(v crdVersion) bool { return v.Served })
	}
	if served == nil {
		return schema.GroupVersionKind{}
	}
	return schema.GroupVersionKind{Group: u.before.Spec.Group, Version: served.Name, Kind: u.before.Spec.Names.Kind}
}

func schemaOf(version *crdVersion) *props {
	if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
		return anything
	}
	return version.Schema.OpenAPIV3Schema
}

func isStorage(version crdVersion) bool { return version.Storage }

func findVersion(of *definition, matches func(crdVersion) bool) *crdVersion {
	if at := slices.IndexFunc(of.Spec.Versions, matches); at >= 0 {
		return &of.Spec.Versions[at]
	}
	return nil
}

func converts(d *definition) bool {
	return d.Spec.Conversion != nil && d.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}
