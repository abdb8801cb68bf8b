package bench

import (
	"cmp"
	"flag"
	"slices"
	"testing"
)

const (
	clusters = 200
	rounds   = 5
)

var (
	clustersFlag = flag.Int("clusters", clusters, "How many Clusters are timed. All other sizes change in proportion")
	roundsFlag   = flag.Int("rounds", 0, "How many rounds each benchmark makes, in place of its own number")
)

// sized returns a full size in proportion to the flag -clusters.
func sized(full int) int { return max(1, full**clustersFlag/clusters) }

func isFullSize() bool { return *clustersFlag >= clusters }

// roundsOr returns the flag -rounds, if it is set.
func roundsOr(usual int) int { return cmp.Or(*roundsFlag, usual) }

// atMost reports a figure, and fails the benchmark at its end if the figure misses its target. It also logs the figure,
// because a failed benchmark prints no metrics. A run at a smaller size only shows that the benchmark works.
func atMost(b *testing.B, unit string, figure, target float64) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(figure, unit)
	switch {
	case figure <= target:
		b.Logf("%s: %.2f meets the target of %v", unit, figure, target)
	case !isFullSize():
		b.Logf("%s: %.2f is over the target of %v, which is for the full size", unit, figure, target)
	default:
		b.Errorf("%s: %.2f misses the target of %v", unit, figure, target)
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
