package automations

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const maxShownPlan = 32 << 10

// awaitApproval holds back the steps after it. An answer counts only for the plan that was shown.
// An approval then lasts for as long as the later steps and their inputs stay the same.
// Each later step checks the outputs that it gets from the others, in checkApprovals.
func (t *task) awaitApproval(ctx context.Context) (step.Result, error) {
	intent := t.intent()
	t.outputs["by"] = t.saved.By
	if t.saved.Approved == intent {
		t.saved.Asked, t.saved.Since = "", noTime
		if t.saved.Found == nil { // A stored approval may list none. It covers what the steps have found so far.
			t.saved.Found = t.findingsOf(t.step)
		}
		return step.Result{}, nil
	}
	if t.in.DryRun {
		t.outputs["by"] = cmp.Or(t.saved.By, plan.Unknown)
		const message = "it needs an approval, if the steps after it change anything"
		return waiting(automations.ReasonAwaitsApproval, message), nil
	}
	later, err := t.planOfLaterSteps(ctx)
	if err != nil {
		return step.Result{}, err
	}
	if len(later.changes) == 0 && t.saved.Approved != "" {
		t.saved.Approved, t.saved.Found, t.saved.Asked, t.saved.Since = intent, later.found, "", noTime
		return step.Result{}, nil
	}
	request, err := t.ask(ctx, intent, later)
	if err != nil {
		return step.Result{}, err
	}
	answer, err := t.answerTo(ctx, request)
	switch name := t.in.Target.Arguments(); {
	case err != nil:
		return step.Result{}, err
	case answer.Decision == v1alpha1.Approved:
		t.saved, t.outputs["by"] = stepState{Approved: intent, Found: later.found, By: answer.By}, answer.By
		return step.Changed(step.Update, "plan "+request.Plan, "approved by "+text.Line(answer.By, 200)), nil
	case answer.Decision == v1alpha1.Rejected:
		return step.Result{}, step.Permanent("Rejected", "%s. `pawl replay %s` asks again, as does a new plan",
			strings.TrimSuffix(answer.By+" rejected the plan: "+answer.Comment, ": "), name)
	case request.Expires != nil && !time.Now().Before(request.Expires.Time):
		return step.Result{}, step.Permanent("ApprovalTimedOut", "nobody answered by %s. `pawl replay %s` asks again",
			request.Expires.UTC().Format(time.RFC3339), name)
	default:
		result := waiting(automations.ReasonAwaitsApproval, "`pawl approve %s` shows the plan, and asks", name)
		result.Waiting.Until = step.Never
		if request.Expires != nil {
			result.Waiting.EndAt(request.Expires.Time)
		}
		return result, nil
	}
}

// intent is a digest of the steps after an approval, and of what they read from the object and from earlier steps.
func (t *task) intent() string {
	var known []string
	for _, s := range t.program.Before(t.step) {
		known = append(known, s.Name)
	}
	var specs []any
	var reads automations.Fields
	for _, s := range t.program.After(t.step) {
		specs, reads = append(specs, automations.Decoded(s.AutomationStep)), append(reads, s.Reads()...)
	}
	variables := t.variablesFor(nil)
	inputs := []any{reads.Below(automations.VarObject).Pick(variables[automations.VarObject])}
	// Step by step, so that adding an earlier step that no later step reads does not change the digest.
	for _, name := range slices.Sorted(slices.Values(known)) {
		if read := reads.Below(automations.VarSteps, name); read != nil {
			inputs = append(inputs, name, read.Pick(t.state.stepState(name).allOutputs()))
		}
	}
	if reads.Below(automations.VarTick) != nil {
		inputs = append(inputs, variables[automations.VarTick])
	}
	return t.digest(t.program.Definition.ServiceAccountName, specs, inputs)
}

// proposal is what an approver is asked about.
type proposal struct {
	changes []plan.Change
	found   findings
	// doubts are lines on the steps that may fail.
	doubts string
}

// planOfLaterSteps tries the steps after an approval, pruning included.
func (t *task) planOfLaterSteps(ctx context.Context) (p proposal, _ error) {
	ctx, dry := t.dryRun(ctx)
	defer func() { t.watched = append(t.watched, dry.watched...) }()
	later := t.program.After(t.step)
	tried, _ := dry.tryAll(ctx, append([]*automations.Step{t.step}, later...))
	isUnrelated := func(made entry) bool { return !slices.Contains(later, t.program.Step(made.Step)) }
	tried = append(tried, dry.tryUndos(ctx, slices.DeleteFunc(dry.unwanted(nil), isUnrelated))...)
	for _, s := range tried {
		if s.err != nil {
			return p, step.WithWayOut(s.err, "That keeps the plan of "+s.summary+" from being shown")
		}
		p.changes = append(p.changes, plan.ChangesOf(s.result.Changes)...)
		for _, warning := range s.result.Warnings {
			if warning.Reason == reasonMayFail {
				p.doubts += "! " + s.summary + " " + warning.Message + "\n"
			}
		}
	}
	p.found = dry.findingsOf(t.step)
	return p, nil
}

// ask patches the request into the run's status, for approvers to read. Returning it would put the diff in history.
func (t *task) ask(ctx context.Context, intent string, p proposal) (v1alpha1.ApprovalRequest, error) {
	diff := cmp.Or(plan.Diff(p.changes, false), "No changes.\n")
	// A diff reads the same whatever its hidden values are.
	asked, askedWith := t.digest(intent, diff), t.digest(p.found)
	if asked != t.saved.Asked || t.saved.AskedWith != "" && askedWith != t.saved.AskedWith {
		t.saved.Since = noTime
	}
	t.saved.Asked, t.saved.AskedWith = asked, askedWith
	t.waitedFor()
	message, err := t.step.Fill("approval.message", t.variables)
	if err != nil {
		return v1alpha1.ApprovalRequest{}, err
	}
	diff = p.doubts + diff // They are no part of the plan, so granting a right voids no answer.
	if len(diff) > maxShownPlan {
		rest := "\n… `pawl plan " + t.in.Target.Arguments() + "` shows the rest.\n"
		diff = strings.ToValidUTF8(diff[:maxShownPlan], "") + rest
	}
	// The plan's name includes the time, so an old answer does not count when the same plan comes back.
	name := t.digest(t.step.Name, t.saved.Asked, t.saved.Since)
	request := v1alpha1.ApprovalRequest{Plan: name, Diff: diff, Since: metav1.NewTime(t.saved.Since).Rfc3339Copy()}
	if message != nil {
		request.Message = text.Line(fmt.Sprint(message), 1000)
	}
	if limit := t.step.Limit(); limit > 0 {
		request.Expires = new(metav1.NewTime(t.saved.Since.Add(limit + time.Second)).Rfc3339Copy())
	}
	err = t.finish(ctx, false)
	if err != nil || equality.Semantic.DeepEqual(t.run.Status.Approvals[t.step.Name], request) {
		return request, err
	}
	// A merge would keep the fields that the new request leaves out.
	approvals := map[string]any{t.step.Name: map[string]any{
		"plan": name, "diff": diff, "since": request.Since, "expires": request.Expires, "message": request.Message,
	}}
	return request, t.Kube.PatchStatus(ctx, t.in.Target, map[string]any{"approvals": approvals})
}

// answerTo returns no decision for a request that has no answer, or got it too late.
func (t *task) answerTo(ctx context.Context, request v1alpha1.ApprovalRequest) (v1alpha1.ApprovalSpec, error) {
	var answer v1alpha1.Approval
	name := automations.ApprovalName(t.run.Name, request.Plan)
	live, err := t.read(ctx, "", approvalResource, "", name, automations.Fields{{"spec"}})
	if live != nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &answer)
	}
	late := request.Expires != nil && !answer.CreationTimestamp.Before(request.Expires)
	// The right to answer was checked for the Automation that the answer names.
	if answer.Spec.Automation != t.run.Spec.Automation || late {
		return v1alpha1.ApprovalSpec{}, err
	}
	return answer.Spec, err
}

// outdateApprovals readies the state for a later run, which must not go ahead on an earlier answer. As after an edit,
// that run asks again unless its steps would change nothing.
func (j *job) outdateApprovals(ctx context.Context) error {
	for _, name := range j.state.stepNames() {
		saved := j.state.stepState(name)
		if saved.Type != automations.Approval {
			continue
		}
		var left any
		if saved.Approved != "" {
			left = stepState{Type: saved.Type, Approved: outdated, By: saved.By}
		}
		if err := j.state.put(ctx, prefixStep+name, left); err != nil {
			return err
		}
	}
	return nil
}

// withdrawStaleRequests removes a request from the status once it is approved, or its step is gone, skipped or blocked.
func (j *job) withdrawStaleRequests(ctx context.Context, unfinished []string) error {
	isApproval := func(s *automations.Step) bool { return s.Type == automations.Approval }
	if !slices.ContainsFunc(j.program.Steps, isApproval) && len(j.run.Status.Approvals) == 0 {
		return nil
	}
	obj, err := j.Kube.GetObject(ctx, j.in.Target.Ref) // The pass may have added a request since it began.
	if obj == nil {
		return err
	}
	stale := map[string]any{}
	for name := range obj.(*v1alpha1.AutomationRun).Status.Approvals {
		s := j.program.Step(name)
		if s == nil || j.state.stepState(name).Asked == "" || needsAny(s, unfinished) {
			stale[name] = nil
		}
	}
	if len(stale) == 0 {
		return nil
	}
	return j.Kube.PatchStatus(ctx, j.in.Target, map[string]any{"approvals": stale})
}
