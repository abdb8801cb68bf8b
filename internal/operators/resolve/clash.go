package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/operators/catalog"
)

// clash is a dead end: a node for a goal met a rival for its package or an API, or else the goal had no candidate.
type clash struct {
	goal  goal
	node  *node
	rival *choice
	// weight says how well it would explain a failure.
	weight int
}

// judge weighs a clash. Two demands on a package say little if another version would suit both, and what happens
// between two requests says more than a flaw of one version.
func (s *search) judge(c clash) *clash {
	if c.rival == nil || c.rival.node.family != c.node.family || !s.overlap(c.goal, c.rival.goal) {
		c.weight += 4
	}
	if s.subject != nil && c.rival != nil && c.rival.goal.root != c.goal.root {
		c.weight++
		if c.rival.goal.root.wish == s.subject || c.goal.root.wish == s.subject {
			c.weight++
		}
	}
	return &c
}

func (s *search) overlap(a, b goal) bool {
	key := [2]any{a.identity(), b.identity()}
	overlaps, known := s.overlaps[key]
	if !known {
		first, second := s.options(a), s.options(b)
		s.budget.spend((len(first) + len(second)) / 4)
		usable := make(map[*node]bool, len(first))
		for _, n := range first {
			usable[n] = n.reachable || s.ignoreEdges
		}
		overlaps = slices.ContainsFunc(second, func(n *node) bool { return usable[n] })
		s.overlaps[key] = overlaps
	}
	return overlaps
}

func (g goal) identity() any {
	if g.need != nil {
		return g.need.demand
	}
	return g.root
}

// wording puts clashes into sentences.
type wording struct {
	*session
	// subject is the request whose demand comes first.
	subject *wish
	// edges says that installed versions have a part in it.
	edges bool
}

func (w wording) clash(c *clash) string {
	if c.rival == nil {
		return w.lack(c.goal)
	}
	mine, theirs := &choice{node: c.node, goal: c.goal}, c.rival
	if theirs.goal.root.wish == w.subject && mine.goal.root.wish != w.subject {
		mine, theirs = theirs, mine
	}
	if mine.node.family == theirs.node.family {
		return fmt.Sprintf("%s, but %s. Only one version of %s can be installed.", w.demand(mine.goal), w.demand(theirs.goal), c.node.Package)
	}
	var shared []string
	for _, gvk := range mine.node.Provides {
		if slices.Contains(theirs.node.Provides, gvk) {
			shared = append(shared, gvk.String())
		}
	}
	return fmt.Sprintf("%s, and %s. But %s and %s both provide %s, and an API can have only one provider.",
		w.demand(mine.goal), w.demand(theirs.goal), mine.node, theirs.node, list(shared, 3))
}

// demand says who wants what.
func (w wording) demand(g goal) string {
	wish := g.root.wish
	switch old := wish.family.installed; {
	case g.need != nil && g.need.keeps:
		return fmt.Sprintf("Operator %s relies on the installed %s for %s", wish.Name, g.need.packages[0], describe(g.need.constraint))
	case g.need != nil:
		return fmt.Sprintf("Operator %s needs %s (for %s)", wish.Name, describe(g.need.constraint), g.parent.node)
	case g.root.holds() && wish.Version+wish.Channel == "":
		return fmt.Sprintf("Operator %s has %s installed", wish.Name, old)
	case g.root.holds() || (w.edges && old != nil):
		return fmt.Sprintf("Operator %s asks for %s, with %s installed", wish.Name, wish.wanted(), old.Version)
	}
	return fmt.Sprintf("Operator %s asks for %s", wish.Name, wish.wanted())
}

func (w *wish) wanted() string {
	wanted := strings.TrimSpace(w.Package + " " + text.Line(w.Version, maxQuote))
	if w.Channel != "" {
		wanted += " in the channel " + w.Channel
	}
	return wanted
}

// lack explains a need that nothing can meet.
func (w wording) lack(g goal) string {
	why := "which no catalog provides"
	switch named := g.need.constraint.Package; {
	case g.need.fault != nil:
		why = "but " + text.Line(g.need.fault.Error(), maxQuote)
	case len(g.need.candidates) > 0:
		old := g.need.candidates[0].family.installed
		why = fmt.Sprintf("but no upgrade edge leads there from the installed %s", old)
		if user := w.best[old.family]; user != nil && user.goal.root.wish != g.root.wish {
			why += ", which Operator " + user.goal.root.wish.Name + " uses"
		}
	case named != nil && w.family(named.PackageName).newest != nil:
		why = "but the catalogs have only " + span(w.family(named.PackageName).nodes)
	}
	return w.demand(g) + ", " + why + "." + authorsWords(g.need.constraint)
}

func authorsWords(c catalog.Constraint) string {
	if c.FailureMessage == "" {
		return ""
	}
	return fmt.Sprintf(" The bundle says: %q.", text.Line(c.FailureMessage, maxQuote))
}

// describe words a constraint.
func describe(c catalog.Constraint) string {
	var operands []string
	for _, operand := range c.Operands() {
		words := describe(operand)
		if len(operand.Operands()) > 1 {
			words = "(" + words + ")"
		}
		operands = append(operands, words)
	}
	var words string
	switch {
	case c.Package != nil:
		words = c.Package.PackageName + " " + c.Package.VersionRange
	case c.GVK != nil:
		words = "the API " + c.GVK.String()
	case c.CEL != nil:
		words = "a bundle that passes the rule `" + c.CEL.Rule + "`"
	case c.All != nil:
		words = strings.Join(operands, " and ") + " in one bundle"
	case c.Not != nil:
		words = "something other than " + strings.Join(operands, " or ")
	default:
		words = cmp.Or(strings.Join(operands, " or "), "one of an empty list")
	}
	return text.Line(words, maxQuote)
}
