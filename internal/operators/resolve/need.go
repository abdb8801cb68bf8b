package resolve

import (
	"cmp"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/internal/operators/catalog"
)

// need is one dependency of a node.
type need struct {
	*demand
	constraint catalog.Constraint
	// keeps is set on an extra need, which keeps an installed provider's package so that no other replaces it.
	keeps bool
	// optional is set if an installed bundle already lacks this dependency. It is supplied if possible, but must not
	// fail other requests.
	optional bool
}

// demand is a compiled constraint. All bundles with the same constraint share one demand.
type demand struct {
	matches func(*node) bool
	// packages lists the packages that may match, in the order of preference. With anywhere, any package may.
	packages []string
	anywhere bool
	// fault says why the constraint is unusable. Then only the relied nodes meet it: the installed bundles that matched
	// before the fault showed.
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
		if u.apis[gvk] == nil {
			u.apis[gvk] = &api{GVK: gvk}
		}
		n.apis[i] = u.apis[gvk]
	}
	for _, c := range n.Requires {
		next := &need{demand: u.demand(c), constraint: c}
		if n.pkg.installed != nil {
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
		provider = u.packageNamed(named.PackageName).installed // As in the middle of an upgrade of both.
	}
	if provider != nil && provider.pkg != n.pkg {
		samePackage := func(m *node) bool { return m.pkg == provider.pkg }
		anyVersion := &demand{matches: samePackage, packages: []string{provider.Package}}
		n.needs = append(n.needs, &need{demand: anyVersion, constraint: next.constraint, keeps: true})
	}
}

// installedProvider returns what meets a demand of n without installing anything, or nil.
func (u *universe) installedProvider(n *node, d *demand) *node {
	if d.metBy(n) {
		return n
	}
	for _, other := range u.installed {
		if other.pkg != n.pkg && d.metBy(other) {
			return other
		}
	}
	return nil
}

// metBy checks fault twice, since a rule that costs too much sets it during the match.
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
		providers := sets.New[string]()
		for _, source := range u.sources {
			providers.Insert(source.Content.Providers(*c.GVK)...)
		}
		for _, n := range u.installed {
			if slices.Contains(n.Provides, *c.GVK) {
				providers.Insert(n.Package)
			}
		}
		return sets.List(providers), false
	case c.All != nil:
		for _, operand := range c.Operands() {
			if packages, anywhere := u.scope(operand); !anywhere {
				return packages, false
			}
		}
	case c.Any != nil:
		for _, operand := range c.Operands() {
			more, anywhere := u.scope(operand)
			if anywhere {
				return nil, true
			}
			isNew := func(name string) bool { return !slices.Contains(packages, name) }
			packages = append(packages, filter(more, isNew)...)
		}
		return packages, false
	}
	return nil, true
}

func (u *universe) allPackages() []string {
	names := sets.New[string]()
	for _, source := range u.sources {
		for p := range source.Content.Packages() {
			names.Insert(p.Name)
		}
	}
	for _, n := range u.installed {
		names.Insert(n.Package)
	}
	return sets.List(names)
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
		for _, n := range u.packageNamed(name).nodes {
			if !u.budget.spend(1) {
				return nil
			}
			if d.metBy(n) {
				found = append(found, n)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *node) int {
		if a.pkg.installed != nil || b.pkg.installed != nil {
			return cmp.Compare(a.novelty(), b.novelty())
		}
		priority := cmp.Compare(b.source.Priority, a.source.Priority)
		return cmp.Or(a.deprecations()-b.deprecations(), priority, a.offDefault-b.offDefault)
	})
	if d.fault != nil {
		found = d.relied
	}
	d.candidates, d.listed = found, true
	return found
}

// novelty ranks an installed bundle first, then other versions of an installed package, and then other packages.
func (n *node) novelty() int {
	switch {
	case n.isInstalled():
		return 0
	case n.pkg.installed != nil:
		return 1
	}
	return 2
}
