package text

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

func TestLastWordsAreTheComplaint(t *testing.T) {
	for log, want := range map[string]string{
		"":                                       "",
		"error: no postgres://u:pw@db/x\n":       "error: no postgres://u:[redacted]@db/x",
		"starting\nbye\n":                        "bye",
		"2026-01-02T03:04:05Z FTL no database\n": "FTL no database",
		"Traceback:\n  File x\n    ^^^\nValueError: bad\n  and more\n There may be more information in the logs.\n*****\n": "ValueError: bad and more",
	} {
		assert.Equal(t, want, ExitCause(log, nil))
	}
}

func TestLastWordsHoldNoSecretEvenCutShort(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[A-Z2-7]{26}`).Draw(t, "secret")
		part := secret[rapid.IntRange(0, len(secret)-tellingLength).Draw(t, "cut"):]
		require.Regexp(t, `^error: '?\[redacted\]'? is taken$`,
			ExitCause("error: '"+part+"' is taken", []string{secret}))
	})
}
