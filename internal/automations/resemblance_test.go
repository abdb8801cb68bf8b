package automations

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestResemblanceTellsARewrittenValueFromAnother(t *testing.T) {
	for _, c := range []struct {
		sent, shown        string
		resembles, derives bool
	}{
		{`" Prod  One\n"`, `"prod one"`, true, true},
		{`"https://a.test"`, `"https://a.test/"`, true, true},
		{`10`, `"10.0"`, true, true},
		{`"true"`, `true`, true, true},
		{`"90s"`, `"1m30s"`, true, true},
		{`"2026-01-01T01:00:00+01:00"`, `"2026-01-01T00:00:00.000Z"`, true, true},
		{`"hunter2"`, `"********"`, true, true},
		{`["a", "b"]`, `["b", "a"]`, true, true},
		{`[{"name": "a", "key": "k"}]`, `[{"name": "a", "id": 1}]`, true, true},
		{`"bob"`, `{"id": 1, "login": "bob"}`, true, true},
		{`""`, `null`, true, true},
		{`"My Team"`, `"org/my-team"`, false, true},
		{`["a"]`, `["a", "default"]`, false, true},
		{`"two"`, `"one"`, false, false},
		{`"one"`, `""`, false, false},
		{`"one"`, `null`, false, false},
		{`""`, `"one"`, false, false},
		{`1`, `10`, false, false},
		{`9007199254740993`, `9007199254740992`, false, false},
		{`false`, `true`, false, false},
		{`["a", "b"]`, `["a"]`, false, false},
		{`[{"name": "a"}]`, `[{"name": "b"}]`, false, false},
	} {
		sent, shown := Decoded(json.RawMessage(c.sent)), Decoded(json.RawMessage(c.shown))
		assert.Equal(t, c.resembles, Resembles(sent, shown), "%s resembles %s", c.shown, c.sent)
		assert.Equal(t, c.derives, DerivesFrom(sent, shown), "%s derives from %s", c.shown, c.sent)
	}
}
