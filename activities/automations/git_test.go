package automations

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLinesThatPawlDidNotWriteAreCounted(t *testing.T) {
	for content, shown := range map[string]string{
		"":                  "",
		"a\nb\n":            "a\nb\n",
		"a\nb":              "a\nb",
		"x":                 "(1 line that Pawl did not write)\n",
		"x\ny\na\nb x\nb\n": "(2 lines that Pawl did not write)\na\n(1 line that Pawl did not write)\nb\n",
	} {
		assert.Equal(t, shown, countForeignLines(content, "a\nb\n"), "%q", content)
	}
}
