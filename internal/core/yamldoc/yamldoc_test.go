package yamldoc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

func TestErrorsNameTheLineAndRepeatNothing(t *testing.T) {
	const start = "# Ours\nlisteners:\n  - port: 8008\n    type: http\n"
	for rest, want := range map[string]string{
		"   tls: hunter2\n":                     "line 5: did not find expected",
		"a:\u00a0hunter2\nb: c\n":               "line 5: it has a no-break space",
		"```\n":                                 "line 5: it is the fence of a Markdown code block",
		"\ttls: hunter2\n":                      "line 5: it is indented with a tab",
		"a: 1\npassword: *hunter2\n":            "line 6: * refers to an anchor",
		"password: !hunter2 a\n":                "line 5: ! begins a tag",
		"password: @hunter2\n":                  "line 5: found character",
		"a: 1\npassword: \"hunter2\nb: 1\nc: 2": "line 6: found unexpected end",
		"a: b: hunter2\n":                       "line 5: mapping values",
		"a: 1\n# caf\xe9 hunter2\n":             "line 6: it is not UTF-8",
		"a: 1\nb: \x07hunter2\nc: 1\n":          "line 6: control characters",
		"---\na: hunter2\n":                     "line 5: a second document",
		"a: {{ hunter2 }}\n":                    "line 5: a key must be text",
		"<<: hunter2\n":                         "line 5: << takes a map",
		"<<: {}\n<<: {}\n":                      "line 6: a map has a second <<",
		"a: &a [*a]\n":                          "line 5: it is nested",
	} {
		_, err := Parse([]byte(start + rest))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	for file, want := range map[string]string{"": "it is empty", "# Nothing\n": "it is empty", "- a\n": "must be a map", "---\n": "must be a map"} {
		_, err := Parse([]byte(file))
		assert.ErrorContains(t, err, want)
	}
}

func TestFileThatIsOrGrowsTooLargeIsRefused(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 30; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d, *a%[3]d]\n", i, i, i-1)
	}
	for _, file := range []string{laughs, "a: " + strings.Repeat("x", MaxSize)} {
		_, err := Parse([]byte(file))
		assert.ErrorContains(t, err, "limit of 512 KiB")
	}
}

func TestLayoutDoesNotChangeWhatIsWritten(t *testing.T) {
	const clean = "name: chat\nflags:\n  - no\n  - \"no\"\n"
	windows, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).
		NewEncoder().
		String(strings.ReplaceAll(clean, "\n", "\r\n"))
	require.NoError(t, err)
	for _, file := range []string{clean, windows, "\uFEFF---\r\n# Note\r\n'name':   \"chat\"  \r\nflags: [no, 'no']", strings.ReplaceAll(clean, "\n", "\r")} {
		doc, err := Parse([]byte(file))
		require.NoError(t, err)
		assert.Equal(t, clean, doc.String())
	}
}

func TestEditOfAnAliasLeavesItsAnchor(t *testing.T) {
	doc, err := Parse([]byte("a: &a {x: 1}\nb: *a\nc: {<<: *a}\n"))
	require.NoError(t, err)
	doc.Set(2, "b", "x")
	doc.Get("c", "x").SetText("three")
	assert.Equal(t, "a:\n  x: 1\nb:\n  x: 2\nc:\n  x: three\n", doc.String())
}

func TestAnyTextStaysText(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		texts := rapid.OneOf(rapid.String(),
			rapid.StringOf(rapid.RuneFrom([]rune("yesno019.:-_ #&*!<\n\r\"'\u2028\uFEFF"))))
		key, value := texts.Draw(t, "key"), texts.Draw(t, "value")
		doc, err := Parse([]byte(From(Map{key: value}).String()))
		require.NoError(t, err)
		require.True(t, doc.Get(key).IsString())
		require.Equal(t, value, doc.Get(key).Text())
	})
}

func TestAnyInputIsRefusedOrWrittenStably(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a",
		"b: ",
		"\n",
		"  ",
		"- ",
		"&x ",
		"*x",
		"<<: ",
		"[",
		"]",
		"{",
		"}",
		",",
		"'",
		"\"",
		"|",
		">",
		"#",
		"? ",
		"!!str ",
		"!!set ",
		"~",
		"1",
	})
	seeded.Check(t, func(t *rapid.T) {
		doc, err := Parse([]byte("k: " + strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "pieces"), "")))
		if err != nil {
			require.Regexp(t, `^line \d+: `, err.Error())
			return
		}
		again, err := Parse([]byte(doc.String()))
		require.NoError(t, err)
		require.Equal(t, doc.String(), again.String())
	})
}

func TestSecretsAreFoundByNameOrInAURL(t *testing.T) {
	doc, err := Parse([]byte(`
email: {smtp_pass: a, smtp_user: me, require_transport_security: yes}
password_config: {enabled: yes, pepper: 1234}
oidc_providers: [{client_secret: b, client_secret_path: /x, token_endpoint: "https://x/token"}]
http_proxy: http://me:c@proxy:3128
double_puppet: {secrets: {chat.test: d}}
trusted_key_servers: [{server_name: matrix.org}]
admin_contact: mailto:me@chat.test
`))
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "1234", "b", "c", "d"}, doc.Secrets())
}

func TestKeyPolicies(t *testing.T) {
	// Each case gives the outcome under LastKeyWins, PythonKeys and UniqueKeys.
	for file, want := range map[string][3]string{
		"{a: 1, <<: [{a: 2, b: 2}, {b: 3, c: 3}]}": {"b=2 c=3 a=1 ", "b=2 c=3 a=1 ", "b=2 c=3 a=1 "},
		"{<<: [&m {a: 1}, *m]}":                    {"a=1 ", "a=1 ", "a=1 "},
		"{a: 1, a: 2}":                             {"a=2 ", "a=2 ", "comes twice"},
		"{<<: {a: 0}, a: 1, a: 2}":                 {"a=2 ", "a=2 ", "comes twice"},
		"{on: 1, 'on': 2}":                         {"on=2 ", "on=1 on=2 ", "comes twice"},
		"{<<: {a: 1}, <<: {a: 2}}":                 {"a=1 ", "a second <<", "a=1 "},
		"{<<: 1, a: 2}":                            {"<< takes a map", "<< takes a map", "a=2 "},
		"{[a]: 1}":                                 {"must be text", "must be text", "=1 "},
		"&m {<<: *m}":                              {"holds itself", "holds itself", "holds itself"},
	} {
		for policy, outcome := range want {
			documents, err := Decode(file, 1)
			require.NoError(t, err)
			walker := Walker{Room: 100, Cost: func(Value) int { return 1 }, MaxDepth: 10, Keys: KeyPolicy(policy)}
			var got string
			for key, value := range walker.Root(documents[0].Content[0]).Entries() {
				got += key.Value + "=" + value.Value + " "
			}
			if strings.Contains(outcome, "=") {
				assert.NoError(t, walker.Err(), file)
				assert.Equal(t, outcome, got, file)
			} else {
				assert.ErrorContains(t, walker.Err(), outcome, file)
			}
		}
	}
}
