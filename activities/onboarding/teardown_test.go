package onboarding

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// leftovers is a Kubernetes with one Tenant, no record, and Secrets by their owners.
type leftovers struct {
	tenant  *v1alpha1.Tenant
	mu      sync.Mutex
	secrets map[string]object.Ref
}

func (l *leftovers) Read(context.Context, step.Target) (v1alpha1.Object, error) { return l.tenant, nil }

func (l *leftovers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	group := metav1.GroupVersionForDiscovery{
		GroupVersion: v1alpha1.GroupVersion.String(),
		Version:      v1alpha1.GroupVersion.Version,
	}
	answer := map[string]any{
		"/api":                        metav1.APIVersions{Versions: []string{"v1"}},
		"/api/v1":                     metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "secrets", Kind: "Secret", Namespaced: true}, {Name: "configmaps", Kind: "ConfigMap", Namespaced: true}}},
		"/apis":                       metav1.APIGroupList{Groups: []metav1.APIGroup{{Name: v1alpha1.GroupVersion.Group, Versions: []metav1.GroupVersionForDiscovery{group}}}},
		"/apis/" + group.GroupVersion: metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: object.TenantTemplate.Plural, Kind: object.TenantTemplate.Name}}},
	}[r.URL.Path]
	name := path.Base(r.URL.Path)
	if owner, found := l.secrets[name]; found {
		secret := &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{Namespace: "pawl-system", Name: name},
		}
		object.Mark(secret, owner, object.ManagedAsObject)
		answer = secret
		if r.Method == http.MethodDelete {
			delete(l.secrets, name)
		}
	}
	if answer == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

func TestTeardownFindsSecretsThatWereMadeBeforeTheRecordListedThem(t *testing.T) {
	in := step.Input{Target: step.Target{Ref: object.Tenant.Ref("", "t")}}
	world := &leftovers{tenant: &v1alpha1.Tenant{}, secrets: map[string]object.Ref{
		"pawl-secrets.tenant.t": in.Target.Ref,
		"t-deploy-key-ci":       in.Target.Ref,
		"t-deploy-key-taken":    object.Cluster.Ref("", "t"),
	}}
	require.NoError(t, json.Unmarshal([]byte(`{"metadata": {"name": "t", "deletionTimestamp": "2030-01-01T00:00:00Z"},
"spec": {"deletionPolicy": "Delete", "gitRepoTemplate": {"generatedDeployKeys": {"ci": {}, "taken": {}, "no/name": {}}}}}`), world.tenant))
	server := httptest.NewServer(world)
	t.Cleanup(server.Close)
	client, err := kube.New(&rest.Config{Host: server.URL, QPS: -1})
	require.NoError(t, err)
	chosen := settings.Default()
	chosen.Groups = nil // So that no Clusters are listed.
	a := Activities{NewSystems(Systems{Kube: client, Reader: world, Settings: chosen})}

	outlined, err := a.OutlineTeardown(t.Context(), in)
	require.NoError(t, err)
	assert.True(t, outlined.Output.(Outline).Secrets)
	assert.True(t, outlined.Output.(Outline).DeployKeys)
	for _, remove := range []step.Func{a.RetireSecrets, a.RemoveRepoSecrets} {
		_, err := remove(t.Context(), in)
		require.NoError(t, err)
	}
	world.mu.Lock()
	defer world.mu.Unlock()
	assert.Equal(t, []string{"t-deploy-key-taken"}, slices.Collect(maps.Keys(world.secrets)))
}
