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

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

// trip is one pass through an owner's copies.
type trip struct {
	*Activities
	in     step.Input
	object v1alpha1.Replicator
	owner  replication.Owner
	plan   *replication.Plan
	tally  *tally
	// tearsDown is set when the owner's teardown is under way, and revokes when only its role bindings go.
	tearsDown, revokes bool
	// confirmed holds the copies whose deletion the user has confirmed.
	confirmed map[types.UID]object.Ref
	peers     peers
	// actor reads the sources and writes the copies. With pawl, only namespaces, Tenants and the owner's own copies are listed.
	actor, pawl *kube.Actor

	resources map[schema.GroupVersionKind]kube.Resource
	// tenants holds a *replica.Metadata for each name that was looked up.
	tenants sync.Map
}

func (a *Activities) newTrip(in step.Input, obj v1alpha1.Replicator) (_ *trip, err error) {
	s := &trip{
		Activities: a, in: in, object: obj, owner: replication.OwnerOf(obj), tally: &tally{},
		tearsDown: object.Deleting(obj) && !in.Target.Serving,
		confirmed: map[types.UID]object.Ref{}, resources: map[schema.GroupVersionKind]kube.Resource{},
	}
	if tenant, ok := obj.(*v1alpha1.Tenant); ok {
		s.tenants.Store(tenant.Name, replication.TenantMetadata(tenant))
	}
	if s.pawl, err = a.kube.As(""); err != nil {
		return nil, err
	}
	s.actor, err = a.kube.As(s.owner.Account)
	return s, err
}

// everywhere looks at all namespaces and copies, and writes the difference.
func (s *trip) everywhere(ctx context.Context) (step.Result, error) {
	record, err := s.loadKinds(ctx)
	if err == nil {
		err = record.save(ctx, slices.Concat(s.formerKinds(record), s.plannedKinds()))
	}
	if err != nil {
		return step.Result{}, err
	}
	inUse, hold, err := s.convergeUntilHeld(ctx, record.Kinds)
	if err != nil {
		return step.Result{Changes: s.tally.changes()}, err
	}
	// A kind leaves the record in the pass after its last copy, by when no namespace's own run can still be writing one.
	if err := record.save(ctx, append(inUse, s.plannedKinds()...)); err != nil {
		s.tally.addProblems(err)
	}
	result, err := s.tally.report(record.Kinds)
	result.Add(hold)
	return result, err
}

// convergeUntilHeld is converge, and goes round again for the deletions that were held and are confirmed.
func (s *trip) convergeUntilHeld(ctx context.Context, kinds []string) (inUse []string, hold step.Result, err error) {
	for {
		if inUse, err = s.converge(ctx, kinds); err != nil || len(s.tally.held) == 0 {
			return inUse, step.Result{}, err
		}
		if hold, unconfirmed := s.hold(s.tally.held); unconfirmed != nil {
			s.tally.addProblems(unconfirmed)
			return inUse, hold, nil
		}
		maps.Copy(s.confirmed, s.tally.held)
		s.tally = &tally{changed: s.tally.changed}
	}
}

// converge brings the copies of some kinds in line with the plan, and returns the kinds of which there may be copies.
func (s *trip) converge(ctx context.Context, kinds []string) ([]string, error) {
	namespaces, err := s.listNamespaces(ctx)
	if err != nil {
		return nil, err
	}
	followCtx, stop := context.WithCancel(ctx)
	defer stop()
	go namespaces.follow(followCtx, s.pawl)
	copies, inUse := s.findCopies(ctx, kinds, "", namespaces.live)
	s.tally.addProblems(s.plan.Problems...)
	s.rollOut(ctx, namespaces, copies)
	if ctx.Err() != nil {
		return nil, step.Superseded()
	}
	return inUse, nil
}

// revoke prunes the role bindings alone, by an empty plan. The record stays as it is, for a namesake.
func (s *trip) revoke(ctx context.Context) ([]step.Change, error) {
	record, err := s.loadKinds(ctx)
	bindings := replication.RoleBinding.String()
	if err != nil || !slices.Contains(s.formerKinds(record), bindings) {
		return nil, err
	}
	s.revokes = true
	_, err = s.converge(ctx, []string{bindings})
	return s.tally.changes(), cmp.Or(err, s.tally.failure())
}

func (s *trip) rollOut(ctx context.Context, namespaces *roster, copies inventory) {
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(namespaces.live)), maps.Keys(copies.found)))))
	names = slices.DeleteFunc(names, func(name string) bool { return namespaces.ending[name] })
	var group errgroup.Group
	var done atomic.Int64
	group.SetLimit(namespacesPerRollout)
	for _, name := range names {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			s.rollOutTo(ctx, name, namespaces, copies)
			step.Measure(ctx, step.Meter{Done: int(done.Add(1)), Total: len(names), Unit: "namespaces"})
			return nil
		})
	}
	_ = group.Wait() // Failures are in the tally.
}

func (s *trip) rollOutTo(ctx context.Context, name string, namespaces *roster, copies inventory) {
	ns, listed := namespaces.live[name]
	v := s.visit(name, ns, listed, copies)
	if v.hasWork() {
		if s.slots.Acquire(ctx, 1) != nil {
			return
		}
		defer s.slots.Release(1)
		// Nothing is deleted on the word of a list, after which the namespace may have come, and been filled by its own run.
		if namespaces.isStale(name) || len(v.unwanted()) > 0 && !s.tearsDown && (!listed || !s.isUnchanged(ctx, ns)) {
			s.revisit(ctx, name, copies.kinds)
			return
		}
	}
	v.carryOut(ctx)
}

func (s *trip) isUnchanged(ctx context.Context, listed replication.Namespace) bool {
	now, live, _ := s.namespace(ctx, listed.Name, s.plan.Reach)
	return live && now.Equal(listed.Metadata)
}

// revisit is a visit that relies on no earlier read.
func (s *trip) revisit(ctx context.Context, name string, kinds []string) {
	ns, live, err := s.namespace(ctx, name, s.plan.Reach)
	if !live {
		s.tally.addProblems(err)
		return
	}
	copies, _ := s.findCopies(ctx, kinds, name, map[string]replication.Namespace{name: ns})
	s.visit(name, ns, true, copies).carryOut(ctx)
}

// inventory is an owner's copies, by namespace.
type inventory struct {
	found map[string]map[replication.Key]*found
	// kinds are those that were listed. No other may be written.
	kinds []string
}

// findCopies also returns the kinds of which there may be copies.
func (s *trip) findCopies(ctx context.Context, kinds []string, namespace string, live map[string]replication.Namespace) (all inventory, inUse []string) {
	all.found = map[string]map[replication.Key]*found{}
	for _, name := range kinds {
		kind := schema.ParseGroupKind(name)
		count, err := s.findKind(ctx, kind, namespace, live, all)
		if step.HasReason(err, step.ReasonNotServed) && s.kube.ForgetKinds() == nil {
			count, err = s.findKind(ctx, kind, namespace, live, all)
		}
		switch {
		case step.HasReason(err, step.ReasonNotServed):
			if slices.Contains(s.plannedKinds(), name) {
				s.tally.addProblems(step.Permanent("InvalidItem", "the kind %s cannot be listed, and so not be copied", kind.Kind))
			}
			continue
		case err == nil:
			all.kinds = append(all.kinds, name)
		}
		if s.tally.addProblems(err); count > 0 || err != nil {
			inUse = append(inUse, name)
		}
	}
	return all, inUse
}

func (s *trip) findKind(ctx context.Context, kind schema.GroupKind, namespace string, live map[string]replication.Namespace, all inventory) (count int, err error) {
	resource, served, err := s.resourceOf(kind)
	if !served || !resource.Namespaced {
		return 0, err
	}
	// A list is in the order of the namespaces, so each is worked out once.
	var wanted replication.Wanted
	var wantedIn string
	query := kube.Query{Resource: resource, Namespace: namespace, Selector: s.owner.Selector(), Whole: replication.NeedsContent(kind)}
	_, err = s.pawl.Visit(ctx, query, func(obj metav1.Object) {
		if !s.owner.Has(obj) {
			return
		}
		if name := obj.GetNamespace(); name != wantedIn {
			wanted, wantedIn = replication.Wanted{}, name
			if ns, listed := live[name]; listed {
				wanted = s.plan.For(ns)
			}
		}
		key := replication.Key{Kind: kind, Name: obj.GetName()}
		if all.found[wantedIn] == nil {
			all.found[wantedIn] = map[replication.Key]*found{}
		}
		all.found[wantedIn][key] = s.examine(resource, obj, wanted.Find(key))
		count++
	})
	return count, err
}

// examine reduces a copy to what a visit needs. Content is nil if the copy is not wanted.
func (s *trip) examine(resource kube.Resource, obj metav1.Object, content *replication.Content) *found {
	f := &found{
		resource: &resource, uid: obj.GetUID(), version: obj.GetResourceVersion(), deleting: object.Deleting(obj),
		adopted: s.owner.Adopted(obj), proven: s.owner.Proves(obj),
	}
	copiedFor := replication.CopiedFor(obj)
	seen := replication.Observe(resource.Kind.GroupKind(), obj, cmp.Or(copiedFor, s.owner.Ref.ID()))
	f.handsOff = seen.HandsOff
	if copiedFor == s.owner.Ref.ID() && !f.deleting {
		f.digest = seen.Digest
	}
	f.intact = content != nil && replication.Placed{Content: content, Owner: s.owner, Namespace: obj.GetNamespace(), Adopted: f.adopted}.IsIntact(obj)
	if s.owner.Adopt && replication.HasFormerOwner(obj) {
		f.intact = false
	}
	return f
}
