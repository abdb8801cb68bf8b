package resolve

import (
	"context"
	"errors"
	"slices"
)

var errLimit = errors.New("the search has reached its limit")

// budget bounds work by counting it, not by the clock, so that the answer is the same on any machine.
type budget struct {
	ctx  context.Context
	left int
	// nextLook is the value of left at which to look at ctx again.
	nextLook int
	err      error
}

func (b *budget) reset(steps int) { b.left, b.nextLook, b.err = steps, steps, nil }

func (b *budget) spend(steps int) bool {
	if b.left -= steps; b.err == nil && b.left <= b.nextLook {
		b.nextLook, b.err = max(b.left-1024, -1), b.ctx.Err()
		if b.err == nil && b.left < 0 {
			b.err = errLimit
		}
	}
	return b.err == nil
}

// goal is a demand that the search has to meet: a root, or else a need of a choice.
type goal struct {
	root   *root
	parent *choice
	need   *need
}

// choice is a node taken for a goal.
type choice struct {
	node *node
	goal goal
}

// conflict is a set of nodes that no answer for these roots contains. With no nodes, the roots have no answer.
type conflict struct {
	nodes []*node
	roots []*root
	// cause is the most telling of the clashes that prove it.
	cause *clash
}

// solution is what a search chose.
type solution struct {
	choices map[*family]*choice
	// passed says why nodes that were tried did not work.
	passed map[*node]*clash
}

// search tries candidates depth first in the order of preference, so the first answer is the best. From a dead end it jumps
// back to the last choice that had a part in it, and remembers the conflict, so unrelated requests do not multiply the work.
type search struct {
	*universe
	// ignoreEdges asks what would be if any version could follow an installed one.
	ignoreEdges  bool
	skipOptional bool
	// subject is the request to be explained, if any.
	subject *wish

	agenda  []goal
	choices []*choice
	found   *solution
	passed  map[*node]*clash
	// learned stays true from one run to the next, as long as roots are only added or narrowed.
	learned  map[*node][]*conflict
	lessons  []*node
	overlaps map[[2]any]bool
}

func (u *universe) newSearch() *search {
	return &search{universe: u, learned: map[*node][]*conflict{}, overlaps: map[[2]any]bool{}}
}

// run returns a solution, a conflict, or the budget's error.
func (s *search) run(roots []*root) (*solution, *conflict, error) {
	s.agenda, s.lessons, s.found, s.passed = s.agenda[:0], s.lessons[:0], nil, map[*node]*clash{}
	for _, r := range roots {
		s.agenda = append(s.agenda, goal{root: r})
	}
	dead := s.meet(0)
	if s.found != nil {
		return s.found, nil, nil
	}
	// A root of this run will be dropped, and what was learned may rest on it.
	for _, n := range s.lessons {
		s.learned[n] = s.learned[n][:len(s.learned[n])-1]
	}
	return nil, dead, s.budget.err
}

// meet meets the agenda from a place on. It returns nil when the search is over, with a solution or out of budget.
func (s *search) meet(next int) *conflict {
	for ; next < len(s.agenda); next++ {
		g := s.agenda[next]
		if g.need != nil && g.need.optional && s.skipOptional {
			continue
		}
		candidates := s.options(g)
		if !s.budget.spend(1 + len(candidates)/64) {
			return nil
		}
		if !slices.ContainsFunc(candidates, (*node).isChosen) {
			return s.branch(next, candidates)
		}
	}
	s.found = &solution{choices: make(map[*family]*choice, len(s.choices)), passed: s.passed}
	for _, c := range s.choices {
		s.found.choices[c.node.family] = c
	}
	return nil
}

func (s *search) options(g goal) []*node {
	switch {
	case g.need != nil:
		return s.candidates(g.need.demand)
	case s.ignoreEdges:
		return g.root.regardless
	}
	return g.root.candidates
}

func (s *search) branch(at int, candidates []*node) *conflict {
	g := s.agenda[at]
	all := &conflict{}
	for _, n := range candidates {
		if !n.reachable && !s.ignoreEdges {
			continue
		}
		dead := s.try(at, n)
		if dead == nil || !slices.Contains(dead.nodes, n) {
			return dead
		}
		s.passed[n] = dead.cause
		all.absorb(dead, n)
		s.budget.spend(len(all.nodes) * len(dead.nodes) / 16)
	}
	if g.need != nil && g.need.optional {
		return s.meet(at + 1)
	}
	if all.cause == nil {
		all.cause = s.judge(clash{goal: g})
	}
	if g.need == nil {
		all.roots = include(all.roots, g.root)
	} else {
		all.nodes = include(all.nodes, g.parent.node)
	}
	return all
}

// try takes a node for a goal, and goes on from there.
func (s *search) try(at int, n *node) *conflict {
	g := s.agenda[at]
	if !s.budget.spend(1 + len(n.Provides)/16 + len(n.Requires)) {
		return nil
	}
	if dead := s.obstacle(g, n); dead != nil {
		return dead
	}
	c, goals := &choice{node: n, goal: g}, len(s.agenda)
	n.family.chosen, s.choices = c, append(s.choices, c)
	for _, a := range n.apis {
		a.owners = append(a.owners, c)
	}
	for _, next := range n.needs {
		s.agenda = append(s.agenda, goal{root: g.root, parent: c, need: next})
	}

	dead := s.meet(at + 1)

	n.family.chosen, s.choices, s.agenda = nil, s.choices[:len(s.choices)-1], s.agenda[:goals]
	for _, a := range n.apis {
		a.owners = a.owners[:len(a.owners)-1]
	}
	if dead != nil && slices.Contains(dead.nodes, n) {
		s.learned[n], s.lessons = append(s.learned[n], dead), append(s.lessons, n)
	}
	return dead
}

// obstacle returns what keeps a node from joining the choices so far, or nil.
func (s *search) obstacle(g goal, n *node) *conflict {
	if rival := n.family.chosen; rival != nil {
		return &conflict{nodes: []*node{n, rival.node}, cause: s.judge(clash{goal: g, node: n, rival: rival})}
	}
	s.expand(n)
	for _, a := range n.apis {
		for _, rival := range a.owners {
			if !n.isInstalled() || !rival.node.isInstalled() {
				return &conflict{nodes: []*node{n, rival.node}, cause: s.judge(clash{goal: g, node: n, rival: rival})}
			}
		}
	}
	known := s.learned[n]
	s.budget.spend(len(known) / 8)
	for _, dead := range known {
		if !slices.ContainsFunc(dead.nodes, func(m *node) bool { return m != n && !m.isChosen() }) {
			return dead
		}
	}
	return nil
}

// absorb adds why one candidate failed.
func (c *conflict) absorb(other *conflict, candidate *node) {
	for _, n := range other.nodes {
		if n != candidate {
			c.nodes = include(c.nodes, n)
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
