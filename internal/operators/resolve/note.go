package resolve

import (
	"fmt"
	"slices"

	"pawl.dev/pawl/internal/core/text"
)

// note says why a choice is not the newest version, and is empty if it is.
func (a *answer) note(c *choice) string {
	top := c.node.family.newest
	if top.Compare(c.node.Listing) <= 0 {
		return ""
	}
	note := fmt.Sprintf("The newest version is %s. %s", top.Version, a.whyNot(c, top))
	// If a range or an edge rules that one out, the best that they allow may have failed for a reason of its own.
	if c.goal.need == nil && !c.goal.root.holds() {
		if best := newest(c.goal.root.candidates); best != top && best.Compare(c.node.Listing) > 0 {
			note += fmt.Sprintf(" Next would be %s. %s", best.Version, a.whyNot(c, best))
		}
	}
	return text.Line(note, maxMessage)
}

func (a *answer) whyNot(c *choice, better *node) string {
	f := c.node.family
	if reason := a.ruledOut(c.node, better); reason != "" {
		return reason
	}
	switch tried := slices.IndexFunc(c.passed, func(r rejection) bool { return r.node == better }); {
	case c.goal.need == nil && c.goal.root.holds():
		return fmt.Sprintf("Operator %s keeps what it has until it can be met.", c.goal.root.wish.Name)
	case c.goal.need != nil && c.node.isInstalled():
		return "An installed dependency stays until a request needs a newer one."
	case !better.reachable || (c.goal.need == nil && !slices.Contains(c.goal.root.candidates, better)):
		return fmt.Sprintf("No upgrade edge leads straight there from the installed %s.", f.installed.Version)
	case tried >= 0:
		return wording{a.session, c.goal.root.wish, false}.clash(c.passed[tried].cause)
	case better.deprecations() > c.node.deprecations():
		return "It is deprecated."
	case f.installed != nil && better.source.Name != c.node.source.Name:
		return fmt.Sprintf("It is in the catalog %s, and the package stays with %s.", better.source.Name, c.node.source.Name)
	case better.source.Priority < c.node.source.Priority:
		return fmt.Sprintf("It is in the catalog %s, and %s has the higher priority.", better.source.Name, c.node.source.Name)
	}
	return wording{a.session, nil, false}.demand(c.goal) + ", which it does not meet."
}

// ruledOut names a request or a dependant that the chosen node suits, and a better one does not.
func (a *answer) ruledOut(chosen, better *node) string {
	for _, r := range a.admitted {
		if r.wish.family == chosen.family && !slices.Contains(r.regardless, better) {
			return wording{a.session, nil, false}.demand(goal{root: r}) + "."
		}
	}
	for _, dependant := range a.order {
		for _, next := range dependant.needs {
			if dependant != chosen && a.provider(dependant, next) == chosen && !slices.Contains(next.candidates, better) {
				return fmt.Sprintf("%s needs %s, which that version does not meet.", dependant, describe(next.constraint))
			}
		}
	}
	return ""
}
