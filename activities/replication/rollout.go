package replication

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

// rollout is one pass through an owner's copies.
type rollout struct {
	*Activities
	in     step.Input
	object v1alpha1.Replicator
	owner  replication.Owner
	plan   *replication.Plan
	tally  *tally
	record recordedKinds
	ledger step.Ledger
	// tearsDown is set when the owner's teardown is under way, and revokes when only its role bindings go.
	tearsDown, revokes bool
	// confirmed holds the copies whose deletion the user has confirmed.
	confirmed map[types.UID]object.Ref
	peers     peers
	// actor reads the sources and writes the copies, with the owner's rights.
	// pawl has Pawl's rights, and lists only namespaces, Tenants and the owner's own copies.
	actor, pawl *kube.Actor

	resources map[schema.GroupVersionKind]kube.Resource
	// tenants holds a *replication.Metadata for each name that was looked up.
	tenants sync.Map
}

func (a *Activities) newRollout(in step.Input, obj v1alpha1.Replicator) (_ *rollout, err error) {
	r := &rollout{
		Activities: a, in: in, object: obj, owner: replication.OwnerOf(obj),
		tally: newTally(in.DryRun, map[step.Change]*changed{}), tearsDown: object.Deleting(obj) && !in.Target.Serving,
		confirmed: map[types.UID]object.Ref{}, resources: map[schema.GroupVersionKind]kube.Resource{},
	}
	if tenant, ok := obj.(*v1alpha1.Tenant); ok {
		r.tenants.Store(tenant.Name, replication.TenantMetadata(tenant))
	}
	if r.pawl, err = a.kube.As(""); err != nil {
		return nil, err
	}
	r.actor, err = a.kube.As(r.owner.Account)
	return r, err
}

// actorIn returns whose rights count in a namespace. The API server cannot authorize by role bindings that exist
// only in a plan, so there Pawl's own rights stand in.
func (r *rollout) actorIn(ctx context.Context, namespace string) *kube.Actor {
	overlay := kube.OverlayIn(ctx)
	if r.owner.Account != "" && (overlay.Grants(namespace) || overlay.CreatesNamespace(namespace)) {
		plan.Note(ctx, "the rights of "+r.owner.Account+
			" are not checked in the namespaces that this plan creates, or whose role bindings it changes")
		return r.pawl
	}
	return r.actor
}

// syncAll lists all namespaces and copies, and writes the difference.
func (r *rollout) syncAll(ctx context.Context) (step.Result, error) {
	err := r.loadRecord(ctx)
	if err == nil {
		err = r.recordKinds(ctx, r.formerKinds())
	}
	if err != nil {
		return step.Result{}, err
	}
	inUse, hold, err := r.convergeUntilHeld(ctx)
	if err != nil {
		return step.Result{Changes: r.tally.changes()}, err
	}
	// A kind leaves the record one pass after its last copy. By then no SyncNamespace can still be writing that kind.
	r.tally.addProblems(r.recordKinds(ctx, inUse))
	result, err := r.tally.report(r.record.Kinds)
	result.Add(hold)
	return result, err
}

// convergeUntilHeld is converge, repeated for the held deletions that the user has confirmed.
func (r *rollout) convergeUntilHeld(ctx context.Context) (inUse []string, _ step.Result, err error) {
	for {
		if inUse, err = r.converge(ctx, r.record.Kinds); err != nil || len(r.tally.held) == 0 {
			return inUse, step.Result{}, err
		}
		if hold, unconfirmed := r.hold(r.tally.held); unconfirmed != nil {
			r.tally.addProblems(unconfirmed)
			return inUse, hold, nil
		}
		maps.Copy(r.confirmed, r.tally.held)
		r.tally = newTally(r.in.DryRun, r.tally.changed)
	}
}

// converge brings the copies of some kinds in line with the plan. It returns the kinds that may still have copies.
func (r *rollout) converge(ctx context.Context, kinds []string) ([]string, error) {
	namespaces, err := r.listNamespaces(ctx)
	if err != nil {
		return nil, err
	}
	watchCtx, stop := context.WithCancel(ctx)
	defer stop()
	go namespaces.watch(watchCtx, r.pawl)
	copies, inUse := r.findCopies(ctx, kinds, "", namespaces.live)
	r.tally.addProblems(r.plan.Problems...)
	r.syncEach(ctx, namespaces, copies)
	if ctx.Err() != nil {
		return nil, step.Superseded()
	}
	return inUse, nil
}

// revoke prunes only the role bindings, by an empty plan. The record stays as it is, for a recreated owner.
func (r *rollout) revoke(ctx context.Context) ([]step.Change, error) {
	err := r.loadRecord(ctx)
	bindings := replication.RoleBinding.String()
	if err != nil || !slices.Contains(r.formerKinds(), bindings) {
		return nil, err
	}
	r.revokes = true
	_, err = r.converge(ctx, []string{bindings})
	return r.tally.changes(), cmp.Or(err, r.tally.failure())
}

func (r *rollout) syncEach(ctx context.Context, namespaces *namespaceList, copies inventory) {
	all := sets.KeySet(namespaces.live).Union(sets.KeySet(copies.byNamespace))
	names := slices.DeleteFunc(sets.List(all), func(name string) bool { return namespaces.terminating[name] })
	var group errgroup.Group
	var done atomic.Int64
	group.SetLimit(namespacesPerRollout)
	for _, name := range names {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			r.syncListed(ctx, name, namespaces, copies)
			step.Measure(ctx, step.Meter{Done: int(done.Add(1)), Total: len(names), Unit: "namespaces"})
			return nil
		})
	}
	_ = group.Wait() // Failures are in the tally.
}

func (r *rollout) syncListed(ctx context.Context, name string, namespaces *namespaceList, copies inventory) {
	ns, listed := namespaces.live[name]
	n := r.newSync(name, ns, listed, copies)
	if !n.hasWork() {
		n.reconcile(ctx)
		return
	}
	r.slots.Run(ctx, func(ctx context.Context) {
		// The list alone never justifies a deletion: SyncNamespace may have filled a new or changed namespace since.
		if namespaces.isStale(name) || len(n.unwanted()) > 0 && !r.tearsDown && (!listed || !r.isUnchanged(ctx, ns)) {
			r.resync(ctx, name, copies.kinds)
			return
		}
		n.reconcile(ctx)
	})
}

func (r *rollout) isUnchanged(ctx context.Context, listed replication.Namespace) bool {
	now, live, _ := r.namespace(ctx, listed.Name, r.plan.Reach)
	return live && now.Equal(listed.Metadata)
}

// resync syncs a namespace from fresh reads.
func (r *rollout) resync(ctx context.Context, name string, kinds []string) {
	ns, live, err := r.namespace(ctx, name, r.plan.Reach)
	if !live {
		r.tally.addProblems(err)
		return
	}
	copies, _ := r.findCopies(ctx, kinds, name, map[string]replication.Namespace{name: ns})
	r.newSync(name, ns, true, copies).reconcile(ctx)
}

// inventory is an owner's copies, by namespace.
type inventory struct {
	byNamespace map[string]map[replication.Key]*liveCopy
	// kinds are the kinds that were listed. No other kind may be written.
	kinds []string
}

// findCopies lists the owner's copies, in one namespace or in all. It also returns the kinds that may have copies.
func (r *rollout) findCopies(
	ctx context.Context, kinds []string, namespace string, live map[string]replication.Namespace,
) (all inventory, inUse []string) {
	all.byNamespace = map[string]map[replication.Key]*liveCopy{}
	for _, name := range kinds {
		kind := schema.ParseGroupKind(name)
		count, err := r.findKind(ctx, kind, namespace, live, all)
		if step.HasReason(err, step.ReasonNotServed) && r.kube.ForgetKinds() == nil {
			count, err = r.findKind(ctx, kind, namespace, live, all)
		}
		switch {
		case step.HasReason(err, step.ReasonNotServed):
			if slices.Contains(r.plannedKinds(), name) {
				r.tally.addProblems(step.Permanent("InvalidItem",
					"the kind %s cannot be listed, and so not be copied", kind.Kind))
			}
			continue
		case err == nil:
			all.kinds = append(all.kinds, name)
		}
		r.tally.addProblems(err)
		if count > 0 || err != nil {
			inUse = append(inUse, name)
		}
	}
	return all, inUse
}

func (r *rollout) findKind(
	ctx context.Context, kind schema.GroupKind, namespace string, live map[string]replication.Namespace, all inventory,
) (count int, err error) {
	resource, served, err := r.resourceOf(kind)
	if !served || !resource.Namespaced {
		return 0, err
	}
	// A list is sorted by namespace, so the wanted copies are worked out once for each namespace.
	var wanted replication.Wanted
	var wantedIn string
	// IsIntact needs a custom resource's content: there a free-form map that has lost all its entries leaves the same
	// trace as one that is owned as a whole.
	whole := object.IsCustom(kind)
	query := kube.Query{Resource: resource, Namespace: namespace, Selector: r.owner.Selector(), Whole: whole}
	_, err = r.pawl.Visit(ctx, query, func(obj metav1.Object) {
		if !r.owner.Has(obj) {
			return
		}
		if name := obj.GetNamespace(); name != wantedIn {
			wanted, wantedIn = replication.Wanted{}, name
			if ns, listed := live[name]; listed {
				wanted = r.plan.For(ns)
			}
		}
		key := replication.Key{Kind: kind, Name: obj.GetName()}
		if all.byNamespace[wantedIn] == nil {
			all.byNamespace[wantedIn] = map[replication.Key]*liveCopy{}
		}
		all.byNamespace[wantedIn][key] = r.summarize(resource, obj, wanted.Find(key))
		count++
	})
	return count, err
}

// summarize reduces a copy to what a namespaceSync needs. Content is nil if the copy is not wanted.
func (r *rollout) summarize(resource kube.Resource, obj metav1.Object, content *replication.Content) *liveCopy {
	cp := &liveCopy{
		resource: &resource, uid: obj.GetUID(), version: obj.GetResourceVersion(), deleting: object.Deleting(obj),
		adopted: r.owner.Adopted(obj), proven: r.owner.Proves(obj),
	}
	copiedFor := replication.CopiedFor(obj)
	seen := replication.Observe(resource.Kind.GroupKind(), obj, cmp.Or(copiedFor, r.owner.Ref.ID()))
	cp.handsOff = seen.HandsOff
	if copiedFor == r.owner.Ref.ID() && !cp.deleting {
		cp.digest = seen.Digest
	}
	placed := replication.Placed{Content: content, Owner: r.owner, Namespace: obj.GetNamespace(), Adopted: cp.adopted}
	mustDisown := r.owner.Adopt && replication.HasFormerOwner(obj)
	cp.intact = content != nil && placed.IsIntact(obj) && !mustDisown
	return cp
}
