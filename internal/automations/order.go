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
	// A plan can be shown only once all that goes into it is known. So an approval also waits for what its steps need.
	for _, approval := range p.Steps {
		if approval.Type != Approval {
			continue
		}
		for _, gated := range p.After(approval) {
			for _, name := range gated.Needs {
				if name != approval.Name && !slices.Contains(approval.Needs, name) && !p.needsApproval(p.Step(name), approval) {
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
	return slices.ContainsFunc(append(p.Before(s), s), func(other *Step) bool { return other.Type == Approval && !slices.Contains(before, other) })
}

func (p *Program) sort() error {
	var sorted []*Step
	var visit func(s *Step, trail []string) error
	visit = func(s *Step, trail []string) error {
		if start := slices.Index(trail, s.Name); start >= 0 {
			return invalid(s.Place(""), "it is part of a cycle: %s", strings.Join(append(trail[start:], s.Name), " needs "))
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

// Before returns the steps that one needs, directly or through others.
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

// After returns the steps that need one, directly or through others, in order.
func (p *Program) After(s *Step) []*Step {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(other *Step) bool { return !slices.Contains(p.Before(other), s) })
}
