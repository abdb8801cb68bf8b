package text_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"pawl.dev/pawl/internal/seeded"
	"pawl.dev/pawl/internal/text"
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
}
