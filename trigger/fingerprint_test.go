package trigger_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/group"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// A fingerprint that changes in an upgrade costs one pass for every object of its kind.
func TestFingerprintsStayTheSame(t *testing.T) {
	for name, groups := range map[string]group.Set{
		"all": group.All(), "onboarding": {group.Onboarding}, "replication": {group.Replication}, "trust": {group.Trust},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, groups)
			golden := "testdata/fingerprints-" + name + ".txt"
			if *update {
				f.awaitEveryObject()
				require.NoError(t, os.WriteFile(golden, []byte(strings.Join(f.fingerprints(), "\n")+"\n"), 0o644))
			}
			want, err := os.ReadFile(golden)
			require.NoError(t, err)
			f.eventually(func(t *assert.CollectT) {
				assert.Equal(t, strings.Split(strings.TrimSpace(string(want)), "\n"), f.fingerprints())
			})
		})
	}
}
