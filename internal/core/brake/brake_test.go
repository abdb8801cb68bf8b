package brake

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

func TestATeardownStartsExactlyIfItsCounterHasRoom(t *testing.T) {
	const window = 10 * time.Minute
	seeded.Check(t, func(t *rapid.T) {
		limit, now := rapid.IntRange(1, 4).Draw(t, "limit"), time.Unix(0, 0)
		var stored, ever []Teardown
		for i := range 40 {
			now = now.Add(time.Duration(rapid.IntRange(0, 5).Draw(t, "minutes")) * time.Minute)
			next := Teardown{
				Counter: rapid.SampledFrom([]string{"Cluster", "Tenant"}).Draw(t, "counter"),
				UID:     types.UID(fmt.Sprint(i)),
				At:      now,
			}
			rivals := slices.DeleteFunc(slices.Clone(ever),
				func(other Teardown) bool { return other.Counter != next.Counter || !other.At.Add(window).After(now) })

			var admitted bool
			stored, admitted = Admit(stored, next, limit, window)
			require.Equal(t, len(rivals) < limit, admitted)
			require.LessOrEqual(t, len(stored), 2*limit)
			if admitted {
				ever = append(ever, next)
			}
			again, stillAdmitted := Admit(stored, next, limit, window)
			require.Equal(t, []any{stored, admitted}, []any{again, stillAdmitted}, "a retry counts once")
		}
	})
}
