package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/text"
)

// result turns the last solution into a Result.
func (s *session) result() Result {
	var tops []*node
	for _, req := range s.requests {
		tops = append(tops, s.bundleFor(req)...)
	}
	s.order = DependenciesFirst(tops, s.dependencies)

	result := Result{Outcomes: []Outcome{}, Bundles: []Selection{}}
	selections := map[*packageState]Selection{}
	for _, n := range s.order {
		selection := Selection{Bundle: Bundle{Catalog: n.source.Name, Bundle: n.Bundle}, Note: s.note(s.best[n.pkg])}
		for _, dependency := range s.dependencies(n) {
			selection.DependsOn = append(selection.DependsOn, dependency.Package)
		}
		selections[n.pkg] = selection
		result.Bundles = append(result.Bundles, selection)
	}
	for _, req := range s.requests {
		result.Outcomes = append(result.Outcomes, s.outcome(req, selections))
	}
	return result
}

// bundleFor returns the node that a request gets or keeps, if any.
func (s *session) bundleFor(req *requestState) []*node {
	if req.failure != "" && req.hold == nil {
		return nil
	}
	return []*node{s.best[req.pkg].node}
}

func (s *session) outcome(req *requestState, selections map[*packageState]Selection) Outcome {
	outcome := Outcome{Request: req.Name, Package: req.Package, Failure: req.failure, Message: req.message}
	for _, n := range DependenciesFirst(s.bundleFor(req), s.dependencies) {
		outcome.Bundles = append(outcome.Bundles, selections[n.pkg])
		outcome.Deprecations = append(outcome.Deprecations, n.warnings(req)...)
		for _, next := range n.needs {
			if outcome.Failure == "" && s.provider(n, next) == nil {
				outcome.Failure = Unsatisfiable
				outcome.Message = fmt.Sprintf("The installed %s needs %s, which is not installed and cannot be.%s",
					n, describe(next.constraint), failureMessage(next.constraint))
			}
		}
	}
	return outcome
}

func (n *node) warnings(req *requestState) (all []Deprecation) {
	add := func(kind, name, message string) {
		if message != "" {
			all = append(all, Deprecation{Kind: kind, Package: n.Package, Name: name, Message: message})
		}
	}
	if n.listed == nil {
		return nil
	}
	add("package", n.Package, n.listed.Deprecation)
	if channel := n.listed.Channel(req.Channel); channel != nil && n.pkg == req.pkg {
		add("channel", channel.Name, channel.Deprecation)
	}
	add("bundle", n.Name, n.Deprecation)
	return all
}

// provider returns the chosen node that meets a need of n. Only an optional need can be without one.
func (s *session) provider(n *node, next *need) *node {
	if slices.Contains(next.candidates, n) {
		return n
	}
	for _, candidate := range next.candidates {
		if c := s.best[candidate.pkg]; c != nil && c.node == candidate {
			return candidate
		}
	}
	return nil
}

// dependencies returns what meets the needs of n, apart from itself, sorted by package.
func (s *session) dependencies(n *node) (found []*node) {
	for _, next := range n.needs {
		if other := s.provider(n, next); other != nil && other != n {
			found = include(found, other)
		}
	}
	slices.SortFunc(found, func(a, b *node) int { return cmp.Compare(a.Package, b.Package) })
	return found
}

// DependenciesFirst returns the nodes and all they lead to. A cycle is cut at the edge that closes it.
func DependenciesFirst[T comparable](tops []T, dependencies func(T) []T) (order []T) {
	seen := map[T]bool{}
	var visit func([]T)
	visit = func(nodes []T) {
		for _, n := range nodes {
			if !seen[n] {
				seen[n] = true
				visit(dependencies(n))
				order = append(order, n)
			}
		}
	}
	visit(tops)
	return order
}

// note says why a choice is not the newest version, and that it is outside the default channel. It is empty if
// neither is so.
func (s *session) note(c *choice) string {
	n, top := c.node, c.node.pkg.newest
	namesChannel := func(req *requestState) bool { return req.pkg == n.pkg && req.Channel != "" }
	byDefault := !slices.ContainsFunc(s.requests, namesChannel)
	var notes []string
	if byDefault && n.offDefault > 0 {
		notes = append(notes, n.outsideDefault(n.String()))
	}
	if top.Compare(n.Listing) <= 0 {
		return text.Line(strings.Join(notes, " "), maxMessage)
	}
	var allowed []*node
	if c.goal.need == nil && !c.goal.root.holds() {
		allowed = c.goal.root.candidates
	}
	why := s.whyNot(c, top)
	if byDefault && n.offDefault == 0 {
		allowed = filter(allowed, func(other *node) bool { return other.offDefault == 0 })
		if top.offDefault > 0 {
			why = top.outsideDefault("It")
		}
	}
	notes = append(notes, fmt.Sprintf("The newest version is %s. %s", top.Version, why))
	// A range, a channel or an edge may rule the newest out. The best version that they allow may have failed for
	// another reason.
	if best := newest(allowed); best != nil && best != top && best.Compare(n.Listing) > 0 {
		notes = append(notes, fmt.Sprintf("Next would be %s. %s", best.Version, s.whyNot(c, best)))
	}
	return text.Line(strings.Join(notes, " "), maxMessage)
}

// outsideDefault says which channels have the node. An installed bundle may be in none.
func (n *node) outsideDefault(subject string) string {
	sentence := subject + " is not in the default channel " + n.listed.DefaultChannel
	if channels := channelsOf(append([]*node{n}, n.copies...)); len(channels) > 0 {
		sentence += ", but in " + list(channels, 3)
	}
	return sentence + "."
}

func (s *session) whyNot(c *choice, better *node) string {
	f := c.node.pkg
	if reason := s.ruledOut(c.node, better); reason != "" {
		return reason
	}
	switch tried := slices.IndexFunc(c.passed, func(r rejection) bool { return r.node == better }); {
	case c.goal.need == nil && c.goal.root.holds():
		return fmt.Sprintf("Operator %s keeps what it has until it can be met.", c.goal.root.request.Name)
	case c.goal.need != nil && c.node.isInstalled():
		return "An installed dependency stays until a request needs a newer one."
	case !better.reachable || (c.goal.need == nil && !slices.Contains(c.goal.root.candidates, better)):
		return fmt.Sprintf("No upgrade edge leads straight there from the installed %s.", f.installed.Version)
	case tried >= 0:
		return explainer{s, c.goal.root.request, false}.clash(c.passed[tried].cause)
	case better.deprecations() > c.node.deprecations():
		return "It is deprecated."
	case f.installed != nil && better.source.Name != c.node.source.Name:
		return fmt.Sprintf("It is in the catalog %s, and the package stays with %s.",
			better.source.Name, c.node.source.Name)
	case better.source.Priority < c.node.source.Priority:
		return fmt.Sprintf("It is in the catalog %s, and %s has the higher priority.",
			better.source.Name, c.node.source.Name)
	case better.offDefault > c.node.offDefault:
		return better.outsideDefault("It")
	}
	return explainer{s, nil, false}.demand(c.goal) + ", which it does not meet."
}

// ruledOut names a request or a dependant that accepts the chosen node, but not the better node.
func (s *session) ruledOut(chosen, better *node) string {
	for _, r := range s.admitted {
		if r.request.pkg == chosen.pkg && !slices.Contains(r.ignoringEdges, better) {
			return explainer{s, nil, false}.demand(goal{root: r}) + "."
		}
	}
	for _, dependant := range s.order {
		for _, next := range dependant.needs {
			usesChosen := dependant != chosen && s.provider(dependant, next) == chosen
			if usesChosen && !slices.Contains(next.candidates, better) {
				return fmt.Sprintf("%s needs %s, which that version does not meet.",
					dependant, describe(next.constraint))
			}
		}
	}
	return ""
}
