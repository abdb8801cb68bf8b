package automations

import (
	"slices"
	"strings"
)

// order refuses a cycle, and puts each step after those that it needs.
func (p *Program) order() error {
	if err := p.sort(); err != nil {
		return err
	}
	// An approval's plan can be shown only once its inputs are known, so the approval needs what its steps need.
	for _, approval := range p.Steps {
		if approval.Type != Approval {
			continue
		}
		for _, gated := range p.After(approval) {
			for _, name := range gated.Needs {
				isNew := name != approval.Name && !slices.Contains(approval.Needs, name)
				if isNew && !p.needsApproval(p.Step(name), approval) {
					approval.Needs = append(approval.Needs, name)
				}
			}
		}
	}
	return p.sort()
}

// needsApproval reports whether a step is held back by an approval that does not come before the given one.
func (p *Program) needsApproval(s, given *Step) bool {
	before := p.Before(given)
	isLaterApproval := func(other *Step) bool { return other.Type == Approval && !slices.Contains(before, other) }
	return slices.ContainsFunc(append(p.Before(s), s), isLaterApproval)
}

func (p *Program) sort() error {
	var sorted []*Step
	var visit func(s *Step, trail []string) error
	visit = func(s *Step, trail []string) error {
		if start := slices.Index(trail, s.Name); start >= 0 {
			cycle := strings.Join(append(trail[start:], s.Name), " needs ")
			return invalid(s.Place(""), "it is part of a cycle: %s", cycle)
		}
		if slices.Contains(sorted, s) {
			return nil
		}
		for _, name := range s.Needs {
			if err := visit(p.Step(name), append(trail, s.Name)); err != nil {
				return err
			}
		}
		sorted = append(sorted, s)
		return nil
	}
	for _, s := range p.Steps {
		if err := visit(s, nil); err != nil {
			return err
		}
	}
	p.Steps = sorted
	return nil
}

// Before returns the steps that s needs, directly or through others.
func (p *Program) Before(s *Step) []*Step {
	found := []*Step{s}
	for i := 0; i < len(found); i++ {
		for _, name := range found[i].Needs {
			if needed := p.Step(name); !slices.Contains(found, needed) {
				found = append(found, needed)
			}
		}
	}
	return found[1:]
}

// After returns the steps that need s, directly or through others, in order.
func (p *Program) After(s *Step) []*Step {
	isIndependent := func(other *Step) bool { return !slices.Contains(p.Before(other), s) }
	return slices.DeleteFunc(slices.Clone(p.Steps), isIndependent)
}

// CheckEditOf refuses an edit that frees a step from an approval as a side effect: the step waited only because it used
// an output, and the edit removes that use. Only an edit of `after` may free a step.
func (p *Program) CheckEditOf(earlier *Program) error {
	for _, approval := range p.Steps {
		was := earlier.Step(approval.Name)
		if approval.Type != Approval || was == nil || was.Type != Approval {
			continue
		}
		held, stillHeld := earlier.After(was), p.After(approval)
		heldBack := func(name string) bool { return name == was.Name || slices.Contains(held, earlier.Step(name)) }
		for _, before := range held {
			s := p.Step(before.Name)
			// A step that still needs a held-back step is freed only through that step, which is checked separately.
			if s == nil || slices.Contains(stillHeld, s) || slices.ContainsFunc(s.Needs, heldBack) {
				continue
			}
			if !slices.ContainsFunc(before.After, heldBack) {
				return invalid(s.Place("after"), "this edit would let the step run without the approval %[1]s, "+
					"as it no longer uses an output that waits for it. Add %[1]s to after. "+
					"To free the step, remove that again in a second edit", approval.Name)
			}
		}
	}
	return nil
}
