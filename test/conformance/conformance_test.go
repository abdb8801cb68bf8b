// Package conformance compares Pawl's readers of YAML and of registrations with the ones that Synapse uses.
package conformance

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/appservice"
	"pawl.dev/pawl/test/seeded"
	"pawl.dev/pawl/test/stack"
)

type verdict struct{ Value, Error string }

// oracle returns a function that puts a question to the real Python.
func oracle(t *testing.T, question string) func(require.TestingT, string) verdict {
	programs, err := stack.Temporary(t.TempDir())
	require.NoError(t, err)
	python := exec.CommandContext(t.Context(), programs.Python(), "oracle.py")
	in, err := python.StdinPipe()
	require.NoError(t, err)
	out, err := python.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, python.Start(), "`make stack` installs it")
	t.Cleanup(func() { _ = python.Wait() }) // The end of the test kills it.
	answers := json.NewDecoder(out)
	return func(t require.TestingT, file string) (v verdict) {
		require.NoError(t, json.NewEncoder(in).Encode([]string{question, file}))
		require.NoError(t, answers.Decode(&v))
		return v
	}
}

var scalars = []string{
	"yes",
	"No",
	"ON",
	"off",
	"y",
	"n",
	"yEs",
	"true",
	"~",
	"null",
	"",
	"0",
	"010",
	"0o17",
	"09",
	"0x1F",
	"0b11",
	"1_000",
	"1:30",
	"-5",
	"+5",
	"1e3",
	"1.0e+3",
	"1.",
	".5",
	"-.5",
	".inf",
	".NaN",
	"1.2.3",
	"2026-01-02",
	"2026-1-2",
	"2026-01-02 03:04:05",
	"50M",
	"a b",
	"a#b",
	"http://a:1/b",
	"é😀",
	`"yes"`,
	`'no'`,
	`"010"`,
	`''`,
	`"a\tb\u00e9\n"`,
	`'it''s'`,
	`"<<"`,
	`"~"`,
	`" a "`,
	`"a: b"`,
	`"#"`,
	`'@a:b'`,
	`"1e3"`,
	`"/data/a.db"`,
	`"y"`,
	"!!str 5",
	"!!str yes",
	`!!int "5"`,
	"!!float 1",
	"!!str",
	"!!binary aGk=",
	"|\n      one\n       two\n\n",
	">-\n      one\n      two\n\n      three",
	"|+\n      kept\n",
	"one\n      two\n\n      three",
	"[]",
	"{}",
	"[a, yes, '1', 1, {b: off}]",
	"{a: , b: [1:30]}",
	"[::1]",
	"['::', 0.0.0.0]",
}

// file draws a map of sections, with comments, anchors, merges and repeated keys, as it might have been saved.
func file(t *rapid.T) string {
	var text strings.Builder
	text.WriteString(
		rapid.SampledFrom([]string{"", "\uFEFF", "---\n", "# Note\n\n", "%YAML 1.1\n---\n"}).Draw(t, "start"))
	keys := rapid.SampledFrom([]string{"a", "b", "c", `"a"`, "on", `"on"`, "7", "a b", `"<<"`})
	for section := range rapid.IntRange(1, 4).Draw(t, "sections") {
		fmt.Fprintf(&text, "s%d: &s%d # a comment\n", rapid.IntRange(0, 3).Draw(t, "section"), section)
		merges := section > 0
		for range rapid.IntRange(1, 4).Draw(t, "entries") {
			earlier := func() int { return rapid.IntRange(0, section-1).Draw(t, "anchor") }
			switch choice := rapid.IntRange(0, 9).Draw(t, "entry"); {
			case merges && choice == 0:
				merges = false
				fmt.Fprintf(&text, "  <<: *s%d\n", earlier())
			case merges && choice == 1:
				// Versions of PyYAML disagree where the second has itself merged the first, so it is no anchor.
				merges = false
				fmt.Fprintf(&text, "  <<: [*s%d, {a: 1, b: 2}]\n", earlier())
			case section > 0 && choice == 2:
				fmt.Fprintf(&text, "  %s: *s%d\n", keys.Draw(t, "key"), earlier())
			case choice == 3:
				fmt.Fprintf(&text, "  %s:\n  - %s\n", keys.Draw(t, "key"), rapid.SampledFrom(scalars).Draw(t, "item"))
			default:
				fmt.Fprintf(&text, "  %s: %s\n", keys.Draw(t, "key"), rapid.SampledFrom(scalars).Draw(t, "value"))
			}
		}
	}
	return strings.ReplaceAll(text.String(), "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end"))
}

func TestRewrittenYAMLMeansTheSameToPyYAML(t *testing.T) {
	ask := oracle(t, "yaml")
	seeded.Check(t, func(t *rapid.T) {
		original := file(t)
		want := ask(t, original)
		if want.Error != "" {
			t.Skip(want.Error)
		}
		doc, err := yamldoc.Parse([]byte(original))
		require.NoError(t, err)
		require.Equal(t, want, ask(t, doc.String()), doc.String())
	})
}

func TestScalarsHaveTheTypesThatPyYAMLGivesThem(t *testing.T) {
	ask := oracle(t, "yaml")
	for _, scalar := range scalars {
		file := "a: " + scalar + "\n"
		got := ask(t, file)
		if got.Error != "" {
			continue
		}
		value := strings.TrimSuffix(strings.TrimPrefix(got.Value, "{'a': "), "}")
		doc, err := yamldoc.Parse([]byte(file))
		require.NoError(t, err, scalar)
		node := doc.Get("a")
		require.Equal(t,
			[3]bool{strings.ContainsAny(value[:1], `'"`), value == "True" || value == "False", value == "None"},
			[3]bool{node.IsString(), node.IsBool(), node.IsNull()}, "%s is %s", scalar, value)
		require.Equal(t, got, ask(t, doc.String()), scalar)
	}
}

func TestRegistrationsAreRefusedExactlyWhenSynapseWouldNotStart(t *testing.T) {
	ask := oracle(t, "registration")
	users := func(regex string) string { return "{users: [{regex: '" + regex + "', exclusive: yes}]}" }
	// The first value of each field is good.
	fields := [][]string{
		{"id", "irc", "5", "'5'", "no", "[a]", "~"},
		{"as_token", "abc", "1234", "0x1f", "1e3", "2026-01-02"},
		{"hs_token", "def", "1_0", "null"},
		{"url", "http://a", "~", "5"},
		{"sender_localpart", "bot", "a/b.c~d_e-f", "a b", "a=b", "é"},
		{"protocols", "[irc]", "irc", "[5]", "[]", "~"},
		{"org.matrix.msc3202", "on", "'true'", "1"},
		{
			"namespaces",
			users("@irc_.*"),
			"{}",
			"[]",
			"{rooms: ~}",
			"{users: [a]}",
			"{users: [{regex: a}]}",
			"{users: [{regex: 5, exclusive: no}]}",
			users("@(a"),
			users("a)"),
			users("*a"),
			users("[a"),
			users("[z-a]"),
			users(`a\`),
			users(`\p{L}`),
			users(`\\p`),
			users("(?<n>a)"),
			users("(?P<n>a)"),
			users("@(?!bot).*"),
			users(`(a)\1`),
			users("(?<=a)b"),
			users(`@a\Z`),
			users("a{2000}"),
			users("(?i)a"),
			users("a*+"),
			users("(?#no)a"),
		},
	}
	check := func(t require.TestingT, choose func(field int) int) {
		var text strings.Builder
		for i, field := range fields {
			if choice := choose(i); choice > 0 {
				fmt.Fprintf(&text, "%s: %s\n", field[0], field[choice])
			}
		}
		want := ask(t, text.String())
		registration, err := appservice.Parse([]byte(text.String()), "chat.test")
		require.Equal(t, want.Error != "", err != nil, "%s\nSynapse: %s\nPawl: %v", &text, want.Error, err)
		if err == nil {
			require.Equal(t, want, ask(t, registration.File))
		}
	}
	for varied, field := range fields {
		for choice := range field {
			check(t, func(i int) int { return map[bool]int{true: choice, false: 1}[i == varied] })
		}
	}
	seeded.Check(t, func(t *rapid.T) {
		check(t, func(i int) int {
			return rapid.OneOf(rapid.Just(1), rapid.Just(1), rapid.IntRange(0, len(fields[i])-1)).Draw(t, fields[i][0])
		})
	})
}
