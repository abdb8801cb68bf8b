package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestALargeHeapIsCollectedSoonerUnlessGOGCSaysOtherwise(t *testing.T) {
	assert.Equal(t, []int{100, 100, 60, 25},
		[]int{growthPercent(0), growthPercent(48 << 20), growthPercent(80 << 20), growthPercent(1 << 40)})

	defer debug.SetGCPercent(debug.SetGCPercent(100))
	caches := make([]byte, 5*heapHeadroom)
	defer runtime.KeepAlive(caches)
	runtime.GC()
	for setting, want := range map[string]uint64{"": minGrowthPercent, "100": 100} {
		t.Setenv("GOGC", setting)
		debug.SetGCPercent(100)
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			go boundHeapGrowth(ctx)
			synctest.Wait()
		})
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(percent)
		assert.Equal(t, want, percent[0].Value.Uint64(), setting)
	}
}
