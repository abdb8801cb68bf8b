package resolve

import (
	"cmp"
	"encoding/json"
	"slices"

	"pawl.dev/pawl/internal/operators/catalog"
)

// need is one dependency of a node.
type need struct {
	*demand
	constraint catalog.Constraint
	// keeps marks the need to keep an installed provider's package, so that no other takes its place.
	keeps bool
	// optional marks what an installed bundle already lacks. It is supplied if possible, but must not fail other requests.
	optional bool
}

// demand is a constraint made ready for use. All bundles with the same one share it.
type demand struct {
	matches func(*node) bool
	// packages are those that may match, in the order of preference, unless anywhere is set.
	packages []string
	anywhere bool
	// fault says why the constraint is unusable. Only what was relied on before that showed meets it then.
	fault  error
	relied []*node

	// candidates is filled on first use.
	candidates []*node
	listed     bool
}

// expand works out what a node provides and needs.
func (u *universe) expand(n *node) {
	if n.expanded {
		return
	}
	n.expanded = true
	n.apis = make([]*api, len(n.Provides))
	for i, gvk := range n.Provides {
		if n.apis[i] = u.apis[gvk]; n.apis[i] == nil {
			n.apis[i] = &api{GVK: gvk}
			u.apis[gvk] = n.apis[i]
		}
	}
	for _, c := range n.Requires {
		next := &need{demand: u.demand(c), constraint: c}
		if n.family.installed != nil {
			u.respectInstalled(n, next)
		}
		n.needs = append(n.needs, next)
	}
	// Packages come first: they often bring the APIs too, for which another provider would otherwise be tried.
	slices.SortStableFunc(n.needs, func(a, b *need) int { return cmp.Compare(a.rank(), b.rank()) })
}

func (n *need) rank() int {
	switch {
	case n.constraint.Package != nil || n.keeps:
		return 0
	case n.constraint.GVK == nil:
		return 1
	}
	return 2
}

// respectInstalled ties a version of an installed package to the package that meets its need today.
func (u *universe) respectInstalled(n *node, next *need) {
	provider := u.installedProvider(n, next.demand)
	next.optional = provider == nil && n.isInstalled()
	if provider != nil {
		next.relied = include(next.relied, provider)
	}
	if named := next.constraint.Package; named != nil {
		if !next.optional {
			return
		}
		provider = u.family(named.PackageName).installed // As in the middle of an upgrade of both.
	}
	if provider != nil && provider.family != n.family {
		anyVersion := &demand{matches: func(m *node) bool { return m.family == provider.family }, packages: []string{provider.Package}}
		n.needs = append(n.needs, &need{demand: anyVersion, constraint: next.constraint, keeps: true})
	}
}

// installedProvider returns what meets a demand of n without installing anything, or nil.
func (u *universe) installedProvider(n *node, d *demand) *node {
	if d.metBy(n) {
		return n
	}
	for _, other := range u.installed {
		if other.family != n.family && d.metBy(other) {
			return other
		}
	}
	return nil
}

func (d *demand) metBy(n *node) bool { return d.fault == nil && d.matches(n) && d.fault == nil }

func (u *universe) demand(c catalog.Constraint) *demand {
	var key any
	switch {
	case c.Package != nil:
		key = *c.Package
	case c.GVK != nil:
		key = *c.GVK
	default:
		encoded, _ := json.Marshal(c) // It holds only strings.
		key = string(encoded)
	}
	if u.demands[key] == nil {
		d := &demand{}
		d.matches = u.compile(c, &d.fault)
		d.packages, d.anywhere = u.scope(c)
		u.demands[key] = d
	}
	return u.demands[key]
}

// compile returns the test for one bundle. It sets fault, now or when the test runs, if a part is unusable.
func (u *universe) compile(c catalog.Constraint, fault *error) func(*node) bool {
	var operands []func(*node) bool
	for _, operand := range c.Operands() {
		operands = append(operands, u.compile(operand, fault))
	}
	some := func(n *node, wanted bool) bool {
		return slices.ContainsFunc(operands, func(matches func(*node) bool) bool { return matches(n) == wanted })
	}
	switch {
	case c.Package != nil:
		contains, err := catalog.ParseRange(cmp.Or(c.Package.VersionRange, ">=0.0.0-0"))
		*fault = cmp.Or(*fault, err)
		return func(n *node) bool { return n.Package == c.Package.PackageName && contains(n.Semver) }
	case c.GVK != nil:
		return func(n *node) bool { return slices.Contains(n.Provides, *c.GVK) }
	case c.CEL != nil:
		return u.compileRule(c.CEL.Rule, fault)
	case c.All != nil:
		return func(n *node) bool { return !some(n, false) }
	case c.Not != nil:
		return func(n *node) bool { return !some(n, true) }
	}
	return func(n *node) bool { return some(n, true) }
}

// scope narrows down which packages can meet a constraint.
func (u *universe) scope(c catalog.Constraint) (packages []string, anywhere bool) {
	switch {
	case c.Package != nil:
		return []string{c.Package.PackageName}, false
	case c.GVK != nil:
		for _, source := range u.sources {
			packages = append(packages, source.Content.Providers(*c.GVK)...)
		}
		for _, n := range u.installed {
			if slices.Contains(n.Provides, *c.GVK) {
				packages = append(packages, n.Package)
			}
		}
		slices.Sort(packages)
		return slices.Compact(packages), false
	case c.All != nil:
		for _, operand := range c.Operands() {
			if packages, anywhere = u.scope(operand); !anywhere {
				return packages, false
			}
		}
	case c.Any != nil:
		for _, operand := range c.Operands() {
			more, anywhere := u.scope(operand)
			if anywhere {
				return nil, true
			}
			packages = append(packages, filter(more, func(name string) bool { return !slices.Contains(packages, name) })...)
		}
		return packages, false
	}
	return nil, true
}

func (u *universe) allPackages() (names []string) {
	for _, source := range u.sources {
		for p := range source.Content.Packages() {
			names = append(names, p.Name)
		}
	}
	for _, n := range u.installed {
		names = append(names, n.Package)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// candidates returns all nodes that meet a demand, in the order of preference, or nothing if the budget runs out.
func (u *universe) candidates(d *demand) []*node {
	if d.listed {
		return d.candidates
	}
	if d.anywhere {
		d.packages = u.allPackages()
	}
	var found []*node
	for _, name := range d.packages {
		for _, n := range u.family(name).nodes {
			if !u.budget.spend(1) {
				return nil
			}
			if d.metBy(n) {
				found = append(found, n)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *node) int {
		if a.family.installed != nil || b.family.installed != nil {
			return cmp.Compare(a.novelty(), b.novelty())
		}
		return cmp.Or(cmp.Compare(a.deprecations(), b.deprecations()), cmp.Compare(b.source.Priority, a.source.Priority))
	})
	if d.fault != nil {
		found = d.relied
	}
	d.candidates, d.listed = found, true
	return found
}

// novelty ranks what is installed before its upgrades, and those before other packages.
func (n *node) novelty() int {
	switch {
	case n.isInstalled():
		return 0
	case n.family.installed != nil:
		return 1
	}
	return 2
}
