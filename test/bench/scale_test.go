package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

const (
	clustersPerTenant = 100
	targetGrowth      = 1.5
	targetMB          = 500
)

// scale is what came of one fleet of Clusters.
type scale struct {
	secondsEach, peakMB float64
}

// BenchmarkScale creates all Clusters of a fleet at once, each fleet on a stack of its own, and then restarts Pawl.
func BenchmarkScale(b *testing.B) {
	var results []scale
	for _, size := range []int{1_000, 10_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) { results = append(results, start(b).measureScale(b, size)) })
	}
	if len(results) == 2 {
		small, large := results[0].secondsEach, results[1].secondsEach
		b.Logf("a Cluster takes %.2f times as long in the larger fleet", large/small)
		require.LessOrEqual(b, max(small, large)/min(small, large), targetGrowth)
	}
}

func (e *environment) measureScale(b *testing.B, size int) scale {
	ctx := b.Context()
	require.NoError(b, inParallel(names("t", size/clustersPerTenant), func(name string) error {
		return e.kube.Create(ctx, &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}))
	require.NoError(b, e.StartPawl(ctx, stack.PawlProcess{}))
	e.awaitQuiet(b)

	fleet := names("c", size)
	began, cpuBefore := time.Now(), e.cpuSince(nil)
	e.createAndAwait(b, fleet, func(name string) *v1alpha1.Cluster {
		c := newCluster(name)
		number, _ := strconv.Atoi(name[len("c-"):])
		c.Spec.TenantRef.Name = fmt.Sprint("t-", number/clustersPerTenant)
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
	require.Less(b, max(s.peakMB, e.peakMB(b)), float64(targetMB))
	require.Zero(b, started)
	return s
}

// createAndAwait returns at the event of the last Cluster, which is the last write for it.
func (e *environment) createAndAwait(b *testing.B, names []string, clusterFor func(string) *v1alpha1.Cluster) {
	ctx := b.Context()
	var earlier corev1.EventList
	require.NoError(b, e.kube.List(ctx, &earlier, client.Limit(1)))
	events, err := watchtools.NewRetryWatcherWithContext(ctx, earlier.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return e.kube.Watch(ctx, &corev1.EventList{}, &client.ListOptions{Raw: &options})
		},
	})
	require.NoError(b, err)
	defer events.Stop()

	created, awaited := make(chan error, 1), sets.New(names...)
	go func() {
		created <- inParallel(names, func(name string) error { return e.kube.Create(ctx, clusterFor(name)) })
	}()
	for len(awaited) > 0 {
		select {
		case err := <-created:
			require.NoError(b, err)
		case change := <-events.ResultChan():
			event, ok := change.Object.(*corev1.Event)
			require.True(b, ok, "the watch ended: %v", change.Object)
			if event.Reason == "Succeeded" {
				awaited.Delete(event.InvolvedObject.Name)
			}
		case <-time.After(5 * time.Minute):
			b.Fatalf("%d Clusters are not Ready\n%s", len(awaited), e.LogTail(stack.Pawl))
		}
	}
}

// costOfARead shows what RBAC takes, which an administrator's requests go past. It searches all ClusterRoleBindings, and each Cluster has one.
func (e *environment) costOfARead(b *testing.B, user string) time.Duration {
	const reads = 3000
	config, err := e.RESTConfigOf(user)
	require.NoError(b, err)
	accounts := kubernetes.NewForConfigOrDie(config).CoreV1().ServiceAccounts(namespace)
	before := e.cpuSince(nil)
	require.NoError(b, inParallel(names("read", reads), func(string) error {
		_, err := accounts.Get(b.Context(), "c-0", metav1.GetOptions{})
		return err
	}))
	return (e.cpuSince(before)[stack.APIServer] / reads).Round(10 * time.Microsecond)
}

// awaitQuiet returns once the trigger has looked at everything, and no run is open.
func (e *environment) awaitQuiet(b *testing.B) {
	for range 2 {
		require.Eventually(b, func() bool {
			return metricOf(b, e.PawlURL(stack.PawlProcess{}), "pawl_trigger_lag_seconds") == 0 &&
				e.countRuns(b, "ExecutionStatus = 'Running'") == 0
		}, 10*time.Minute, time.Second)
		e.awaitIdle(b)
	}
}

func (e *environment) countRuns(b *testing.B, query string) int64 {
	temporal, err := e.DialTemporal(b.Context())
	require.NoError(b, err)
	defer temporal.Close()
	counted, err := temporal.CountWorkflow(b.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: query})
	require.NoError(b, err)
	return counted.GetCount()
}

func (e *environment) etcdMB(b *testing.B) float64 {
	return metricOf(b, e.EtcdURL(), "etcd_mvcc_db_total_size_in_use_in_bytes") / 1e6
}

func metricOf(b *testing.B, url, name string) float64 {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url+"/metrics", nil)
	require.NoError(b, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(b, err)
	defer response.Body.Close()
	all, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	line := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(all)
	require.NotNil(b, line, name)
	value, err := strconv.ParseFloat(string(line[1]), 64)
	require.NoError(b, err)
	return value
}
