package automations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// maxWatched is how many objects of one step a status lists.
const maxWatched = 20

// Outcome is the output of a step or an undo.
type Outcome struct {
	Skipped bool `json:"skipped,omitempty"`
	// Call is an activity that the workflow has to run, before it asks again. A loop may have More.
	Call *Call   `json:"call,omitempty"`
	More []*Call `json:"more,omitempty"`
}

// task is one execution of a step.
type task struct {
	*job
	step      *automations.Step
	variables automations.Variables
	saved     stepState
	// outputs are the fields of steps.NAME.
	outputs map[string]any
	// item is nil for a step without forEach, and for a loop as a whole.
	item *item
	// once is a digest of the value of the step's `once`, or "".
	once string

	// These are the same for all items of a loop.
	version       func() string
	entriesBefore func() []string
	entriesByItem func() map[string][]entry
}

// DoAutomationStep does one step, and returns an Outcome as its output.
func (a *Activities) DoAutomationStep(ctx context.Context, in StepInput) (step.Result, error) {
	return a.Systems.with(ctx, in, func(j *job) (step.Result, error) {
		if err := j.rejoin(ctx); err != nil {
			return step.Result{}, err
		}
		return j.do(ctx, j.program.Step(in.Step))
	})
}

func (j *job) do(ctx context.Context, s *automations.Step) (step.Result, error) {
	t := &task{
		job: j, step: s, saved: j.state.stepState(s.Name), variables: j.variablesFor(s.Needs),
		outputs:       map[string]any{automations.OutSkipped: false},
		version:       sync.OnceValue(func() string { return j.program.Revision + "." + j.reading() }),
		entriesBefore: sync.OnceValue(func() []string { return j.neededBy(s) }),
		entriesByItem: sync.OnceValue(j.state.indexByItem),
	}
	if t.saved.Type != s.Type {
		t.saved = stepState{}
	} else if !s.Loops() {
		t.saved.Items = nil
	}
	if err := t.checkApprovals(ctx); err != nil {
		return step.Result{}, err
	}
	before, watched := t.saved, len(j.watched)
	result, err := t.perform(ctx)
	err = cmp.Or(err, t.packWatches(watched), t.finish(ctx, t.isDone(result, err)))
	// Outputs that have moved without a write of the step's are new input to the run.
	hasMoved := before.Outputs != nil && t.digest(before.allOutputs()) != t.digest(t.saved.allOutputs())
	result.NewInput = result.NewInput || hasMoved && len(result.Changes) == 0
	return result, t.sanitize(err)
}

// perform does a step, a loop or one of its items, unless its condition is false.
func (t *task) perform(ctx context.Context) (result step.Result, err error) {
	s, holds, isLoop := t.step, true, t.step.Loops() && t.item == nil
	t.saved.Wants = ""
	if isItem := t.item != nil; isItem == s.ConditionIsPerItem() {
		holds, err = s.IsTrue("when", t.variables)
	}
	switch {
	case err != nil:
	case !holds && !t.isUnknown(t.pick(s.ReadsIn("when"))):
		t.outputs[automations.OutSkipped], t.saved = true, stepState{}
		return step.Result{Output: Outcome{Skipped: true}}, nil
	case isLoop:
		result, err = t.forEach(ctx)
	default:
		result, err = t.actOnce(ctx)
	}
	if step.HasReason(err, automations.ReasonExpression) || errors.Is(err, errUnknown) {
		result, err = t.explain(result, err)
	} else if t.mayBeFixed(err) {
		if s.Type != automations.Apply || len(result.Changes) == 0 {
			result = t.predict()
		}
		result.Warn(reasonMayFail, "may fail, unless an earlier step fixes this: %v", t.sanitize(err))
		err = nil
	}
	if t.in.DryRun && err == nil && !isLoop && (len(result.Changes) > 0 || result.Waiting != nil) {
		t.assumeOutputs()
	}
	return result, err
}

// actAndCheck also evaluates failWhen, for a step that has no object of its own to look at.
func (t *task) actAndCheck(ctx context.Context) (step.Result, error) {
	result, err := t.act(ctx)
	isPending := result.Waiting != nil || result.Output != nil || t.in.DryRun
	if err != nil || t.step.FailWhen == "" || t.step.Waits() && !t.step.Kind.Empty() || isPending {
		return result, err
	}
	variables, self := maps.Clone(t.variables), maps.Clone(t.outputs)
	delete(self, automations.OutSecrets)
	variables[automations.VarSelf] = self
	return result, t.step.CheckFailWhen(variables, "step "+t.step.Name)
}

func (t *task) isDone(result step.Result, err error) bool {
	return err == nil && (result.Waiting == nil || t.in.DryRun)
}

func (t *task) isSkipped() bool { return t.outputs[automations.OutSkipped] == true }

func (t *task) act(ctx context.Context) (step.Result, error) {
	if err := t.decodeBinarySecrets(); err != nil {
		return step.Result{}, err
	}
	if t.rehearsal != nil {
		return t.rehearse(ctx)
	}
	actions := map[automations.Type]func(context.Context) (step.Result, error){
		automations.Apply:       t.apply,
		automations.Wait:        t.wait,
		automations.Lookup:      t.lookup,
		automations.GitRepo:     t.ensureRepo,
		automations.GitFile:     t.ensureFile,
		automations.VaultSecret: t.ensureSecret,
		automations.HTTP:        t.ensureOverHTTP,
		automations.Approval:    t.awaitApproval,
		automations.Activity:    t.call,
	}
	return actions[t.step.Type](ctx)
}

// finish stores the step's state.
func (t *task) finish(ctx context.Context, done bool) error {
	t.saved.Type = t.step.Type
	t.keepOutputs(done)
	return t.state.put(ctx, prefixStep+t.step.Name, t.saved)
}

// keepOutputs leaves a step that is not done with its earlier outputs.
func (t *task) keepOutputs(done bool) {
	reads := append(t.program.OutputReads(t.step.Name), expr.Path{automations.OutSkipped})
	switch hasHappened := t.once != "" && t.saved.Once == t.once; {
	case hasHappened && (t.item == nil || t.item.size <= itemsPerBatch):
		t.saved.Outputs = t.outputs // The step will not run again for an output that an edit comes to read.
	case done, hasHappened:
		t.saved.Outputs = reads.Pick(t.outputs).(map[string]any)
	}
}

// packWatches moves what the step watches from the status to the state, if that is much. The step's own watches
// start at from.
func (t *task) packWatches(from int) error {
	key := prefixWatched + t.step.Name
	byText := map[string]v1alpha1.WatchedObject{}
	for _, w := range t.watched[from:] {
		byText[fmt.Sprintln(w.KubeConfig, w.Kind, w.Namespace, w.Name, w.Selector, w.Fields, w.State)] = w
	}
	var own []v1alpha1.WatchedObject
	for _, name := range slices.Sorted(maps.Keys(byText)) {
		own = append(own, byText[name])
	}
	if len(own) <= maxWatched || t.in.DryRun {
		t.watched = append(t.watched[:from], own...)
		t.state.stageRemoval(key)
		return nil
	}
	var stored automations.WatchList
	list, state := automations.NewWatchList(own), t.state.Ref
	t.watched = append(t.watched[:from], v1alpha1.WatchedObject{
		Kind: state.Kind, Version: "v1", Namespace: state.Namespace, Name: state.Name,
		State: automations.StateWatchList, Fields: key, Digest: list.Digest,
	})
	if t.state.get(key, &stored) && stored.Digest == list.Digest {
		return nil
	}
	return t.state.stage(key, list)
}

func (t *task) sanitize(err error) error {
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		failure.Message = text.Redact(failure.Message, t.secrets()...)
	}
	return rewordAccount(reword(err, "spec.creationPolicy", t.step.Place("creationPolicy")))
}

// explain deals with an expression that fails for lack of something that may still come.
func (t *task) explain(sofar step.Result, err error) (step.Result, error) {
	if errors.Is(err, errUnknown) || t.isUnknown(t.pick(t.step.Reads())) {
		return t.predict(), nil
	}
	for _, path := range t.step.Reads() {
		_, found, _ := unstructured.NestedFieldNoCopy(t.variables, path...)
		switch {
		case found || len(path) < 2 || !expr.IsMissing(err):
		case path[0] == automations.VarSteps && t.state.stepState(path[1]).Outputs[automations.OutSkipped] == true:
			return sofar, step.Permanent(automations.ReasonExpression, "%s reads %s, but that step is skipped: "+
				"give this one the condition !%s.skipped", t.step.Place(""), path, path[:2])
		case path[0] == automations.VarObject && path[1] == "status" && t.in.DryRun:
			return t.predict(), nil
		case path[0] == automations.VarObject && path[1] == "status":
			sofar.Waiting = waiting(automations.ReasonNotReady, "%s is not set yet", path).Waiting
			return sofar, nil
		}
	}
	return sofar, err
}

// names evaluates the fields that identify the step's resource.
func (t *task) names(fields ...string) (names []string, _ error) {
	for _, field := range fields {
		value, err := t.step.Fill(field, t.variables)
		if err != nil {
			return nil, err
		}
		if t.isUnknown(value) {
			return nil, errUnknown
		}
		name, _ := value.(string)
		names = append(names, name)
	}
	return names, nil
}

// waitedFor returns how long the step has waited. It starts the clock at the first call, and again after a replay.
func (t *task) waitedFor() time.Duration {
	if replay := object.RetryRequest(t.run); t.saved.Since.IsZero() || t.saved.Replay != replay {
		t.saved.Since, t.saved.Replay = time.Now().UTC(), replay
	}
	return time.Since(t.saved.Since)
}

// within makes a wait end at the step's timeout.
func (t *task) within(result step.Result) (step.Result, error) {
	limit := t.step.Limit()
	if limit == 0 || t.in.DryRun {
		return result, nil
	}
	if t.waitedFor() < limit {
		result.Waiting.EndAt(t.saved.Since.Add(limit))
		return result, nil
	}
	cause := result.Waiting.Message
	result.Waiting = nil
	return result, step.Permanent("TimedOut", "after %s, %s. The run goes on if that changes, and "+
		"`pawl replay %s` starts the clock again", t.step.Timeout, cause, t.in.Target.Arguments())
}

// rewordAccount names an Automation's field. It may see an error twice, so it leaves a name that is right already.
func rewordAccount(err error) error {
	const field = "spec.serviceAccountName"
	return reword(err, field, field, "spec.serviceAccount", field)
}
