package resolve_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMessages(t *testing.T) {
	wide := "properties" + strings.Repeat("+properties", 40)
	for _, c := range []struct {
		lines, requests []string
		want            string
	}{
		{[]string{"kube-green 1.0.0"}, []string{"green"}, `No catalog has the package "green". Similar names: kube-green.`},
		{[]string{"a 1.0.0; in stable beta"}, []string{"a:nightly"}, `The package a has no channel "nightly". It has beta and stable.`},
		{versions("a", 200, ""), []string{"a@2.x:stable"}, `No bundle matches a 2.x in the channel stable. The catalogs have only versions from 1.0.0 to 1.199.0.`},
		{[]string{"a 1.1.0-rc.1"}, []string{"a@>=1.0.0"}, `A range takes in pre-releases only if it names one`},
		{[]string{"a 1.0.0"}, []string{"a@latest"}, `"latest" is not a version or a range`},
		{versions("a", 200, "; uses A"), []string{"a"},
			`Operator my-a needs the API example.com/v1 A (for a 1.199.0), which no catalog provides. No other version of a that it may take works either.`},
		{[]string{"a 1.0.0; needs b 1.0.0", "b 1.0.0; needs c >=2.0.0", "c 1.0.0"}, []string{"a"},
			`Operator my-a needs c >=2.0.0 (for b 1.0.0), but the catalogs have only version 1.0.0.`},
		{[]string{"a 1.0.0; needs b 1.0.0 || || 2.0.0", "b 1.0.0"}, []string{"a"}, `but "1.0.0 || || 2.0.0" is not a range`},
		{[]string{`a 1.0.0; olm.constraint {"failureMessage": "Get a\nlicence", "cel": {"rule": "false"}}`}, []string{"a"},
			"needs a bundle that passes the rule `false` (for a 1.0.0), which no catalog provides. The bundle says: \"Get a licence\"."},
		{[]string{"a 1.0.0; rule properties.exists("}, []string{"a"}, "but the rule does not compile: "},
		{[]string{"a 1.0.0; rule 1"}, []string{"a"}, "but the rule gives neither true nor false"},
		{[]string{"a 1.0.0; rule [" + wide + "].exists(x, [x" + strings.Repeat("+x", 100) + "].exists(y, y == y))"}, []string{"a"}, "but the rule costs more than the limit"},
		{append(versions("a", 200, "; needs lib <=1.#.0"), "lib 1.0.0", "lib 2.0.0", "other 1.0.0; needs lib >=1.0.0"), []string{"a", "other", "lib@>=2"},
			"Operator my-lib asks for lib >=2, but Operator my-a needs lib <=1.199.0 (for a 1.199.0). Only one version of lib can be installed. " +
				"No choice of versions suits both Operator my-lib and Operator my-a, which came first."},
		// The newest version's own flaw is not what keeps the request from being met.
		{[]string{"a 1.0.0; gives A", "b 1.0.0; gives A", "b 2.0.0; uses Absent"}, []string{"a", "b"}, "But b 1.0.0 and a 1.0.0 both provide example.com/v1 A"},
		// Nor is the version that an older request would merely prefer.
		{[]string{"a 0.1.0", "a 1.0.0; gives A", "a 2.0.0", "b 1.0.0; gives A; needs a <2.0.0"}, []string{"a@>=1", "b"}, "But b 1.0.0 and a 1.0.0 both provide example.com/v1 A"},
		{[]string{"a 1.0.0; gives A", "b 1.0.0; gives B", "c 1.0.0; gives A", "c 2.0.0; gives B", "d 1.0.0"}, []string{"a", "d", "b", "c"},
			"No choice of versions suits both Operator my-c and the Operators my-a and my-b, which came first."},
	} {
		outcomes := newCluster(t, c.lines...).ask(c.requests...).Outcomes
		assert.Contains(t, outcomes[len(outcomes)-1].Message, c.want)
		assert.Less(t, len(outcomes[len(outcomes)-1].Message), 400)
	}
}

func TestNotesSayWhyNotTheNewest(t *testing.T) {
	lines := []string{
		"a 1.0.0", "a 2.0.0; uses Absent", "a 3.0.0; in beta; gives A", "b 1.0.0; needs a <3.0.0", "c 1.0.0; gives A",
	}
	for want, requests := range map[string][]string{
		"": {"a"},
		"The newest version is 3.0.0. Operator my-a asks for a 1.x.":                             {"a@1.x"},
		"The newest version is 3.0.0. b 1.0.0 needs a <3.0.0, which that version does not meet.": {"b"},
		"The newest version is 3.0.0. Operator my-a asks for a in the channel stable. Next would be 2.0.0. Operator my-a needs the API example.com/v1 Absent (for a 2.0.0), which no catalog provides.": {"a:stable"},
		"The newest version is 3.0.0. Operator my-a asks for a, and Operator my-c asks for c. But a 3.0.0 and c 1.0.0 both provide example.com/v1 A, and an API can have only one provider.":            {"a", "c"},
	} {
		assert.Equal(t, want, selected(newCluster(t, lines...).ask(requests...), "a").Note)
	}
}
