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
	rolloutRatio      = 1.5
	oneNamespaceRatio = 0.1
	samples           = 9
)

// BenchmarkCopies times one ConfigMap on its way to every namespace, and then to a single one.
func BenchmarkCopies(b *testing.B) {
	f := newFleet(b)
	f.grow(max(sized(manyNamespaces), 2*samples))
	f.round("warm")

	var floors, applied, asBundle, asItem []float64
	for round := range roundsOr(rounds) {
		r := f.round(fmt.Sprint("round", round))
		b.Logf("round %d: plain clients %s", round+1, r.plain)
		b.Logf("round %d: the same by server-side apply %s", round+1, r.applied)
		b.Logf("round %d: Bundle %s", round+1, r.bundle)
		b.Logf("round %d: Tenant item %s", round+1, r.item)
		floors = append(floors, r.plain.seconds)
		applied = append(applied, r.applied.seconds/r.plain.seconds)
		asBundle = append(asBundle, r.bundle.seconds/r.plain.seconds)
		asItem = append(asItem, r.item.seconds/r.plain.seconds)
	}
	floor := median(floors)
	b.Logf("median: plain clients %.2f s, and %.2f times that by server-side apply", floor, median(applied))
	atMost(b, "bundle-x-floor", median(asBundle), rolloutRatio)
	atMost(b, "item-x-floor", median(asItem), rolloutRatio)

	// A Bundle and an item are both kept from here on, so a new namespace is filled with two copies.
	f.tidy()
	require.NoError(b, f.StartPawl(b.Context(), stack.PawlProcess{}))
	f.rollOutBundle("trust")
	f.rollOutItem("item")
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
		atMost(b, event.name+"-x-floor", median(times)/floor, oneNamespaceRatio)
	}
	fill, rest := f.timeFillDuringRollout("late", "trust")
	b.Logf("fill during a rollout: %.0f ms, of which the rollout then had %.0f ms left", 1000*fill, 1000*rest)
	if isFullSize() {
		require.Positive(b, rest, "the fill waited for the rollout")
	}
}

// BenchmarkTenThousandNamespaces compares a rollout with one to a tenth as many namespaces.
func BenchmarkTenThousandNamespaces(b *testing.B) {
	const growth, noise = 10, 1.25
	f := newFleet(b)
	f.grow(sized(manyNamespaces))
	f.round("warm")
	small := f.round("small")
	f.tidy()
	f.grow(sized(growth * manyNamespaces))
	large := f.round("large")
	for _, r := range []round{small, large} {
		b.Logf(
			"%d namespaces: plain clients %.1f s; Bundle %.1f s, Tenant item %.1f s; Pawl's peak %.0f MB; a Bundle's history %d events, its status %d bytes",
			r.namespaces,
			r.plain.seconds,
			r.bundle.seconds,
			r.item.seconds,
			r.peakMB,
			r.historyEvents,
			r.statusBytes,
		)
	}
	timeGrowth := (large.bundle.seconds + large.item.seconds) / (small.bundle.seconds + small.item.seconds)
	b.Logf("the plain clients take %.1f times as long", large.plain.seconds/small.plain.seconds)
	atMost(b, "x-time", timeGrowth, growth*noise)
	atMost(b, "peak-MB", large.peakMB, targetMB)
	require.LessOrEqual(b, large.statusBytes, small.statusBytes+50)
	require.Less(b, large.historyEvents, 2*small.historyEvents)
}

// BenchmarkOtherPeoplesSecrets compares Pawl's memory with the size of Secrets and ConfigMaps that it does not use.
func BenchmarkOtherPeoplesSecrets(b *testing.B) {
	const size = 1_000_000
	count := sized(100)
	f := newFleet(b)
	f.grow(10)
	before := f.round("before").peakMB
	f.tidy()
	require.NoError(b,
		inParallel(names("theirs", count), func(name string) error { return f.createBallast(name, size) }))
	after := f.round("after").peakMB
	ballast := 2 * float64(count) * size / 1e6
	b.Logf("Pawl's peak: %.0f MB, and %.0f MB beside %.0f MB of them", before, after, ballast)
	atMost(b, "x-their-size", (after-before)/ballast, 0.1)
}
