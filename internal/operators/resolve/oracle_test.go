package resolve_test

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// This file models problems with small numbers, and solves them by trying every combination. It shares no code with the solver.

const (
	modelPackages = 5
	modelVersions = 4
	modelAPIs     = 4
)

type modelBundle struct {
	catalog, pkg, version int
	channels              []string
	// replaces and skipsBelow are versions, and 0 for none.
	replaces, skipsBelow int
	gives                []int
	needs                []modelNeed
}

type modelNeed struct {
	kind                string
	pkg, low, high, api int
	operands            []modelNeed
}

type modelRequest struct {
	pkg, low, high   int
	channel          string
	ignore, neverMet bool
}

// world has a bundle, or nil, for each package.
type world [modelPackages]*modelBundle

func drawNeed(t *rapid.T, depth int) modelNeed {
	kinds := []string{"package", "package", "package", "gvk", "gvk", "cel", "any", "all", "not"}
	if depth == 2 {
		kinds = kinds[:5]
	}
	n := modelNeed{kind: kinds[uniform(t, len(kinds))], pkg: uniform(t, modelPackages), api: uniform(t, modelAPIs)}
	n.low, n.high = drawRange(t)
	if slices.Contains([]string{"any", "all", "not"}, n.kind) {
		n.operands = []modelNeed{drawNeed(t, depth+1), drawNeed(t, depth+1)}
	}
	return n
}

// uniform draws without rapid's liking for small numbers, which would make most problems trivial.
func uniform(t *rapid.T, below int) int {
	return int((rapid.Uint64().Draw(t, "number") * 0x9E3779B97F4A7C15 >> 32) % uint64(below))
}

func drawRange(t *rapid.T) (low, high int) {
	if uniform(t, 2) == 0 {
		return 1, modelVersions
	}
	low = 1 + uniform(t, modelVersions)
	return low, low + uniform(t, modelVersions-low+1)
}

// drawBundles fills the catalog 0, and more thinly the catalog 1, whose priority is lower.
func drawBundles(t *rapid.T) (all []*modelBundle) {
	for i := range 2 * modelPackages * modelVersions {
		b := &modelBundle{catalog: i % 2, pkg: i / 2 % modelPackages, version: 1 + i/2/modelPackages}
		if uniform(t, 10) >= []int{7, 1}[b.catalog] {
			continue
		}
		b.channels = [][]string{{"stable"}, {"beta"}, {"stable", "beta"}, {"stable", "beta"}}[uniform(t, 4)]
		b.replaces, b.skipsBelow = uniform(t, b.version), uniform(t, b.version+1)
		for api := range modelAPIs {
			if uniform(t, 5) == 0 {
				b.gives = append(b.gives, api)
			}
		}
		for range uniform(t, 3) {
			b.needs = append(b.needs, drawNeed(t, 0))
		}
		all = append(all, b)
	}
	return all
}

func drawRequest(t *rapid.T) modelRequest {
	r := modelRequest{
		pkg:      uniform(t, modelPackages),
		channel:  []string{"", "", "stable", "beta"}[uniform(t, 4)],
		ignore:   uniform(t, 5) == 0,
		neverMet: true,
	}
	r.low, r.high = drawRange(t)
	return r
}

func (b *modelBundle) line() string {
	line := fmt.Sprintf("p%d %d.0.0; in %s; replaces %d.0.0; skipRange <%d.0.0", b.pkg, b.version,
		strings.Join(b.channels, " "), b.replaces, b.skipsBelow)
	for _, api := range b.gives {
		line += fmt.Sprint("; gives K", api)
	}
	for _, n := range b.needs {
		line += "; olm.constraint " + n.json()
	}
	return line
}

func (n modelNeed) json() string {
	switch n.kind {
	case "package":
		return fmt.Sprintf(`{"package": {"packageName": "p%d", "versionRange": ">=%d.0.0 <=%d.0.0"}}`, n.pkg, n.low,
			n.high)
	case "gvk":
		return fmt.Sprintf(`{"gvk": {"group": "example.com", "version": "v1", "kind": "K%d"}}`, n.api)
	case "cel":
		return fmt.Sprintf(`{"cel": {"rule": "properties.exists(p, p.value.kind == 'K%d' && p.type == 'olm.gvk')"}}`,
			n.api)
	}
	return fmt.Sprintf(`{%q: {"constraints": [%s, %s]}}`, n.kind, n.operands[0].json(), n.operands[1].json())
}

func (n modelNeed) metBy(b *modelBundle) bool {
	switch {
	case b == nil:
		return false
	case n.kind == "package":
		return b.pkg == n.pkg && b.version >= n.low && b.version <= n.high
	case n.operands == nil:
		return slices.Contains(b.gives, n.api)
	}
	first, second := n.operands[0].metBy(b), n.operands[1].metBy(b)
	return (n.kind == "any" && (first || second)) || (n.kind == "all" && first && second) ||
		(n.kind == "not" && !first && !second)
}

type model struct {
	bundles   []*modelBundle
	requests  []modelRequest
	installed world
}

func (m model) follows(b *modelBundle) bool {
	old := m.installed[b.pkg]
	return old == nil || old == b || b.replaces == old.version || old.version < b.skipsBelow
}

func (m model) satisfies(r modelRequest, b *modelBundle) bool {
	return b != nil && b.pkg == r.pkg && b.version >= r.low && b.version <= r.high && (r.ignore || m.follows(b)) &&
		m.inChannel(b, r.channel)
}

func (m model) inChannel(b *modelBundle, channel string) bool {
	if b != m.installed[b.pkg] || channel == "" {
		return channel == "" || slices.Contains(b.channels, channel)
	}
	var stillListed, packageListed, channelExists bool
	for _, other := range m.bundles {
		in, home := slices.Contains(other.channels, channel), other.pkg == b.pkg && other.catalog == b.catalog
		if other.pkg == b.pkg && other.version == b.version && in {
			return true
		}
		stillListed, packageListed, channelExists = stillListed ||
			(home && other.version == b.version), packageListed ||
			home, channelExists ||
			(home && in)
	}
	return !stillListed && (channelExists || !packageListed)
}

// fault returns the first rule that a world breaks, whatever the requests.
func (m model) fault(w world) string {
	var provided [modelAPIs]bool
	for _, b := range w {
		if b == nil {
			continue
		}
		for _, api := range b.gives {
			if provided[api] {
				return "an API has two providers"
			}
			provided[api] = true
		}
		if !m.follows(b) && !slices.ContainsFunc(m.requests, func(r modelRequest) bool { return m.satisfies(r, b) }) {
			return "an upgrade has no edge"
		}
		for _, n := range b.needs {
			if !slices.ContainsFunc(w[:], n.metBy) {
				return "a dependency is not met"
			}
			provider := slices.IndexFunc(m.installed[:],
				func(old *modelBundle) bool { return n.metBy(old) && old.pkg != b.pkg })
			if m.installed[b.pkg] != nil && !n.metBy(b) && provider >= 0 && w[provider] == nil {
				return "an installed provider is swapped"
			}
		}
	}
	return ""
}

func (m model) holds(r modelRequest, w world) bool {
	return r.neverMet || m.installed[r.pkg] == nil || w[r.pkg] == m.installed[r.pkg] || m.satisfies(r, w[r.pkg])
}

// exhaust returns which requests can be met, the older first, and every world that does so.
func (m model) exhaust() (met []bool, worlds []world) {
	worlds = []world{{}}
	for pkg, old := range m.installed {
		options := slices.DeleteFunc(append(slices.Clone(m.bundles), old), func(b *modelBundle) bool {
			return b == nil || b.pkg != pkg || (old != nil && b != old && b.version == old.version)
		})
		for _, w := range slices.Clone(worlds) {
			for _, w[pkg] = range options {
				worlds = append(worlds, w)
			}
		}
	}
	worlds = slices.DeleteFunc(worlds, func(w world) bool {
		return m.fault(w) != "" || slices.ContainsFunc(m.requests, func(r modelRequest) bool { return !m.holds(r, w) })
	})
	for _, r := range m.requests {
		narrowed := slices.DeleteFunc(slices.Clone(worlds), func(w world) bool { return !m.satisfies(r, w[r.pkg]) })
		met = append(met, len(narrowed) > 0)
		if len(narrowed) > 0 {
			worlds = narrowed
		}
	}
	return met, worlds
}
