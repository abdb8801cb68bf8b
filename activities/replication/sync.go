package replication

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

// liveCopy summarizes a copy that exists in the cluster.
type liveCopy struct {
	resource *kube.Resource
	uid      types.UID
	version  string
	digest   replication.Digest

	intact, adopted, deleting bool
	// proven is false if anyone could have marked the object as a TenantResource's copy.
	proven bool
	// detail tells how an object that is not yet the owner's copy is about to become that.
	detail string
	// handsOff is set for a copy that a person has asked Pawl to leave alone.
	handsOff bool
	// handover is set for another owner's copy that is about to be taken over.
	handover *handover
}

// needsWrite reports whether a copy is missing (nil) or has drifted.
func (cp *liveCopy) needsWrite() bool { return cp == nil || !cp.intact && !cp.handsOff }

// namespaceSync is a rollout's work in one namespace.
type namespaceSync struct {
	*rollout
	name     string
	matched  bool
	digest   replication.Digest
	wanted   replication.Wanted
	existing map[replication.Key]*liveCopy
	kinds    []string
}

func (r *rollout) newSync(name string, ns replication.Namespace, listed bool, copies inventory) *namespaceSync {
	n := &namespaceSync{rollout: r, name: name, existing: copies.byNamespace[name], kinds: copies.kinds}
	if listed {
		n.matched, n.digest, n.wanted = r.plan.Reach.Includes(ns), r.plan.DigestOf(ns), r.plan.For(ns)
	}
	if n.existing == nil {
		n.existing = map[replication.Key]*liveCopy{}
	}
	return n
}

// writable returns the wanted copies whose kinds were listed.
func (n *namespaceSync) writable() []*replication.Content {
	unlisted := func(c *replication.Content) bool { return !slices.Contains(n.kinds, c.Kind.String()) }
	return slices.DeleteFunc(slices.Clone(n.wanted.Copies), unlisted)
}

func (n *namespaceSync) unwanted() (keys []replication.Key) {
	for key, cp := range n.existing {
		if !n.wanted.Keeps(key) && !cp.deleting && !cp.handsOff && (n.matched || cp.proven) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (n *namespaceSync) hasWork() bool {
	needsWrite := func(c *replication.Content) bool { return n.existing[c.Key].needsWrite() }
	return len(n.unwanted()) > 0 || slices.ContainsFunc(n.writable(), needsWrite)
}

// reconcile writes the wanted copies, and prunes the rest. A copy is pruned only once its replacement exists,
// so that a rename leaves no gap. One copy's failure stops no other.
func (n *namespaceSync) reconcile(ctx context.Context) {
	problems, upToDate := n.wanted.Problems, 0
	for _, content := range n.writable() {
		switch err := n.ensure(ctx, content); {
		case step.HasReason(err, kube.ReasonNamespaceGone):
			return
		case err != nil:
			problems = append(problems, err)
		case !n.existing[content.Key].handsOff:
			upToDate++
		}
	}
	for _, key := range n.unwanted() {
		replacesLater := func(c *replication.Content) bool { return n.existing[c.Key] == nil && c.MayReplace(key) }
		if !slices.ContainsFunc(n.wanted.Copies, replacesLater) {
			problems = append(problems, n.prune(ctx, key))
		}
	}
	n.tally.addNamespace(n, upToDate)
	n.tally.addProblems(slices.DeleteFunc(problems, func(err error) bool { return errors.Is(err, errHeld) })...)
}

// ensure usually costs one request. It reads the copy only if its name is taken, or it has changed since the list.
func (n *namespaceSync) ensure(ctx context.Context, content *replication.Content) error {
	mustRead := n.in.DryRun && n.existing[content.Key] == nil
	return kube.RetryRaces(func() error {
		if mustRead {
			if err := n.observe(ctx, content); err != nil {
				return err
			}
		}
		mustRead = true
		switch cp := n.existing[content.Key]; {
		case cp != nil && cp.deleting:
			return step.StillDeleting(content.In(n.name))
		case !cp.needsWrite():
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		}
		return n.write(ctx, content)
	})
}

func (n *namespaceSync) resource(content *replication.Content) kube.Resource {
	return n.resources[content.Kind.WithVersion(content.Version)]
}

func (n *namespaceSync) observe(ctx context.Context, content *replication.Content) error {
	delete(n.existing, content.Key)
	live, err := n.actorIn(ctx, n.name).ReadMetadata(ctx, n.resource(content), n.name, content.Name)
	if live == nil {
		return err
	}
	cp := n.summarize(n.resource(content), live, content)
	if !n.owner.Has(live) {
		if err := n.acquire(ctx, content.Key, live, cp); err != nil {
			n.tally.addBlocked(replication.BlockedAt(content.Key, n.name))
			return err
		}
		cp.intact = false
	}
	n.existing[content.Key] = cp
	return nil
}

// acquire prepares to adopt or take over an object that has a copy's name, or returns the conflict.
func (n *namespaceSync) acquire(ctx context.Context, key replication.Key, live metav1.Object, cp *liveCopy) error {
	ref := key.In(n.name)
	switch other := object.OwnerOf(live); {
	case other != "" && other != n.owner.Ref.ID():
		return n.claim(ctx, key, live, cp)
	case !n.owner.Adopt:
		return step.Permanent("Conflict",
			"%s exists and is not ours: delete it, or set spec.creationPolicy to Adopt to take it over", ref)
	case cp.handsOff:
		return step.Permanent("Conflict", "%s is not adopted, because of its annotation pawl.dev/managed=false: "+
			"remove that and run `pawl replay %s`", ref, n.owner.Ref.Arguments())
	}
	cp.adopted, cp.detail = !replication.IsInherited(live), "adopted"
	return nil
}

func (n *namespaceSync) write(ctx context.Context, content *replication.Content) error {
	ctx, cancel := step.Uninterruptible(ctx, kube.WriteTimeout)
	defer cancel()
	cp := n.existing[content.Key]
	if cp != nil && cp.handover != nil {
		return n.takeOver(ctx, content, cp)
	}
	err := n.apply(ctx, content, n.newWrite(ctx, content, cp))
	if cp != nil && step.HasReason(err, kube.ReasonRefused) {
		return n.recreate(ctx, content, err)
	}
	return err
}

func (n *namespaceSync) place(content *replication.Content, cp *liveCopy) replication.Placed {
	return replication.Placed{Content: content, Owner: n.owner, Namespace: n.name, Adopted: cp != nil && cp.adopted}
}

// newWrite describes the write of a copy over cp, which is nil if the name is free.
func (n *namespaceSync) newWrite(ctx context.Context, content *replication.Content, cp *liveCopy) (w kube.Write) {
	placed := n.place(content, cp)
	w.Desired, w.ServerSide = placed.Object(), &kube.ServerSide{
		Actor: n.actorIn(ctx, n.name), Resource: n.resource(content), Manager: placed.FieldManager(),
		MetadataOnly: true, Content: content.Encoded, Unvalidated: kube.OverlayIn(ctx).CreatesNamespace(n.name),
	}
	if cp != nil {
		w.Live, w.Detail = &unstructured.Unstructured{}, cp.detail
		w.Live.SetUID(cp.uid)
		w.Live.SetResourceVersion(cp.version)
	}
	if content.HasWholeSpec() {
		w.ReplaceSpec = func() (*unstructured.Unstructured, error) { return n.replaceSpec(ctx, placed, cp.version) }
	}
	if content.FromSource {
		w.Show = plan.Copies
	}
	return w
}

func (n *namespaceSync) apply(ctx context.Context, content *replication.Content, w kube.Write) error {
	if w.Unvalidated {
		plan.Note(ctx, "the API server cannot check the copies in a namespace that does not exist yet")
	}
	applied, err := n.kube.Apply(ctx, w)
	if applied.Deleted {
		delete(n.existing, content.Key)
	}
	if step.HasReason(err, kube.ReasonWriteIgnored) {
		return cmp.Or(n.markIgnored(ctx, content, w, applied.Metadata), err)
	}
	if err != nil {
		return err
	}
	action := step.Update // To its owner, a recreated copy is still the same copy.
	if w.Live == nil {
		action = step.Create
	}
	if n.in.DryRun {
		for _, change := range applied.Changes {
			if content.IsBinding() && n.owner.Account == "" {
				kube.OverlayIn(ctx).Grant(n.name)
			}
			n.existing[content.Key] = &liveCopy{intact: true}
			change.Action = action
			n.tally.addChange(content.In(n.name), change)
		}
		return nil
	}
	var disown map[string]any
	if n.owner.Adopt {
		disown = replication.Disown(applied.Metadata)
	}
	if len(applied.Changes) > 0 || disown != nil {
		n.tally.addChange(content.In(n.name), step.Change{Action: action, Detail: w.Detail})
	}
	n.existing[content.Key] = n.summarize(w.Resource, applied.Metadata, nil)
	if disown == nil {
		return nil
	}
	return n.actor.PatchMetadata(ctx, w.Resource, n.name, content.Name, disown)
}

// markIgnored restamps a copy whose write has not taken effect. By its metadata alone, the copy would pass for intact.
func (n *namespaceSync) markIgnored(
	ctx context.Context, content *replication.Content, w kube.Write, written metav1.Object,
) error {
	cp := n.summarize(w.Resource, written, nil)
	placed := n.place(content, cp)
	placed.Ignored = true
	w = n.newWrite(ctx, content, cp)
	w.Desired, w.ReplaceSpec = placed.Object(), nil
	applied, err := n.kube.Apply(ctx, w)
	if applied.Metadata == nil {
		return err
	}
	n.existing[content.Key] = n.summarize(w.Resource, applied.Metadata, nil)
	return nil
}

// replaceSpec removes from a copy's spec the fields that others have added, and the defaults of an earlier spec.
func (n *namespaceSync) replaceSpec(
	ctx context.Context, placed replication.Placed, version string,
) (*unstructured.Unstructured, error) {
	live, err := n.actorIn(ctx, n.name).ReadMetadata(ctx, n.resource(placed.Content), n.name, placed.Name)
	if err != nil || live == nil || live.ResourceVersion != version {
		return nil, cmp.Or[error](err, step.Raced("%s was changed meanwhile", placed.In(n.name)))
	}
	operations, err := placed.SpecPatch(live)
	if err != nil {
		return nil, err
	}
	return n.patch(ctx, placed, operations)
}

func (n *namespaceSync) patch(
	ctx context.Context, placed replication.Placed, operations []byte,
) (*unstructured.Unstructured, error) {
	actor := n.actorIn(ctx, n.name)
	return actor.Patch(ctx, n.resource(placed.Content), n.name, placed.Name, placed.FieldManager(), operations)
}

// recreate replaces a copy whose update was refused. If a create would be accepted, the refusal was about immutability.
func (n *namespaceSync) recreate(ctx context.Context, content *replication.Content, refusal error) error {
	cp := n.existing[content.Key]
	w := n.newWrite(ctx, content, &liveCopy{uid: cp.uid, detail: "recreated"}) // The new object is not an adopted one.
	w.Replace, w.Fence = true, func() error {
		switch {
		case cp.adopted && !content.IsBinding():
			return step.Permanent("Immutable",
				"%v. It is not recreated, because it was there first: delete it yourself", refusal)
		case !content.Recreate:
			return step.Permanent("Immutable",
				"%v. Delete it, or set spec.additionalResources.onImmutableChange to Recreate", refusal)
		}
		return n.checkDeletion(content.Key, cp)
	}
	return n.apply(ctx, content, w)
}
