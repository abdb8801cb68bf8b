package resolve_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

var channelled = []string{
	"lib 1.0.0; in stable beta; gives Widget",
	"lib 1.1.0; in beta; replaces 1.0.0; gives Widget",
	"app 1.0.0; needs lib >=1.0.0",
	"eager 1.0.0; needs lib >=1.1.0",
	"user 1.0.0; uses Widget",
	"early 1.0.0", "early 2.0.0; in beta; gives Widget",
}

func withDefaults(more ...string) []string {
	return slices.Concat(channelled, more, []string{byDefault("lib", "stable"), byDefault("early", "stable")})
}

func TestDefaultChannelComesFirst(t *testing.T) {
	const (
		passedOver = "The newest version is 1.1.0. It is not in the default channel stable, but in beta."
		outside    = "lib 1.1.0 is not in the default channel stable, but in beta."
	)
	for request, want := range map[string][2]string{
		"lib":         {"lib 1.0.0", passedOver},
		"lib@>=1.0.0": {"lib 1.0.0", passedOver},
		"app":         {"lib 1.0.0, app 1.0.0", passedOver},
		"user":        {"lib 1.0.0, user 1.0.0", passedOver},
		"lib@1.1.0":   {"lib 1.1.0", outside},
		"eager":       {"lib 1.1.0, eager 1.0.0", outside},
		"lib:beta":    {"lib 1.1.0", ""},
	} {
		c := newCluster(t, withDefaults()...)
		for _, when := range []string{"at first", "once installed"} {
			result := c.ask(request)
			assert.Equal(t, want, [2]string{summary(result), selected(result, "lib").Note}, "%s, %s", request, when)
		}
	}
}

func TestDefaultChannelThatDoesNotExistCountsForNothing(t *testing.T) {
	result := newCluster(t, append(slices.Clone(channelled), byDefault("lib", "gone"))...).ask("lib")
	assert.Equal(t, "lib 1.1.0", summary(result))
	assert.Empty(t, result.Bundles[0].Note)
}

func TestDefaultChannelMovesNothingThatIsInstalled(t *testing.T) {
	for _, request := range []string{"lib", "lib!", "app"} {
		c := newCluster(t, channelled...)
		before := summary(c.ask(request))
		assert.Contains(t, before, "lib 1.1.0")
		c.publish(withDefaults("lib 1.0.1; skipRange <2.0.0")...)
		assert.Equal(t, before, summary(c.ask(request)), request)
	}
}

func TestBundleOutsideTheDefaultChannelIsStillUpgraded(t *testing.T) {
	c := newCluster(t, channelled...)
	c.ask("lib")
	c.publish(withDefaults("lib 1.2.0; in beta; replaces 1.1.0")...)
	assert.Equal(t, "lib 1.2.0", summary(c.ask("lib")))
	c.publish(withDefaults("lib 1.3.0; replaces 1.2.0", "lib 1.4.0; in beta; skipRange <1.4.0")...)
	assert.Equal(t, "lib 1.3.0", summary(c.ask("lib")), "the default channel has a successor")
	assert.Equal(t, "lib 1.3.0", summary(c.ask("lib")))
}
