package bench

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/stack"
)

// createAndAwait returns once the last Cluster is Ready.
func (e *environment) createAndAwait(b *testing.B, names []string, clusterFor func(string) *v1alpha1.Cluster) {
	e.awaitReady(b, &v1alpha1.ClusterList{}, v1alpha1.Object.GetName, names,
		func(name string) error { return e.kube.Create(b.Context(), clusterFor(name)) })
}

// awaitReady begins the work for each name, and returns once each has an object of the list's kind that is Ready.
func (e *environment) awaitReady(
	b *testing.B, list client.ObjectList, nameOf func(v1alpha1.Object) string,
	names []string, begin func(name string) error,
) {
	ctx := b.Context()
	require.NoError(b, e.kube.List(ctx, list, client.Limit(1)))
	changes, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return e.kube.Watch(ctx, list, &client.ListOptions{Raw: &options})
		},
	})
	require.NoError(b, err)
	defer changes.Stop()

	begun, awaited := make(chan error, 1), sets.New(names...)
	go func() { begun <- inParallel(names, begin) }()
	for len(awaited) > 0 {
		select {
		case err := <-begun:
			require.NoError(b, err)
		case change := <-changes.ResultChan():
			obj, ok := change.Object.(v1alpha1.Object)
			require.True(b, ok, "the watch ended: %v", change.Object)
			ready := status.Ready(*obj.GetRunStatus())
			require.False(b, status.Stalled(*obj.GetRunStatus()), "%s: %s", obj.GetName(), ready.Message)
			if ready.Status == metav1.ConditionTrue {
				awaited.Delete(nameOf(obj))
			}
		case <-time.After(5 * time.Minute):
			b.Fatalf("%d objects are not Ready\n%s", len(awaited), e.LogTail(stack.Pawl))
		}
	}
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
