// Package automations checks an Automation, and works out what it means for an object. It does no I/O.
package automations

import (
	"cmp"
	"encoding/json"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// The limits, in bytes of JSON.
const (
	maxDefinition = 256 << 10
	// MaxObject limits the matched object.
	MaxObject = 512 << 10
	// maxFilled limits the output of the expressions in one field of a step.
	maxFilled = 256 << 10
	// maxList limits the items of a forEach.
	maxList = 2 << 20
)

const maxRetainedSteps, maxExpressions = 100, 2000

// The reasons of a definition that is refused, and of anything that is past a limit.
const (
	ReasonInvalid  = "InvalidSpec"
	ReasonTooLarge = "TooLarge"
)

// ReasonStepFailed is the reason of a step that meets its failWhen.
const ReasonStepFailed = "StepFailed"

// Program is a definition that has passed the checks.
type Program struct {
	*Matcher
	Definition v1alpha1.AutomationDefinition
	// Revision names the definition.
	Revision string
	// Steps has each step after those that it needs.
	Steps []*Step
	// Schedule is nil if there is none.
	Schedule *Schedule

	// stepReads are the fields of the variables that any step reads.
	stepReads Fields
	// outputReads are the outputs that any step reads, each below its step's name.
	outputReads Fields
}

// Compile checks everything that can be checked without Kubernetes. Its errors name the field.
func Compile(definition v1alpha1.AutomationDefinition) (*Program, error) {
	encoded, _ := json.Marshal(Decoded(definition)) // It came from JSON.
	if len(encoded) > maxDefinition {
		return nil, step.Permanent(ReasonTooLarge,
			"the spec is over the limit of %d KiB: split it into several Automations", maxDefinition>>10)
	}
	var fields any
	_ = json.Unmarshal(encoded, &fields)
	if expr.Count(fields) > maxExpressions {
		return nil, step.Permanent(ReasonTooLarge, "spec.steps are over the limit of %d expressions, "+
			"where a long one counts as several: split them into several Automations", maxExpressions)
	}
	matcher, err := NewMatcher(definition.For)
	if err != nil {
		return nil, err
	}
	p := &Program{Matcher: matcher, Definition: definition, Revision: text.Hash(string(encoded))}
	if definition.Schedule != nil {
		if p.Schedule, err = NewSchedule(*definition.Schedule); err != nil {
			return nil, err
		}
	}
	for _, spec := range definition.Steps {
		s, err := CompileStep(spec)
		if err != nil {
			return nil, err
		}
		if !s.Kind.Empty() && s.KubeConfig == nil && definition.ServiceAccountName == "" {
			return nil, invalid("spec.serviceAccountName",
				"it is missing, and step %s needs an account's rights in Pawl's own cluster. "+
					"If the step is for a workload cluster, give it a kubeConfig instead", s.Name)
		}
		p.Steps, p.stepReads = append(p.Steps, s), append(p.stepReads, s.Reads()...)
	}
	for _, s := range p.Steps {
		if err := p.link(s); err != nil {
			return nil, err
		}
	}
	if err := p.order(); err != nil {
		return nil, err
	}
	return p, p.keepItems()
}

// Step returns the step with a name, or nil.
func (p *Program) Step(name string) *Step {
	if i := slices.IndexFunc(p.Steps, func(s *Step) bool { return s.Name == name }); i >= 0 {
		return p.Steps[i]
	}
	return nil
}

// StillRetained returns the names of the steps that were removed while their onDelete was Retain. It adds the steps
// that this edit removes from the earlier program to the known names.
func (p *Program) StillRetained(known []string, earlier *Program) []string {
	names := slices.Clone(known)
	for _, s := range cmp.Or(earlier, &Program{}).Steps {
		if s.OnDelete == v1alpha1.UndoRetain {
			names = append(names, s.Name)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return p.Step(name) != nil })
	return names[max(0, len(names)-maxRetainedSteps):]
}

// ObjectReads returns the fields of the matched object that decide whether it matches, or that a step reads.
func (p *Program) ObjectReads() Fields { return append(p.stepReads.Below(VarObject), p.Reads...) }

// OutputReads returns the outputs of a step that others read. For a loop they are those of each item, and below
// OutObjects they are the fields of each object.
func (p *Program) OutputReads(name string) Fields { return p.outputReads.Below(name) }
