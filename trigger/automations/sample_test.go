package automations

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRunsThatNeverStopChangingAreSampledEveryFewSeconds(t *testing.T) {
	for runs, want := range map[int][]string{
		400:    {"0", "20", "40", "60", "80", "100", "120", "140", "160"},
		10_000: {"0", "150"},
	} {
		var s sample
		var taken []string
		start := time.Unix(1e9, 0)
		for tick := range 170 {
			state := s.take(fmt.Sprint(tick), runs, start.Add(time.Duration(tick)*100*time.Millisecond))
			if len(taken) == 0 || state != taken[len(taken)-1] {
				taken = append(taken, state)
			}
		}
		assert.Equal(t, want, taken)
		assert.Equal(t, "169", s.take("169", runs, s.dueAt()), "the last change is not lost")
		assert.Zero(t, s.dueAt())
	}
}
