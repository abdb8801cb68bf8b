package bench

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/fakes/steward"
	"pawl.dev/pawl/test/stack"
)

// reportPeriod is the time between two reports of one agent.
const reportPeriod = time.Minute

// measureReports has each Cluster's agent report to one `pawl api`, with its own token. It returns how many reports a
// second the second round took, in which nothing has changed and so no Cluster may be written.
func (e *environment) measureReports(b *testing.B, fleet []string) float64 {
	ctx, api := b.Context(), stack.PawlProcess{Command: "api"}
	require.NoError(b, e.StartPawl(ctx, api))
	var tokens corev1.SecretList
	require.NoError(b, e.kube.List(ctx, &tokens, client.InNamespace(namespace),
		client.MatchingFields{"type": string(corev1.SecretTypeServiceAccountToken)}))
	key, err := steward.NewKey()
	require.NoError(b, err)
	agents, shared := map[string]*steward.Agent{}, &http.Client{
		Transport: &http.Transport{MaxIdleConnsPerHost: plainClients},
	}
	for _, token := range tokens.Items {
		agents[token.Name] = &steward.Agent{
			Client: shared, API: e.PawlURL(api), ClusterID: token.Name, Token: string(token.Data["token"]),
			PublicKey: key, DynamicFacts: steward.UsualFacts(),
		}
	}
	round := func(name string) (perSecond float64, versions map[string]string) {
		// The API server remembers a token for 10 seconds, which would not last from one real report to the next.
		time.Sleep(11 * time.Second)
		began, before := time.Now(), e.cpuSince(nil)
		require.NoError(b, inParallel(fleet, func(name string) error { return agents[name].Report(ctx) }))
		perSecond = float64(len(fleet)) / time.Since(began).Seconds()
		b.Logf("%s reports: %.0f a second (CPU s: %s)", name, perSecond, e.cpuSince(before))
		e.awaitQuiet(b)
		var all v1alpha1.ClusterList
		require.NoError(b, e.kube.List(ctx, &all))
		versions = map[string]string{}
		for _, c := range all.Items {
			require.NotNil(b, c.Status.LastReport)
			versions[c.Name] = c.ResourceVersion
		}
		return perSecond, versions
	}
	runs := e.countRuns(b, "")
	_, first := round("first")
	perSecond, second := round("unchanged")
	assert.Equal(b, first, second, "an unchanged report has written")
	assert.Equal(b, runs, e.countRuns(b, ""), "a report has started a run")
	b.ReportMetric(perSecond, "reports/s")
	return perSecond
}
