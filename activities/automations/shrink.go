package automations

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// shrinkage is a loop whose list has lost more than half of its items, or more than the limit on teardowns.
type shrinkage struct {
	// gone names what the lost items have made. left identifies the list as it now is.
	gone []string
	left string
}

// heldShrinkage keeps a hold in force when the rate of teardowns drops. It is stored, so its JSON may only grow.
type heldShrinkage struct {
	Left string `json:"left"`
	// ID is random, so that a confirmation does not cover the same mistake on another day.
	ID string `json:"id"`
}

// shrinkages returns the loops that have shrunk a lot, by their names. The teardown of a whole run has its own brake.
func (j *job) shrinkages() map[string]shrinkage {
	found, limit := map[string]shrinkage{}, j.Settings.TeardownLimit
	if limit == 0 || object.Deleting(j.run) {
		return found
	}
	inventory := j.state.inventory()
	for _, s := range j.program.Steps {
		listed, ids := map[string]bool{}, []string{}
		for _, it := range j.state.stepState(s.Name).Items {
			listed[it.ID], listed[it.Entry], ids = true, true, append(ids, it.ID)
		}
		var gone []string
		for _, made := range inventory {
			isGone := s.Loops() && made.Step == s.Name && made.Item != "" && !listed[made.Item] && !listed[made.key]
			if isGone && j.policyFor(made) == v1alpha1.UndoDelete {
				gone = append(gone, made.What)
			}
		}
		if len(gone) > min(len(ids), limit) {
			found[s.Name] = shrinkage{gone: gone, left: text.Hash(slices.Sorted(slices.Values(ids))...)}
		}
	}
	return found
}

// holdShrinkages counts each as one teardown of the Automation's runs. A loss past the limit is held by itself.
func (j *job) holdShrinkages(ctx context.Context, keys []string) (total step.Result, first error) {
	shrunk := j.shrinkages()
	if len(shrunk) == 0 {
		return total, nil
	}
	a, err := j.readAutomation(ctx, teardownAnnotation)
	if err != nil || a != nil && object.IsTeardownConfirmed(a) {
		return total, err
	}
	for _, name := range slices.Sorted(maps.Keys(shrunk)) {
		isDue := func(key string) bool {
			made, _ := j.state.entry(key)
			return made.Step == name
		}
		if slices.ContainsFunc(keys, isDue) {
			result, err := j.holdShrinkage(ctx, name, shrunk[name])
			total.Add(result)
			first = cmp.Or(first, err)
		}
	}
	return total, first
}

var teardownAnnotation = automations.Fields{{"metadata", "annotations", v1alpha1.AnnotationTeardown}}

func (j *job) holdShrinkage(ctx context.Context, name string, s shrinkage) (step.Result, error) {
	var held heldShrinkage
	j.state.get(prefixHeld+name, &held)
	if held.Left != s.left {
		if admitted, err := j.admitShrinkage(ctx, name, s, held.ID != ""); admitted || err != nil {
			return step.Result{}, err
		}
		held = heldShrinkage{Left: s.left, ID: text.Hash(rand.Text())}
		if err := j.state.put(ctx, prefixHeld+name, held); err != nil {
			return step.Result{}, err
		}
	}
	return step.Hold(j.run, j.in.Target.Ref, step.ReasonDeletionHeld, held.ID,
		"the list of step %s has lost %d items, which meets the limit on teardowns. If that was a mistake, put them "+
			"back. Otherwise Pawl deletes %s", name, len(s.gone), text.Some(s.gone, maxNamed))
}

func (j *job) admitShrinkage(ctx context.Context, name string, s shrinkage, wasHeld bool) (admitted bool, err error) {
	if wasHeld || len(s.gone) > j.Settings.TeardownLimit {
		return false, nil
	}
	next := brake.Teardown{
		Counter: object.AutomationRun.Name + "/" + j.run.Spec.Automation,
		UID:     types.UID(text.Hash(string(j.run.UID), name, s.left)), At: time.Now().UTC(),
	}
	brakes := kube.Brakes{Client: j.Kube, Namespace: j.Settings.SystemNamespace}
	err = retry.OnError(writeBackoff, step.WasRaced, func() error {
		admitted, err = brakes.Admit(ctx, next, j.Settings.TeardownLimit, j.Settings.TeardownWindow)
		return err
	})
	return admitted, err
}
