package resolve_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/operators/resolve"
)

func TestChoices(t *testing.T) {
	either := `olm.constraint {"any": {"constraints": [{"package": {"packageName": "z", "versionRange": ">=1.0.0"}}, {"package": {"packageName": "b", "versionRange": ">=1.0.0"}}]}}`
	both := `olm.constraint {"all": {"constraints": [{"gvk": {"group": "example.com", "version": "v1", "kind": "A"}}, {"gvk": {"group": "example.com", "version": "v1", "kind": "B"}}]}}`
	except := `olm.constraint {"all": {"constraints": [{"package": {"packageName": "lib", "versionRange": ">=1.0.0"}}, {"not": {"constraints": [{"gvk": {"group": "example.com", "version": "v1", "kind": "Old"}}]}}]}}`
	for name, c := range map[string]struct {
		lines, requests []string
		want            string
	}{
		"the highest version of any channel": {[]string{"a 1.9.0", "a 1.10.0; in beta"}, []string{"a"}, "a 1.10.0"},
		"the channel":                        {[]string{"a 1.9.0", "a 1.10.0; in beta"}, []string{"a:stable"}, "a 1.9.0"},
		"the highest build":                  {[]string{"a 1.0.0+9", "a 1.0.0+10"}, []string{"a@1.0.0"}, "a 1.0.0+10"},
		"a caret in a request":               {[]string{"a 1.2.5", "a 1.3.0-rc.1", "a 2.0.0"}, []string{"a@^1.2"}, "a 1.2.5"},
		"a pre-release that is asked for":    {[]string{"a 1.0.0", "a 1.1.0-rc.1"}, []string{"a@>=1.0.0-0"}, "a 1.1.0-rc.1"},
		"a pre-release in a catalog's range": {[]string{"a 1.0.0; needs b <2.0.0", "b 1.0.0", "b 2.0.0-rc.1"}, []string{"a"}, "b 2.0.0-rc.1, a 1.0.0"},
		"no caret in a catalog's range":      {[]string{"a 1.0.0", "a 2.0.0; needs b ^1.0.0", "b 1.0.0"}, []string{"a"}, "a 1.0.0"},
		"no ! in a request":                  {[]string{"a 1.0.0", "b 1.0.0"}, []string{"a@!1.2.4 ", "b"}, "b 1.0.0; my-a Invalid"},
		"not what is deprecated":             {[]string{"a 1.0.0", "a 2.0.0; deprecated"}, []string{"a"}, "a 1.0.0"},
		"an API of its own":                  {[]string{"a 1.0.0; uses A; gives A", "b 1.0.0; gives A"}, []string{"a"}, "a 1.0.0"},
		"a requested provider":               {[]string{"a 1.0.0; uses A", "p1 1.0.0; gives A", "p2 1.0.0; gives A"}, []string{"a", "p2"}, "p2 1.0.0, a 1.0.0"},
		"a needed package as the provider":   {[]string{"a 1.0.0; uses A; needs p2 1.0.0", "p1 1.0.0; gives A", "p2 1.0.0; gives A"}, []string{"a"}, "p2 1.0.0, a 1.0.0"},
		"the first branch of any":            {[]string{"a 1.0.0; " + either, "b 1.0.0", "z 1.0.0"}, []string{"a"}, "z 1.0.0, a 1.0.0"},
		"the second branch of any":           {[]string{"a 1.0.0; " + either, "b 1.0.0"}, []string{"a"}, "b 1.0.0, a 1.0.0"},
		"all in one bundle":                  {[]string{"a 1.0.0; " + both, "b 1.0.0; gives A", "c 1.0.0; gives B"}, []string{"a"}, "my-a Unsatisfiable"},
		"not within all":                     {[]string{"a 1.0.0; " + except, "lib 1.0.0", "lib 2.0.0; gives Old"}, []string{"a"}, "lib 1.0.0, a 1.0.0"},
		"the older yields a version":         {[]string{"a 1.0.0", "a 2.0.0", "b 1.0.0; needs a 1.0.0"}, []string{"a", "b"}, "a 1.0.0, b 1.0.0"},
		"the older chooses first":            {[]string{"a 1.0.0", "a 2.0.0; gives A", "b 1.0.0", "b 2.0.0; gives A"}, []string{"b", "a"}, "b 2.0.0, a 1.0.0"},
		"two requests share a bundle":        {[]string{"a 1.0.0", "a 2.0.0"}, []string{"x=a", "y=a@1.x", "z=a@2.x"}, "a 1.0.0; z Conflict"},
		"a refused request blocks nobody":    {[]string{"a 1.0.0; gives A", "b 1.0.0; gives A; gives B", "c 1.0.0; gives B"}, []string{"a", "b", "c"}, "a 1.0.0, c 1.0.0; my-b Conflict"},
		"a rule": {[]string{
			`a 1.0.0; rule properties.exists(p, p.type == "certified") && properties.exists(p, p.type == "olm.package" && semver_compare(p.value.version, "2.0.0") < 0)`,
			"b 1.0.0", "c 1.0.0; certified true", "c 2.0.0; certified true",
		}, []string{"a"}, "c 1.0.0, a 1.0.0"},
		"a rule on a field that some lack": {[]string{`a 1.0.0; rule properties.exists(p, p.value.kind == "B")`, "b 1.0.0; gives A", "c 1.0.0; gives B"}, []string{"a"}, "c 1.0.0, a 1.0.0"},
	} {
		assert.Equal(t, c.want, summary(newCluster(t, c.lines...).ask(c.requests...)), name)
	}
}

func TestDependencyIsTheSameInAnyOrder(t *testing.T) {
	lines := []string{"app 1.0.0; uses A", "p1 1.0.0; gives A", "p1 2.0.0; in beta; gives A", "p2 3.0.0; gives A"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		assert.Equal(t, "p1 2.0.0, app 1.0.0", summary(newCluster(t, shuffled(random, lines)...).ask("app")))
	}
}

func TestCatalogsByPriorityThenVersionThenName(t *testing.T) {
	c := clusterOf(t,
		source(t, "ours", 1, "a 1.0.0; uses A", "z 1.0.0; gives A", "d 1.0.0; deprecated",
			"e 1.0.0; needs absent 1.0.0"),
		source(t, "left", 0, "a 2.0.0", "b 1.0.0", "c 1.0.0", "p 1.0.0; gives A", "d 0.9.0", "e 0.9.0"),
		source(t, "right", 0, "b 2.0.0", "c 1.0.0"))
	result := c.ask("a", "b", "c", "d", "e")
	var images []string
	for _, b := range result.Bundles {
		images = append(images, strings.Replace(b.Image, b.Catalog+".invalid", b.Catalog, 1))
	}
	assert.Equal(t,
		[]string{"ours/z:1.0.0", "ours/a:1.0.0", "right/b:2.0.0", "left/c:1.0.0", "left/d:0.9.0", "left/e:0.9.0"},
		images)
	assert.Equal(t, "The newest version is 2.0.0. It is in the catalog left, and ours has the higher priority.",
		selected(result, "a").Note)
	assert.Equal(t, "The newest version is 1.0.0. It is deprecated.", selected(result, "d").Note)
}

func TestInstallOrderAndRemoval(t *testing.T) {
	c := newCluster(t, "a 1.0.0; needs b 1.0.0; uses C", "b 1.0.0; needs a 1.0.0; uses C",
		"c 1.0.0; gives C; needs d 1.0.0", "d 1.0.0")
	result := c.ask("a", "b", "d")
	assert.Equal(t, "d 1.0.0, c 1.0.0, b 1.0.0, a 1.0.0", names(result.Outcomes[0].Bundles))
	assert.Equal(t, "d 1.0.0, c 1.0.0, a 1.0.0, b 1.0.0", names(result.Outcomes[1].Bundles))
	assert.Equal(t, []string{"b", "c"}, selected(result, "a").DependsOn)

	assert.Len(t, c.ask("b").Bundles, 4)
	assert.Empty(t, c.ask().Bundles)
}

func TestDeprecationsAreReported(t *testing.T) {
	result := newCluster(t, "a 1.0.0; needs b 1.0.0", "b 1.0.0; deprecated",
		`{"schema": "olm.deprecations", "package": "a", "entries": [
		{"reference": {"schema": "olm.package"}, "message": "Use z.\n"}, {"reference": {"schema": "olm.channel", "name": "stable"}, "message": "Use fast."}]}`).ask("a:stable")
	assert.Equal(t, []resolve.Deprecation{
		{Kind: "bundle", Package: "b", Name: "b.v1.0.0", Message: "It leaks."},
		{Kind: "package", Package: "a", Name: "a", Message: "Use z."},
		{Kind: "channel", Package: "a", Name: "stable", Message: "Use fast."},
	}, result.Outcomes[0].Deprecations)
}

func TestProblemAndResultSurviveJSON(t *testing.T) {
	c := newCluster(t, `a 1.0.0; rule properties.exists(p, p.type == "tier")`, `b 1.0.0; tier {"level": 2}; gives B`,
		"c 1.0.0; gives B")
	c.Catalogs = append(c.Catalogs, resolve.Source{Name: "down"})
	c.ask("a", "c")
	want := solve(t, c.Problem)
	require.Equal(t, "b 1.0.0, a 1.0.0; my-c Conflict", summary(want))
	assert.Equal(t, want, throughJSON(t, solve(t, throughJSON(t, c.Problem))))
}

func throughJSON[T any](t *testing.T, value T) (decoded T) {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	return decoded
}

func TestMalformedProblemsAreRefused(t *testing.T) {
	old := newCluster(t, "a 1.0.0").ask("a").Bundles[0].Bundle
	for says, problem := range map[string]resolve.Problem{
		`two requests have the name "my-a"`:            {Requests: requests("a", "a")},
		`two catalogs have the name "x"`:               {Catalogs: []resolve.Source{{Name: "x"}, {Name: "x"}}},
		`two installed bundles are of the package "a"`: {Installed: []resolve.Bundle{old, old}},
		`has the version ""`:                           {Installed: []resolve.Bundle{{}}},
	} {
		_, err := resolve.Solver{}.Resolve(t.Context(), problem)
		assert.ErrorContains(t, err, says)
	}
}

// pigeons is a package that needs one more package than there are APIs, each of which takes one. No search refutes that quickly.
func pigeons(holes int) (lines []string) {
	flock := "flock 1.0.0"
	for pigeon := range holes + 1 {
		name := fmt.Sprint("pigeon", pigeon)
		flock += "; needs " + name + " >=1.0.0"
		lines = append(lines, versions(name, holes, "; gives Hole#")...)
	}
	return append(lines, flock)
}

func TestSearchLimitFailsOnlyItsRequest(t *testing.T) {
	c := newCluster(t, append(pigeons(14), "a 1.0.0", "z 1.0.0; needs pigeon3 1.2.0")...)
	result, err := resolve.Solver{
		Steps: 20_000,
	}.Resolve(t.Context(), resolve.Problem{Catalogs: c.Catalogs, Requests: requests("a", "flock", "z")})
	require.NoError(t, err)
	assert.Equal(t, "a 1.0.0, pigeon3 1.2.0, z 1.0.0; my-flock SearchLimit", summary(result))
	assert.Contains(t, result.Outcomes[1].Message, "for Operator my-flock was given up after 20000 steps")
}

func TestManyVersionsAndRequestsDoNotMultiplyTheSearch(t *testing.T) {
	var crowd, others []string
	for i := range 50 {
		others = append(others, fmt.Sprint("other", i))
		crowd = append(crowd, versions(others[i], 10, "; needs common >=1.0.0")...)
	}
	crowd = append(crowd, "common 1.0.0")
	for says, lines := range map[string][]string{
		"But lib 1.199.0 and first 1.199.0 both provide example.com/v1 A": slices.Concat(
			versions("first", 200, "; gives A"), versions("last", 200, "; needs lib >=1.#.0"), versions("lib", 200, "; gives A")),
		"Operator my-last asks for last >=1, but Operator my-first needs last <=0.199.0": slices.Concat(
			versions("first", 200, "; needs last <=0.#.0"), versions("last", 200, ""), []string{"last 0.0.0"}),
		"Operator my-last needs lib >1.199.0 (for last 1.199.0), but Operator my-first needs lib <=1.199.0": slices.Concat(
			versions("first", 200, "; needs lib <=1.#.0"), versions("last", 200, "; needs lib >1.199.0"), versions("lib", 400, "")),
	} {
		problem := resolve.Problem{
			Catalogs: newCluster(t, append(lines, crowd...)...).Catalogs,
			Requests: requests(slices.Concat([]string{"first"}, others, []string{"last@>=1"})...),
		}
		result, err := resolve.Solver{Steps: resolve.DefaultSteps / 2}.Resolve(t.Context(), problem)
		require.NoError(t, err)
		assert.Contains(t, result.Outcomes[51].Message, says)
		assert.NotContains(t, result.Outcomes[51].Message, "other")
	}
}

// ending is a context that ends once it has been asked often enough.
type ending struct {
	context.Context
	looks int
}

func (e *ending) Err() error {
	e.looks--
	if e.looks < 0 {
		return context.Canceled
	}
	return nil
}

func TestSearchWithoutEndCanBeCancelled(t *testing.T) {
	problem := resolve.Problem{Catalogs: newCluster(t, pigeons(14)...).Catalogs, Requests: requests("flock")}
	_, err := resolve.Solver{Steps: 1 << 30}.Resolve(&ending{t.Context(), 50}, problem)
	assert.ErrorIs(t, err, context.Canceled)
}
