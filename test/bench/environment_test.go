package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	vault "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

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

// start brings up a stack, on which Pawl is installed but does not run. The options apply before that.
func start(b *testing.B, options ...func(*stack.Stack)) *environment {
	log.SetLogger(logr.Discard())
	s, err := stack.Temporary(b.TempDir())
	require.NoError(b, err)
	s.Timed = true
	for _, option := range options {
		option(s)
	}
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
}

func (m measurement) String() string { return fmt.Sprintf("%.3f s (CPU s: %s)", m.seconds, m.cpu) }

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

func (e *environment) create(b *testing.B, format string, args ...any) {
	var obj unstructured.Unstructured
	manifest := strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
	require.NoError(b, yaml.Unmarshal([]byte(manifest), &obj))
	require.NoError(b, e.kube.Create(b.Context(), &obj))
}

func (e *environment) createTenant(b *testing.B, name string) {
	require.NoError(b, e.kube.Create(b.Context(), &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// createWorkspace makes a namespace, which the Automation of the same name may edit.
func (e *environment) createWorkspace(b *testing.B, name string) {
	e.create(b, `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, name)
	e.create(b, `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: edit, namespace: %s},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit},
		subjects: [{kind: ServiceAccount, name: %[1]s, namespace: %s}]}`, name, namespace)
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}

func names(prefix string, count int) []string {
	var names []string
	for i := range count {
		names = append(names, fmt.Sprintf("%s-%d", prefix, i))
	}
	return names
}
