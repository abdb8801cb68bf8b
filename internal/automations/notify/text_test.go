package notify

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

func TestInert(t *testing.T) {
	for written, want := range map[string]string{
		"Step: it failed at 07:30. See `pawl approve automationrun/a-b`.": "Step: it failed at 07:30. See `pawl approve automationrun/a-b`.",

		"https://example.com/a":   "https[:]//example[.]com/a",
		"www.example。com 1.2.3.4": "www[.]example[。]com 1[.]2[.]3[.]4",
		"@room @al:hs #ops:hs":    "[@]room [@]al[:]hs [#]ops[:]hs",
		"mailto:a@b tel:112":      "mailto[:]a[@]b tel[:]112",
		"[click](/login)":         "[click] (/login)",
		"@\u200broom a.\u202ecom": "[@]room a[.]com",
	} {
		assert.Equal(t, want, inert(written))
	}
}

func TestNoTextBecomesALinkOrAMention(t *testing.T) {
	pieces := []string{
		"a",
		"1",
		"room",
		"http",
		"com",
		"@",
		"#",
		"!",
		":",
		"/",
		".",
		" ",
		"<",
		">",
		"&",
		"[",
		"]",
		"(",
		"\u200b",
	}
	seeded.Check(t, func(t *rapid.T) {
		written := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "text"), "")
		m := Message{
			Notices: []Notice{
				{Cause: Cause{Reason: written, Subject: written}, Objects: []string{written}, Detail: written},
			},
		}
		const active = `[a-z]://|\w\.\w|[@#]\w|\]\(`
		require.NotRegexp(t, active, m.ForMatrix()["body"])
		require.NotRegexp(t, active, m.ForWebhook()["text"])
		require.NotRegexp(t, active+`|[<>]`, m.ForSlack()["text"])
	})
}

func TestSlackShowsTheTextAsItIs(t *testing.T) {
	m := Message{Notices: []Notice{{Objects: []string{"cluster/a"}, Detail: "<!channel> &lt; *b*"}}}
	body := m.ForSlack()
	assert.Contains(t, body["text"], "cluster/a: &lt;!channel&gt; &amp;lt; *b*")
	assert.Subset(
		t,
		body,
		map[string]any{"mrkdwn": false, "link_names": false, "unfurl_links": false, "unfurl_media": false},
	)
}
