package appservice

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

func registration(t require.TestingT, name, regex string) Registration {
	r, err := Parse(fmt.Appendf(
		nil,
		"{id: %s, url: ~, as_token: as-%[1]s, hs_token: hs, sender_localpart: %[1]s, namespaces: {users: [{regex: '%s', exclusive: true}]}}",
		name,
		regex,
	),
		"chat.test")
	require.NoError(t, err)
	return r
}

func TestClash(t *testing.T) {
	irc := registration(t, "irc", "@irc_.*")
	for regex, want := range map[string]string{
		"@signal_.*":                      "",
		"@irc2_.*":                        "",
		"@(?!irc_)x.*":                    "",
		"@irc_libera_.*":                  "its exclusive namespace `@irc_libera_.*` overlaps `@irc_.*` of",
		"^@(a|irc)_[0-9]+:${serverName}$": "its exclusive namespace `^@(a|irc)_[0-9]+:chat\\.test$` overlaps `@irc_.*` of",
		"@.*":                             "its exclusive namespace `@.*` takes in @irc:chat.test, the user of",
	} {
		assert.Equal(t, want, registration(t, "other", regex).Conflict(irc))
	}
	assert.Equal(t, "its user @irc_bot:chat.test is in the exclusive namespace `@irc_.*` of",
		registration(t, "irc_bot", "@x").Conflict(irc))

	thief := registration(t, "other", "@x")
	thief.ASToken = irc.ASToken
	assert.Equal(t, "its as_token is already that of", thief.Conflict(irc))
}

func TestPrefixesClashExactlyWhenOneBeginsTheOther(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		prefixes := rapid.StringMatching(`[ab._]{1,4}`)
		a, b := prefixes.Draw(t, "a"), prefixes.Draw(t, "b")
		end := rapid.SampledFrom([]string{".*", ".*:${serverName}", ".*:${serverName}$"})
		first, second := registration(
			t,
			"x",
			"@"+regexp.QuoteMeta(a)+end.Draw(t, "end"),
		), registration(t, "y", "@"+regexp.QuoteMeta(b)+".*")
		shorter := min(len(a), len(b))
		require.Equal(t, a[:shorter] == b[:shorter], first.Conflict(second) != "")
		require.Equal(t, a[:shorter] == b[:shorter], second.Conflict(first) != "")
	})
}

func TestHugeRegexIsComparedOnlyByItsText(t *testing.T) {
	huge := newPattern("@" + strings.Repeat("[a-z]{1000}", 23))
	assert.Nil(t, huge.compiled)
	assert.True(t, huge.overlaps(huge))
	assert.True(t, newPattern("@irc_[a-z]{1,255}").overlaps(newPattern("@irc_a")))
}
