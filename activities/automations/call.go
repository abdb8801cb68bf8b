package automations

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const maxAnswer = 64 << 10

// Call is a team's own activity, for the workflow to run.
type Call struct {
	Name      string `json:"name"`
	TaskQueue string `json:"taskQueue"`
	// Entry is the key of the call's inventory entry.
	Entry   string      `json:"thing"`
	Request CallRequest `json:"request"`
}

// CallRequest is the argument of a team's own activity. Programs in any language read it, so its JSON may only grow.
type CallRequest struct {
	// ID is the same in every call for one step and object, the undo included.
	ID string `json:"id"`
	// IdempotencyKey is the same only in the repeats of one call.
	IdempotencyKey string                 `json:"idempotencyKey"`
	Object         v1alpha1.MatchedObject `json:"object"`
	Input          any                    `json:"input,omitempty"`
	// Outputs are those of the last call that succeeded.
	Outputs map[string]any `json:"outputs,omitempty"`
}

// Answer is what a Call returned.
type Answer struct {
	StepInput
	Entry          string          `json:"thing"`
	IdempotencyKey string          `json:"idempotencyKey"`
	Result         json.RawMessage `json:"result,omitempty"`
}

// callEntry is the inventory's record of the calls for one step.
type callEntry struct {
	Name      string      `json:"name"`
	Undo      string      `json:"undo,omitempty"`
	TaskQueue string      `json:"taskQueue"`
	Request   CallRequest `json:"request"`
	// Once is the value of the step's `once` for which Request was made.
	Once string `json:"once,omitempty"`
	// Answered is set once Request has succeeded. Undoing is set once Request is the undo.
	Answered bool `json:"answered,omitempty"`
	Undoing  bool `json:"undoing,omitempty"`
	// Succeeded is set once any request has succeeded.
	Succeeded bool `json:"succeeded,omitempty"`
}

// call asks for the activity when its input has changed, or a replay was requested.
func (t *task) call(ctx context.Context) (step.Result, error) {
	spec := t.step.Activity
	input, err := t.step.Fill("activity.input", t.withoutSecrets(t.variables, referenceTo))
	if err != nil {
		return step.Result{}, err
	}
	withSecrets, _ := t.step.Fill("activity.input", t.variables) // So that a new value is a new input.
	made := t.findCall()
	made.What, made.Call = "activity "+spec.Name+" on task queue "+spec.TaskQueue, cmp.Or(made.Call, &callEntry{})
	c, before := made.Call, made.Call.Request.Input
	c.Name, c.Undo, c.TaskQueue = spec.Name, spec.Undo, spec.TaskQueue
	digest := t.digest(spec.Name, withSecrets, object.RetryRequest(t.run))
	isDue := digest != made.Digest || c.Once != t.once
	if isOver := t.once != "" && c.Once == t.once && c.Answered; isDue && !isOver || c.Undoing {
		made.Digest, c.Once, c.Answered, c.Undoing = digest, t.once, false, false
		c.Request = CallRequest{
			ID: t.run.Name + "." + made.key, IdempotencyKey: rand.Text(),
			Object: t.run.Spec.Object, Input: input, Outputs: c.Request.Outputs,
		}
	}
	if err := t.claim(ctx, &made); err != nil {
		return step.Result{}, err
	}
	t.outputs[automations.OutOutputs] = c.Request.Outputs
	switch {
	case c.Answered:
		return step.Result{}, nil
	case t.in.DryRun:
		result := c.change(made.What)
		result.Changes[0].Before, result.Changes[0].After = plan.Objects(asFields(before), asFields(input))
		return result, nil
	}
	return askToCall(c.Name, made), step.GuardWrite(ctx)
}

// askToCall returns the result that makes the workflow run an activity with the entry's request.
func askToCall(activity string, made entry) step.Result {
	call := &Call{Name: activity, TaskQueue: made.Call.TaskQueue, Entry: made.key, Request: made.Call.Request}
	return step.Result{Output: Outcome{Call: call}}
}

// findCall returns the step's entry, or a new one. A retained call keeps its id and outputs, and is made again.
func (t *task) findCall() entry {
	made, exists := t.ownEntry(func(other entry) bool {
		return other.Call != nil && (other.Step == t.step.Name || other.Call.Name == t.step.Activity.Name)
	})
	if !exists {
		return entry{key: text.Hash("call", rand.Text())}
	}
	if _, isRetained := t.state.retained(made.key); isRetained {
		made.Digest = ""
	}
	return made
}

func referenceTo(store map[string]any, key string) any {
	reference := map[string]any{"key": key}
	maps.Copy(reference, store)
	return reference
}

func asFields(input any) map[string]any {
	if input == nil {
		return nil
	}
	return map[string]any{"input": input}
}

func (c *callEntry) change(what string) step.Result {
	switch {
	case c.Undoing:
		return step.Changed(step.Delete, what, "")
	case c.Succeeded:
		return step.Changed(step.Update, what, "")
	}
	return step.Changed(step.Create, what, "")
}

// NoteAutomationCall stores the answer to a Call.
func (a *Activities) NoteAutomationCall(ctx context.Context, answer Answer) (step.Result, error) {
	// The call has been made, whatever has become of the run since.
	state, err := a.Systems.loadState(ctx, answer.Input)
	if err != nil {
		return step.Result{}, err
	}
	made, exists := state.entry(answer.Entry)
	if !exists || made.Call.Answered || made.Call.Request.IdempotencyKey != answer.IdempotencyKey {
		return step.Result{}, nil
	}
	if len(answer.Result) > maxAnswer {
		return step.Result{}, step.Permanent(automations.ReasonTooLarge,
			"%s returned more than the limit of %d KiB", made.What, maxAnswer>>10)
	}
	result := made.Call.change(made.What)
	made.Call.Request.Outputs, _ = automations.Decoded(answer.Result).(map[string]any)
	made.Call.Answered, made.Call.Succeeded = true, true
	return result, state.put(ctx, prefixEntry+made.key, made)
}

// undoCall asks for the undo even if no call has succeeded, since a call may have got halfway.
func (j *job) undoCall(ctx context.Context, made entry) (step.Result, error) {
	c := made.Call
	if now := j.stepOf(made); now != nil {
		c.Undo, c.TaskQueue = cmp.Or(now.Activity.Undo, c.Undo), now.Activity.TaskQueue
	}
	if !c.Undoing {
		c.Undoing, c.Answered, c.Request.IdempotencyKey = true, false, rand.Text()
	}
	switch err := j.state.put(ctx, prefixEntry+made.key, made); {
	case err != nil || c.Answered:
		return step.Result{}, err
	case j.in.DryRun:
		return c.change(made.What), nil
	}
	return askToCall(c.Undo, made), nil
}
