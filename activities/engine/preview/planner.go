package preview

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/kinds"
)

const (
	objectsAtOnce = 8
	// The longest exchange, that of a Synapse and its bridges, takes three rounds.
	maxRounds = 6
)

// planner does what the trigger and the run loop would: it walks each object, wakes those that this concerns,
// and walks one again that has waited or failed, for as long as the sketch changes.
type planner struct {
	*Activities
	sketch  *kube.Sketch
	jobs    []*job
	byRef   map[object.Ref]*job
	readers readers
}

func (a *Activities) newPlanner() *planner {
	return &planner{Activities: a, sketch: kube.NewSketch(), byRef: map[object.Ref]*job{}}
}

func (p *planner) plan(ctx context.Context, request plan.Request) (plan.Plan, error) {
	ctx = kube.WithSketch(ctx, p.sketch)
	for _, subject := range request.Subjects {
		p.admit(subject)
	}
	changed := slices.DeleteFunc(slices.Clone(p.jobs), func(j *job) bool { return len(j.steps[0].result.Changes) == 0 })
	if err := p.wakeReaders(ctx, changed); err != nil {
		return plan.Plan{}, err
	}
	for round := 0; round < maxRounds && slices.ContainsFunc(p.jobs, p.isDue); round++ {
		for _, k := range kinds.All {
			if err := p.walkAll(ctx, k.Kind); err != nil {
				return plan.Plan{}, err
			}
		}
	}
	return p.report(ctx), ctx.Err()
}

// admit takes in an object that the user named.
func (p *planner) admit(subject plan.Subject) {
	j := p.add(subject, "")
	summary, change := ownChange(subject)
	j.record(summary, change, nil, nil)
	switch kind := subject.Object.GetKind(); {
	case j.kind.New != nil && object.Deleting(subject.Object) && object.IsTeardownHeld(subject.Object):
		// Whoever names it wants to know what a confirmation would set off.
		confirmed := subject.Object.DeepCopy()
		object.ConfirmTeardown(confirmed)
		p.sketch.Put(confirmed, false)
		j.record("Wait for a confirmation", step.Result{}, nil, []string{"the teardown is held back until you run `pawl confirm " + subject.Ref().Arguments() + "`"})
	case subject.Deleting:
		if p.sketch.Delete(subject.Object); kind == object.Namespace.Name {
			j.notes = []string{"all that is in the namespace goes with it, which the plan does not show"}
		}
	case len(change.Changes) > 0 && (kind == "Secret" || kind == "ConfigMap"):
		// A dry run leaves the version as it is, and a step could take that to mean the same content.
		edited := subject.Object.DeepCopy()
		edited.SetResourceVersion("planned")
		p.sketch.Put(edited, true)
	case len(change.Changes) > 0 || j.kind.New != nil:
		p.sketch.Put(subject.Object, subject.Live == nil)
	}
}

func (p *planner) add(subject plan.Subject, because string) *job {
	j := &job{Subject: subject, because: because, seen: map[step.Change]int{}}
	j.Deleting = j.Deleting || object.Deleting(subject.Object)
	if i := slices.IndexFunc(object.Kinds, func(k object.Kind) bool { return k.Name == subject.Ref().Kind }); i >= 0 && isPawls(subject.Object) &&
		!slices.Contains(p.Unwalked, subject.Ref().Kind) {
		j.kind = object.Kinds[i]
	}
	if j.kind.New != nil && !p.Settings.Serves(j.kind.Name) {
		j.kind, j.notes = object.Kind{}, []string{"nothing follows from it, because the group " + object.GroupsOf(j.kind.Name).Join(" or ") + " is off"}
	}
	p.jobs, p.byRef[subject.Ref()] = append(p.jobs, j), j
	return j
}

func isPawls(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().Group == v1alpha1.GroupVersion.Group
}

func (p *planner) isDue(j *job) bool {
	return j.kind.New != nil && (j.walks == 0 || !j.settled && j.edits != p.sketch.Edits())
}

func (p *planner) walkAll(ctx context.Context, kind object.Kind) error {
	due := slices.DeleteFunc(slices.Clone(p.jobs), func(j *job) bool { return j.kind.Name != kind.Name || !p.isDue(j) })
	if len(due) == 0 {
		return nil
	}
	var walks errgroup.Group
	walks.SetLimit(objectsAtOnce)
	if slices.Contains(p.Serial, kind.Name) {
		walks.SetLimit(1)
	}
	for _, j := range due {
		j.begin(p.sketch.Edits())
		walks.Go(func() error {
			j.failure = guarded(func() error { return p.walk(ctx, j) })
			return ctx.Err()
		})
	}
	if err := walks.Wait(); err != nil {
		return err
	}
	if err := p.wakeWritten(ctx); err != nil {
		return err
	}
	return p.wakeReaders(ctx, due)
}

func (p *planner) walk(ctx context.Context, j *job) error {
	ref := j.Ref()
	obj, err := p.Kube.GetObject(ctx, ref)
	j.settled = err == nil
	if obj == nil || object.Released(obj) {
		return err
	}
	j.Deleting = object.Deleting(obj)
	if hold, message := object.HoldOn(obj, ref, p.Settings.ProtectByDefault); hold != "" && j.Deleting {
		j.record("Tear it down", step.Result{Waiting: &step.Wait{Reason: string(hold), Message: message}}, nil, nil)
		return nil
	} else if hold != "" {
		j.notes = []string{message}
		return nil
	}
	status := map[string]any{}
	for _, k := range kinds.Served(p.Settings) {
		run := k.RefTo(obj)
		if run.Parent() != ref {
			continue
		}
		target := step.Target{Ref: run, UID: obj.GetUID(), Generation: obj.GetGeneration()}
		if err := p.takeBack(ctx, j, target, obj); err != nil {
			return err
		}
		sum, done := p.Walk(target, j.Deleting, &walk{ctx: ctx, job: j})
		j.settled = j.settled && done
		maps.Copy(status, sum.Status)
	}
	if j.Deleting && j.settled {
		p.sketch.Drop(j.Object)
		return nil
	}
	return p.sketch.Report(j.Object, status)
}
