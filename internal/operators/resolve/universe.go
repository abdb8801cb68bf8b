package resolve

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"

	"pawl.dev/pawl/internal/operators/catalog"
)

// universe is one problem's view of the catalogs. It is filled on demand, so unused packages cost nothing.
type universe struct {
	// sources and installed are sorted by name.
	sources   []Source
	installed []*node
	packages  map[string]*packageState
	apis      map[catalog.GVK]*api
	demands   map[any]*demand
	budget    budget
}

// packageState is a package across all catalogs.
type packageState struct {
	// nodes are in the order of preference.
	nodes     []*node
	newest    *node
	installed *node
	// homeExists is set if the installed bundle's catalog is among the sources.
	homeExists bool
	// chosen is set during a search.
	chosen *choice
}

// node is a bundle in one catalog, or an installed bundle. An installed node stands for its copies in all catalogs.
type node struct {
	*catalog.Listing
	source Source
	// listed is its package in that catalog, and nil if that has gone.
	listed *catalog.Package
	pkg    *packageState
	// reachable is false if another version is installed, and neither an upgrade edge nor a request leads here.
	reachable bool
	copies    []*node
	// offDefault is 1 if its package has a default channel that lacks it, and else 0.
	offDefault int

	// These are filled when the node is first tried.
	expanded bool
	apis     []*api
	needs    []*need
}

// api is a GVK, with the choices that provide it during a search. Only installed bundles can share one.
type api struct {
	catalog.GVK
	owners []*choice
}

func (n *node) String() string    { return n.Package + " " + n.Version }
func (n *node) isInstalled() bool { return n.pkg.installed == n }
func (n *node) isChosen() bool    { return n.pkg.chosen != nil && n.pkg.chosen.node == n }

func (n *node) deprecations() (count int) {
	if n.Deprecation != "" {
		count++
	}
	if n.listed != nil && n.listed.Deprecation != "" {
		count++
	}
	return count
}

// inChannel takes "" for any channel.
func (n *node) inChannel(channel string) bool {
	return channel == "" ||
		slices.ContainsFunc(n.Entries, func(e catalog.Entry) bool { return e.Channel == channel }) ||
		slices.ContainsFunc(n.copies, func(c *node) bool { return c.inChannel(channel) })
}

// mayFollow tells whether the node may take the place of what is installed, if anything is.
func (n *node) mayFollow(channel string) bool {
	old := n.pkg.installed
	return old == nil || old == n || slices.ContainsFunc(n.Entries, func(e catalog.Entry) bool {
		return (channel == "" || e.Channel == channel) && e.Follows(old.Name, old.Semver)
	})
}

func newUniverse(problem Problem) (*universe, error) {
	u := &universe{packages: map[string]*packageState{}, apis: map[catalog.GVK]*api{}, demands: map[any]*demand{}}
	var err error
	u.sources, err = sortedBy("catalogs have the name", problem.Catalogs, func(s Source) string { return s.Name })
	if err != nil {
		return nil, err
	}
	packageOf := func(b Bundle) string { return b.Package }
	installed, err := sortedBy("installed bundles are of the package", problem.Installed, packageOf)
	if err != nil {
		return nil, err
	}
	for _, bundle := range installed {
		version, err := semver.Parse(bundle.Version)
		if err != nil {
			return nil, fmt.Errorf("the installed bundle %s has the version %q: %w", bundle.Name, bundle.Version, err)
		}
		listing := &catalog.Listing{Bundle: bundle.Bundle, Semver: version}
		n := &node{Listing: listing, source: Source{Name: bundle.Catalog}, reachable: true}
		u.addPackage(bundle.Package, n)
		u.installed = append(u.installed, n)
	}
	return u, nil
}

// sortedBy returns a sorted copy of a list in which no two items may have one key.
func sortedBy[T any](what string, list []T, key func(T) string) ([]T, error) {
	list = slices.SortedFunc(slices.Values(list), func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	for i := 1; i < len(list); i++ {
		if key(list[i]) == key(list[i-1]) {
			return nil, fmt.Errorf("two %s %q", what, key(list[i]))
		}
	}
	return list, nil
}

func (u *universe) packageNamed(name string) *packageState {
	if f := u.packages[name]; f != nil {
		return f
	}
	return u.addPackage(name, nil)
}

func (u *universe) addPackage(name string, installed *node) *packageState {
	f := &packageState{installed: installed}
	u.packages[name] = f
	if installed != nil {
		installed.pkg, f.nodes = f, []*node{installed}
	}
	for _, source := range u.sources {
		listed := source.Content.Package(name)
		if installed != nil && installed.source.Name == source.Name {
			installed.source, installed.listed, f.homeExists = source, listed, true
		}
		if listed != nil {
			f.add(source, listed)
		}
	}
	for _, n := range f.nodes {
		if p := n.listed; p != nil && p.Channel(p.DefaultChannel) != nil && !n.inChannel(p.DefaultChannel) {
			n.offDefault = 1
		}
	}
	sortByPreference(f.nodes, true)
	f.newest = newest(f.nodes)
	return f
}

// sortByPreference orders nodes of one package, the best first.
func sortByPreference(nodes []*node, defaultChannelFirst bool) {
	slices.SortStableFunc(nodes, func(a, b *node) int {
		order := cmp.Or(
			cmp.Compare(a.distance(), b.distance()),
			cmp.Compare(a.deprecations(), b.deprecations()),
			cmp.Compare(b.source.Priority, a.source.Priority),
		)
		if order == 0 && defaultChannelFirst {
			order = a.offDefault - b.offDefault
		}
		if order != 0 {
			return order
		}
		return cmp.Or(b.Compare(a.Listing), cmp.Compare(a.source.Name, b.source.Name))
	})
}

func (f *packageState) add(source Source, listed *catalog.Package) {
	nodes := make([]node, len(listed.Bundles))
	for i, listing := range listed.Bundles {
		n, old := &nodes[i], f.installed
		*n = node{Listing: listing, source: source, listed: listed, pkg: f}
		if old == nil || old.Version != n.Version || old.Release != n.Release {
			n.reachable = n.mayFollow("")
			f.nodes = append(f.nodes, n)
			continue
		}
		old.copies = append(old.copies, n)
		if old.source.Name == source.Name {
			old.Deprecation = n.Deprecation
		}
	}
}

// distance ranks a node by what it would do to the installed bundle. Unless a request forces it, an installed bundle
// never moves to a lower version, and moves to another catalog only if its own catalog is gone.
func (n *node) distance() int {
	const upgrade, stay, downgrade, move = 0, 1, 2, 3
	old, homeExists := n.pkg.installed, n.pkg.homeExists
	switch {
	case old == nil || (old == n && homeExists):
		return upgrade // Among these, deprecation, channel and version decide.
	case old == n:
		return stay
	case homeExists && n.source.Name != old.source.Name:
		return move
	case n.Compare(old.Listing) > 0 && (homeExists || n.deprecations() == 0):
		return upgrade
	}
	return downgrade
}

// newest returns the first node of the highest version, or nil.
func newest(nodes []*node) *node {
	if len(nodes) == 0 {
		return nil
	}
	return slices.MaxFunc(nodes, func(a, b *node) int { return a.Compare(b.Listing) })
}

func filter[T any](list []T, keep func(T) bool) (kept []T) {
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
