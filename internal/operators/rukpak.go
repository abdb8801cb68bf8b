package operators

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// BundleDeployments are the versions of RukPak's kind, the newest first.
var BundleDeployments = []schema.GroupVersionKind{
	{Group: "core.rukpak.io", Version: "v1alpha2", Kind: "BundleDeployment"},
	{Group: "core.rukpak.io", Version: "v1alpha1", Kind: "BundleDeployment"},
}

// BundleDeployment returns the object that hands a release to RukPak. It is named after the package.
func (r Release) BundleDeployment(kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	source := map[string]any{"type": "image", "image": map[string]any{"ref": r.Image}}
	spec := map[string]any{"provisionerClassName": "core-rukpak-io-registry", "source": source}
	switch {
	case len(r.Placement.Watch) > 0:
		return nil, errors.New("RukPak ignores spec.watchNamespaces, and gives the operator its rights " +
			"in the whole cluster: leave the field out, or use the installer Direct")
	case kind == BundleDeployments[0]:
		spec["installNamespace"] = r.Placement.Namespace
	case r.Placement.Namespace != Label(r.Package)+"-system":
		return nil, errors.New("the cluster's RukPak is v1alpha1, which chooses the namespaces itself: " +
			"leave out spec.installNamespace")
	default:
		spec = map[string]any{"provisionerClassName": "core-rukpak-io-plain", "template": map[string]any{"spec": spec}}
	}
	deployment := Entry{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: Label(r.Package)}.Object()
	deployment.Object["spec"] = spec
	return deployment, nil
}

// WatchedAs returns the kind under which a version of BundleDeployment is watched, since a cluster may serve either.
func WatchedAs(kind schema.GroupVersionKind) string {
	return kind.Kind + "." + kind.Version + "." + kind.Group
}

// Watch is object.Watch for an object of a package.
func Watch(live *unstructured.Unstructured) v1alpha1.WatchedObject {
	watched := object.Watch(live)
	if kind := live.GroupVersionKind(); kind.Group == BundleDeployments[0].Group {
		watched.Kind = WatchedAs(kind)
	}
	return watched
}
