package resolve

import "slices"

// conflict is a set of facts that cannot all be true in an answer for these roots. With no facts, there is no answer.
type conflict struct {
	facts []fact
	roots []*root
	// cause is the most telling of the clashes that prove it.
	cause *clash
}

// fact says one thing about the node that is chosen for a package. Where it can, it names a trait and not the node, so
// that one dead end rules out all versions with that trait.
type fact struct {
	pkg *packageState

	provides *api
	needs    *demand
	// misses is a goal, without its parent, that the node does not meet.
	misses goal
	is     *node
}

func (s *search) holds(f fact, n *node) bool {
	switch {
	case f.provides != nil:
		s.budget.spend(len(n.apis) / 64)
		return slices.Contains(n.apis, f.provides)
	case f.needs != nil:
		return slices.ContainsFunc(n.needs, func(next *need) bool { return next.demand == f.needs && !next.optional })
	case f.is != nil:
		return f.is == n
	}
	options := s.options(f.misses)
	s.budget.spend(len(options) / 64)
	return !slices.Contains(options, n)
}

// obstacle returns the conflict that keeps a node from being chosen, or nil. Its package must have no choice yet.
func (s *search) obstacle(g goal, n *node) *conflict {
	for _, a := range n.apis {
		for _, rival := range a.owners {
			if n.isInstalled() && rival.node.isInstalled() {
				continue
			}
			facts := []fact{{pkg: n.pkg, provides: a}, {pkg: rival.node.pkg, provides: a}}
			if n.pkg.installedProvides(a) && rival.node.pkg.installedProvides(a) {
				facts = []fact{{pkg: n.pkg, is: n}, {pkg: rival.node.pkg, is: rival.node}}
			}
			return &conflict{facts: facts, cause: s.weigh(clash{goal: g, node: n, rival: rival})}
		}
	}
	fails := func(f fact) bool {
		if f.pkg == n.pkg {
			return !s.holds(f, n)
		}
		return f.pkg.chosen == nil || !s.holds(f, f.pkg.chosen.node)
	}
	for i, dead := range slices.Backward(s.learned[n.pkg]) {
		if i%4 == 3 {
			s.budget.spend(1)
		}
		if !slices.ContainsFunc(dead.facts, fails) {
			return dead
		}
	}
	return nil
}

func (f *packageState) installedProvides(a *api) bool {
	return f.installed != nil && slices.Contains(f.installed.Provides, a.GVK)
}

func (c *conflict) involves(f *packageState) bool {
	return slices.ContainsFunc(c.facts, func(other fact) bool { return other.pkg == f })
}

// absorb adds why a candidate failed, without the facts about the candidate's own package.
func (c *conflict) absorb(other *conflict, own *packageState) {
	for _, f := range other.facts {
		if f.pkg != own {
			c.facts = include(c.facts, f)
		}
	}
	for _, r := range other.roots {
		c.roots = include(c.roots, r)
	}
	if c.cause == nil || other.cause.weight > c.cause.weight {
		c.cause = other.cause
	}
}

func include[T comparable](set []T, item T) []T {
	if slices.Contains(set, item) {
		return set
	}
	return append(set, item)
}

// clash is a dead end. Either a node meets a rival for its package or for an API, or the goal has no candidate.
type clash struct {
	goal  goal
	node  *node
	rival *choice
	// weight says how well it would explain a failure.
	weight int
}

// weigh rates how well a clash would explain a failure. Two demands on a package say little if another version would
// suit both. A clash between two requests says more than a flaw of one version.
func (s *search) weigh(c clash) *clash {
	if c.rival == nil || c.rival.node.pkg != c.node.pkg || !s.overlap(c.goal, c.rival.goal) {
		c.weight += 4
	}
	if s.subject != nil && c.rival != nil && c.rival.goal.root != c.goal.root {
		c.weight++
		if c.rival.goal.root.request == s.subject || c.goal.root.request == s.subject {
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
