package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	masterminds "github.com/Masterminds/semver/v3"
)

// DefaultSteps is the bound on the search for one request.
const DefaultSteps = 2_000_000

// Solver is the Resolver that runs in this process. It keeps no state.
type Solver struct {
	// Steps bounds the search for each request. Zero means DefaultSteps.
	Steps int
}

// session admits the requests one by one, from the oldest. A refused request only keeps what it has installed.
type session struct {
	*universe
	steps    int
	requests []*requestState
	search   *search
	// admitted are the roots of the requests that are met so far, and best is the answer for them.
	admitted []*root
	best     solution
	// order is set at the end. It has all nodes that a request leads to, in install order.
	order []*node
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
		s.requests = append(s.requests, u.newRequest(request, age))
	}
	s.keepInstalled()
	for _, req := range s.requests {
		if ctx.Err() == nil {
			s.admit(req)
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

// roots returns what must be met together with a new request, in the order in which the roots choose.
func (s *session) roots(newcomer *requestState) []*root {
	roots := slices.Clone(s.admitted)
	if newcomer != nil {
		roots = append(roots, newcomer.ask)
	}
	for _, req := range s.requests {
		if waiting := newcomer == nil || req.age > newcomer.age; req.hold != nil && (waiting || req.failure != "") {
			roots = append(roots, req.hold)
		}
	}
	return roots
}

func (s *session) admit(req *requestState) {
	if req.invalid != nil {
		req.refuse(Invalid, req.invalid.Error()+".")
		return
	}
	if len(req.ask.ignoringEdges) == 0 {
		req.refuse(NotFound, s.explainAbsence(req))
		return
	}
	roots := s.roots(req)
	s.budget.reset(s.steps)
	var found solution
	var err error
	if len(req.ask.candidates) > 0 {
		found, _, err = s.search.run(roots)
	}
	if found != nil {
		s.admitted, s.best = append(s.admitted, req.ask), found
		return
	}
	s.explain(req, roots, err != nil)
}

// explain refuses a request with the most basic reason. It blames upgrade edges only if they alone are in the way.
func (s *session) explain(req *requestState, roots []*root, gaveUp bool) {
	if gaveUp {
		roots = []*root{req.ask} // It may still have a plain fault of its own.
	}
	for _, ignoreEdges := range []bool{true, false} {
		if !ignoreEdges && len(req.ask.candidates) == 0 {
			req.refuse(NotFound, explainEdges(req))
			return
		}
		if dead := s.smallestConflict(req, roots, ignoreEdges); dead != nil {
			req.refuse(s.explainConflict(req, dead, ignoreEdges))
			return
		}
		if len(s.installed) == 0 {
			break
		}
	}
	req.refuse(SearchLimit, fmt.Sprintf("The search for bundles for Operator %s was given up after %d steps, "+
		"so there may be an answer or none. Narrow the version or the channel of %s, "+
		"or add Operators that pin its dependencies.", req.Name, s.steps, req.Package))
}

// smallestConflict returns a conflict that needs every one of its roots, or nil if it finds none.
func (s *session) smallestConflict(req *requestState, roots []*root, ignoreEdges bool) *conflict {
	s.budget.reset(s.steps)
	refute := func(roots []*root) *conflict {
		trial := s.newSearch()
		trial.subject, trial.ignoreEdges, trial.skipOptional = req, ignoreEdges, true
		_, dead, _ := trial.run(roots)
		return dead
	}
	if dead := refute([]*root{req.ask}); dead != nil || len(roots) == 1 {
		return dead
	}
	dead := refute(roots)
	if dead == nil {
		return nil
	}
	// Searching again among these roots alone makes the message independent of all other requests.
	roots = filter(roots, func(r *root) bool { return r == req.ask || slices.Contains(dead.roots, r) })
	dead = cmp.Or(refute(roots), dead)
	for _, suspect := range slices.Backward(roots) {
		if suspect == req.ask {
			continue
		}
		others := filter(roots, func(r *root) bool { return r != suspect })
		if smaller := refute(others); smaller != nil {
			roots, dead = others, smaller
		}
	}
	return dead
}

// CheckRange tells whether a request's version can be read.
func CheckRange(version string) error {
	_, err := parseRange(version)
	return err
}

// parseRange reads a range in the dialect of requests.
func parseRange(version string) (func(*node) bool, error) {
	if strings.TrimSpace(version) == "" {
		return func(*node) bool { return true }, nil
	}
	constraints, err := masterminds.NewConstraint(version)
	if err != nil {
		return nil, fmt.Errorf("%.80q is not a version or a range such as 1.2.3, 1.2.x or \">=1.2.0 <2.0.0\"", version)
	}
	return func(n *node) bool {
		var pre []string
		for _, part := range n.Semver.Pre {
			pre = append(pre, part.String())
		}
		v := n.Semver
		return constraints.Check(masterminds.New(v.Major, v.Minor, v.Patch, strings.Join(pre, "."), ""))
	}, nil
}

// requestState is a request with the bundles that would meet it.
type requestState struct {
	Request
	// age is the request's rank, from 0 for the oldest.
	age     int
	pkg     *packageState
	invalid error
	// ask is the root that meets the request. hold also allows what is installed, and is nil if nothing is.
	ask, hold *root

	failure Failure
	message string
}

// root is a choice that a search must make for a request.
type root struct {
	request    *requestState
	candidates []*node
	// ignoringEdges has the candidates that there would be if upgrade edges did not count.
	ignoringEdges []*node
}

func (r *root) holds() bool { return r == r.request.hold }

func (u *universe) newRequest(request Request, age int) *requestState {
	inRange, invalid := parseRange(request.Version)
	req := &requestState{Request: request, age: age, pkg: u.packageNamed(request.Package), invalid: invalid}
	req.ask = &root{request: req}
	if invalid == nil {
		req.ask.ignoringEdges = filter(req.pkg.nodes, func(n *node) bool { return req.inChannel(n) && inRange(n) })
		if req.Channel != "" {
			sortByPreference(req.ask.ignoringEdges, false)
		}
		allowed := func(n *node) bool { return req.IgnoreUpgradeEdges || n.mayFollow(req.Channel) }
		req.ask.candidates = filter(req.ask.ignoringEdges, allowed)
	}
	for _, n := range req.ask.candidates {
		n.reachable = true
	}
	if old := req.pkg.installed; old != nil && !req.NeverMet {
		orOld := func(nodes []*node) []*node {
			return append([]*node{old}, filter(nodes, func(n *node) bool { return n != old })...)
		}
		req.hold = &root{req, orOld(req.ask.candidates), orOld(req.ask.ignoringEdges)}
	}
	return req
}

// inChannel also accepts an installed bundle that has left its catalog, unless the package has no such channel.
func (req *requestState) inChannel(n *node) bool {
	if n.inChannel(req.Channel) {
		return true
	}
	atHome := slices.ContainsFunc(n.copies, func(c *node) bool { return c.source.Name == n.source.Name })
	return n.isInstalled() && !atHome && (n.listed == nil || n.listed.Channel(req.Channel) != nil)
}
