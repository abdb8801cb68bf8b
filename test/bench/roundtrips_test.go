package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

const (
	roundTrip        = 100 * time.Millisecond
	targetRoundTrips = 20
)

// BenchmarkRoundTrips counts the round trips in a row from the creation of a Cluster with a repo until it is Ready.
// That is how much longer it takes with every server a network away, divided by the time of one round trip.
func BenchmarkRoundTrips(b *testing.B) {
	e := start(b, (*stack.Stack).AuditReads)
	var network faults.Latency
	vault, gitea := faults.NewProxy(b, e.VaultURL()), faults.NewProxy(b, e.GiteaURL())
	distant := func(url string) string {
		scheme, address, _ := strings.Cut(url, "://")
		return scheme + "://" + network.To(b, address)
	}
	e.createTenant(b, tenant)
	e.create(b, `{apiVersion: v1, kind: Secret, metadata: {name: distant, namespace: %s},
		stringData: {type: gitea, endpoint: %q, token: %q}}`, namespace, distant(gitea.URL), e.GiteaToken())
	require.NoError(b, e.StartPawl(b.Context(), stack.PawlProcess{Env: []string{
		"KUBECONFIG=" + e.kubeconfigVia(b, distant),
		"TEMPORAL_ADDRESS=" + network.To(b, e.TemporalAddress()),
		"VAULT_ADDR=" + distant(vault.URL),
	}}))
	timeCluster := func(name string, delay time.Duration) (began time.Time, took time.Duration) {
		e.awaitQuiet(b)
		network.Set(delay)
		defer network.Set(0)
		began = time.Now()
		e.createAndAwait(b, []string{name}, withRepo("distant"))
		return began, time.Since(began)
	}
	// Under the delay more calls overlap, so this opens all the connections that a later Cluster needs.
	timeCluster("warm", roundTrip)

	var counts []float64
	for round := range roundsOr(rounds) {
		_, near := timeCluster(fmt.Sprint("near-", round), 0)
		name := fmt.Sprint("far-", round)
		began, far := timeCluster(name, roundTrip)
		counts = append(counts, float64(far-near)/float64(roundTrip))
		b.Logf("round %d: %.2f s, and %.2f s with the delay: %.1f round trips",
			round+1, near.Seconds(), far.Seconds(), counts[round])
		if round == 0 {
			calls := slices.Concat(kubernetesCalls(e.pawlsRequests(b)), proxiedCalls("Vault", vault),
				proxiedCalls("Gitea", gitea), temporalCalls(e.history(b, "cluster/"+name, "")))
			b.Logf("the calls with the delay, as they reached the servers:\n%s", timeline(began, calls))
		}
	}
	atMost(b, "round-trips", median(counts), targetRoundTrips)
}

// kubeconfigVia returns the name of a copy of Pawl's kubeconfig, with another URL for the API server.
func (e *environment) kubeconfigVia(b *testing.B, reroute func(url string) string) string {
	config, err := clientcmd.LoadFromFile(e.Kubeconfig(stack.PawlUser))
	require.NoError(b, err)
	for _, cluster := range config.Clusters {
		cluster.Server = reroute(cluster.Server)
	}
	file := filepath.Join(b.TempDir(), "kubeconfig")
	require.NoError(b, clientcmd.WriteToFile(*config, file))
	return file
}

// withRepo is newCluster with a repo, as in examples/02-cluster.yaml, on the host that a Secret names.
func withRepo(secret string) func(name string) *v1alpha1.Cluster {
	return func(name string) *v1alpha1.Cluster {
		c := newCluster(name)
		c.Spec.GitRepoTemplate = &v1alpha1.GitRepoTemplate{
			APISecretRef: &v1alpha1.NamespacedReference{Name: secret}, Path: stack.GiteaOrg, RepoName: name,
		}
		return c
	}
}
