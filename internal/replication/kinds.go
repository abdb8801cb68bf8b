package replication

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// The kinds of this feature.
var (
	TenantReplicationKind    = copyingKind(object.TenantReplication)
	TenantResourceKind       = copyingKind(object.TenantResource)
	GlobalTenantResourceKind = copyingKind(object.GlobalTenantResource)
)

func copyingKind(named object.Kind) kind.Kind {
	return kind.Kind{
		Kind: named,
		Inputs: kind.WithView(func(obj v1alpha1.Replicator, view *kind.View) kind.Inputs {
			return ownerInputs(ReplicatorIn(view, named.RefTo(obj), obj), view)
		}),
		Reads: []kind.Resource{kind.Secrets, kind.ConfigMaps, kind.Namespaces, kind.CRDs},
		Tenant: func(obj v1alpha1.Object, view *kind.View) string {
			if _, isTenant := obj.(*v1alpha1.Tenant); isTenant {
				return obj.GetName()
			}
			return TenantOfNamespace(view, obj.GetNamespace())
		},
		HasRecord: HasCopies,
	}
}

// HasCopies reports whether an owner's status lists a kind that it has copied.
func HasCopies(owner v1alpha1.Object) bool {
	return len(owner.(v1alpha1.Replicator).GetReplicationStatus().CopiedKinds) > 0
}

func ownerInputs(r Replicator, view *kind.View) kind.Inputs {
	var inherited []kind.Part
	if tenant, ok := r.Replicator.(*v1alpha1.Tenant); ok {
		if !object.Deleting(tenant) || onboarding.IsServing(tenant, view) {
			merged := onboarding.WithTenantTemplate(tenant, onboarding.TemplateIn(view))
			inherited = onboarding.TemplateParts(merged, view)
		}
		if object.Deleting(tenant) {
			inherited = append(inherited, onboarding.MembersPart(tenant, view))
		}
	}
	in := r.Inputs(view, r.sources)
	in.Settings, in.Parts = []string{view.Settings.TenantLabel}, append(inherited, in.Parts...)
	return in
}

// Inputs returns the inputs that every owner of copies has. The sources are the objects that it reads.
func (r Replicator) Inputs(view *kind.View, sources []Source) kind.Inputs {
	in := kind.Inputs{Resync: r.resync, Serving: onboarding.IsServing(r.Replicator, view)}
	if !r.RunsSteps(view) {
		return in
	}
	in.Indirect = func(changed object.Ref, before, after metav1.Object) string {
		switch {
		case changed.Kind == kind.Namespaces.Kind && r.digestOf(view, before) != r.digestOf(view, after):
			return "it reads " + changed.String()
		case changed.Kind == object.Tenant.Name && r.MayReach(view, changed.Name) && TenantDiffers(before, after):
			return "it may reach the namespaces of " + changed.String()
		}
		return ""
	}
	var served []string
	for _, k := range r.kinds {
		if view.Scope(k) == meta.RESTScopeNameNamespace {
			served = append(served, k.String())
		}
	}
	in.Add("a kind that it names was installed or removed", served...)
	if cause, _ := object.Protection(r, view.Settings.ProtectByDefault); cause != "" && OwnerOf(r.Replicator).Delete {
		in.Add("it is protected now", "protected")
	}
	if r.Run.Namespace != "" {
		home, _ := NamespaceIn(view, r.Run.Namespace)
		claimed := TenantNameOf(home.Metadata, view.Settings)
		in.Add("its Tenant came, went or changed", "tenant", claimed, fmt.Sprint(home.Tenant != nil))
	}
	for _, source := range sources {
		versions := []string{source.Field}
		if r.mayRead(view, source) {
			for _, obj := range source.picked(view) {
				versions = append(versions, obj.GetName(), obj.GetResourceVersion())
			}
		}
		in.Add("what "+source.Field+" names was created, changed or deleted", versions...)
	}
	return in
}

// mayRead keeps the fingerprint from telling a tenant about what its account cannot read, even when that changes.
// So the sources of a TenantResource count only after a pass that was not denied.
func (r Replicator) mayRead(view *kind.View, source Source) bool {
	if r.Run.Namespace == "" {
		return true
	}
	reported := *r.GetRunStatus()
	mayBeDenied := status.Unfinished(reported) && status.Ready(reported).Reason != step.ReasonNotServed
	if reported.ObservedGeneration != r.GetGeneration() || mayBeDenied || r.plan == nil {
		return false
	}
	ns, live := NamespaceIn(view, source.Namespace)
	return live && r.PlanIn(view).Reach.Includes(ns)
}

// picked returns the objects that the source names, sorted by name.
func (s Source) picked(view *kind.View) []metav1.Object {
	named := s.Kind.GroupKind().String()
	if s.Selector == nil {
		if obj := view.Get(object.Ref{Kind: named, Namespace: s.Namespace, Name: s.Name}); obj != nil {
			return []metav1.Object{obj}
		}
		return nil
	}
	picked := slices.DeleteFunc(view.List(named, s.Namespace), func(obj metav1.Object) bool {
		return !s.Picks(obj.GetName(), obj.GetLabels())
	})
	slices.SortFunc(picked, func(a, b metav1.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	return picked
}
