package resolve

import (
	"cmp"
	"fmt"
	"slices"
)

// answer turns the last solution into a result.
type answer struct {
	*session
	// order has all nodes that a request leads to, in install order.
	order []*node
}

func (s *session) result() Result {
	a := &answer{session: s}
	var tops []*node
	for _, w := range s.wishes {
		tops = append(tops, a.top(w)...)
	}
	a.order = dependenciesFirst(tops, a.dependencies)

	result := Result{Outcomes: []Outcome{}, Bundles: []Selection{}}
	selections := map[*family]Selection{}
	for _, n := range a.order {
		selection := Selection{Bundle: n.record(), Note: a.note(s.best[n.family])}
		for _, dependency := range a.dependencies(n) {
			selection.DependsOn = append(selection.DependsOn, dependency.Package)
		}
		selections[n.family] = selection
		result.Bundles = append(result.Bundles, selection)
	}
	for _, w := range s.wishes {
		result.Outcomes = append(result.Outcomes, a.outcome(w, selections))
	}
	for _, n := range slices.Backward(dependenciesFirst(s.installed, s.installedDependencies)) {
		if _, stays := selections[n.family]; !stays {
			result.Unneeded = append(result.Unneeded, n.record())
		}
	}
	return result
}

func (n *node) record() Bundle { return Bundle{Catalog: n.source.Name, Bundle: n.Bundle} }

// top returns the node that a request gets or keeps, if any.
func (a *answer) top(w *wish) []*node {
	if w.failure != "" && w.hold == nil {
		return nil
	}
	return []*node{a.best[w.family].node}
}

func (a *answer) outcome(w *wish, selections map[*family]Selection) Outcome {
	outcome := Outcome{Request: w.Name, Package: w.Package, Failure: w.failure, Message: w.message}
	for _, n := range dependenciesFirst(a.top(w), a.dependencies) {
		outcome.Bundles = append(outcome.Bundles, selections[n.family])
		outcome.Deprecations = append(outcome.Deprecations, n.warnings(w)...)
		for _, next := range n.needs {
			if outcome.Failure == "" && a.provider(n, next) == nil {
				outcome.Failure = Unsatisfiable
				outcome.Message = fmt.Sprintf("The installed %s needs %s, which is not installed and cannot be.%s",
					n, describe(next.constraint), authorsWords(next.constraint))
			}
		}
	}
	return outcome
}

func (n *node) warnings(w *wish) (all []Deprecation) {
	add := func(kind, name, message string) {
		if message != "" {
			all = append(all, Deprecation{Kind: kind, Package: n.Package, Name: name, Message: message})
		}
	}
	if n.listed == nil {
		return nil
	}
	add("package", n.Package, n.listed.Deprecation)
	if channel := n.listed.Channel(w.Channel); channel != nil && n.family == w.family {
		add("channel", channel.Name, channel.Deprecation)
	}
	add("bundle", n.Name, n.Deprecation)
	return all
}

// provider returns the chosen node that meets a need of n. Only an optional need can be without one.
func (a *answer) provider(n *node, next *need) *node {
	if slices.Contains(next.candidates, n) {
		return n
	}
	for _, candidate := range next.candidates {
		if c := a.best[candidate.family]; c != nil && c.node == candidate {
			return candidate
		}
	}
	return nil
}

func (a *answer) dependencies(n *node) []*node {
	return others(n, func(next *need) *node { return a.provider(n, next) })
}

func (u *universe) installedDependencies(n *node) []*node {
	u.expand(n)
	return others(n, func(next *need) *node { return u.installedProvider(n, next.demand) })
}

// others returns what meets the needs of n, apart from itself, sorted by package.
func others(n *node, provider func(*need) *node) (found []*node) {
	for _, next := range n.needs {
		if other := provider(next); other != nil && other != n {
			found = include(found, other)
		}
	}
	slices.SortFunc(found, func(a, b *node) int { return cmp.Compare(a.Package, b.Package) })
	return found
}

// dependenciesFirst returns the nodes and all they lead to. A cycle is cut at the edge that closes it.
func dependenciesFirst(tops []*node, dependencies func(*node) []*node) (order []*node) {
	seen := map[*node]bool{}
	var visit func([]*node)
	visit = func(nodes []*node) {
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
