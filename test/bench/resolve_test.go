package bench

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/operators/catalog"
	"pawl.dev/pawl/internal/operators/resolve"
	"pawl.dev/pawl/test/upstream"
)

const (
	derivedCatalog = "community-derived"
	resolveRounds  = 5
)

// BenchmarkResolve needs the public catalogs, and no stack.
func BenchmarkResolve(b *testing.B) {
	packages := hardestPackages(upstream.Catalog(b, derivedCatalog), 50)
	for _, copies := range []int{1, 10} {
		stream := catalogCopies(b, copies)
		decoding := timeRounds(func() { decodePlainly(b, stream) })
		var loaded *catalog.Catalog
		before := liveHeap()
		loading := timeRounds(func() {
			var err error
			loaded, err = catalog.Load(b.Context(), derivedCatalog, bytes.NewReader(stream))
			require.NoError(b, err)
		})
		_, bundles := loaded.Size()
		require.Equal(b, 7014*copies, bundles)
		b.Logf("%d bundles, %.0f MB: decoding %v; loading %v, which keeps %.0f MB", bundles,
			megabytes(uint64(len(stream))), decoding, loading, megabytes(liveHeap()-before))
		runtime.KeepAlive(stream)

		for _, asked := range slices.Compact([]int{1, copies}) {
			problem := resolve.Problem{Catalogs: []resolve.Source{{Name: derivedCatalog, Content: loaded}}}
			for i := range asked * len(packages) {
				name := copyPrefix(i/len(packages)) + packages[i%len(packages)]
				problem.Requests = append(problem.Requests,
					resolve.Request{Name: name, Package: name, Created: time.Unix(int64(i), 0), NeverMet: true})
			}
			fresh, result := timeResolving(b, problem)
			failures := map[resolve.Failure]int{}
			for i, outcome := range result.Outcomes {
				failures[cmp.Or(outcome.Failure, "Met")]++
				problem.Requests[i].NeverMet = outcome.Failure != ""
			}
			for _, selection := range result.Bundles {
				problem.Installed = append(problem.Installed, selection.Bundle)
			}
			again, _ := timeResolving(b, problem)
			ratio := max(fresh.median, again.median).Seconds() / decoding.median.Seconds()
			b.Logf("  %d requests %v: %v; once installed %v", len(problem.Requests), failures, fresh, again)
			require.Zero(b, failures[resolve.SearchLimit]+failures[resolve.NotFound])
			require.Positive(b, failures[resolve.Conflict])
			atMost(b, fmt.Sprintf("x-decoding/%d-bundles/%d-requests", bundles, len(problem.Requests)), ratio, 1)
		}
	}
}

// hardestPackages returns all packages with a dependency or an API that another provides too,
// and then those with the most versions.
func hardestPackages(c *catalog.Catalog, count int) (names []string) {
	hardness := map[string]int{}
	for p := range c.Packages() {
		names, hardness[p.Name] = append(names, p.Name), len(p.Bundles)
		if slices.ContainsFunc(p.Bundles, func(l *catalog.Listing) bool {
			return len(l.Requires) > 0 ||
				slices.ContainsFunc(l.Provides, func(gvk catalog.GVK) bool { return len(c.Providers(gvk)) > 1 })
		}) {
			hardness[p.Name] += 1_000_000
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(hardness[b], hardness[a]) })
	return names[:count]
}

func copyPrefix(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("c%d-", n)
}

// catalogCopies returns the catalog's JSON several times, each with packages and API groups of its own.
func catalogCopies(b *testing.B, copies int) (stream []byte) {
	files, err := filepath.Glob(filepath.Join(upstream.CatalogPath(b, derivedCatalog), "*.json"))
	require.NoError(b, err)
	for n := range copies {
		var renames []string
		for _, field := range []string{"package", "packageName", "name", "replaces", "defaultChannel", "group"} {
			renames = append(renames, `"`+field+`":"`, `"`+field+`":"`+copyPrefix(n))
		}
		for _, file := range files {
			content, err := os.ReadFile(file)
			require.NoError(b, err)
			stream = append(stream, strings.NewReplacer(renames...).Replace(string(content))...)
		}
	}
	return stream
}

// decodePlainly is the floor: one pass into structs, which leaves the properties' values undecoded and keeps nothing.
func decodePlainly(b *testing.B, stream []byte) {
	for decoder := json.NewDecoder(bytes.NewReader(stream)); decoder.More(); {
		var object struct {
			Schema     string                                       `json:"schema"`
			Package    string                                       `json:"package"`
			Name       string                                       `json:"name"`
			Image      string                                       `json:"image"`
			Entries    []struct{ Name, Replaces, SkipRange string } `json:"entries"`
			Properties []catalog.Property                           `json:"properties"`
		}
		if err := decoder.Decode(&object); err != nil {
			b.Fatal(err)
		}
	}
}

func timeResolving(b *testing.B, problem resolve.Problem) (cost roundCost, result resolve.Result) {
	cost = timeRounds(func() {
		var err error
		result, err = resolve.Solver{}.Resolve(b.Context(), problem)
		require.NoError(b, err)
	})
	return cost, result
}

type roundCost struct {
	median    time.Duration
	allocated uint64
}

func (c roundCost) String() string {
	return fmt.Sprintf("%v (allocates %.0f MB)", c.median.Round(100*time.Microsecond), megabytes(c.allocated))
}

func timeRounds(work func()) roundCost {
	var times []time.Duration
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range resolveRounds {
		runtime.GC()
		started := time.Now()
		work()
		times = append(times, time.Since(started))
	}
	runtime.ReadMemStats(&after)
	slices.Sort(times)
	return roundCost{times[len(times)/2], (after.TotalAlloc - before.TotalAlloc) / resolveRounds}
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func megabytes(count uint64) float64 { return float64(count) / 1e6 }
