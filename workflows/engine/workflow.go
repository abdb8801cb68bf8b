package engine

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/engine/lifecycle"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

// Workflow is the workflow of one kind of object.
type Workflow struct {
	Definition
	Lifecycle *lifecycle.Activities
}

// objectRun is the loop for one object.
type objectRun struct {
	loop
	Workflow
	// target is the version of the object that the latest pass was for.
	target step.Target
}

// Run is the workflow function. A cancellation from Temporal does not end it at once: a pass stores the cancellation
// on the object first.
func (w Workflow) Run(root workflow.Context, request run.Request) (run.Progress, error) {
	r := &objectRun{loop: loop{Request: request, root: root}, Workflow: w, target: step.Target{Ref: request.Object}}
	ctx, _ := workflow.NewDisconnectedContext(root)
	return r.run(ctx, r.makePass)
}

// makePass reads the object, does what the object asks for, and reports the outcome unless it was interrupted.
func (r *objectRun) makePass(ctx workflow.Context, p *passState) {
	p.target = r.target
	p.target.ListVersion, p.target.Vanished = r.Wake.ListVersion, r.Wake.Vanished
	p.target.Settings, p.target.Pinned = r.Wake.Settings, r.interruptions >= pinAfter || r.keepsChanging()
	p.target.Untouched, r.Wake.Untouched = r.Wake.Untouched, object.Untouched{}
	snapshot, ok := r.readObject(ctx, p)
	outcome := p.outcome()
	if ok {
		outcome = r.act(ctx, p, snapshot)
	} else {
		p.target = step.Target{Ref: r.Object} // The failure is reported on whichever version is there.
	}
	if !p.interrupted && !snapshot.Gone {
		outcome = r.conclude(ctx, p, outcome)
	}
	if !p.interrupted {
		p.settleLines(snapshot.Hold != "")
		r.Progress.Outcome = outcome
	}
}

func (r *objectRun) readObject(ctx workflow.Context, p *passState) (snapshot lifecycle.Snapshot, ok bool) {
	pass := p.on(ctx)
	if r.mustStoreCancellation() {
		r.cancellationStored = pass.Run(Local("Store the cancellation", r.Lifecycle.StoreCancellation))
		if !r.cancellationStored {
			return snapshot, false
		}
	}
	if !pass.Do(NewCall("Read "+r.Object.String(), r.Lifecycle.BeginPass, pass.Input).Into(&snapshot)).Done() {
		return snapshot, false
	}
	if !snapshot.Gone {
		if r.target.UID != "" && r.target.UID != snapshot.Target.UID {
			r.Progress.Changes = nil // They were made for an earlier object of the same name.
		}
		r.target, p.target = snapshot.Target, snapshot.Target
		r.Progress.Replay = snapshot.Replay
	}
	return snapshot, true
}

// act runs the steps or the teardown, unless the object is on hold.
func (r *objectRun) act(ctx workflow.Context, p *passState, snapshot lifecycle.Snapshot) run.Outcome {
	supervise := func(work Task) bool { return r.supervise(ctx, p, work, snapshot.Unreported) }
	held := func(state run.State) run.Outcome {
		return run.Outcome{State: state, Reason: string(snapshot.Hold), Message: snapshot.HoldMessage}
	}
	switch {
	case snapshot.Gone:
		return gone("The object is gone")
	case snapshot.Target.Vanished:
		if supervise(r.Revoke) {
			return gone("It vanished without a teardown")
		}
	case snapshot.Overdue && !supervise(r.Expire):
	case snapshot.Hold == object.Cancelled:
		return held(run.Cancelled)
	case snapshot.Hold == object.Suspended:
		return held(run.Suspended)
	case snapshot.Hold != "":
		if snapshot.Serves && r.Serve != nil {
			supervise(Serving(r.Serve))
		}
		if p.outcome().State == run.Retrying {
			return held(run.Retrying)
		}
		return held(run.Stalled)
	case !snapshot.Deleting && r.Wake.Panicked:
		return run.Outcome{State: run.Stalled, Reason: "InternalError", Message: "Pawl failed while working out " +
			"this object's inputs. That is a bug in Pawl, and the trigger's log has the details"}
	case !snapshot.Deleting:
		if supervise(r.Steps) && r.isUnsettled(p) {
			return r.Wake.Unsettled
		}
	case supervise(r.Teardown):
		return gone("Torn down")
	}
	return p.outcome()
}

func (r *objectRun) keepsChanging() bool { return r.Wake.Unsettled.Reason == run.ReasonKeepsChanging }

// isUnsettled reports whether the trigger's doubt replaces Ready. An input that keeps changing does no harm while the
// pass finds nothing to change, which is also how that state ends.
func (r *objectRun) isUnsettled(p *passState) bool {
	return r.Wake.Unsettled.State != "" && len(p.blockers) == 0 && (!r.keepsChanging() || len(p.sum.Changes) > 0)
}

func gone(message string) run.Outcome {
	return run.Outcome{State: run.Gone, Reason: run.ReasonDeleted, Message: message}
}

// supervise runs a task, and interrupts it when the run is woken. Even then it waits for the calls in flight, or a
// create could land after the teardown. While slow steps run, it reports progress once.
func (r *objectRun) supervise(ctx workflow.Context, p *passState, work Task, statusIsOld bool) bool {
	var cancel workflow.CancelFunc
	p.interruptible, cancel = workflow.WithCancel(ctx)
	var ended, done, reported bool
	workflow.Go(ctx, func(ctx workflow.Context) {
		done = p.on(ctx).Run(work)
		ended = true
	})
	e := Execution{ctx, p}
	shouldReport := func() bool { return !reported && p.onlySlowStepsLeft() && (statusIsOld || len(p.sum.Changes) > 0) }
	for !ended {
		e.Await(func() bool { return ended || p.interrupted || r.woken() || shouldReport() })
		switch {
		case ended:
		case p.interrupted || r.woken():
			p.interrupted = true
			cancel()
			e.Await(func() bool { return ended })
		default:
			reported = true
			// If this fails, the report at the end of the pass makes up for it.
			_, _ = AsLocal(e, NewCall("Report progress", r.Lifecycle.ReportStatus, r.report(ctx, p, p.working())))
		}
	}
	return done
}

// conclude writes the outcome to the status, or removes the finalizer. It returns the outcome, or why that failed.
func (r *objectRun) conclude(ctx workflow.Context, p *passState, outcome run.Outcome) run.Outcome {
	e := Execution{ctx, p}
	if outcome.State == run.Gone {
		release := NewCall("Remove the finalizer", r.Lifecycle.ReleaseObject, r.report(ctx, p, outcome))
		if r.mustRecordChanges(ctx, p) {
			release.Executor = AsRemote
		}
		if e.Do(release).Done() {
			return outcome
		}
		outcome = p.outcome()
	}
	if e.Do(NewCall("Report the status", r.Lifecycle.ReportStatus, r.report(ctx, p, outcome))).Done() {
		return outcome
	}
	return p.outcome()
}

// mustRecordChanges is true of a teardown that may be ahead of its signal, as when a run has deleted its own object.
// Temporal discards a task that would close the run past a signal, and with it what the task's local activities have
// changed. A regular activity ends the task first, so that `pawl history` has those changes.
func (r *objectRun) mustRecordChanges(ctx workflow.Context, p *passState) bool {
	return r.interruptions > 0 && len(p.sum.Changes) > 0 &&
		workflow.GetVersion(ctx, "record-teardown", workflow.DefaultVersion, 1) == 1
}

func (r *objectRun) report(ctx workflow.Context, p *passState, outcome run.Outcome) status.Report {
	return p.report(outcome, r.Wake, workflow.GetInfo(ctx).WorkflowExecution.RunID)
}

func (p *passState) report(outcome run.Outcome, wake run.Wake, runID string) status.Report {
	var sum step.Result
	sum.Add(p.sum) // A copy, because steps may go on while the report is written.
	return status.Report{
		Target: p.target, Outcome: outcome, Wake: wake, RunID: runID,
		Replay: p.progress.Replay, Changes: p.progress.Changes, Fields: sum.Status, Conditions: sum.Conditions,
		Watched: sum.Watched, Held: sum.Held, Warnings: sum.Warnings, Policy: sum.Policy, RenewAt: sum.RenewAt,
		NewInput: sum.NewInput,
	}
}

// Standalone is a workflow that has no object to read or to report on.
type Standalone struct {
	// Steps returns the work that the signals so far ask for.
	Steps func(run.Wake) Task
	// BestEffort ends the run after a step has failed, and does not try the step again.
	BestEffort bool
}

// Run is the workflow function.
func (s Standalone) Run(ctx workflow.Context, request run.Request) (run.Progress, error) {
	l := &loop{Request: request, root: ctx}
	return l.run(ctx, func(ctx workflow.Context, p *passState) {
		p.target.Ref = l.Object
		p.on(ctx).Run(s.Steps(l.Wake))
		p.settleLines(false)
		l.Wake.Owners, l.Progress.Outcome = nil, p.outcome()
		if s.BestEffort {
			p.interrupted = false
			if l.Progress.Outcome.State.Unfinished() {
				l.Progress.Outcome.State = run.Stalled
			}
		}
	})
}
