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

// peers caches what a rollout has read of other owners. Nothing is read until a copy is pruned or conflicts.
type peers struct {
	// byKind and byTenant hold plans that are parsed, with no source read.
	byKind, byTenant onceMap[string, []*replication.Plan]
	byVersion        onceMap[step.Target, *rollout]
}

// onceMap computes each value once, for namespaces that are synced concurrently.
type onceMap[K comparable, V any] struct{ values sync.Map }

func (m *onceMap[K, V]) get(key K, work func() (V, error)) (V, error) {
	once, _ := m.values.LoadOrStore(key, sync.OnceValues(work))
	return once.(func() (V, error))()
}

// candidates returns the runs of the other owners whose specs could give a copy in this namespace.
func (n *namespaceSync) candidates(ctx context.Context, key replication.Key) (runs []object.Ref, _ error) {
	plans, err := n.plansOf(ctx, object.Bundle)
	if err != nil {
		return nil, err
	}
	ns, _, err := n.namespace(ctx, n.name, replication.Reach{})
	if err != nil {
		return nil, err
	}
	if tenant := replication.TenantNameOf(ns.Metadata, n.settings); tenant != "" {
		load := func() ([]*replication.Plan, error) { return n.plansFor(ctx, tenant) }
		more, err := n.peers.byTenant.get(tenant, load)
		if err != nil {
			return nil, err
		}
		plans = slices.Concat(more, plans)
	}
	for _, plan := range plans {
		if plan.Ref != n.owner.Ref && plan.MayWant(key) {
			runs = append(runs, replication.RunFor(plan.Ref))
		}
	}
	return runs, nil
}

// plansFor returns the plans that may reach a Tenant's namespaces, an administrator's before a tenant's.
func (r *rollout) plansFor(ctx context.Context, name string) ([]*replication.Plan, error) {
	if !r.settings.Serves(object.TenantReplication.Name) {
		return nil, nil
	}
	if tenant, err := r.tenant(ctx, name); tenant == nil {
		return nil, err
	}
	tenant, _, err := r.activeOwner(ctx, object.TenantReplication.Ref("", name))
	if err != nil {
		return nil, err
	}
	global, err := r.plansOf(ctx, object.GlobalTenantResource)
	if err != nil {
		return nil, err
	}
	plans := slices.Concat(r.parseAll(tenant), global)
	resources, err := r.plansOf(ctx, object.TenantResource)
	if len(resources) == 0 {
		return plans, err
	}
	homes := map[string]bool{}
	query := kube.Query{Resource: kube.Namespaces, Selector: r.settings.TenantLabel + "=" + name}
	_, err = r.pawl.Visit(ctx, query, func(ns metav1.Object) { homes[ns.GetName()] = true })
	for _, plan := range resources {
		if homes[plan.Ref.Namespace] {
			plans = append(plans, plan)
		}
	}
	return plans, err
}

func (r *rollout) plansOf(ctx context.Context, kind object.Kind) ([]*replication.Plan, error) {
	if !r.settings.Serves(kind.Name) {
		return nil, nil
	}
	return r.peers.byKind.get(kind.Name, func() ([]*replication.Plan, error) {
		owners, err := r.kube.ListObjects(ctx, kind, "")
		return r.parseAll(owners...), err
	})
}

// parseAll skips an invalid spec, which its owner's own run reports.
func (r *rollout) parseAll(objects ...v1alpha1.Object) (plans []*replication.Plan) {
	for _, obj := range objects {
		if owner, keepsCopies := obj.(v1alpha1.Replicator); keepsCopies {
			if plan, err := replication.Parse(owner, r.settings.SystemNamespace); err == nil {
				plans = append(plans, plan)
			}
		}
	}
	return plans
}

// syncAs returns the sync that another owner would now run in this namespace.
// It returns nil for an owner that currently writes and prunes nothing.
func (n *namespaceSync) syncAs(ctx context.Context, run object.Ref) (*namespaceSync, error) {
	isOwner := slices.ContainsFunc(replication.Kinds, func(kind object.Kind) bool { return kind.Name == run.Kind })
	if !isOwner || !n.settings.Serves(run.Kind) {
		return nil, nil
	}
	obj, tearsDown, err := n.activeOwner(ctx, run)
	if obj == nil || tearsDown && replication.OwnerOf(obj).Retain {
		return nil, err
	}
	target := step.Target{Ref: run, UID: obj.GetUID(), Generation: obj.GetGeneration(), Serving: !tearsDown}
	other, err := n.peers.byVersion.get(target, func() (*rollout, error) {
		return n.prepare(ctx, step.Input{Target: target, DryRun: n.in.DryRun}, obj)
	})
	if other == nil {
		return nil, err
	}
	ns, live, err := other.namespace(ctx, n.name, other.plan.Reach)
	if !live {
		return nil, err
	}
	return other.newSync(n.name, ns, true, inventory{kinds: other.record.Kinds}), nil
}

// prepare reads an owner's plan and record, for work on single namespaces. It returns nil if there is no plan.
func (a *Activities) prepare(ctx context.Context, in step.Input, obj v1alpha1.Replicator) (*rollout, error) {
	r, err := a.newRollout(in, obj)
	if err != nil {
		return nil, err
	}
	if wait, err := r.readPlan(ctx); wait != nil || err != nil || r.plan == nil {
		return nil, err
	}
	if err := r.loadRecord(ctx); err != nil {
		return nil, err
	}
	return r, nil
}
