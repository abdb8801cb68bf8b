package automations

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Outcome is the output of a step or an undo.
type Outcome struct {
	Skipped bool `json:"skipped,omitempty"`
	// Call is an activity that the workflow has to run, before it asks again.
	Call *Call `json:"call,omitempty"`
}

// task is one execution of a step.
type task struct {
	*job
	step      *automations.Step
	variables automations.Variables
	saved     stepState
	// outputs are the fields of steps.NAME.
	outputs map[string]any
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
	t := &task{job: j, step: s, saved: j.state.stepState(s.Name), variables: j.variablesFor(s, nil)}
	t.outputs = map[string]any{automations.OutSkipped: false}
	if t.saved.Type != s.Type {
		t.saved = stepState{}
	}
	if err := t.checkApprovals(ctx); err != nil {
		return step.Result{}, err
	}
	holds, err := s.IsTrue("when", t.variables)
	if err == nil && !holds && !t.isUnknown(t.pick(s.ReadsIn("when"))) {
		t.outputs[automations.OutSkipped], t.saved = true, stepState{}
		return step.Result{Output: Outcome{Skipped: true}}, t.finish(ctx, true)
	}
	var result step.Result
	if err == nil {
		result, err = t.act(ctx)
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
	if j.in.DryRun && err == nil && (len(result.Changes) > 0 || result.Waiting != nil) {
		t.assumeOutputs()
	}
	done := err == nil && (result.Waiting == nil || j.in.DryRun)
	return t.conclude(ctx, result, done, err)
}

// conclude stores the step's state. Outputs that have moved without a write of the step's are new input to the run.
func (t *task) conclude(ctx context.Context, result step.Result, done bool, err error) (step.Result, error) {
	before := t.saved.Outputs
	err = cmp.Or(err, t.finish(ctx, done))
	result.NewInput = before != nil && len(result.Changes) == 0 && t.digest(before) != t.digest(t.saved.Outputs)
	return result, t.sanitize(err)
}

func (t *task) act(ctx context.Context) (step.Result, error) {
	if err := t.decodeBinarySecrets(); err != nil {
		return step.Result{}, err
	}
	actions := map[automations.Type]func(context.Context) (step.Result, error){
		automations.Apply:       t.apply,
		automations.Wait:        t.wait,
		automations.GitRepo:     t.ensureRepo,
		automations.GitFile:     t.ensureFile,
		automations.VaultSecret: t.ensureSecret,
		automations.HTTP:        t.ensureOverHTTP,
		automations.Approval:    t.awaitApproval,
		automations.Activity:    t.call,
	}
	return actions[t.step.Type](ctx)
}

// finish stores the step's state. A step that is not done keeps its earlier outputs.
func (t *task) finish(ctx context.Context, done bool) error {
	t.saved.Type = t.step.Type
	if done {
		reads := append(t.program.OutputReads(t.step.Name), []string{automations.OutSkipped})
		t.saved.Outputs = reads.Pick(t.outputs).(map[string]any)
	}
	return t.state.put(ctx, prefixStep+t.step.Name, t.saved)
}

// variablesFor returns what a step's expressions see. standIn, if set, gives what takes the place of each secret.
func (j *job) variablesFor(s *automations.Step, standIn func(source stepState, key string) any) automations.Variables {
	steps := map[string]any{}
	for _, name := range s.Needs {
		source := j.state.stepState(name)
		if secrets, _ := source.Outputs[automations.OutSecrets].(map[string]any); standIn != nil {
			for key := range secrets {
				secrets[key] = standIn(source, key)
			}
		}
		steps[name] = source.Outputs
	}
	return automations.Variables{automations.VarObject: automations.Visible(j.object), automations.VarSteps: steps}
}

// pick returns some fields of the step's variables.
func (t *task) pick(fields automations.Fields) any { return fields.Pick(map[string]any(t.variables)) }

// secrets returns the secret values that the step has been handed or has found.
func (t *task) secrets() (values []string) {
	earlier := t.variables[automations.VarSteps].(map[string]any)
	for _, source := range slices.AppendSeq([]any{t.outputs}, maps.Values(earlier)) {
		outputs, _ := source.(map[string]any)
		secrets, _ := outputs[automations.OutSecrets].(map[string]any)
		for _, value := range secrets {
			// Redacting a shorter value would garble the message, and so give the value away.
			if value, _ := value.(string); len(value) >= 6 && !t.isUnknown(value) {
				values = append(values, value, expr.URLEncode(value))
			}
		}
	}
	return values
}

func (t *task) sanitize(err error) error {
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		failure.Message = text.Redact(failure.Message, t.secrets()...)
	}
	return rewordAccount(reword(err, "spec.creationPolicy", t.step.Place("creationPolicy")))
}

// explain deals with an expression that fails for lack of something that may still come.
func (t *task) explain(sofar step.Result, err error) (step.Result, error) {
	if t.isUnknown(t.pick(t.step.Reads())) {
		return t.predict(), nil
	}
	for _, path := range t.step.Reads() {
		_, found, _ := unstructured.NestedFieldNoCopy(t.variables, path...)
		switch {
		case found || len(path) < 2 || !strings.Contains(err.Error(), "no such key"):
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
	if replay := object.ReplayRequest(t.run); t.saved.Since.IsZero() || t.saved.Replay != replay {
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

// A secret that is not UTF-8 is stored as a map with this one key, because a string in JSON cannot hold it.
const keyBinary = "base64"

// storedSecrets returns the values of a Secret as a step's outputs hold them.
func storedSecrets(live *unstructured.Unstructured) map[string]any {
	secrets := map[string]any{}
	for key, raw := range automations.SecretsOf(live) {
		secrets[key] = string(raw)
		if !utf8.Valid(raw) {
			secrets[key] = map[string]any{keyBinary: base64.StdEncoding.EncodeToString(raw)}
		}
	}
	return secrets
}

// decodeBinarySecrets gives an apply step the bytes of binary secrets, and fails for a step that can only send text.
// An activity gets a reference, and reads the bytes itself.
func (t *task) decodeBinarySecrets() error {
	for _, path := range t.step.Reads() {
		if path[0] != automations.VarSteps || path[2] != automations.OutSecrets || t.step.Type == automations.Activity {
			continue
		}
		encoded, isBinary, _ := unstructured.NestedString(t.variables, append(path[:4:4], keyBinary)...)
		if !isBinary {
			continue
		}
		if t.step.Type != automations.Apply {
			return step.Permanent(automations.ReasonExpression, "%s: %s is not UTF-8, and only text fits there. "+
				"Store it in its Secret as text, such as base64, or pass it to another Secret",
				t.step.Place(string(t.step.Type)), path)
		}
		raw, err := base64.StdEncoding.DecodeString(encoded)
		if err == nil {
			err = unstructured.SetNestedField(t.variables, string(raw), path...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
