package operators

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/catalog"
)

// prepare returns the release for a choice, if it passes all checks.
func (j *packageJob) prepare(ctx context.Context, choice operators.Choice) (operators.Release, error) {
	if err := j.checkUpgradeable(ctx, choice); err != nil {
		return operators.Release{}, err
	}
	return j.check(ctx, choice.Release(j.record.Value))
}

// check finds what would keep a release from being installed. It also pins the image, and sets the namespace.
func (j *packageJob) check(ctx context.Context, release operators.Release) (operators.Release, error) {
	i := j.record.Value
	if i != nil && !i.Removing && i.Current.Placement.Installer != release.Placement.Installer {
		return release, step.Permanent("Conflict",
			"it is installed for Operator %s with the installer %s, which cannot change: use that one",
			i.Keeper(), i.Current.Placement.Installer)
	}
	bundle, err := j.loadBundle(ctx, release)
	if err != nil {
		return release, err
	}
	namespace := operators.Label(j.pkg) + "-system"
	if bundle != nil {
		if err := j.checkKubernetes(ctx, bundle.MinKubeVersion); err != nil {
			return release, err
		}
		namespace, release.Pinned = bundle.DefaultNamespace(), bundle.image
	}
	release.Placement.Namespace = cmp.Or(release.Placement.Namespace, namespace)
	rendered, err := j.render(ctx, release, bundle)
	if err != nil {
		return release, err
	}
	for _, desired := range rendered.Objects() {
		if err := j.checkObject(ctx, desired); err != nil {
			return release, err
		}
	}
	return release, j.checkWatched(ctx, release.Placement)
}

// checkDependants refuses an upgrade that another Operator's package would have to follow, and cannot.
func (j *packageJob) checkDependants(ctx context.Context) error {
	for _, pkg := range j.MustFollow(j.pkg) {
		if slices.Contains(j.verdict.Packages, pkg) {
			continue // This pass checks that package anyway.
		}
		keeper, err := j.kube.GetObject(ctx, object.Operator.Ref("", j.Installations[pkg].Keeper()))
		if err != nil {
			return err
		}
		other := j.newJob(j.in, j.view, pkg)
		if keeper != nil {
			other.object = keeper.(*v1alpha1.Operator)
		}
		if err = other.open(ctx); err == nil {
			_, err = other.prepare(ctx, j.Resolution.Choices[pkg])
		}
		// The failure is transient, since nothing triggers this Operator when the other is fixed.
		if failure, ok := errors.AsType[*step.Failure](err); ok {
			return step.Transient("DependantCannotFollow", "the installed %s %s does not work with it, "+
				"and cannot be upgraded (%s): see `pawl describe operator/%s`",
				pkg, j.Installations[pkg].Current.Version, failure.Reason, other.object.Name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (j *packageJob) checkWatched(ctx context.Context, place operators.Placement) error {
	for _, name := range place.Watch {
		namespace, err := j.kube.Find(ctx, namespaceNamed(name))
		if err != nil {
			return err
		}
		if namespace == nil && name != place.Namespace {
			return step.Transient("NamespaceNotFound",
				"the namespace %s in watchNamespaces does not exist: create it", name)
		}
	}
	return nil
}

func (j *packageJob) checkKubernetes(ctx context.Context, minimum string) error {
	least, _ := version.ParseGeneric(minimum) // A minimum that does not parse is ignored.
	if least == nil {
		return nil
	}
	served, err := j.kube.Version(ctx)
	if is, _ := version.ParseGeneric(served); is != nil && is.LessThan(least) {
		return step.Permanent("KubernetesTooOld",
			"the bundle needs Kubernetes %s, and this is %s: set spec.version to an older one", least, is)
	}
	return err
}

func (j *packageJob) checkObject(ctx context.Context, desired *unstructured.Unstructured) error {
	live, err := j.kube.Find(ctx, desired)
	if live == nil || j.borrows(live) {
		return err
	}
	if err := j.mayWrite(ctx, live); err != nil || !operators.EntryOf(live).IsCRD() {
		return err
	}
	j.foundCRD = true
	return j.checkCRD(ctx, live, desired)
}

// mayWrite returns a conflict unless a live object is this package's, or a CRD that has passed to it from another.
func (j *packageJob) mayWrite(ctx context.Context, live *unstructured.Unstructured) error {
	if j.owns(live) || j.adopts(live) {
		return nil
	}
	name, ofPackage := strings.CutPrefix(object.OwnerOf(live), operators.OwnerPrefix)
	if !ofPackage {
		return step.Permanent("Conflict",
			"%s exists and is not ours. Set spec.creationPolicy to Adopt to take it over, "+
				"or uninstall what it belongs to and run `pawl replay %s`",
			object.RefOf(live), j.in.Target.Arguments())
	}
	if operators.EntryOf(live).IsCRD() {
		// Its package may have been installed since this step began.
		now, err := j.recordsFor(j.in).All(ctx)
		if other := now.PackageOf(live); err != nil || other == "" || j.crdMoves(live, other, j.pkg) {
			return err
		}
	}
	// The other package may be about to be uninstalled, and nothing triggers this Operator when it has gone.
	return step.Transient("Conflict", "%s belongs to the package %s. Delete one of their Operators, "+
		"or give them namespaces of their own", object.RefOf(live), name)
}

func (j *packageJob) owns(live *unstructured.Unstructured) bool {
	return object.OwnerOf(live) == operators.Owner(j.pkg).ID()
}

// crdMoves reports whether a CRD's kind is provided by the selected bundle of package to, and no longer by from's.
func (j *packageJob) crdMoves(crd *unstructured.Unstructured, from, to string) bool {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	provides := func(pkg string) bool {
		return slices.ContainsFunc(j.Resolution.Choices[pkg].Provides, func(api catalog.GVK) bool {
			return api.Group == group && api.Kind == kind
		})
	}
	return provides(to) && !provides(from)
}

func namespaceNamed(name string) *unstructured.Unstructured {
	return operators.Entry{APIVersion: "v1", Kind: "Namespace", Name: name}.Object()
}
