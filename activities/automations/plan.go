package automations

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

const (
	// Each run in a plan asks its outside systems.
	maxPlannedRuns = 200
	runsAtOnce     = 8
)

// idleReasons are the reasons of a run that neither does nor undoes anything.
var idleReasons = []string{automations.ReasonAwaitsTenant, automations.ReasonUnmanaged}

// plannedRun is a run of a plan. It need not exist yet.
type plannedRun struct {
	run *v1alpha1.AutomationRun
	// program is nil for a run that would be undone whatever its object.
	program *automations.Program
	isNew   bool
}

// Plan is a preview.Extension. It shows the runs of an Automation, or the runs for any other object.
func (y *Systems) Plan(ctx context.Context, subject plan.Subject) ([]plan.Section, error) {
	if !y.Settings.Groups.Has(group.Automations) {
		return nil, nil
	}
	planned, err := y.runsToPlan(ctx, subject)
	if err != nil {
		return nil, err
	}
	if len(planned) > maxPlannedRuns {
		err = step.Permanent(automations.ReasonTooLarge, "the plan shows %d of %d runs, which is its limit: "+
			"narrow spec.for.selector to see others", maxPlannedRuns, len(planned))
		planned = planned[:maxPlannedRuns]
	}
	sections := make([]plan.Section, len(planned))
	planOne := func(i int) { sections[i] = y.planRun(ctx, planned[i]) }
	// After a cancellation each run still gets its section, with the error.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), runsAtOnce, len(planned), planOne)
	return slices.DeleteFunc(sections, func(s plan.Section) bool { return s.Object == object.Ref{} }), err
}

func (y *Systems) runsToPlan(ctx context.Context, subject plan.Subject) ([]plannedRun, error) {
	switch subject.Object.GroupVersionKind().GroupKind() {
	case automationResource.Kind.GroupKind():
		return y.runsForAutomation(ctx, subject)
	case runResource.Kind.GroupKind():
		p := plannedRun{run: &v1alpha1.AutomationRun{}}
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(subject.Object.Object, p.run)
		if err != nil || subject.Deleting {
			return []plannedRun{p}, err
		}
		name, revision := p.run.Spec.Automation, p.run.Spec.Revision
		p.program, err = y.program(ctx, name, revision)
		if p.program == nil && err == nil {
			err = step.Transient(automations.ReasonNotReady,
				"the revision %s of Automation %s is not stored", revision, name)
		}
		return []plannedRun{p}, err
	}
	return y.runsForObject(ctx, subject.Object)
}

func (y *Systems) runsForAutomation(ctx context.Context, subject plan.Subject) (planned []plannedRun, err error) {
	var a v1alpha1.Automation
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(subject.Object.Object, &a); err != nil {
		return nil, err
	}
	var program *automations.Program
	if subject.Deleting {
		a.DeletionTimestamp = &a.CreationTimestamp
	} else {
		program, err = y.compile(ctx, &a)
	}
	if hold, _ := object.HoldOn(&a, subject.Ref(), y.Settings.ProtectByDefault); err != nil || hold != "" {
		return nil, nil //nolint:nilerr // The Automation's own section says why.
	}
	runs, err := y.runsOf(ctx, a.Name)
	for _, r := range runs {
		planned = append(planned, plannedRun{run: r, program: program})
	}
	if err != nil || program == nil {
		return planned, err
	}
	err = y.visitObjects(ctx, a.Name, program, func(obj *unstructured.Unstructured, mismatch string, err error) {
		r := automations.NewRun(a.Name, program.Revision, automations.Matched(obj))
		isSame := func(other *v1alpha1.AutomationRun) bool { return other.Name == r.Name }
		if mismatch == "" && err == nil && !slices.ContainsFunc(runs, isSame) {
			planned = append(planned, plannedRun{run: r, program: program, isNew: true})
		}
	})
	return planned, err
}

func (y *Systems) runsForObject(ctx context.Context, obj *unstructured.Unstructured) (planned []plannedRun, _ error) {
	all, err := y.Kube.ListObjects(ctx, object.Automation, "")
	for _, listed := range all {
		a := listed.(*v1alpha1.Automation)
		// An Automation that the plan changes shows all of its runs itself.
		ref := object.Automation.Ref("", a.Name)
		if err != nil || a.Spec.Suspend || kube.OverlayIn(ctx).Touches(v1alpha1.GroupVersion.Group, ref) {
			continue
		}
		p := plannedRun{run: automations.NewRun(a.Name, a.Status.Revision, automations.Matched(obj)), isNew: true}
		var existing v1alpha1.Object
		existing, err = y.Kube.GetObject(ctx, object.AutomationRun.Ref("", p.run.Name))
		if existing != nil {
			p.run, p.isNew = existing.(*v1alpha1.AutomationRun), false
		}
		if err == nil {
			p.program, err = y.program(ctx, a.Name, p.run.Spec.Revision)
		}
		if p.program != nil && p.program.Kind.GroupKind() == obj.GroupVersionKind().GroupKind() {
			planned = append(planned, p)
		}
	}
	return planned, err
}

// planRun returns the zero Section for a run that would not be started.
func (y *Systems) planRun(ctx context.Context, p plannedRun) plan.Section {
	ref := object.AutomationRun.Ref("", p.run.Name)
	because := fmt.Sprintf("Automation %s, for %s", p.run.Spec.Automation, automations.RefOf(p.run.Spec.Object))
	section := plan.Section{Object: ref, Because: because}
	if hold, message := object.HoldOn(p.run, ref, false); hold != "" {
		section.Notes = []string{message}
		return section
	}
	target := step.Target{Ref: ref, UID: p.run.UID, Generation: p.run.Generation}
	j := &job{Systems: y, run: p.run, program: p.program, in: step.Input{Target: target, DryRun: true}}
	var ending string
	var held step.Result
	var err error
	if j.state, err = j.stateForPlan(ctx, p.isNew); err == nil && p.program != nil && !object.Deleting(p.run) {
		ending, held, err = j.evaluateObject(ctx, nil)
		if held.Waiting != nil {
			ending = held.Waiting.Message
		}
	}
	if err == nil {
		err = j.retainRemoved(ctx)
	}
	// These errors leave it open whether the object matches. Such an object gets no run.
	undecided := step.HasReason(err, automations.ReasonExpression) || step.HasReason(err, "InvalidTemplate")
	var steps []tried
	switch {
	case p.isNew && (ending != "" || undecided):
		return plan.Section{}
	case err != nil:
		section.Error = plan.StepOf("", step.Result{}, err).Error
	case held.Waiting != nil && slices.Contains(idleReasons, held.Waiting.Reason):
		section.Notes = []string{held.Waiting.Message}
	case ending != "" || j.object == nil:
		section.Deleting = true
		steps = j.tryUndos(ctx, j.state.inventory())
	default:
		done, failed := j.tryAll(ctx, j.program.Steps)
		steps = slices.Concat(done, j.tryUndos(ctx, j.unwanted(failed)))
	}
	for _, s := range steps {
		section.Steps = append(section.Steps, s.shown())
	}
	return section
}
