package automations

import (
	"cmp"
	"context"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// claim notes that the step keeps a thing. It comes before the first write, so that no crash can lose what was made.
func (t *task) claim(ctx context.Context, made *thing) error {
	version := t.program.Revision + "." + t.reading()
	if made.For == version && made.Step != t.step.Name {
		return step.Permanent("Conflict", "step %s keeps %s too: only one step can", made.Step, made.What)
	}
	made.Step, made.Type, made.For, made.Lost = t.step.Name, t.step.Type, version, false
	made.Rank, made.Needs = slices.Index(t.program.Steps, t.step), t.thingsBefore()
	made.Retain, made.Deletes = t.step.Retains(made.Adopted), t.step.OnDelete == v1alpha1.UndoDelete
	if err := t.reserve(ctx, *made); err != nil {
		return err
	}
	t.memo.Thing = made.key
	return t.state.put(ctx, prefixRetained+made.key, nil)
}

// thingsBefore returns the keys of what the steps keep that this one needs, directly or not.
func (t *task) thingsBefore() (keys []string) {
	for _, s := range t.program.Before(t.step) {
		if key := t.state.memo(s.Name).Thing; key != "" {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// reserve stores a thing unless another object holds it. Of two that race, at least one sees the other afterwards.
func (t *task) reserve(ctx context.Context, made thing) error {
	before, existed := t.state.thing(made.key)
	if slices.Equal(before.Holds, made.Holds) {
		return t.state.putThing(ctx, made)
	}
	if err := t.requireUnheld(ctx, made); step.HasReason(err, "Conflict") {
		return cmp.Or(t.disclaim(ctx, made), err) // No undo of this run may reach the other's thing.
	} else if err != nil {
		return err
	}
	if err := t.state.putThing(ctx, made); err != nil {
		return err
	}
	rival, err := t.holderOf(ctx, made)
	if rival == "" && err == nil {
		return nil
	}
	err = cmp.Or[error](err, step.Raced("%s is claiming %s at the same time", rival, made.What))
	if existed {
		return cmp.Or(t.state.putThing(ctx, before), err)
	}
	return cmp.Or(t.disclaim(ctx, made), err)
}

// requireUnheld returns a conflict that names the run which holds a thing. The step tries again once that run is gone.
func (t *task) requireUnheld(ctx context.Context, made thing) error {
	holder, err := t.holderOf(ctx, made)
	if holder == "" {
		return err
	}
	if other, _ := object.ParseID(holder); other.Kind == object.AutomationRun.Name {
		if _, err := t.read(ctx, "", runResource, "", other.Name, automations.Fields{{"status", "made"}}); err != nil {
			return err
		}
		// If it has let go just before that read, nothing would start this run again.
		if holder, err = t.holderOf(ctx, made); holder == "" {
			return err
		}
	}
	return step.Permanent("Conflict", "%s belongs to %s: give each object its own", made.What, holder)
}

func (j *job) holderOf(ctx context.Context, made thing) (string, error) {
	for _, id := range made.Holds {
		if holder, err := j.record().Entry(prefixThing+made.key).Holder(ctx, id); holder != "" || err != nil {
			return holder, err
		}
	}
	return "", nil
}

// disclaim takes back a claim under which nothing was made.
func (t *task) disclaim(ctx context.Context, made thing) error {
	t.memo.Thing = ""
	return t.state.dropThing(ctx, made.key)
}

func (t *task) conflict(what string) error { return step.NotOurs(what, t.in.Target.Ref) }
