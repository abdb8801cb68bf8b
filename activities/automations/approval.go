package automations

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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

// awaitApproval holds back the steps after it. An answer counts for the very plan that was shown.
// Once that is under way, the approval lasts for as long as those steps, and all that goes into them, stay the same.
// What they find on their way is checked by each of them, in checkApprovals.
func (t *task) awaitApproval(ctx context.Context) (step.Result, error) {
	intent := t.intent()
	if t.outputs["by"] = t.memo.By; t.memo.Approved == intent {
		t.memo.Asked, t.memo.Since = "", noTime
		if t.memo.Found == nil { // A stored approval may list none. It covers what the steps have found so far.
			t.memo.Found = t.findingsOf(t.step)
		}
		return step.Result{}, nil
	}
	if t.in.DryRun {
		t.outputs["by"] = cmp.Or(t.memo.By, plan.Unknown)
		return waiting(automations.ReasonAwaitsApproval, "it needs an approval, if the steps after it change anything"), nil
	}
	changes, found, err := t.planOfLaterSteps(ctx)
	if err != nil {
		return step.Result{}, err
	}
	if len(changes) == 0 && t.memo.Approved != "" {
		t.memo.Approved, t.memo.Found, t.memo.Asked, t.memo.Since = intent, found, "", noTime
		return step.Result{}, nil
	}
	request, err := t.ask(ctx, intent, changes, found)
	if err != nil {
		return step.Result{}, err
	}
	answer, err := t.answerTo(ctx, request)
	switch name := t.in.Target.Arguments(); {
	case err != nil:
		return step.Result{}, err
	case answer.Decision == v1alpha1.Approved:
		t.memo, t.outputs["by"] = memo{Approved: intent, Found: found, By: answer.By}, answer.By
		return step.Changed(step.Update, "plan "+request.Plan, "approved by "+text.Line(answer.By, 200)), nil
	case answer.Decision == v1alpha1.Rejected:
		return step.Result{}, step.Permanent("Rejected", "%s. `pawl replay %s` asks again, as does a new plan", strings.TrimSuffix(answer.By+" rejected the plan: "+answer.Comment, ": "), name)
	case request.Expires != nil && !time.Now().Before(request.Expires.Time):
		return step.Result{}, step.Permanent("ApprovalTimedOut", "nobody answered by %s. `pawl replay %s` asks again", request.Expires.UTC().Format(time.RFC3339), name)
	default:
		result := waiting(automations.ReasonAwaitsApproval, "`pawl approve %s` shows the plan, and asks", name)
		if request.Expires != nil {
			result.Waiting.For = time.Until(request.Expires.Time)
		}
		return result, nil
	}
}

// intent sums up the steps after an approval, and what they read from outside themselves.
func (t *task) intent() string {
	known := &automations.Step{}
	for _, s := range t.program.Before(t.step) {
		known.Needs = append(known.Needs, s.Name)
	}
	var specs []any
	var reads automations.Fields
	for _, s := range t.program.After(t.step) {
		specs, reads = append(specs, automations.Decoded(s.AutomationStep)), append(reads, s.Reads()...)
	}
	variables := t.variablesFor(known, nil)
	inputs := []any{reads.Below(automations.VarObject).Pick(variables[automations.VarObject])}
	// By step, so that one which is added before the approval, and which none of these reads, changes nothing.
	for _, name := range slices.Sorted(slices.Values(known.Needs)) {
		if read := reads.Below(automations.VarSteps, name); read != nil {
			inputs = append(inputs, name, read.Pick(variables[automations.VarSteps].(map[string]any)[name]))
		}
	}
	return t.digest(t.program.Definition.ServiceAccountName, specs, inputs)
}

// planOfLaterSteps returns their changes, with the undo of what they would no longer want, and what they find.
func (t *task) planOfLaterSteps(ctx context.Context) (changes []plan.Change, _ findings, _ error) {
	ctx, dry := t.dryRun(ctx)
	defer func() { t.watched = append(t.watched, dry.watched...) }()
	later := t.program.After(t.step)
	tried := dry.tryAll(ctx, append([]*automations.Step{t.step}, later...))
	for _, made := range dry.unwanted(nil) {
		if slices.Contains(later, t.program.Step(made.Step)) {
			tried = append(tried, dry.tryUndo(ctx, made))
		}
	}
	for _, s := range tried {
		if s.err != nil {
			return nil, nil, step.WithWayOut(s.err, "That keeps the plan of "+s.summary+" from being shown")
		}
		changes = append(changes, plan.ChangesOf(s.result.Changes)...)
	}
	return changes, dry.findingsOf(t.step), nil
}

// ask puts the request in the run's status, where those who answer can read it. It goes there directly, as a diff stays out of history.
func (t *task) ask(
	ctx context.Context, intent string, changes []plan.Change, found findings,
) (v1alpha1.ApprovalRequest, error) {
	diff := cmp.Or(plan.Diff(changes, false), "No changes.\n")
	// A diff reads the same whatever its hidden values are.
	asked, askedWith := t.digest(intent, diff), t.digest(found)
	if asked != t.memo.Asked || t.memo.AskedWith != "" && askedWith != t.memo.AskedWith {
		t.memo.Since = noTime
	}
	t.memo.Asked, t.memo.AskedWith = asked, askedWith
	t.waitedFor()
	message, err := t.step.Fill("approval.message", t.variables)
	if err != nil {
		return v1alpha1.ApprovalRequest{}, err
	}
	if len(diff) > maxShownPlan {
		diff = strings.ToValidUTF8(diff[:maxShownPlan], "") + "\n… `pawl plan " + t.in.Target.Arguments() + "` shows the rest.\n"
	}
	// With the time in its name, a plan that comes back is not the one that was answered.
	request := v1alpha1.ApprovalRequest{Plan: t.digest(t.step.Name, t.memo.Asked, t.memo.Since), Diff: diff, Since: metav1.NewTime(t.memo.Since).Rfc3339Copy()}
	if message != nil {
		request.Message = text.Line(fmt.Sprint(message), 1000)
	}
	if limit := t.step.Limit(); limit > 0 {
		request.Expires = new(metav1.NewTime(t.memo.Since.Add(limit + time.Second)).Rfc3339Copy())
	}
	if err := t.finish(ctx, false); err != nil || equality.Semantic.DeepEqual(t.run.Status.Approvals[t.step.Name], request) {
		return request, err
	}
	// A merge would keep the fields that the new request leaves out.
	fields := map[string]any{"plan": request.Plan, "diff": diff, "since": request.Since, "expires": request.Expires, "message": request.Message}
	return request, t.Kube.PatchStatus(ctx, t.in.Target, map[string]any{"approvals": map[string]any{t.step.Name: fields}})
}

// answerTo returns no decision for a request that has no answer, or got it too late.
func (t *task) answerTo(ctx context.Context, request v1alpha1.ApprovalRequest) (v1alpha1.ApprovalSpec, error) {
	var answer v1alpha1.Approval
	live, err := t.read(ctx, "", approvalResource, "", automations.ApprovalName(t.run.Name, request.Plan), automations.Fields{{"spec"}})
	if live != nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &answer)
	}
	// The right to answer was checked for the Automation that the answer names.
	if answer.Spec.Automation != t.run.Spec.Automation || request.Expires != nil && !answer.CreationTimestamp.Before(request.Expires) {
		return v1alpha1.ApprovalSpec{}, err
	}
	return answer.Spec, err
}

// withdrawStaleRequests takes those out of the status that have been approved, or whose step is gone, skipped or was not reached.
func (j *job) withdrawStaleRequests(ctx context.Context, unfinished []string) error {
	hasApprovals := slices.ContainsFunc(j.program.Steps, func(s *automations.Step) bool { return s.Type == automations.Approval })
	if !hasApprovals && len(j.run.Status.Approvals) == 0 {
		return nil
	}
	obj, err := j.Kube.GetObject(ctx, j.in.Target.Ref) // The pass may have made one since it began.
	if obj == nil {
		return err
	}
	stale := map[string]any{}
	for name := range obj.(*v1alpha1.AutomationRun).Status.Approvals {
		s := j.program.Step(name)
		if s == nil || j.state.memo(name).Asked == "" || slices.ContainsFunc(s.Needs, func(needed string) bool { return slices.Contains(unfinished, needed) }) {
			stale[name] = nil
		}
	}
	if len(stale) == 0 {
		return nil
	}
	return j.Kube.PatchStatus(ctx, j.in.Target, map[string]any{"approvals": stale})
}

// forgetApprovals keeps a later run that takes back this run's state from going ahead on an earlier answer.
// It comes first in an undo, because the run may lose its finalizer before the undo ends.
func (j *job) forgetApprovals(ctx context.Context) error {
	for _, key := range slices.Sorted(maps.Keys(j.state.Object.Data)) {
		name, isMemo := strings.CutPrefix(key, prefixMemo)
		if !isMemo || j.state.memo(name).Type != automations.Approval {
			continue
		}
		if err := j.state.put(ctx, key, nil); err != nil {
			return err
		}
	}
	return nil
}
