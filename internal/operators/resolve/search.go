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
	// nextCheck is the value of left at which ctx is checked again.
	nextCheck int
	err       error
}

func (b *budget) reset(steps int) { b.left, b.nextCheck, b.err = steps, steps, nil }

func (b *budget) spend(steps int) bool {
	b.left -= steps
	if b.err == nil && b.left <= b.nextCheck {
		b.nextCheck, b.err = max(b.left-1024, -1), b.ctx.Err()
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
	// passed are the preferred nodes that were tried for the goal, and failed.
	passed []rejection
}

// rejection is a node that was tried for a goal, and did not work.
type rejection struct {
	node  *node
	cause *clash
}

// solution has the choice for each package.
type solution map[*packageState]*choice

// search tries candidates depth first in the order of preference, so the first answer is the best. From a dead end it
// backjumps to the last choice that was involved, and learns the conflict. So unrelated requests do not multiply the
// work.
type search struct {
	*universe
	// ignoreEdges asks what would be if any version could follow an installed one.
	ignoreEdges  bool
	skipOptional bool
	// subject is the request to be explained, if any.
	subject *requestState

	agenda  []goal
	choices []*choice
	found   solution
	// learned stays true from one run to the next, as long as roots are only added or narrowed. learnedNow says which
	// packages this run has added a conflict to.
	learned    map[*packageState][]*conflict
	learnedNow []*packageState
	overlaps   map[[2]any]bool
}

func (u *universe) newSearch() *search {
	return &search{universe: u, learned: map[*packageState][]*conflict{}, overlaps: map[[2]any]bool{}}
}

// run returns a solution, a conflict, or the budget's error.
func (s *search) run(roots []*root) (solution, *conflict, error) {
	s.agenda, s.learnedNow, s.found = s.agenda[:0], s.learnedNow[:0], nil
	for _, r := range roots {
		s.agenda = append(s.agenda, goal{root: r})
	}
	dead := s.meet(0)
	if s.found != nil {
		return s.found, nil, nil
	}
	// A root of this run will be dropped, and what was learned may rest on it.
	for _, f := range s.learnedNow {
		s.learned[f] = s.learned[f][:len(s.learned[f])-1]
	}
	return nil, dead, s.budget.err
}

// meet works through the agenda from an index. It returns nil when the search is over: solved, or out of budget.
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
	s.found = make(solution, len(s.choices))
	for _, c := range s.choices {
		s.found[c.node.pkg] = c
	}
	return nil
}

func (s *search) options(g goal) []*node {
	switch {
	case g.need != nil:
		return s.candidates(g.need.demand)
	case s.ignoreEdges:
		return g.root.ignoringEdges
	}
	return g.root.candidates
}

func (s *search) branch(at int, candidates []*node) *conflict {
	g := s.agenda[at]
	all := &conflict{}
	var passed []rejection
	var taken *packageState
	for _, n := range candidates {
		switch rival := n.pkg.chosen; {
		case n.pkg == taken || (!n.reachable && !s.ignoreEdges):
		case rival != nil:
			taken = n.pkg
			miss := fact{pkg: taken, misses: goal{root: g.root, need: g.need}}
			all.absorb(&conflict{facts: []fact{miss}, cause: s.weigh(clash{goal: g, node: n, rival: rival})}, nil)
		default:
			dead := s.try(at, &choice{node: n, goal: g, passed: passed})
			if dead == nil || !dead.involves(n.pkg) {
				return dead
			}
			passed = append(passed, rejection{n, dead.cause})
			all.absorb(dead, n.pkg)
			s.budget.spend(len(all.facts) * len(dead.facts) / 16)
		}
	}
	if g.need != nil && g.need.optional {
		return s.meet(at + 1)
	}
	if all.cause == nil {
		all.cause = s.weigh(clash{goal: g})
	}
	if g.need == nil {
		all.roots = include(all.roots, g.root)
	} else {
		all.facts = include(all.facts, fact{pkg: g.parent.node.pkg, needs: g.need.demand})
	}
	return all
}

// try makes a choice, searches on, and then undoes the choice.
func (s *search) try(at int, c *choice) *conflict {
	n, goals := c.node, len(s.agenda)
	s.expand(n)
	if !s.budget.spend(1 + len(n.apis)/16 + len(n.needs)) {
		return nil
	}
	if dead := s.obstacle(c.goal, n); dead != nil {
		return dead
	}
	n.pkg.chosen, s.choices = c, append(s.choices, c)
	for _, a := range n.apis {
		a.owners = append(a.owners, c)
	}
	for _, next := range n.needs {
		s.agenda = append(s.agenda, goal{root: c.goal.root, parent: c, need: next})
	}

	dead := s.meet(at + 1)

	n.pkg.chosen, s.choices, s.agenda = nil, s.choices[:len(s.choices)-1], s.agenda[:goals]
	for _, a := range n.apis {
		a.owners = a.owners[:len(a.owners)-1]
	}
	if dead != nil && dead.involves(n.pkg) {
		s.learned[n.pkg], s.learnedNow = append(s.learned[n.pkg], dead), append(s.learnedNow, n.pkg)
	}
	return dead
}
