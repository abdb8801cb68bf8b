package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/test/stack"
)

const (
	manyNamespaces    = 1000
	rolloutRatio      = 2.0
	oneNamespaceRatio = 0.1
	samples           = 9
)

// BenchmarkCopies times one ConfigMap on its way to every namespace, and then to a single one.
func BenchmarkCopies(b *testing.B) {
	f := newFleet(b)
	f.grow(manyNamespaces)
	f.round("warm")

	var floors, asBundle, asItem []float64
	for round := range rounds {
		r := f.round(fmt.Sprint("round", round))
		b.Logf("round %d: plain clients %.2f s; Bundle %.2f s (CPU s: %s); Tenant item %.2f s", round+1, r.plain,
			r.bundle.seconds, r.bundle.cpu, r.item.seconds)
		floors, asBundle, asItem = append(
			floors,
			r.plain,
		), append(asBundle, r.bundle.seconds/r.plain), append(asItem, r.item.seconds/r.plain)
	}
	floor := median(floors)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(floor, "floor-s")
	b.ReportMetric(median(asBundle), "bundle-x-floor")
	b.ReportMetric(median(asItem), "item-x-floor")

	// A Bundle and an item are both kept from here on, so a new namespace is filled with two copies.
	require.NoError(b, f.StartPawl(b.Context(), stack.PawlProcess{}))
	f.rollOutBundle("trust")
	f.rollOutItem("item")
	var worst float64
	for _, event := range []struct {
		name string
		time func(i int) float64
	}{
		{"fill", func(i int) float64 { return f.timeFill(fmt.Sprint("new-", i), "trust", "item") }},
		{"undelete", func(i int) float64 { return f.timeRepair(f.namespaces[i], "trust", true) }},
		{"unedit", func(i int) float64 { return f.timeRepair(f.namespaces[samples+i], "item", false) }},
	} {
		var times []float64
		for i := range samples {
			f.awaitIdle(b)
			times = append(times, event.time(i))
		}
		b.Logf("%s: median %.0f ms, %.0f to %.0f ms", event.name, 1000*median(times), 1000*slices.Min(times),
			1000*slices.Max(times))
		b.ReportMetric(median(times)/floor, event.name+"-x-floor")
		worst = max(worst, median(times)/floor)
	}
	fill, rest := f.timeFillDuringRollout("late", "trust")
	b.Logf("fill during a rollout: %.0f ms, of which the rollout then had %.0f ms left", 1000*fill, 1000*rest)

	require.LessOrEqual(b, max(median(asBundle), median(asItem)), rolloutRatio)
	require.LessOrEqual(b, worst, oneNamespaceRatio)
	require.Positive(b, rest, "the fill waited for the rollout")
}

// BenchmarkTenThousandNamespaces compares a rollout with one to a tenth as many namespaces.
func BenchmarkTenThousandNamespaces(b *testing.B) {
	const growth, noise, memoryLimit = 10, 1.25, 500
	f := newFleet(b)
	f.grow(manyNamespaces)
	f.round("warm")
	small := f.round("small")
	f.grow(growth * manyNamespaces)
	large := f.round("large")
	for _, r := range []round{small, large} {
		b.Logf(
			"%d namespaces: plain clients %.1f s; Bundle %.1f s, Tenant item %.1f s; Pawl's peak %.0f MB; a Bundle's history %d events, its status %d bytes",
			r.namespaces,
			r.plain,
			r.bundle.seconds,
			r.item.seconds,
			r.peakMB,
			r.historyEvents,
			r.statusBytes,
		)
	}
	timeGrowth := (large.bundle.seconds + large.item.seconds) / (small.bundle.seconds + small.item.seconds)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(timeGrowth, "x-time")
	b.ReportMetric(large.plain/small.plain, "x-floor-time")
	b.ReportMetric(large.peakMB/small.peakMB, "x-memory")
	b.ReportMetric(large.peakMB, "peak-MB")
	require.LessOrEqual(b, timeGrowth, growth*noise)
	require.LessOrEqual(b, large.peakMB/small.peakMB, float64(growth))
	require.Less(b, large.peakMB, float64(memoryLimit))
	require.LessOrEqual(b, large.statusBytes, small.statusBytes+50)
	require.Less(b, large.historyEvents, 2*small.historyEvents)
}

// BenchmarkOtherPeoplesSecrets compares Pawl's memory with the size of Secrets and ConfigMaps that are none of its business.
func BenchmarkOtherPeoplesSecrets(b *testing.B) {
	const count, size = 100, 1_000_000
	f := newFleet(b)
	f.grow(10)
	before := f.round("before").peakMB
	require.NoError(b,
		inParallel(names("theirs", count), func(name string) error { return f.createBallast(name, size) }))
	after := f.round("after").peakMB
	ballast := 2.0 * count * size / 1e6
	b.Logf("Pawl's peak: %.0f MB, and %.0f MB beside %.0f MB of them", before, after, ballast)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((after-before)/ballast, "x-their-size")
	require.Less(b, (after-before)/ballast, 0.1)
}
