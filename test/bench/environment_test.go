package bench

import (
	"testing"
	"time"

	"github.com/go-logr/logr"
	vault "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

const (
	plainClients = 16
	tenant       = "t-bench"
	namespace    = "pawl-system"
)

type environment struct {
	*stack.Stack
	kube  client.WithWatch
	vault *vault.Client
}

func start(b *testing.B) *environment {
	log.SetLogger(logr.Discard())
	s, err := stack.Temporary(b.TempDir())
	require.NoError(b, err)
	s.Timed = true
	b.Cleanup(func() { require.NoError(b, s.Down()) })
	require.NoError(b, s.Up(b.Context()))
	require.NoError(b, s.InstallPawl(b.Context()))
	e := &environment{Stack: s}
	e.kube, err = s.KubeClient()
	require.NoError(b, err)
	e.vault, err = s.VaultClient()
	require.NoError(b, err)
	return e
}

type measurement struct {
	seconds float64
	cpu     cpu
	// writes counts the writes to Kubernetes, by resource.
	writes map[string]int
}

// measure times work, and checks that it put each Cluster's own token in Vault.
func (e *environment) measure(b *testing.B, names []string, work func()) measurement {
	before := e.writes(b)
	e.awaitIdle(b)
	started, cpuBefore := time.Now(), e.cpuSince(nil)
	work()
	m := measurement{seconds: time.Since(started).Seconds(), cpu: e.cpuSince(cpuBefore)}

	for _, name := range names {
		var secret corev1.Secret
		require.NoError(b, e.kube.Get(b.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &secret))
		stored, err := e.vault.KVv2("kv").Get(b.Context(), tenant+"/"+name+"/steward")
		require.NoError(b, err)
		require.NotEmpty(b, secret.Data["token"])
		require.Equal(b, string(secret.Data["token"]), stored.Data["token"])
	}
	m.writes = e.writes(b)
	for resource, count := range before {
		m.writes[resource] -= count
	}
	return m
}

func (e *environment) writes(b *testing.B) map[string]int {
	counts := map[string]int{}
	for _, write := range e.allWrites(b) {
		counts[write.Resource]++
	}
	return counts
}

func (e *environment) allWrites(b *testing.B) (all []stack.Write) {
	for _, user := range []string{stack.AdminUser, stack.PawlUser} {
		writes, err := e.Writes(user)
		require.NoError(b, err)
		all = append(all, writes...)
	}
	return all
}

func inParallel(names []string, work func(string) error) error {
	var group errgroup.Group
	group.SetLimit(plainClients)
	for _, name := range names {
		group.Go(func() error { return work(name) })
	}
	return group.Wait()
}

func newCluster(name string) *v1alpha1.Cluster {
	return &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.ClusterSpec{
			TenantRef: v1alpha1.TenantReference{Name: tenant},
			ClusterSettings: v1alpha1.ClusterSettings{
				GitRepoTemplate: &v1alpha1.GitRepoTemplate{RepoType: v1alpha1.RepoTypeUnmanaged},
			},
		},
	}
}
