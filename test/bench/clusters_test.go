// Package bench times Pawl on the real stack, beside plain clients that do the least work for the same result.
package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/test/stack"
)

// BenchmarkOneCluster times a Cluster that comes alone, from its creation to its token in Vault.
func BenchmarkOneCluster(b *testing.B) { compareOnboarding(b, 1, 3, 2) }

// BenchmarkClusters times many new Clusters, from their creation to the last token in Vault.
func BenchmarkClusters(b *testing.B) { compareOnboarding(b, sized(clusters), 1, 2.5) }

// compareOnboarding alternates between plain clients and Pawl, so that both see the same machine.
// In a round, each side onboards so many batches of a size, and its median counts.
func compareOnboarding(b *testing.B, size, batches int, target float64) {
	e := start(b)
	timeRound := func(side func(*testing.B, string, [][]string) []measurement, name string) measurement {
		// The first batch warms the caches and connections, and does not count.
		all := [][]string{names(name+"-warm", min(size, plainClients))}
		for _, batch := range names(name, batches) {
			all = append(all, names(batch, size))
		}
		measured := side(b, "t-"+name, all)[1:]
		slices.SortFunc(measured, func(a, b measurement) int { return cmp.Compare(a.seconds, b.seconds) })
		return measured[len(measured)/2]
	}
	var floors, times, ratios []float64
	for round := range roundsOr(rounds) {
		plain := timeRound(e.timePlain, fmt.Sprint("plain", round))
		pawl := timeRound(e.timePawl, fmt.Sprint("pawl", round))
		floors, times = append(floors, plain.seconds), append(times, pawl.seconds)
		ratios = append(ratios, pawl.seconds/plain.seconds)
		b.Logf("round %d: plain clients %s", round+1, plain)
		b.Logf("round %d: Pawl %s: %.2f times that", round+1, pawl, ratios[round])
	}
	b.Logf("medians: plain clients %.3f s, Pawl %.3f s", median(floors), median(times))
	atMost(b, "x-floor", median(ratios), target)
}

func (e *environment) timePawl(b *testing.B, tenant string, batches [][]string) (measured []measurement) {
	ctx := b.Context()
	e.createTenant(b, tenant)
	require.NoError(b, e.StartPawl(ctx, stack.PawlProcess{Binary: *otherPawl}))
	defer func() { require.NoError(b, e.Stop(stack.Pawl)) }()
	for _, batch := range batches {
		measured = append(measured, e.timeTokens(b, tenant, batch, e.awaitQuiet, func(name string) error {
			c := newCluster(name)
			c.Spec.TenantRef.Name = tenant
			return e.kube.Create(ctx, c)
		}))
	}
	return measured
}

// timePlain has the plain clients work while Pawl is stopped, so that its watches do not slow them.
func (e *environment) timePlain(b *testing.B, tenant string, batches [][]string) (measured []measurement) {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	all := slices.Concat(batches...)
	plain := e.newPlainOnboarding(ctx, b, tenant, all)
	for _, batch := range batches {
		measured = append(measured,
			e.timeTokens(b, tenant, batch, e.awaitIdle, func(name string) error { return plain.onboard(ctx, name) }))
	}
	// RBAC would search these bindings for each of Pawl's requests.
	unbind := func(name string) error { return e.kube.Delete(ctx, accountOf(name).RoleBinding()) }
	require.NoError(b, inParallel(all, unbind))
	return measured
}

// timeTokens begins the work for each name, and measures until the last token is in Vault. Vault's own time of each
// secret stops the clock, so it is enough to look twice a second. The CPU time includes what follows the tokens.
func (e *environment) timeTokens(
	b *testing.B, tenant string, names []string, awaitRest func(*testing.B), begin func(name string) error,
) measurement {
	ctx := b.Context()
	wanted := e.tokensOf(b, tenant) + len(names)
	e.awaitIdle(b)
	cpuBefore, started := e.cpuSince(nil), time.Now()
	require.NoError(b, inParallel(names, begin))
	for time.Sleep(lookInterval); e.tokensOf(b, tenant) < wanted; time.Sleep(lookInterval) {
		require.Less(b, time.Since(started), 10*time.Minute, "tokens are missing")
	}
	awaitRest(b)

	m := measurement{cpu: e.cpuSince(cpuBefore)}
	for _, name := range names {
		var secret corev1.Secret
		require.NoError(b, e.kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret))
		stored, err := e.vault.KVv2("kv").Get(ctx, tokenPath(tenant, name))
		require.NoError(b, err)
		require.NotEmpty(b, secret.Data["token"])
		require.Equal(b, string(secret.Data["token"]), stored.Data["token"])
		binding := accountOf(name).RoleBinding()
		require.NoError(b, e.kube.Get(ctx, client.ObjectKeyFromObject(binding), binding))
		m.seconds = max(m.seconds, stored.VersionMetadata.CreatedTime.Sub(started).Seconds())
	}
	return m
}

const lookInterval = 500 * time.Millisecond

// tokensOf counts the Clusters that have a folder in Vault.
func (e *environment) tokensOf(b *testing.B, tenant string) int {
	listed, err := e.vault.Logical().ListWithContext(b.Context(), "kv/metadata/"+tenant)
	require.NoError(b, err)
	if listed == nil {
		return 0
	}
	return len(listed.Data["keys"].([]any))
}
