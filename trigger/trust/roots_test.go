package trust

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestABundleWithOtherRootsIsAskedEverMoreSlowly(t *testing.T) {
	var behind lag
	var askedAt []int
	start := time.Unix(0, 0)
	const end = 13_000
	for second := range end {
		if behind.advance("a", start.Add(time.Duration(second)*time.Second)) {
			askedAt = append(askedAt, second)
		}
	}
	assert.Equal(t, []int{0, 10, 20, 40, 80, 160, 320, 640, 1280, 2560, 5120, 8720, 12320}, askedAt)
	assert.True(t, behind.advance("b", start.Add(end*time.Second)), "a newer file does not wait")
}
