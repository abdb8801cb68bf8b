package preview

import (
	"context"
	"errors"
	"fmt"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/kinds"
)

// Visitor takes the place of Temporal for the steps of a workflow.
type Visitor interface {
	// Do runs a step, and reports whether it got done.
	Do(summary string, activity func(context.Context) (step.Result, error)) (step.Result, bool)
	Skip(summary, why string)
}

// walk is the Visitor for one dry run of one workflow.
type walk struct {
	ctx    context.Context
	object *plannedObject
}

func (w *walk) Skip(summary, why string) { w.object.record(summary, step.Result{}, nil, []string{why}) }

func (w *walk) Do(summary string, activity func(context.Context) (step.Result, error)) (step.Result, bool) {
	ctx, remarks := plan.WithRemarks(w.ctx)
	result, err := activity(ctx)
	notes, standIns := remarks.Take()
	w.object.standIns = append(w.object.standIns, standIns...)
	w.object.record(summary, result, err, notes)
	return result, err == nil && result.Waiting == nil
}

// walk runs the steps or the teardown of each of an object's workflows as a dry run.
func (p *planner) walk(ctx context.Context, o *plannedObject) error {
	ref := o.Ref()
	checked, err := p.Kube.GetChecked(ctx, ref)
	obj := checked.Object
	o.settled = err == nil
	if obj == nil || object.Released(obj) {
		return err
	}
	o.Deleting = object.Deleting(obj)
	if hold, message := object.HoldOn(obj, ref, p.Settings.ProtectByDefault); hold != "" && o.Deleting {
		o.record("Tear it down", step.Result{Waiting: &step.Wait{Reason: string(hold), Message: message}}, nil, nil)
		return nil
	} else if hold != "" {
		o.notes = []string{message}
		return nil
	}
	if checked.Hold != "" {
		o.record("Read it", step.Result{}, step.Permanent(string(checked.Hold), "%s", checked.Message), nil)
		return nil
	}
	var status step.Status
	for _, k := range kinds.Served(p.Settings) {
		run := k.RefTo(obj)
		if run.Parent() != ref {
			continue
		}
		target := step.Target{Ref: run, UID: obj.GetUID(), Generation: obj.GetGeneration()}
		if err := p.takeBack(ctx, o, target, obj); err != nil {
			return err
		}
		sum, done := p.Walk(target, o.Deleting, &walk{ctx: ctx, object: o})
		o.settled = o.settled && done
		status = status.With(sum.Status)
	}
	if o.Deleting && o.settled {
		p.overlay.Drop(o.Object)
		return nil
	}
	return p.overlay.Report(o.Object, status)
}

// takeBack gives a new object what a deleted object of the same name has left in its archive.
func (p *planner) takeBack(ctx context.Context, o *plannedObject, target step.Target, obj v1alpha1.Object) error {
	if o.Live != nil {
		return nil
	}
	in := step.Input{Target: target, DryRun: true}
	archive := kube.Archive{Client: p.Kube, Namespace: p.Settings.SystemNamespace, Step: in}
	result, _, err := archive.TakeBack(ctx, obj)
	if len(result.Changes) > 0 {
		o.record("Take back what its namesake has left", result, nil, nil)
	}
	return err
}

// recoverPanic turns a panic in one object's steps into an error, so that the rest of the plan goes on.
func recoverPanic(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Join(err, fmt.Errorf("its steps cannot be walked: %v", cause))
		}
	}()
	return work()
}
