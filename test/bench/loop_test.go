package bench

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/test/stack"
)

// BenchmarkForEach times a new run that applies a ConfigMap for each item, with the longest list and a tenth of it.
func BenchmarkForEach(b *testing.B) {
	const home, growth, targetRatio, targetStatusRatio = "loops", 10, 12, 1.1
	e, ctx := start(b), b.Context()
	e.createWorkspace(b, home)
	require.NoError(b, e.StartPawl(ctx, stack.PawlProcess{}))
	e.create(
		b,
		`{apiVersion: pawl.dev/v1alpha1, kind: Automation, metadata: {name: %s}, spec: {serviceAccountName: %[1]s,
		for: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {loop: wanted}}},
		steps: [{name: each, forEach: "object.data.items.split(',')",
			apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${item}"}, data: {of: "${object.metadata.name}"}}}]}}`,
		home,
	)
	timeRun := func(name string, items int) (seconds, statusBytes float64) {
		subject := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: name, Labels: map[string]string{"loop": "wanted"}},
			Data:       map[string]string{"items": strings.Join(names(name, items), ",")},
		}
		matched := func(run v1alpha1.Object) string { return run.(*v1alpha1.AutomationRun).Spec.Object.Name }
		e.awaitIdle(b)
		began := time.Now()
		e.awaitReady(b, &v1alpha1.AutomationRunList{}, matched, []string{name},
			func(string) error { return e.kube.Create(ctx, subject) })
		seconds = time.Since(began).Seconds()
		var run v1alpha1.AutomationRun
		key := automations.RunName(home, v1alpha1.MatchedObject{Kind: "ConfigMap", Namespace: home, Name: name})
		require.NoError(b, e.kube.Get(ctx, client.ObjectKey{Name: key}, &run))
		status, err := json.Marshal(run.Status)
		require.NoError(b, err)
		return seconds, float64(len(status))
	}

	long := sized(automations.MaxItems)
	timeRun("warm", long/growth)
	var ratios, statusRatios []float64
	for round := range roundsOr(3) {
		few, smallStatus := timeRun(fmt.Sprint("few", round), long/growth)
		many, largeStatus := timeRun(fmt.Sprint("all", round), long)
		ratios, statusRatios = append(ratios, many/few), append(statusRatios, largeStatus/smallStatus)
		b.Logf("round %d: %d items take %.2f s, with a status of %.0f bytes; %d take %.2f s, with %.0f bytes",
			round+1, long/growth, few, smallStatus, long, many, largeStatus)
	}
	atMost(b, "x-time", median(ratios), targetRatio)
	atMost(b, "x-status", median(statusRatios), targetStatusRatio)
}
