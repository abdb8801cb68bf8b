package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// A heap may grow by this much between collections, or by a quarter if that is more.
	heapHeadroom     = 48 << 20
	minGrowthPercent = 25
)

// boundHeapGrowth collects a large heap sooner than Go would. By default, the heap takes twice the size of the caches.
func boundHeapGrowth(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	current := growthPercent(0)
	wait.Until(func() {
		metrics.Read(live)
		if percent := growthPercent(live[0].Value.Uint64()); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}, 250*time.Millisecond, ctx.Done())
}

func growthPercent(liveBytes uint64) int {
	return max(int(100*heapHeadroom/max(liveBytes, heapHeadroom)), minGrowthPercent)
}
