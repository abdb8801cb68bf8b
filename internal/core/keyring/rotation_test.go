package keyring

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

func TestPeriodsAreReadOrRefused(t *testing.T) {
	for written, want := range map[string]time.Duration{
		"": 0, "30d": 720 * time.Hour, "720h": 720 * time.Hour, "1h30m": 90 * time.Minute, "60s": time.Minute,
	} {
		period, err := ParsePeriod(written)
		assert.NoError(t, err)
		assert.Equal(t, want, period, written)
	}
	for _, written := range []string{"30", "59s", "0d", "-1d", "1.5h", "1d12h", "1w", "30d\n", "99999999999h", "10000d"} {
		_, err := ParsePeriod(written)
		assert.ErrorContains(t, err, "at least 1m, such as 30d", written)
	}
}

func TestNoPeriodIsTooShortAndDaysAreHours(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		if period, err := ParsePeriod(rapid.StringMatching(`(-?[0-9.]{1,8}[dhms]){1,4}`).Draw(t, "any")); err == nil {
			require.GreaterOrEqual(t, period, MinPeriod)
		}
		days := rapid.IntRange(1, 9999).Draw(t, "days")
		period, err := ParsePeriod(fmt.Sprint(days, "d"))
		require.NoError(t, err)
		require.Equal(t, time.Duration(days)*24*time.Hour, period)
	})
}
