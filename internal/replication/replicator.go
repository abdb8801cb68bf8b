package replication

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/onboarding"
)

// Replicator is an owner of copies as a kind.View shows it, with its spec parsed.
type Replicator struct {
	v1alpha1.Replicator
	// Run names the workflow that keeps its copies.
	Run object.Ref
	*parsed
}

// parsed is worked out once for each generation of an owner.
type parsed struct {
	// plan is nil if the spec is invalid. The run reports why.
	plan    *Plan
	sources []Source
	kinds   []schema.GroupVersionKind
	resync  *time.Duration
}

// ReplicatorIn parses an owner's spec, unless the view's store has done that for this version.
func ReplicatorIn(view *kind.View, run object.Ref, obj v1alpha1.Replicator) Replicator {
	version := fmt.Sprint(obj.GetUID(), obj.GetGeneration())
	tenant, isTenant := obj.(*v1alpha1.Tenant)
	var template *v1alpha1.TenantTemplate
	if isTenant {
		template = onboarding.TemplateIn(view)
	}
	if template != nil {
		version += fmt.Sprint(template.UID, template.Generation)
	}
	p := view.Memo(run, version, func() any {
		if isTenant {
			return parseSpec(onboarding.WithTenantTemplate(tenant, template), view.Settings.SystemNamespace)
		}
		return parseSpec(obj, view.Settings.SystemNamespace)
	})
	return Replicator{Replicator: obj, Run: run, parsed: p.(*parsed)}
}

func parseSpec(obj v1alpha1.Replicator, systemNamespace string) *parsed {
	p, owner := &parsed{}, OwnerOf(obj)
	p.sources, _ = owner.Sources(systemNamespace)
	p.plan, _ = Parse(obj, systemNamespace)
	if p.plan != nil {
		p.kinds = p.plan.Kinds()
	}
	if period, err := time.ParseDuration(owner.spec.ResyncPeriod); err == nil {
		p.resync = &period
	}
	return p
}

// SameSpec reports whether both come from the same version of a spec.
func (r Replicator) SameSpec(other Replicator) bool { return r.parsed == other.parsed }

// RunsSteps reports whether the owner's passes run its steps. Otherwise it is on hold, or being torn down.
func (r Replicator) RunsSteps(view *kind.View) bool {
	return !r.isHeld(view) && !object.Deleting(r) || onboarding.IsServing(r.Replicator, view)
}

// IsActive reports whether a change of the owner's copies or namespaces calls for a pass. In a teardown it does so only
// while deletions are held, since someone may delete those copies by hand.
func (r Replicator) IsActive(view *kind.View) bool {
	return r.plan != nil && (r.RunsSteps(view) || !r.isHeld(view) && len(r.Run.StatusOf(r.Replicator).Held) > 0)
}

func (r Replicator) isHeld(view *kind.View) bool {
	hold, _ := object.HoldOn(r.Replicator, r.Run, view.Settings.ProtectByDefault)
	return hold != ""
}

// PlanIn returns the plan of an active owner, confined as its run would confine it.
func (r Replicator) PlanIn(view *kind.View) *Plan {
	plan := r.plan
	if !r.RunsSteps(view) {
		plan = EmptyPlan(plan.Owner)
	}
	if r.Run.Namespace == "" {
		return plan
	}
	confined := *plan
	if home, live := NamespaceIn(view, r.Run.Namespace); live {
		confined.Reach.Tenant = TenantNameOf(home.Metadata, view.Settings)
	}
	return &confined
}

// WatchedKinds returns the kinds of the copies and sources that the owner has or asks for.
func (r Replicator) WatchedKinds() (kinds []schema.GroupKind) {
	for _, k := range r.kinds {
		kinds = append(kinds, k.GroupKind())
	}
	for _, name := range r.GetReplicationStatus().CopiedKinds {
		if k := schema.ParseGroupKind(name); !slices.Contains(kinds, k) {
			kinds = append(kinds, k)
		}
	}
	return kinds
}

// Wants reports whether an active owner asks for a copy. It tells someone else's deletion from Pawl's own pruning.
func (r Replicator) Wants(view *kind.View, namespace string, key Key) bool {
	plan := r.PlanIn(view)
	ns, live := NamespaceIn(view, namespace)
	if !live || !plan.Reach.Includes(ns) {
		return false
	}
	if bundle, ok := r.Replicator.(*v1alpha1.Bundle); ok {
		target, named := bundle.Spec.Target, key.Kind.String()
		return key.Name == bundle.Name &&
			(named == "ConfigMap" && target.ConfigMap != nil || named == "Secret" && target.Secret != nil)
	}
	isSource := func(source Source) bool {
		return source.Kind.GroupKind() == key.Kind &&
			slices.ContainsFunc(source.picked(view), func(obj metav1.Object) bool { return obj.GetName() == key.Name })
	}
	return plan.For(ns).Find(key) != nil || plan.inResources(ns) && slices.ContainsFunc(r.sources, isSource)
}

// NamespacesDigest returns the namespaces' share of an active owner's status.copiesDigest.
func (r Replicator) NamespacesDigest(view *kind.View) (sum Digest) {
	plan := r.PlanIn(view)
	for _, obj := range view.List(kind.Namespaces.Kind, "") {
		if ns, live := AsNamespace(view, obj); live {
			sum += plan.DigestOf(ns)
		}
	}
	return sum
}

// digestOf returns one namespace's share of status.copiesDigest. The namespace may be nil.
func (r Replicator) digestOf(view *kind.View, namespace metav1.Object) Digest {
	if ns, live := AsNamespace(view, namespace); live && r.plan != nil {
		return r.PlanIn(view).DigestOf(ns)
	}
	return 0
}

// MayReach reports whether the owner's copies can depend on a Tenant.
func (r Replicator) MayReach(view *kind.View, tenant string) bool {
	if r.plan == nil {
		return false
	}
	reach := r.PlanIn(view).Reach
	return reach.NeedsTenants() && (reach.Tenant == "" || reach.Tenant == tenant)
}

// TenantDiffers reports whether two versions of a Tenant can give different copies. Either may be nil.
func TenantDiffers(before, after metav1.Object) bool {
	return before == nil || after == nil || object.Released(before) != object.Released(after) ||
		!MetadataOf(before).Equal(MetadataOf(after))
}

// NamespaceIn returns a namespace, and reports whether it is there and not being deleted.
func NamespaceIn(view *kind.View, name string) (Namespace, bool) {
	return AsNamespace(view, view.Get(object.Ref{Kind: kind.Namespaces.Kind, Name: name}))
}

// AsNamespace is NamespaceIn for a namespace that is at hand, or nil.
func AsNamespace(view *kind.View, obj metav1.Object) (Namespace, bool) {
	if obj == nil || object.Deleting(obj) {
		return Namespace{}, false
	}
	ns := Namespace{Metadata: Metadata{Name: obj.GetName(), Labels: obj.GetLabels(), Annotations: obj.GetAnnotations()}}
	if name := TenantNameOf(ns.Metadata, view.Settings); name != "" {
		if tenant := view.Get(object.Tenant.Ref("", name)); tenant != nil {
			ns.Tenant = TenantMetadata(tenant)
		}
	}
	return ns, true
}

// TenantOfNamespace returns "" unless the namespace belongs to a Tenant that exists.
func TenantOfNamespace(view *kind.View, name string) string {
	if ns, _ := NamespaceIn(view, name); ns.Tenant != nil {
		return ns.Tenant.Name
	}
	return ""
}
