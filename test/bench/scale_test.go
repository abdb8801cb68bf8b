package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

const (
	clustersPerTenant = 100
	targetGrowth      = 1.5
	targetMB          = 400
)

// scale is what came of one fleet of Clusters.
type scale struct {
	secondsEach, peakMB, reportsPerSecond float64
}

// BenchmarkScale creates all Clusters of a fleet at once, each fleet on a stack of its own, restarts Pawl, and has
// an agent report for each Cluster.
// The large fleet takes too long to repeat. A small one comes before and after it, in case the machine's speed drifts.
func BenchmarkScale(b *testing.B) {
	var results []scale
	for _, fleet := range []struct {
		name string
		size int
	}{{"before", sized(1_000)}, {"large", sized(10_000)}, {"after", sized(1_000)}} {
		b.Run(fleet.name, func(b *testing.B) { results = append(results, start(b).measureScale(b, fleet.size)) })
	}
	if len(results) == 3 {
		small := median([]float64{results[0].secondsEach, results[2].secondsEach})
		atMost(b, "x-time/cluster", results[1].secondsEach/small, targetGrowth)
		atMost(b, "peak-MB", results[1].peakMB, targetMB)
		atMost(b, "s/10,000-reports", 10_000/results[1].reportsPerSecond, reportPeriod.Seconds())
	}
}

func (e *environment) measureScale(b *testing.B, size int) scale {
	ctx := b.Context()
	for _, name := range names("t", (size+clustersPerTenant-1)/clustersPerTenant) {
		e.createTenant(b, name)
	}
	require.NoError(b, e.StartPawl(ctx, stack.PawlProcess{}))
	e.awaitQuiet(b)

	fleet := names("c", size)
	began, cpuBefore := time.Now(), e.cpuSince(nil)
	e.createAndAwait(b, fleet, func(name string) *v1alpha1.Cluster {
		c := newCluster(name)
		number, _ := strconv.Atoi(name[len("c-"):])
		c.Spec.TenantRef.Name = fmt.Sprint("t-", number/clustersPerTenant)
		c.Spec.GitRepoURL = "ssh://git@example.com/catalog.git"
		return c
	})
	s := scale{secondsEach: time.Since(began).Seconds() / float64(size)}
	b.Logf("%d Clusters in %.0f s (CPU s: %s)", size, time.Since(began).Seconds(), e.cpuSince(cpuBefore))
	e.awaitQuiet(b)
	s.peakMB = e.peakMB(b)
	runs := e.countRuns(b, "")
	b.Logf("%d runs; Pawl's peak is %.0f MB; etcd holds %.0f MB", runs, s.peakMB, e.etcdMB(b))

	require.NoError(b, e.Stop(stack.Pawl))
	began = time.Now()
	require.NoError(b, e.StartPawl(ctx, stack.PawlProcess{}))
	ready := time.Since(began)
	e.awaitQuiet(b)
	// A Cluster's first resync is at least half a period after its creation, so none is due.
	started := e.countRuns(b, "") - runs

	b.Logf("a read costs the API server %s of CPU for Pawl, and %s for an administrator",
		e.costOfARead(b, stack.PawlUser), e.costOfARead(b, stack.AdminUser))

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(s.secondsEach*1000, "ms/cluster")
	b.ReportMetric(s.peakMB, "peak-MB")
	b.ReportMetric(e.peakMB(b), "restart-peak-MB")
	b.ReportMetric(ready.Seconds(), "restart-s")
	b.ReportMetric(float64(started), "restart-runs")
	assert.Zero(b, started, "runs that the restart has started")
	s.peakMB = max(s.peakMB, e.peakMB(b))
	s.reportsPerSecond = e.measureReports(b, fleet)
	return s
}

// costOfARead shows what RBAC takes, which an administrator's requests go past.
// It searches all ClusterRoleBindings, and each Cluster has one.
func (e *environment) costOfARead(b *testing.B, user string) time.Duration {
	reads := sized(3000)
	config, err := e.RESTConfigOf(user)
	require.NoError(b, err)
	accounts := kubernetes.NewForConfigOrDie(config).CoreV1().ServiceAccounts(namespace)
	before := e.cpuSince(nil)
	require.NoError(b, inParallel(names("read", reads), func(string) error {
		_, err := accounts.Get(b.Context(), "c-0", metav1.GetOptions{})
		return err
	}))
	return (e.cpuSince(before)[stack.APIServer] / time.Duration(reads)).Round(10 * time.Microsecond)
}

func (e *environment) etcdMB(b *testing.B) float64 {
	return metricOf(b, e.EtcdURL(), "etcd_mvcc_db_total_size_in_use_in_bytes") / 1e6
}
