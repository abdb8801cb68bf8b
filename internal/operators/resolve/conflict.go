package resolve

import "slices"

// conflict is a set of facts that no answer for these roots has all of. With no facts, the roots have no answer.
type conflict struct {
	facts []fact
	roots []*root
	// cause is the most telling of the clashes that prove it.
	cause *clash
}

// fact says one thing about the node that is chosen for a package. It names a trait and not the node where it can,
// so that one dead end rules out all versions that would run into it.
type fact struct {
	family *family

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

// obstacle returns what keeps a node of a package without a choice from joining the others, or nil.
func (s *search) obstacle(g goal, n *node) *conflict {
	for _, a := range n.apis {
		for _, rival := range a.owners {
			if n.isInstalled() && rival.node.isInstalled() {
				continue
			}
			facts := []fact{{family: n.family, provides: a}, {family: rival.node.family, provides: a}}
			if n.family.installedProvides(a) && rival.node.family.installedProvides(a) {
				facts = []fact{{family: n.family, is: n}, {family: rival.node.family, is: rival.node}}
			}
			return &conflict{facts: facts, cause: s.judge(clash{goal: g, node: n, rival: rival})}
		}
	}
	fails := func(f fact) bool {
		if f.family == n.family {
			return !s.holds(f, n)
		}
		return f.family.chosen == nil || !s.holds(f, f.family.chosen.node)
	}
	for i, dead := range slices.Backward(s.learned[n.family]) {
		if i%4 == 3 {
			s.budget.spend(1)
		}
		if !slices.ContainsFunc(dead.facts, fails) {
			return dead
		}
	}
	return nil
}

func (f *family) installedProvides(a *api) bool {
	return f.installed != nil && slices.Contains(f.installed.Provides, a.GVK)
}

func (c *conflict) involves(f *family) bool {
	return slices.ContainsFunc(c.facts, func(other fact) bool { return other.family == f })
}

// absorb adds why a candidate failed, without the facts that its own package brought.
func (c *conflict) absorb(other *conflict, own *family) {
	for _, f := range other.facts {
		if f.family != own {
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
