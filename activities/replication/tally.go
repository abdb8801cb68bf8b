package replication

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

const maxProblems = 10

// tally sums up a rollout, in a size that does not depend on the number of copies.
type tally struct {
	mu                         sync.Mutex
	namespaces, copies, failed int
	digest                     replication.Digest
	// problems holds the most urgent failures, in a deterministic order.
	problems []*step.Failure
	blocked  []string
	changed  map[step.Change]*changed
	// unmanaged counts the copies that are annotated as hands off.
	// unproven counts the copies that a TenantResource cannot prove its own.
	unmanaged, unproven int
	// held lists the copies whose deletion waits for the user. It grows with their number.
	held map[types.UID]object.Ref
	// planned replaces changed in a dry run. It grows with the number of copies too.
	planned []plannedChange
	dryRun  bool
}

func newTally(dryRun bool, changes map[step.Change]*changed) *tally {
	return &tally{dryRun: dryRun, changed: changes, held: map[types.UID]object.Ref{}}
}

// changed counts the copies of one kind that had the same change.
type changed struct {
	first                     object.Ref
	count                     int
	namesVary, namespacesVary bool
}

func (t *tally) addNamespace(n *namespaceSync, upToDate int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n.matched {
		t.namespaces++
	}
	t.copies, t.digest = t.copies+upToDate, t.digest+n.digest
	for _, cp := range n.existing {
		t.digest += cp.digest
		if cp.handsOff {
			t.unmanaged++
		} else if !cp.proven && !n.matched {
			t.unproven++
		}
	}
}

// warnOfLeftovers tells of the copies that a teardown has left.
func (t *tally) warnOfLeftovers(result *step.Result) {
	if t.unmanaged > 0 {
		result.Warn("CopiesLeft", "The copies with the annotation pawl.dev/managed=false stay: %d in all", t.unmanaged)
	}
	if t.unproven > 0 {
		result.Warn("CopiesLeft", "Objects outside the Tenant that bear this object's marks stay, "+
			"because its record does not prove that Pawl wrote them: %d in all", t.unproven)
	}
}

func (t *tally) addHeld(uid types.UID, ref object.Ref) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held[uid] = ref
}

// addChange counts a change to a copy. A dry run names every copy instead.
func (t *tally) addChange(ref object.Ref, change step.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dryRun {
		before, after := unique.Make(change.Before), unique.Make(change.After)
		t.planned = append(t.planned, plannedChange{change.Action, ref, change.Detail, before, after})
		return
	}
	key := step.Change{Action: change.Action, What: ref.Kind, Detail: change.Detail}
	c := cmp.Or(t.changed[key], &changed{first: ref})
	c.count++
	c.namesVary = c.namesVary || ref.Name != c.first.Name
	c.namespacesVary = c.namespacesVary || ref.Namespace != c.first.Namespace
	t.changed[key] = c
}

func (t *tally) addProblems(problems ...error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, err := range problems {
		if err == nil {
			continue
		}
		failure, classified := errors.AsType[*step.Failure](err)
		if !classified {
			failure = step.Transient("InternalError", "%v", err)
		}
		t.failed++
		t.problems = append(t.problems, failure)
		slices.SortFunc(t.problems, func(a, b *step.Failure) int {
			return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Message, b.Message))
		})
		t.problems = t.problems[:min(len(t.problems), maxProblems)]
	}
}

func (t *tally) addBlocked(place string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.blocked = slices.Sorted(slices.Values(append(t.blocked, place)))
	t.blocked = t.blocked[:min(len(t.blocked), maxProblems)]
}

// rank orders failures: first those that a retry may fix, and last those that only need waiting.
func rank(f *step.Failure) int {
	switch {
	case f.Reason == step.ReasonNotServed:
		return 2
	case f.Class == step.ClassPermanent:
		return 1
	}
	return 0
}

func (t *tally) changes() []step.Change {
	byText := func(a, b step.Change) int { return cmp.Compare(a.String(), b.String()) }
	changes := slices.SortedFunc(maps.Keys(t.changed), byText)
	for i, change := range changes {
		switch c := t.changed[change]; {
		case c.count == 1:
			changes[i].What = c.first.String()
		case !c.namesVary:
			changes[i].What = fmt.Sprintf("%s %s in %d namespaces", c.first.Kind, c.first.Name, c.count)
		case !c.namespacesVary:
			changes[i].What = fmt.Sprintf("%d %s objects in %s", c.count, c.first.Kind, c.first.Namespace)
		default:
			changes[i].What = fmt.Sprintf("%d %s objects", c.count, c.first.Kind)
		}
	}
	return append(changes, t.plannedChanges()...)
}

// failure returns the most pressing problem, or nil.
func (t *tally) failure() error {
	if t.failed == 0 {
		return nil
	}
	first := *t.problems[0]
	if t.failed > 1 {
		first.Message += fmt.Sprintf(" (1 of %d problems)", t.failed)
	}
	return &first
}

// report returns the outcome of a rollout to all namespaces, with its status.
func (t *tally) report(kinds []string) (step.Result, error) {
	s := v1alpha1.ReplicationStatus{
		Namespaces: new(int32(t.namespaces)), Copies: new(int32(t.copies)), Unmanaged: int32(t.unmanaged),
		Failed: int32(t.failed), Blocked: t.blocked, CopiedKinds: kinds, CopiesDigest: t.digest.String(),
	}
	for _, problem := range t.problems {
		s.Problems = append(s.Problems, problem.Message)
	}
	status := step.StatusOf(&s,
		&s.Namespaces, &s.Copies, &s.Unmanaged, &s.Failed, &s.Problems, &s.Blocked, &s.CopiedKinds, &s.CopiesDigest)
	result, err := step.Result{Changes: t.changes(), Status: status.WithoutZeros()}, t.failure()
	if step.HasReason(err, step.ReasonNotServed) {
		result.Waiting, err = &step.Wait{Reason: step.ReasonNotServed, Message: err.Error()}, nil
	}
	return result, err
}

// plannedChange interns its texts, which the same copy in other namespaces shares.
type plannedChange struct {
	action        step.Action
	ref           object.Ref
	detail        string
	before, after unique.Handle[string]
}

// plannedChanges sorts equal changes side by side, so that a plan can show them as one.
func (t *tally) plannedChanges() (changes []step.Change) {
	slices.SortFunc(t.planned, func(a, b plannedChange) int {
		return cmp.Or(cmp.Compare(a.ref.Kind, b.ref.Kind), cmp.Compare(a.ref.Name, b.ref.Name),
			cmp.Compare(a.action, b.action), cmp.Compare(a.before.Value(), b.before.Value()),
			cmp.Compare(a.after.Value(), b.after.Value()), cmp.Compare(a.ref.Namespace, b.ref.Namespace))
	})
	for _, c := range t.planned {
		changes = append(changes, step.Change{
			Action: c.action, What: c.ref.String(), Detail: c.detail, Before: c.before.Value(), After: c.after.Value(),
		})
	}
	return changes
}
