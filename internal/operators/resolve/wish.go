package resolve

import (
	"fmt"
	"slices"
	"strings"

	masterminds "github.com/Masterminds/semver/v3"
)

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
		return constraints.Check(masterminds.New(n.Semver.Major, n.Semver.Minor, n.Semver.Patch, strings.Join(pre, "."), ""))
	}, nil
}

// wish is a request with the bundles that would meet it.
type wish struct {
	Request
	// age is its place among all, from 0 for the oldest.
	age     int
	family  *family
	invalid error
	inRange func(*node) bool
	// ask is met if the request is. hold is met too if it only keeps what it has, and is nil if it has nothing.
	ask, hold *root

	failure Failure
	message string
}

// root is a choice that a search must make for a request.
type root struct {
	wish       *wish
	candidates []*node
	// regardless has the candidates that there would be if upgrade edges did not count.
	regardless []*node
}

func (r *root) holds() bool { return r == r.wish.hold }

func (u *universe) newWish(request Request, age int) *wish {
	w := &wish{Request: request, age: age, family: u.family(request.Package)}
	w.ask = &root{wish: w}
	if w.inRange, w.invalid = parseRange(request.Version); w.invalid == nil {
		w.ask.regardless = filter(w.family.nodes, func(n *node) bool { return w.inChannel(n) && w.inRange(n) })
		w.ask.candidates = filter(w.ask.regardless, func(n *node) bool { return w.IgnoreUpgradeEdges || n.mayFollow(w.Channel) })
	}
	for _, n := range w.ask.candidates {
		n.reachable = true
	}
	if old := w.family.installed; old != nil && !w.NeverMet {
		withOld := func(nodes []*node) []*node {
			return append([]*node{old}, filter(nodes, func(n *node) bool { return n != old })...)
		}
		w.hold = &root{wish: w, candidates: withOld(w.ask.candidates), regardless: withOld(w.ask.regardless)}
	}
	return w
}

// inChannel gives an installed bundle that has left its catalog the benefit of the doubt, unless there is no such channel.
func (w *wish) inChannel(n *node) bool {
	if n.inChannel(w.Channel) {
		return true
	}
	atHome := slices.ContainsFunc(n.copies, func(c *node) bool { return c.source.Name == n.source.Name })
	return n.isInstalled() && !atHome && (n.listed == nil || n.listed.Channel(w.Channel) != nil)
}
