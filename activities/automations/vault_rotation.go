package automations

import (
	"context"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// isRotated reports whether a rotation changes an output of a vaultSecret step.
func isRotated(output expr.Path) bool {
	return slices.Contains(output, automations.OutSecrets) || slices.Contains(output, automations.OutRotatedAt)
}

// rotatedReads returns what a later step reads of this one, as far as a rotation changes it. A loop is read whole.
func (t *task) rotatedReads(later *automations.Step) automations.Fields {
	rotatedAtAll := slices.ContainsFunc(t.program.OutputReads(t.step.Name), isRotated)
	return slices.DeleteFunc(later.Reads(), func(path expr.Path) bool {
		isOfStep := path[0] == automations.VarSteps && path[1] == t.step.Name
		return !isOfStep || !rotatedAtAll || !t.step.Loops() && !isRotated(path[2:])
	})
}

// previousIsRead reports whether a later step uses a value from before the last rotation.
func (t *task) previousIsRead() bool {
	return slices.ContainsFunc(t.program.OutputReads(t.step.Name), func(output expr.Path) bool {
		return isRotated(output) && strings.HasSuffix(output[len(output)-1], keyring.PreviousSuffix)
	})
}

// laggingUser names a later step that may not have the values of the last rotation yet, or returns "".
// Another rotation would leave that step with a value that is neither the present one nor the one before.
func (t *task) laggingUser(rotatedAt time.Time) string {
	reported := t.run.Status
	isIn := func(name string, states ...run.StepState) bool {
		return slices.ContainsFunc(reported.Steps, func(s v1alpha1.AutomationStepStatus) bool {
			return s.Name == name && slices.Contains(states, run.StepState(s.State))
		})
	}
	// The status still asks for the last rotation if the pass that made it never ended.
	unreported := reported.RenewAt != nil && !reported.RenewAt.After(rotatedAt)
	for _, s := range t.program.After(t.step) {
		// A step that only waited for this one says nothing about the last rotation.
		behind := isIn(t.step.Name, run.StepDone) && !isIn(s.Name, run.StepDone, run.StepSkipped)
		if (behind || unreported) && len(t.rotatedReads(s)) > 0 {
			return "step " + s.Name
		}
	}
	return ""
}

// askBeforeRotation restarts the pass if an approval before this step covers only the present values. The rotation is
// then part of the next plan. Otherwise Vault would change at once, and the steps that use it only after an answer.
func (t *task) askBeforeRotation(ctx context.Context) error {
	for _, approval := range t.program.Before(t.step) {
		granted := t.state.stepState(approval.Name)
		isCovered := func(path expr.Path) bool { return granted.Found[path.String()] != "" }
		usesCovered := func(s *automations.Step) bool { return slices.ContainsFunc(t.rotatedReads(s), isCovered) }
		if granted.Found == nil || !slices.ContainsFunc(t.program.After(t.step), usesCovered) {
			continue
		}
		granted.Approved = outdated
		if err := t.state.put(ctx, prefixStep+approval.Name, granted); err != nil {
			return err
		}
		return step.Superseded()
	}
	return nil
}
