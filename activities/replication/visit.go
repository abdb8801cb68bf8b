package replication

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

const (
	writeTimeout = 30 * time.Second
	recreated    = "recreated"
)

// found is a copy that is there.
type found struct {
	resource *kube.Resource
	uid      types.UID
	version  string
	digest   replication.Digest

	intact, adopted, deleting bool
	// proven is unset for what anyone could have marked as a copy of a TenantResource.
	proven bool
	// foreign is set for an object that is about to be adopted.
	foreign bool
	// handsOff is set for a copy that a person has asked Pawl to leave alone.
	handsOff bool
	// handover is set for another owner's copy that is about to be taken over.
	handover *handover
}

// needsWrite takes nil for a copy that is missing.
func (f *found) needsWrite() bool { return f == nil || !f.intact && !f.handsOff }

// visit is the work for one namespace.
type visit struct {
	*trip
	name    string
	matched bool
	digest  replication.Digest
	wanted  replication.Wanted
	found   map[replication.Key]*found
	kinds   []string
}

func (s *trip) visit(name string, ns replication.Namespace, listed bool, copies inventory) *visit {
	v := &visit{trip: s, name: name, found: copies.found[name], kinds: copies.kinds}
	if listed {
		v.matched, v.digest, v.wanted = s.plan.Reach.Includes(ns), s.plan.DigestOf(ns), s.plan.For(ns)
	}
	if v.found == nil {
		v.found = map[replication.Key]*found{}
	}
	return v
}

func (v *visit) writable() []*replication.Content {
	return slices.DeleteFunc(slices.Clone(v.wanted.Copies), func(c *replication.Content) bool { return !slices.Contains(v.kinds, c.Kind.String()) })
}

func (v *visit) unwanted() []replication.Key {
	var keys []replication.Key
	for key, f := range v.found {
		if !v.wanted.Keeps(key) && !f.deleting && !f.handsOff && (v.matched || f.proven) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (v *visit) hasWork() bool {
	needsWrite := func(c *replication.Content) bool { return v.found[c.Key].needsWrite() }
	return len(v.unwanted()) > 0 || slices.ContainsFunc(v.writable(), needsWrite)
}

// carryOut prunes a copy only once its successor is there, so that a rename leaves no gap. One copy's failure stops no other.
func (v *visit) carryOut(ctx context.Context) {
	problems, upToDate := v.wanted.Problems, 0
	for _, content := range v.writable() {
		switch err := v.ensure(ctx, content); {
		case step.HasReason(err, kube.ReasonNamespaceGone):
			return
		case err != nil:
			problems = append(problems, err)
		case !v.found[content.Key].handsOff:
			upToDate++
		}
	}
	for _, key := range v.unwanted() {
		if !slices.ContainsFunc(v.wanted.Copies, func(c *replication.Content) bool { return v.found[c.Key] == nil && c.MayReplace(key) }) {
			problems = append(problems, v.prune(ctx, key))
		}
	}
	for _, f := range v.found {
		v.digest += f.digest
		v.tally.addLeftAlone(f.handsOff, !f.proven && !v.matched)
	}
	v.tally.addNamespace(v.matched, upToDate, v.digest)
	v.tally.addProblems(slices.DeleteFunc(problems, func(err error) bool { return errors.Is(err, errHeld) })...)
}

// ensure costs one request as a rule. Only if the name is taken, or the copy has changed since the list, does it look again.
func (v *visit) ensure(ctx context.Context, content *replication.Content) error {
	mustLook := v.in.DryRun && v.found[content.Key] == nil
	return kube.RetryRaces(func() error {
		if mustLook {
			if err := v.look(ctx, content); err != nil {
				return err
			}
		}
		mustLook = true
		switch f := v.found[content.Key]; {
		case f != nil && f.deleting:
			return step.StillDeleting(content.In(v.name))
		case !f.needsWrite():
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		}
		return v.write(ctx, content)
	})
}

func (v *visit) resource(content *replication.Content) kube.Resource {
	return v.resources[content.Kind.WithVersion(content.Version)]
}

func (v *visit) look(ctx context.Context, content *replication.Content) error {
	delete(v.found, content.Key)
	live, err := v.actorIn(ctx, v.name).ReadMetadata(ctx, v.resource(content), v.name, content.Name)
	if live == nil {
		return err
	}
	f := v.examine(v.resource(content), live, content)
	if !v.owner.Has(live) {
		if err := v.acquire(ctx, content, live, f); err != nil {
			v.tally.addBlocked(replication.BlockedAt(content.Key, v.name))
			return err
		}
		f.intact = false
	}
	v.found[content.Key] = f
	return nil
}

// acquire prepares to adopt or take over an object that has a copy's name, or returns the conflict.
func (v *visit) acquire(ctx context.Context, content *replication.Content, live metav1.Object, f *found) error {
	ref := content.In(v.name)
	switch other := object.OwnerOf(live); {
	case other != "" && other != v.owner.Ref.ID():
		return v.claim(ctx, content, live, f)
	case !v.owner.Adopt:
		return step.Permanent("Conflict", "%s exists and is not ours: delete it, or set spec.creationPolicy to Adopt to take it over", ref)
	case f.handsOff:
		return step.Permanent("Conflict", "%s is not adopted, because of its annotation pawl.dev/managed=false: "+
			"remove that and run `pawl replay %s`", ref, v.owner.Ref.Arguments())
	}
	f.adopted, f.foreign = !replication.IsInherited(live), true
	return nil
}

func (v *visit) write(ctx context.Context, content *replication.Content) error {
	ctx, cancel := step.Uninterruptible(ctx, writeTimeout)
	defer cancel()
	f := v.found[content.Key]
	if f == nil {
		return v.apply(ctx, content, &found{version: kube.NoObject}, step.Create, "")
	}
	if f.handover != nil {
		return v.takeOver(ctx, content, f)
	}
	var detail string
	if f.foreign {
		detail = "adopted"
	}
	err := v.apply(ctx, content, f, step.Update, detail)
	if step.HasReason(err, kube.ReasonRefused) {
		return v.recreate(ctx, content, err)
	}
	return err
}

func (v *visit) apply(ctx context.Context, content *replication.Content, before *found, action step.Action, detail string) error {
	placed := replication.Placed{Content: content, Owner: v.owner, Namespace: v.name, Adopted: before.adopted}
	version := before.version
	if content.HasWholeSpec() && before.uid != "" && !v.in.DryRun {
		// This comes first, so that the apply takes back any field that the patch has changed.
		replaced, err := v.replaceSpec(ctx, placed, version)
		if err != nil {
			return err
		}
		version = replaced.GetResourceVersion()
	}
	body, err := placed.Body(version)
	if err != nil {
		return err
	}
	if v.in.DryRun {
		return v.tryApply(ctx, placed, body, action, detail)
	}
	written, err := v.actor.Apply(ctx, v.resource(content), v.name, content.Name, placed.FieldManager(), body)
	if err != nil {
		return err
	}
	var disown map[string]any
	if v.owner.Adopt {
		disown = replication.Disown(written)
	}
	if written.ResourceVersion != before.version || disown != nil {
		v.tally.addChange(action, content.In(v.name), detail)
	}
	v.found[content.Key] = v.examine(v.resource(content), written, nil)
	if disown == nil {
		return nil
	}
	return v.actor.PatchMetadata(ctx, v.resource(content), v.name, content.Name, disown)
}

// replaceSpec takes out of a copy's spec what others have added, and the defaults that followed from an earlier spec.
func (v *visit) replaceSpec(
	ctx context.Context, placed replication.Placed, version string,
) (*unstructured.Unstructured, error) {
	live, err := v.actorIn(ctx, v.name).ReadMetadata(ctx, v.resource(placed.Content), v.name, placed.Name)
	if err != nil {
		return nil, err
	}
	if live == nil || live.ResourceVersion != version {
		return nil, step.Raced("%s was changed meanwhile", placed.In(v.name))
	}
	operations, err := placed.SpecPatch(live)
	if err != nil {
		return nil, err
	}
	return v.patch(ctx, placed, operations)
}

func (v *visit) patch(
	ctx context.Context, placed replication.Placed, operations []byte,
) (*unstructured.Unstructured, error) {
	return v.actorIn(ctx, v.name).Patch(ctx, kube.JSONPatch{
		Resource: v.resource(placed.Content), Namespace: v.name, Name: placed.Name,
		Manager: placed.FieldManager(), Operations: operations,
	})
}

// recreate follows an edit that was refused. If a new object would be taken, then it is only the edit that is not allowed.
func (v *visit) recreate(ctx context.Context, content *replication.Content, refusal error) error {
	f := v.found[content.Key]
	body, err := replication.Placed{Content: content, Owner: v.owner, Namespace: v.name}.Body("")
	if err == nil {
		err = v.actorIn(ctx, v.name).CouldCreate(ctx, v.resource(content), v.name, body)
	}
	switch {
	case err != nil:
		return err
	case f.adopted && !content.IsBinding():
		return step.Permanent("Immutable", "%v. It is not recreated, because it was there first: delete it yourself", refusal)
	case !content.Recreate:
		return step.Permanent("Immutable", "%v. Delete it, or set %s", refusal, "spec.additionalResources.onImmutableChange to Recreate")
	}
	if err := v.checkDeletion(content.Key, f); err != nil {
		return err
	}
	if err := v.actorIn(ctx, v.name).Delete(ctx, v.resource(content), v.name, content.Name, f.uid); err != nil {
		return err
	}
	delete(v.found, content.Key)
	return v.apply(ctx, content, &found{version: kube.NoObject}, step.Update, recreated)
}
