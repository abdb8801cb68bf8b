package resolve

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
)

// DefaultSteps is the bound on the search for one request.
const DefaultSteps = 2_000_000

// Solver is the Resolver that runs in this process. It keeps no state.
type Solver struct {
	// Steps bounds the search for each request. Zero means DefaultSteps.
	Steps int
}

// session admits the requests one by one, from the oldest. One that is refused leaves no trace but its hold.
type session struct {
	*universe
	steps  int
	wishes []*wish
	search *search
	// admitted are the roots of the requests that are met so far, and best is the answer for them.
	admitted []*root
	best     solution
}

// Resolve implements Resolver.
func (solver Solver) Resolve(ctx context.Context, problem Problem) (Result, error) {
	requests, err := sortedBy("requests have the name", problem.Requests, func(r Request) string { return r.Name })
	if err != nil {
		return Result{}, err
	}
	slices.SortStableFunc(requests, func(a, b Request) int { return a.Created.Compare(b.Created) })
	u, err := newUniverse(problem)
	if err != nil {
		return Result{}, err
	}
	u.budget.ctx = ctx
	s := &session{universe: u, steps: cmp.Or(solver.Steps, DefaultSteps), search: u.newSearch()}
	for age, request := range requests {
		s.wishes = append(s.wishes, u.newWish(request, age))
	}
	s.keepInstalled()
	for _, w := range s.wishes {
		if ctx.Err() == nil {
			s.admit(w)
		}
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	return s.result(), nil
}

// keepInstalled finds the answer to fall back on. There always is one, since what is installed may stay as it is.
func (s *session) keepInstalled() {
	for _, steps := range []int{s.steps, math.MaxInt} {
		s.budget.reset(steps)
		var err error
		if s.best, _, err = s.search.run(s.roots(nil)); !errors.Is(err, errLimit) {
			return
		}
		s.search.skipOptional = true
	}
}

// roots returns what must be met together with a newcomer, in the order in which they choose.
func (s *session) roots(newcomer *wish) []*root {
	roots := slices.Clone(s.admitted)
	if newcomer != nil {
		roots = append(roots, newcomer.ask)
	}
	for _, w := range s.wishes {
		if waiting := newcomer == nil || w.age > newcomer.age; w.hold != nil && (waiting || w.failure != "") {
			roots = append(roots, w.hold)
		}
	}
	return roots
}

func (s *session) admit(w *wish) {
	if w.invalid != nil {
		w.refuse(Invalid, w.invalid.Error()+".")
		return
	}
	if len(w.ask.regardless) == 0 {
		w.refuse(NotFound, s.explainAbsence(w))
		return
	}
	roots := s.roots(w)
	s.budget.reset(s.steps)
	var found solution
	var err error
	if len(w.ask.candidates) > 0 {
		found, _, err = s.search.run(roots)
	}
	if found != nil {
		s.admitted, s.best = append(s.admitted, w.ask), found
		return
	}
	s.explain(w, roots, err != nil)
}

// explain refuses a request, with the most basic reason: upgrade edges are blamed only if it could be met without them.
func (s *session) explain(w *wish, roots []*root, gaveUp bool) {
	if gaveUp {
		roots = []*root{w.ask} // It may still have a plain fault of its own.
	}
	for _, ignoreEdges := range []bool{true, false} {
		if !ignoreEdges && len(w.ask.candidates) == 0 {
			w.refuse(NotFound, explainEdges(w))
			return
		}
		if dead := s.smallestConflict(w, roots, ignoreEdges); dead != nil {
			w.refuse(s.explainConflict(w, dead, ignoreEdges))
			return
		}
		if len(s.installed) == 0 {
			break
		}
	}
	w.refuse(SearchLimit, explainLimit(w, s.steps))
}

// smallestConflict returns a conflict that needs every one of its roots, or nil if it finds none.
func (s *session) smallestConflict(w *wish, roots []*root, ignoreEdges bool) *conflict {
	s.budget.reset(s.steps)
	refute := func(roots []*root) *conflict {
		trial := s.newSearch()
		trial.subject, trial.ignoreEdges, trial.skipOptional = w, ignoreEdges, true
		_, dead, _ := trial.run(roots)
		return dead
	}
	if dead := refute([]*root{w.ask}); dead != nil || len(roots) == 1 {
		return dead
	}
	dead := refute(roots)
	if dead == nil {
		return nil
	}
	// Searching again among these alone also makes the words independent of all other requests.
	roots = filter(roots, func(r *root) bool { return r == w.ask || slices.Contains(dead.roots, r) })
	dead = cmp.Or(refute(roots), dead)
	for _, suspect := range slices.Backward(roots) {
		if suspect == w.ask {
			continue
		}
		others := filter(roots, func(r *root) bool { return r != suspect })
		if smaller := refute(others); smaller != nil {
			roots, dead = others, smaller
		}
	}
	return dead
}
