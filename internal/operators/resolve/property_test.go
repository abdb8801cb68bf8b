package resolve_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/internal/operators/resolve"
	"pawl.dev/pawl/test/seeded"
)

// Each case is a cluster's life: a first install, and then rounds in which requests are edited and catalogs replaced.
func TestAgreesWithExhaustiveSearch(t *testing.T) {
	seen := map[resolve.Failure]int{}
	seeded.Check(t, func(t *rapid.T) {
		m := model{bundles: drawBundles(t), requests: []modelRequest{drawRequest(t), drawRequest(t), drawRequest(t)}}
		var records []resolve.Bundle
		for range 10 {
			problem := m.problem(t)
			problem.Installed = records
			result := solve(t, problem)
			m.installed, records = m.check(t, result), installed(result)
			for i, outcome := range result.Outcomes {
				seen[outcome.Failure]++
				m.requests[i].neverMet = len(outcome.Bundles) == 0
			}
			switch i := uniform(t, len(m.requests)); uniform(t, 5) {
			case 0:
				m.bundles = drawBundles(t)
			case 1:
				m.requests[i].low, m.requests[i].high = drawRange(t)
			case 2:
				m.requests = append(m.requests, drawRequest(t))
			case 3:
				m.requests = append(slices.Delete(m.requests, i, i+1), drawRequest(t))
			case 4:
				m, records = model{
					bundles:  drawBundles(t),
					requests: []modelRequest{drawRequest(t), drawRequest(t), drawRequest(t), drawRequest(t)},
				}, nil
			}
		}
	})
	for _, failure := range []resolve.Failure{"", resolve.NotFound, resolve.Unsatisfiable, resolve.Conflict} {
		assert.Greater(t, seen[failure], 80, "too few cases end in %q to show anything", failure)
	}
	assert.Zero(t, seen[resolve.SearchLimit])
}

func (m model) problem(t *rapid.T) (problem resolve.Problem) {
	var lines [2][]string
	for _, b := range m.bundles {
		lines[b.catalog] = append(lines[b.catalog], b.line())
		if line := byDefault(fmt.Sprint("p", b.pkg), "stable"); b.pkg < withDefault {
			lines[b.catalog] = append(lines[b.catalog], line)
		}
	}
	problem.Catalogs = []resolve.Source{source(t, "0", 1, lines[0]...), source(t, "1", 0, lines[1]...)}
	for i, r := range m.requests {
		problem.Requests = append(problem.Requests, resolve.Request{
			Name:               fmt.Sprint("r", 99-i),
			Package:            fmt.Sprint("p", r.pkg),
			Version:            fmt.Sprintf("%d - %d", r.low, r.high),
			Channel:            r.channel,
			IgnoreUpgradeEdges: r.ignore,
			NeverMet:           r.neverMet,
			Created:            time.Unix(int64(i), 0),
		})
	}
	return problem
}

// check holds a result against every rule and against the exhaustive search, and returns what it installs.
func (m model) check(t *rapid.T, result resolve.Result) (chosen world) {
	known := slices.Concat(m.installed[:], m.bundles)
	for _, s := range result.Bundles {
		b := known[slices.IndexFunc(known, func(b *modelBundle) bool {
			return b != nil && fmt.Sprintf("%d.invalid/p%d:%d.0.0", b.catalog, b.pkg, b.version) == s.Image
		})]
		require.Nil(t, chosen[b.pkg], "a package has two bundles")
		chosen[b.pkg] = b
		newer := slices.ContainsFunc(known,
			func(other *modelBundle) bool { return other != nil && other.pkg == b.pkg && other.version > b.version })
		namesChannel := func(r modelRequest) bool { return r.pkg == b.pkg && r.channel != "" }
		unasked := !slices.ContainsFunc(m.requests, namesChannel)
		require.Equal(t, newer || unasked && m.offDefault(b), s.Note != "",
			"a note comes with every lower version, and with every other channel")
	}
	require.Empty(t, m.fault(chosen))

	met, worlds := m.exhaust()
	for i, r := range m.requests {
		outcome := result.Outcomes[i]
		require.Equal(t, met[i], outcome.Failure == "", "request %d: %s", i, outcome.Message)
		require.Equal(t, met[i], outcome.Message == "")
		require.Equal(t, met[i], m.satisfies(r, chosen[r.pkg]))
		require.True(t, m.holds(r, chosen), "request %d lost what it had", i)
		checkOrder(t, outcome.Bundles)
		if !met[i] {
			continue
		}
		for _, w := range worlds {
			require.LessOrEqual(t, m.merit(r, w[r.pkg]), m.merit(r, chosen[r.pkg]),
				"request %d could have had a better bundle", i)
		}
		worlds = slices.DeleteFunc(worlds, func(w world) bool { return w[r.pkg] != chosen[r.pkg] })
	}
	checkOrder(t, result.Bundles)
	return chosen
}

// merit is the documented order: the installed bundle's catalog, no downgrade, the priority, the default channel, the
// version.
func (m model) merit(r modelRequest, b *modelBundle) int {
	merit := b.version
	if r.channel != "" || !m.offDefault(b) {
		merit += 10
	}
	switch old := m.installed[b.pkg]; {
	case old == nil || old.catalog != b.catalog:
		return merit + 100*(1-b.catalog)
	case b.version < old.version:
		return merit + 1000
	}
	return merit + 2000
}

// The first packages have the default channel stable.
const withDefault = 3

// offDefault goes by what the catalogs say now of an installed bundle.
func (m model) offDefault(b *modelBundle) bool {
	var exists, has bool
	for _, other := range m.bundles {
		if other.pkg == b.pkg && slices.Contains(other.channels, "stable") {
			exists = exists || other.catalog == b.catalog
			has = has || other == b || b == m.installed[b.pkg] && other.version == b.version
		}
	}
	return b.pkg < withDefault && exists && !has
}

// checkOrder checks that each dependency is in the list, and comes first unless it is part of a cycle.
func checkOrder(t *rapid.T, bundles []resolve.Selection) {
	place := func(pkg string) int {
		return slices.IndexFunc(bundles, func(s resolve.Selection) bool { return s.Package == pkg })
	}
	var leadsTo func(from, to string, depth int) bool
	leadsTo = func(from, to string, depth int) bool {
		return from == to ||
			(depth > 0 && slices.ContainsFunc(bundles[place(from)].DependsOn, func(next string) bool { return leadsTo(next, to, depth-1) }))
	}
	for i, s := range bundles {
		for _, dependency := range s.DependsOn {
			require.GreaterOrEqual(t, place(dependency), 0)
			require.True(t, place(dependency) < i || leadsTo(dependency, s.Package, len(bundles)))
		}
	}
}
