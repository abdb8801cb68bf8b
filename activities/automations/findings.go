package automations

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/client-go/util/retry"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/step"
)

// outdated takes the place of stepState.Approved once a held-back step has found what the approval does not cover.
const outdated = "outdated"

// findings are the outputs that the steps after an approval pass among themselves, as a digest for each path.
// An approval covers the values that its plan was made with. An output is missing if only the approved changes
// bring it about, and the approval then covers its first value.
type findings map[string]string

// findingsOf returns an approval's findings as the job's state has them.
func (j *job) findingsOf(approval *automations.Step) findings {
	found := findings{}
	for _, s := range j.program.After(approval) {
		for _, path := range j.heldBackReads(s, approval) {
			source, value := j.program.Step(path[1]), j.outputAt(path)
			if j.state.stepState(source.Name).Outputs != nil && !j.comesLater(source, path, value) {
				found[path.String()] = j.digest(value)
			}
		}
	}
	return found
}

// heldBackReads returns what a step reads from the other steps that an approval holds back.
func (j *job) heldBackReads(s, approval *automations.Step) automations.Fields {
	held := j.program.After(approval)
	return slices.DeleteFunc(s.Reads(), func(path expr.Path) bool {
		return path[0] != automations.VarSteps || !slices.Contains(held, j.program.Step(path[1]))
	})
}

func (j *job) outputAt(path expr.Path) any {
	return automations.Fields{path[2:]}.Pick(j.state.stepState(path[1]).allOutputs())
}

// comesLater reports whether a dry run cannot know an output, because the approved changes decide it.
func (j *job) comesLater(source *automations.Step, path expr.Path, value any) bool {
	if (source.Loops() || path[2] == automations.OutSecrets) && slices.Contains(j.changing, source.Name) {
		return true // A dry run generates other passwords than the step will.
	}
	return j.isUnknown(value) && (!source.OnlyReads() || j.changesPrecede(source))
}

// checkApprovals runs before a step. If the step would make a change based on an output that was not approved,
// it restarts the pass, which asks again.
func (t *task) checkApprovals(ctx context.Context) error {
	if t.in.DryRun || t.rehearsal != nil {
		return nil
	}
	// Steps that run side by side write to the state of the same approval.
	overlaps := func(err error) bool { return step.HasReason(err, kube.ReasonOverlapping) }
	for _, approval := range t.program.Before(t.step) {
		if approval.Type != automations.Approval {
			continue
		}
		check := func() error { return t.checkApproval(ctx, approval) }
		if err := retry.OnError(writeBackoff, overlaps, check); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) checkApproval(ctx context.Context, approval *automations.Step) error {
	granted := t.state.stepState(approval.Name)
	if granted.Outputs[automations.OutSkipped] == true {
		return nil
	}
	if granted.Approved == outdated {
		return step.Superseded()
	}
	covered, differs := findings{}, false
	maps.Copy(covered, granted.Found)
	for _, path := range t.heldBackReads(t.step, approval) {
		key, digest := path.String(), t.digest(t.outputAt(path))
		covered[key] = cmp.Or(covered[key], digest)
		differs = differs || covered[key] != digest
	}
	granted.Found = covered
	if differs && t.wouldChange(ctx) {
		granted.Approved = outdated
	}
	if err := t.state.put(ctx, prefixStep+approval.Name, granted); err != nil || granted.Approved != outdated {
		return err
	}
	return step.Superseded()
}

// wouldChange also counts a failed dry run as a change, and the undo of a step that is now skipped.
func (t *task) wouldChange(ctx context.Context) bool {
	ctx, dry := t.dryRun(ctx)
	result, err := dry.do(ctx, t.step)
	keepsOthers := !slices.Equal(dry.state.stepState(t.step.Name).entries(), t.saved.entries())
	return err != nil || len(result.Changes) > 0 || keepsOthers
}
