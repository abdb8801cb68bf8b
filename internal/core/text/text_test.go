package text_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/test/seeded"
)

func TestLineIsShortValidAndPrintable(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(4, 40).Draw(t, "limit")
		line := text.Line(rapid.String().Draw(t, "text")+string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")), limit)
		assert.LessOrEqual(t, len(line), limit)
		assert.True(t, utf8.ValidString(line))
		assert.False(t, strings.ContainsFunc(line, unicode.IsControl))
		assert.Equal(t, line, text.Line(line, limit))
	})
	assert.Equal(t, "a [31m b", text.Line(" a\x1b[31m\r\n b\t", 20))
	assert.Equal(t, "ää…", text.Line("ääääää", 8))
}

func TestHashKeepsPartsApart(t *testing.T) {
	assert.NotEqual(t, text.Hash("ab", "c"), text.Hash("a", "bc"))
}

// Records and statuses store hashes, so the function may never change.
func TestHashIsStable(t *testing.T) {
	assert.Equal(t, "6a870fc7816a", text.Hash("a", "b"))
	assert.Equal(t, text.Hash(`["a",1]`), text.HashJSON([]any{"a", 1}))
	assert.Equal(t, "a4be56fe78803b6c", text.KeyedHash("key", []any{"a", 1}, 8))
}

func TestRedactLeavesNoPartOfAnySecret(t *testing.T) {
	for why, secrets := range map[string][]string{
		"one is the start of another": {"hunter", "hunter2-admin"},
		"the longer comes first":      {"hunter2-admin", "hunter"},
		"they overlap":                {"hunter2-", "2-admin"},
		"one is part of the mark":     {"hunter2-admin", "act", ""},
	} {
		assert.Equal(t, "[redacted] is not [redacted].",
			text.Redact("hunter2-admin is not hunter2-admin.", secrets...), why)
	}
}

func TestRedactEchoesTakesPiecesAndEncodings(t *testing.T) {
	assert.Equal(t, "bad '[redacted]…' or [redacted]",
		text.RedactEchoes("bad 'hunter2-a…' or aHVudGVyMi1hZG1pbg==", "hunter2-admin"))
	assert.Equal(t, "[redacted] is invalid", text.RedactEchoes("in is invalid", "in"))
}

func TestSomeCountsTheRest(t *testing.T) {
	assert.Equal(t, "a, b", text.Some([]string{"a", "b"}, 2))
	assert.Equal(t, "a, b and 1 more", text.Some([]string{"a", "b", "c"}, 2))
}

func TestTextIsTheSameHoweverItWasSaved(t *testing.T) {
	for _, file := range []string{"é\n", "\uFEFFé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00\r"} {
		decoded, err := text.Decode([]byte(file))
		assert.NoError(t, err)
		assert.Equal(t, []string{"é\n", "é", "é"}, []string{decoded, text.Value([]byte(file)), text.Trim(file)})
	}
	concatenated, err := text.Decode([]byte("\uFEFFa\r\n\uFEFFb\r\n"))
	assert.NoError(t, err)
	assert.Equal(t, "a\nb\n", concatenated)
	assert.Equal(t, " \xe9\xff ", text.Value([]byte(" \xe9\xff \n")), "a password need not be text")
}
