package replication

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

// peers is what one pass has read of the other owners. It reads nothing until a copy is pruned or in the way.
type peers struct {
	// byKind and byTenant hold plans that are parsed, with no source read.
	byKind, byTenant memo[string, []*replication.Plan]
	byVersion        memo[step.Target, *prepared]
}

// prepared is an owner whose plan and record have been read, for work on single namespaces.
type prepared struct {
	*trip
	recordedKinds []string
}

// memo works out each value once, for visits that run side by side.
type memo[K comparable, V any] struct{ values sync.Map }

func (m *memo[K, V]) get(key K, work func() (V, error)) (V, error) {
	once, _ := m.values.LoadOrStore(key, sync.OnceValues(work))
	return once.(func() (V, error))()
}

// candidates returns the runs of the other owners whose specs could give a copy in this namespace.
func (v *visit) candidates(ctx context.Context, key replication.Key) ([]object.Ref, error) {
	plans, err := v.plansOf(ctx, object.Bundle)
	if err != nil {
		return nil, err
	}
	ns, _, err := v.namespace(ctx, v.name, replication.Reach{})
	if err != nil {
		return nil, err
	}
	if tenant := replication.TenantNameOf(ns.Metadata, v.settings); tenant != "" {
		more, err := v.peers.byTenant.get(tenant, func() ([]*replication.Plan, error) { return v.plansFor(ctx, tenant) })
		if err != nil {
			return nil, err
		}
		plans = slices.Concat(more, plans)
	}
	var runs []object.Ref
	for _, plan := range plans {
		if plan.Ref != v.owner.Ref && plan.MayWant(key) {
			runs = append(runs, replication.RunFor(plan.Ref))
		}
	}
	return runs, nil
}

// plansFor returns the plans that may reach a Tenant's namespaces, an administrator's before a tenant's.
func (s *trip) plansFor(ctx context.Context, name string) ([]*replication.Plan, error) {
	if !s.settings.Serves(object.TenantReplication.Name) {
		return nil, nil
	}
	if tenant, err := s.tenant(ctx, name); tenant == nil {
		return nil, err
	}
	tenant, _, err := s.activeOwner(ctx, object.TenantReplication.Ref("", name))
	if err != nil {
		return nil, err
	}
	global, err := s.plansOf(ctx, object.GlobalTenantResource)
	if err != nil {
		return nil, err
	}
	plans := slices.Concat(s.parseAll(tenant), global)
	resources, err := s.plansOf(ctx, object.TenantResource)
	if len(resources) == 0 {
		return plans, err
	}
	homes := map[string]bool{}
	query := kube.Query{Resource: kube.Namespaces, Selector: s.settings.TenantLabel + "=" + name}
	_, err = s.pawl.Visit(ctx, query, func(ns metav1.Object) { homes[ns.GetName()] = true })
	for _, plan := range resources {
		if homes[plan.Ref.Namespace] {
			plans = append(plans, plan)
		}
	}
	return plans, err
}

func (s *trip) plansOf(ctx context.Context, kind object.Kind) ([]*replication.Plan, error) {
	if !s.settings.Serves(kind.Name) {
		return nil, nil
	}
	return s.peers.byKind.get(kind.Name, func() ([]*replication.Plan, error) {
		owners, err := s.kube.ListObjects(ctx, kind, "")
		return s.parseAll(owners...), err
	})
}

// parseAll leaves out a spec that is past understanding, which its own run reports.
func (s *trip) parseAll(objects ...v1alpha1.Object) (plans []*replication.Plan) {
	for _, obj := range objects {
		owner, keepsCopies := obj.(v1alpha1.Replicator)
		if !keepsCopies {
			continue
		}
		if plan, err := replication.Parse(owner, s.settings.SystemNamespace); err == nil {
			plans = append(plans, plan)
		}
	}
	return plans
}

// visitAs returns the visit that another owner would now make to this namespace.
// It returns nil for an owner that writes and prunes nothing as things are.
func (v *visit) visitAs(ctx context.Context, run object.Ref) (*visit, error) {
	isOwner := slices.ContainsFunc(replication.Kinds, func(kind object.Kind) bool { return kind.Name == run.Kind })
	if !isOwner || !v.settings.Serves(run.Kind) {
		return nil, nil
	}
	obj, tearsDown, err := v.activeOwner(ctx, run)
	if obj == nil || tearsDown && replication.OwnerOf(obj).Retain {
		return nil, err
	}
	target := step.Target{Ref: run, UID: obj.GetUID(), Generation: obj.GetGeneration(), Serving: !tearsDown}
	other, err := v.peers.byVersion.get(target, func() (*prepared, error) {
		return v.prepare(ctx, step.Input{Target: target, DryRun: v.in.DryRun}, obj)
	})
	if other == nil {
		return nil, err
	}
	ns, live, err := other.namespace(ctx, v.name, other.plan.Reach)
	if !live {
		return nil, err
	}
	return other.visit(v.name, ns, true, inventory{kinds: other.recordedKinds}), nil
}

// prepare returns nil for an owner that has no plan as things are.
func (a *Activities) prepare(ctx context.Context, in step.Input, obj v1alpha1.Replicator) (*prepared, error) {
	s, err := a.newTrip(in, obj)
	if err != nil {
		return nil, err
	}
	if wait, err := s.readPlan(ctx, obj); wait != nil || err != nil || s.plan == nil {
		return nil, err
	}
	record, err := s.loadKinds(ctx)
	if err != nil {
		return nil, err
	}
	return &prepared{trip: s, recordedKinds: record.Kinds}, nil
}
