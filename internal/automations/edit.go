package automations

import "slices"

// CheckEditOf refuses an edit that frees a step from an approval as a side effect: the step was held back only
// because it used an output, and no longer uses that. Only an edit of `after` frees a step.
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
			// A step that still needs a held-back step was freed with that one, which is judged in its own turn.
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
