package resolve_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/operators/resolve"
)

func TestUpgradesFollowEdges(t *testing.T) {
	c := newCluster(t, "a 1.0.0", "a 1.1.0; replaces 1.0.0", "a 1.2.0; replaces 1.1.0; skips 1.0.0",
		"a 1.3.0; replaces 1.2.0", "a 2.0.0; skipRange >=1.3.0 <2.0.0", "a 3.0.0; skipRange <v3.0.0",
		"a 4.0.0; in beta; replaces 2.0.0")
	require.Equal(t, "a 1.0.0", summary(c.ask("a@1.0.0")))

	result := c.ask("a@2.0.0")
	assert.Equal(t, "a 1.0.0; my-a NotFound", summary(result))
	assert.Equal(t, "Operator my-a asks for a 2.0.0, but no upgrade edge leads there from the installed 1.0.0. "+
		"Allow 1.2.0 as the next step, or set upgradeConstraintPolicy to Ignore.", result.Outcomes[0].Message)

	result = c.ask("a")
	assert.Equal(t, "a 1.2.0", summary(result))
	assert.Equal(t, "The newest version is 4.0.0. No upgrade edge leads straight there from the installed 1.0.0.",
		result.Bundles[0].Note)
	for _, step := range [][2]string{
		{"a@1.x", "a 1.3.0"}, {"a@1.x", "a 1.3.0"}, {"a:beta", "a 1.3.0; my-a NotFound"}, {"a:stable", "a 2.0.0"}, {"a:stable", "a 2.0.0"},
		{"a:beta", "a 4.0.0"}, {"a@1.1.0", "a 4.0.0; my-a NotFound"}, {"a@1.1.0!", "a 1.1.0"}, {"a:stable!", "a 3.0.0"},
	} {
		assert.Equal(t, step[1], summary(c.ask(step[0])), step[0])
	}
}

func TestDeprecationMovesNothingDown(t *testing.T) {
	c := newCluster(t, "a 1.0.0", "a 2.0.0")
	c.ask("a")
	c.publish("a 1.0.0", "a 2.0.0; deprecated")
	result := c.ask("a!")
	assert.Equal(t, "a 2.0.0", summary(result))
	assert.Len(t, result.Outcomes[0].Deprecations, 1)
}

func TestInstalledBundleIsNoRivalOfItsCopy(t *testing.T) {
	c := newCluster(t, "a 1.0.0; gives A; uses B", "b 1.0.0; gives B")
	first := c.ask("a")
	clear(c.met) // The worker stopped before it wrote the status.
	assert.Equal(t, first, c.ask("a"))
	again := c.ask("recreated=a")
	assert.Equal(t, first.Bundles, again.Bundles)
}

func TestInstalledBundleLeavesTheCatalog(t *testing.T) {
	c := newCluster(t, "a 1.0.0; gives A")
	c.ask("a:stable")
	others := []string{"rival 1.0.0; gives A", "user 1.0.0; uses A"}
	for _, lines := range [][]string{others, append(others, "a 0.9.0"), append(others, "a 1.1.0")} {
		c.publish(lines...)
		assert.Equal(t, "a 1.0.0, user 1.0.0; my-rival Conflict", summary(c.ask("a:stable", "rival", "user")))
	}
	c.publish(append(others, "a 1.1.0; gives A; skipRange <1.1.0")...)
	assert.Equal(t, "a 1.1.0, user 1.0.0; my-rival Conflict", summary(c.ask("a:stable", "rival", "user")))
}

func TestNothingMovesBetweenCatalogs(t *testing.T) {
	c := clusterOf(t, source(t, "one", 0, "a 1.0.0; needs lib >=1.0.0", "lib 1.0.0"))
	c.ask("a")
	c.Catalogs = append(c.Catalogs,
		source(t, "two", 5, "a 1.0.0", "a 1.1.0; replaces 1.0.0; needs lib >=1.0.0", "lib 1.0.0", "b 1.0.0"))
	assert.Contains(t, selected(c.ask("a"), "a").Note, "It is in the catalog two, and the package stays with one.")

	c.Catalogs[0].Content = nil
	result := c.ask("a", "b", "c")
	assert.Equal(t, "lib 1.0.0, a 1.0.0, b 1.0.0; my-c NotFound", summary(result))
	assert.Equal(t, "one one", result.Bundles[0].Catalog+" "+result.Bundles[1].Catalog)
	assert.Contains(t, result.Outcomes[2].Message, "Catalogs that cannot be read: one.")

	c.Catalogs = c.Catalogs[1:]
	assert.Equal(t, "lib 1.0.0, a 1.1.0", summary(c.ask("a")),
		"once its catalog is deleted, it takes upgrades from others")
}

func TestInstalledDependencyStays(t *testing.T) {
	c := newCluster(t, "app 1.0.0; uses A", "p2 1.0.0; gives A")
	c.ask("app")
	lines := []string{
		"app 1.1.0; replaces 1.0.0; uses A",
		"p1 9.0.0; gives A",
		"p2 2.0.0; replaces 1.0.0; gives A",
		"p2 3.0.0; replaces 2.0.0; gives A",
	}
	c.publish(lines...)
	result := c.ask("app", "p1")
	assert.Equal(t, "p2 1.0.0, app 1.1.0; my-p1 Conflict", summary(result))
	assert.Contains(t, result.Outcomes[1].Message,
		"Operator my-app relies on the installed p2 for the API example.com/v1 A")
	assert.Contains(t, result.Bundles[0].Note, "An installed dependency stays until a request needs a newer one.")

	c.publish(append(lines, "far 1.0.0; needs p2 3.0.0", "app 1.2.0; replaces 1.1.0; needs p2 2.0.0")...)
	assert.Equal(
		t,
		"Operator my-far needs p2 3.0.0 (for far 1.0.0), but no upgrade edge leads there from the installed p2 1.0.0, which Operator my-app uses.",
		c.ask("app@1.1.0", "far").Outcomes[1].Message,
	)
	assert.Equal(t, "p2 2.0.0, app 1.2.0", summary(c.ask("app")))
}

func TestFailedRequestKeepsWhatItHas(t *testing.T) {
	c := newCluster(t, "old 1.0.0", "old 2.0.0; replaces 1.0.0; gives L", "young 1.0.0; needs lib 1.0.0",
		"lib 1.0.0; gives L")
	c.ask("old@1.0.0", "young")
	result := c.ask("old@2.0.0", "young@oops")
	assert.Equal(t, "old 1.0.0, lib 1.0.0, young 1.0.0; my-old Conflict; my-young Invalid", summary(result))
	assert.Equal(t, "lib 1.0.0, young 1.0.0", names(result.Outcomes[1].Bundles))
	assert.Contains(t, result.Outcomes[0].Message, "and Operator my-young, and what is installed stays.")

	result = c.ask("old@2.0.0")
	assert.Equal(t, "old 2.0.0", summary(result))
}

func TestFailedNewcomerPinsNothing(t *testing.T) {
	c := newCluster(t, "a 1.0.0; needs lib 1.0.0", "a 2.0.0; replaces 1.0.0; needs lib 2.0.0", "lib 1.0.0",
		"lib 2.0.0; replaces 1.0.0")
	c.ask("a@1.0.0")
	result := c.ask("a", "lib:nightly")
	assert.Equal(t, "lib 2.0.0, a 2.0.0; my-lib NotFound", summary(result))
	assert.Empty(t, result.Outcomes[1].Bundles)
}

func TestHalfDoneWorkBlocksNobody(t *testing.T) {
	lines := []string{
		"a 1.0.0; needs lib 1.0.0",
		"a 2.0.0; replaces 1.0.0; needs lib 2.0.0",
		"lib 1.0.0",
		"lib 2.0.0; replaces 1.0.0",
		"b 1.0.0",
	}
	c := newCluster(t, lines...)
	before, after := installed(c.ask("a@1.0.0")), installed(c.ask("a"))
	halfUpgraded := []resolve.Bundle{after[0], before[1]}

	c.Installed = halfUpgraded
	assert.Equal(t, "lib 2.0.0, a 2.0.0", summary(c.ask("a")), "the upgrade is finished")
	c.Installed = before[1:]
	assert.Equal(t, "lib 1.0.0, a 1.0.0", summary(c.ask("a@1.0.0")), "a missing dependency is supplied")

	c.Installed = halfUpgraded
	c.publish("b 1.0.0")
	result := c.ask("a", "b")
	assert.Equal(t, "lib 2.0.0, a 1.0.0, b 1.0.0; my-a Unsatisfiable", summary(result))
	assert.Equal(t, "The installed a 1.0.0 needs lib 1.0.0, which is not installed and cannot be.",
		result.Outcomes[0].Message)
}

func TestRuleThatTurnsTooCostlyUnsettlesNothing(t *testing.T) {
	lines := []string{`a 1.0.0; rule properties.exists(p, properties.exists(q, q.type == "tier"))`, "b 1.0.0; tier 1"}
	c := newCluster(t, lines...)
	c.ask("a")
	c.publish(
		append(lines, "wide 1.0.0"+strings.Repeat("; other 1", 300),
			"c 1.0.0; "+strings.Split(lines[0], "; ")[1]+" == true")...)
	result := c.ask("a", "c")
	assert.Equal(t, "b 1.0.0, a 1.0.0; my-c Unsatisfiable", summary(result))
	assert.Contains(t, result.Outcomes[1].Message, "the rule costs more than the limit")
}
