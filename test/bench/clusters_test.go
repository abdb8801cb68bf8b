// Package bench times Pawl on the real stack, beside plain clients that do the same in the same run.
package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

const (
	clusters    = 200
	rounds      = 5
	targetRatio = 3.0
)

// BenchmarkClusters times new Clusters, from their creation to their tokens in Vault.
// The rounds alternate between plain clients and Pawl, so that both see the same machine.
func BenchmarkClusters(b *testing.B) {
	e := start(b)
	require.NoError(b, e.kube.Create(b.Context(), &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: tenant}}))
	// The servers' caches and connections are warm for every round that counts.
	e.timePawl(b, names("warm-pawl", 20))
	e.timePlain(b, names("warm-plain", 20))

	var floors, times, ratios []float64
	for round := range rounds {
		plain := e.timePlain(b, names(fmt.Sprint("plain", round), clusters))
		pawl := e.timePawl(b, names(fmt.Sprint("pawl", round), clusters))
		b.Logf("round %d: plain clients %.2f s (CPU s: %s)", round+1, plain.seconds, plain.cpu)
		b.Logf("round %d: Pawl %.2f s, %.2f times that (CPU s: %s)", round+1, pawl.seconds, pawl.seconds/plain.seconds,
			pawl.cpu)
		// A floor that wrote more than Pawl does would flatter Pawl.
		for resource, count := range plain.writes {
			require.LessOrEqual(b, count, pawl.writes[resource], "writes to %s", resource)
		}
		floors, times, ratios = append(
			floors,
			plain.seconds,
		), append(times, pawl.seconds), append(ratios, pawl.seconds/plain.seconds)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(floors), "floor-s")
	b.ReportMetric(median(times), "pawl-s")
	b.ReportMetric(median(ratios), "x-floor")
	require.LessOrEqual(b, median(ratios), targetRatio)
}

// timePawl stops the clock at each Cluster's event, which is the last write for it, as it is for the plain clients.
func (e *environment) timePawl(b *testing.B, names []string) measurement {
	ctx := b.Context()
	require.NoError(b, e.StartPawl(ctx, stack.PawlProcess{}))
	defer func() { require.NoError(b, e.Stop(stack.Pawl)) }()
	return e.measure(b, names, func() { e.createAndAwait(b, names, newCluster) })
}

func (e *environment) timePlain(b *testing.B, names []string) measurement {
	ctx := b.Context()
	m := e.measure(b, names, func() {
		require.NoError(b, inParallel(names, func(name string) error { return e.onboardPlainly(ctx, name) }))
	})
	// Or Pawl would take them up in its own round.
	require.NoError(b, inParallel(names, func(name string) error { return e.forget(ctx, name) }))
	return m
}

func names(prefix string, count int) []string {
	var names []string
	for i := range count {
		names = append(names, fmt.Sprintf("%s-%d", prefix, i))
	}
	return names
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
