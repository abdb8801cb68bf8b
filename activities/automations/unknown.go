package automations

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

// errUnknown ends the dry run of a step that cannot tell which thing it is about.
var errUnknown = errors.New("it depends on what is only known after apply")

// isUnknown reports whether a value holds an output that a dry run has had to make up.
func (j *job) isUnknown(value any) bool {
	return j.in.DryRun && strings.Contains(fmt.Sprint(value), plan.Unknown)
}

// assumeOutputs makes up those that others read, and that the step would only have once it has run.
func (t *task) assumeOutputs() {
	t.outputs = automations.Decoded(t.outputs).(map[string]any)
	for _, path := range t.program.OutputReads(t.step.Name) {
		if _, found, _ := unstructured.NestedFieldNoCopy(t.outputs, path...); !found {
			_ = unstructured.SetNestedField(t.outputs, plan.Unknown, path...) // It fails below another that was made up, which is as good.
		}
	}
}

// followsChanges reports whether a dry run has found changes in a step that this one needs.
func (t *task) followsChanges() bool { return t.changesPrecede(t.step) }

func (j *job) changesPrecede(s *automations.Step) bool {
	changes := func(earlier *automations.Step) bool { return slices.Contains(j.changing, earlier.Name) }
	return slices.ContainsFunc(j.program.Before(s), changes)
}

// mayBeMended reports whether a dry run has failed for lack of something that a step before it may bring.
func (t *task) mayBeMended(err error) bool {
	lacks := []string{kube.ReasonNamespaceGone, step.ReasonNotServed, kube.ReasonDenied, reasonNoSecret}
	return t.in.DryRun && t.followsChanges() && slices.ContainsFunc(lacks, func(reason string) bool { return step.HasReason(err, reason) })
}

// foretell is all that a dry run can say of such a step.
func (t *task) foretell() step.Result {
	s := t.step
	result := waiting(automations.ReasonNotReady, "%v", errUnknown)
	if s.Type != automations.Approval && !s.OnlyReads() {
		action := step.Update
		if t.memo.Thing == "" {
			action = step.Create
		}
		result.Changes = step.Changed(action, fmt.Sprintf("what step %s (%s) keeps", s.Name, s.Type), "").Changes
	}
	return result
}
