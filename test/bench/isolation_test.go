package bench

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

const (
	targetSlowdown = 1.5
	// stuckRuns are more than a worker has slots for workflow tasks.
	stuckRuns = 20
)

// A fault sets trouble up under a name, and returns once Pawl has run into it.
type fault func(e *environment, b *testing.B, name string) (end func())

// BenchmarkIsolation times new Clusters beside each kind of trouble. Each time is compared with the mean of the times
// alone just before and after it, since every Cluster makes the API server a little slower.
func BenchmarkIsolation(b *testing.B) {
	e := start(b)
	e.createTenant(b, tenant)
	require.NoError(b, e.StartPawl(b.Context(), stack.PawlProcess{Args: []string{"--teardown-limit=0"}}))
	timeClusters := func(prefix string) float64 {
		started := time.Now()
		e.createAndAwait(b, names(prefix, sized(clusters)), newCluster)
		return time.Since(started).Seconds()
	}
	timeAlone := func(prefix string) float64 {
		e.awaitQuiet(b)
		return timeClusters(prefix)
	}
	troubles := []struct {
		name  string
		begin fault
	}{{"host-down", gitHostDown}, {"webhook", hangingWebhook}, {"busy-input", busyInput}}

	e.createAndAwait(b, names("warm", min(sized(clusters), 20)), newCluster)
	before, ratios := timeAlone("alone"), map[string][]float64{}
	for round := range roundsOr(3) {
		for _, trouble := range troubles {
			name := fmt.Sprint(trouble.name, round)
			end := trouble.begin(e, b, name)
			beside := timeClusters("beside-" + name)
			end()
			after := timeAlone("after-" + name)
			ratio := 2 * beside / (before + after)
			b.Logf("round %d: %s %.2f s, alone %.2f and %.2f s: %.2f times",
				round+1, trouble.name, beside, before, after, ratio)
			before, ratios[trouble.name] = after, append(ratios[trouble.name], ratio)
		}
	}
	for _, trouble := range troubles {
		atMost(b, "x-"+trouble.name, median(ratios[trouble.name]), targetSlowdown)
	}
}

// gitHostDown makes three GitRepos for every two Clusters, on a host that answers 503.
func gitHostDown(e *environment, b *testing.B, name string) func() {
	host := faults.NewProxy(b, e.GiteaURL())
	host.Always(http.MethodGet, "/", faults.Answer(http.StatusServiceUnavailable, ""))
	e.create(b, `{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s},
		stringData: {type: gitea, endpoint: %q, token: never-checked}}`, name, namespace, host.URL)
	repos := names(name, sized(clusters*3/2))
	for _, repo := range repos {
		e.create(b, `{apiVersion: pawl.dev/v1alpha1, kind: GitRepo, metadata: {name: %s},
			spec: {apiSecretRef: {name: %s}, path: catalogs, repoName: %[1]s, deletionPolicy: Retain}}`, repo, name)
	}
	require.Eventually(b, func() bool {
		var list v1alpha1.GitRepoList
		failing := 0
		assert.NoError(b, e.kube.List(b.Context(), &list))
		for _, repo := range list.Items {
			if status.Ready(*repo.GetRunStatus()).Reason == "GitHostUnavailable" {
				failing++
			}
		}
		return failing == len(repos)
	}, 10*time.Minute, time.Second)
	return func() {
		b.Logf("the host got %d requests for %d repos", len(host.Requests()), len(repos))
		e.deleteAll(b, &v1alpha1.GitRepo{}, &v1alpha1.GitRepoList{})
	}
}

// hangingWebhook returns while the runs' first writes are still held.
func hangingWebhook(e *environment, b *testing.B, name string) func() {
	webhook, gate := faults.HoldWrites(b, name,
		&metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: name}})
	webhook.Webhooks[0].FailurePolicy = new(registrationv1.Fail)
	webhook.Webhooks[0].ObjectSelector = &metav1.LabelSelector{
		MatchLabels: map[string]string{v1alpha1.LabelManaged: object.ManagedAsApplied},
	}
	require.NoError(b, e.kube.Create(b.Context(), webhook))
	end := e.automate(b, name, stuckRuns)
	require.Eventually(b, func() bool { return gate.Requests() >= stuckRuns }, 5*time.Minute, 100*time.Millisecond)
	return func() {
		gate.Open()
		require.NoError(b, e.kube.Delete(b.Context(), webhook))
		end()
	}
}

// busyInput changes a field that an Automation reads ten times a second.
func busyInput(e *environment, b *testing.B, name string) func() {
	end := e.automate(b, name, 1)
	ctx, stop := context.WithCancel(b.Context())
	var editor sync.WaitGroup
	editor.Go(func() {
		input := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "input-0"}}
		for i, ticks := 0, time.Tick(100*time.Millisecond); ctx.Err() == nil; i++ {
			assert.NoError(b, e.kube.Patch(b.Context(), input, mergePatch(fmt.Sprintf(`{"data": {"n": "%d"}}`, i))))
			<-ticks
		}
	})
	require.Eventually(b, func() bool {
		key := client.ObjectKey{Namespace: name, Name: "input-0-copy"}
		return e.kube.Get(b.Context(), key, &corev1.ConfigMap{}) == nil
	}, 5*time.Minute, 100*time.Millisecond)
	return func() {
		stop()
		editor.Wait()
		end()
	}
}

// automate makes a namespace with so many ConfigMaps, and an Automation that copies each.
func (e *environment) automate(b *testing.B, name string, inputs int) (end func()) {
	e.createWorkspace(b, name)
	for _, input := range names("input", inputs) {
		e.create(b, `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s, labels: {input: %[2]s}},
			data: {"n": first}}`, input, name)
	}
	e.create(b, `{apiVersion: pawl.dev/v1alpha1, kind: Automation, metadata: {name: %s}, spec: {
		serviceAccountName: %[1]s, for: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {input: %[1]s}}},
		steps: [{name: copy, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${object.metadata.name}-copy"},
			data: {"n": "${object.data.n}"}}}]}}`, name)
	return func() { e.deleteAll(b, &v1alpha1.Automation{}, &v1alpha1.AutomationList{}) }
}

// deleteAll returns once every object of a kind is gone.
func (e *environment) deleteAll(b *testing.B, kind client.Object, list client.ObjectList) {
	require.NoError(b, e.kube.DeleteAllOf(b.Context(), kind))
	require.Eventually(b, func() bool {
		return e.kube.List(b.Context(), list) == nil && meta.LenList(list) == 0
	}, 10*time.Minute, time.Second)
}
