package bench

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/test/stack"
)

const (
	deadClusters = 20
	// The samples of a round span the first timeouts of the calls to the dead clusters, and their retries.
	runsInARound, runInterval = 15, time.Second
)

// BenchmarkDeadClusters times runs that apply an object in a real workload cluster, alone and beside clusters that take
// a connection and never answer. Each of those has a Cluster, and a run of the same Automation.
func BenchmarkDeadClusters(b *testing.B) {
	e, ctx := start(b), b.Context()
	e.createTenant(b, tenant)
	workload, err := e.StartWorkload(ctx, "workload")
	require.NoError(b, err)
	healthy, err := workload.FlatKubeconfig()
	require.NoError(b, err)
	e.storeKubeConfig(b, "healthy", healthy)
	require.NoError(b, e.StartPawl(ctx, stack.PawlProcess{Args: []string{"--teardown-limit=0"}}))
	e.create(b, `{apiVersion: pawl.dev/v1alpha1, kind: Automation, metadata: {name: hello}, spec: {
		for: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {hello: wanted}}},
		steps: [{name: hello, kubeConfig: {secretRef: {name: "${object.data.cluster}-kubeconfig"}},
			apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${object.metadata.name}"}}}]}}`)
	subject := func(name, cluster string) *corev1.ConfigMap {
		return &corev1.ConfigMap{Data: map[string]string{"cluster": cluster}, ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{"hello": "wanted"},
		}}
	}
	timeRuns := func(prefix string) (times []float64) {
		matched := func(run v1alpha1.Object) string { return run.(*v1alpha1.AutomationRun).Spec.Object.Name }
		for _, name := range names(prefix, sized(runsInARound)) {
			time.Sleep(runInterval)
			began := time.Now()
			e.awaitReady(b, &v1alpha1.AutomationRunList{}, matched, []string{name},
				func(name string) error { return e.kube.Create(ctx, subject(name, "healthy")) })
			times = append(times, time.Since(began).Seconds())
		}
		return times
	}

	timeRuns("warm")
	before, ratios := median(timeRuns("alone")), []float64{}
	for round := range roundsOr(3) {
		var made []client.Object
		var reached atomic.Int32
		dead := names(fmt.Sprint("dead", round), sized(deadClusters))
		for _, name := range dead {
			file, err := kubeconfig.Endpoint{
				Server: "https://" + neverAnswering(b, &reached),
			}.Write(
				name,
				"never-checked",
			)
			require.NoError(b, err)
			e.storeKubeConfig(b, name, file)
			for _, obj := range []client.Object{newCluster(name), subject(name, name)} {
				require.NoError(b, e.kube.Create(ctx, obj))
				made = append(made, obj)
			}
		}
		require.Eventually(b, func() bool { return int(reached.Load()) == len(dead) }, time.Minute, 10*time.Millisecond)
		beside := timeRuns(fmt.Sprint("beside", round))
		for _, obj := range made {
			require.NoError(b, e.kube.Delete(ctx, obj))
		}
		e.awaitQuiet(b)
		after := median(timeRuns(fmt.Sprint("after", round)))
		ratios = append(ratios, 2*median(beside)/(before+after))
		b.Logf("round %d: beside %.3f s (each: %.2f), alone %.3f and %.3f s: %.2f times",
			round+1, median(beside), beside, before, after, ratios[round])
		before = after
	}
	atMost(b, "x-dead-clusters", median(ratios), targetSlowdown)
}

func (e *environment) storeKubeConfig(b *testing.B, cluster string, file []byte) {
	require.NoError(b, e.kube.Create(b.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: string(kubeconfig.Of(cluster))},
		Data:       map[string][]byte{kubeconfig.DefaultKey: file},
	}))
}

// neverAnswering returns an address on loopback that takes connections and says nothing. The first adds one to reached.
func neverAnswering(b *testing.B, reached *atomic.Int32) string {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for isFirst := true; ; isFirst = false {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			defer func() { _ = connection.Close() }()
			if isFirst {
				reached.Add(1)
			}
		}
	}()
	return listener.Addr().String()
}
