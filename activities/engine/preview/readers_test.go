package preview

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/kinds"
)

const liveObjects = `
{kind: Tenant, metadata: {name: acme}, spec: {}}
{kind: Tenant, metadata: {name: other}, spec: {}}
{kind: Cluster, metadata: {name: prod}, spec: {tenantRef: {name: acme}, gitRepoTemplate: {apiSecretRef: {name: git}}}}
{kind: Namespace, metadata: {name: a, labels: {pawl.dev/tenant: acme}}}
{kind: Secret, metadata: {name: shared, namespace: pawl-system, labels: {shared: "yes"}}}
{kind: GlobalTenantResource, metadata: {name: all}, spec: {additionalResources: {copyFrom: [PICK]}}}`

func parseObjects(t *testing.T, lines string) (objects []*unstructured.Unstructured) {
	lines = strings.ReplaceAll(lines, "PICK", `{kind: Secret, selector: {matchLabels: {shared: "yes"}}}`)
	for line := range strings.SplitSeq(strings.TrimSpace(lines), "\n") {
		obj := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(line), &obj.Object))
		obj.SetAPIVersion("v1")
		if isOwn(obj.GetKind()) {
			obj.SetAPIVersion("pawl.dev/v1alpha1")
		}
		objects = append(objects, obj)
	}
	return objects
}

// The cluster has no client here, so a read of any other kind than Pawl's own and namespaces would panic.
func TestPlanWakesTheReadersOfWhatChanges(t *testing.T) {
	const secret = "{kind: Secret, metadata: {name: git, namespace: pawl-system}}\n"
	for edits, want := range map[string][]string{
		secret: {"cluster/prod: it reads Secret pawl-system/git"},
		"{kind: Secret, metadata: {name: shared, namespace: pawl-system}}": {
			"globaltenantresource/all: it reads Secret pawl-system/shared",
		},
		secret + "{kind: Tenant, metadata: {name: acme}, spec: {gitRepoRevision: v2}}": {
			"cluster/prod: it inherits from Tenant acme",
		},
		"{kind: Tenant, metadata: {name: acme}, spec: {displayName: Acme}}\n" + secret: {
			"cluster/prod: it reads Secret pawl-system/git",
		},
		"{kind: Tenant, metadata: {name: other, labels: {tier: gold}}, spec: {}}": {
			"tenantreplication/other: it may reach the namespaces of Tenant other",
			"globaltenantresource/all: it may reach the namespaces of Tenant other",
		},
		secret + "{kind: Namespace, metadata: {name: b, labels: {pawl.dev/tenant: acme}}}": {
			"cluster/prod: it reads Secret pawl-system/git",
			"tenantreplication/acme: it reads Namespace b",
			"globaltenantresource/all: it reads Namespace b",
		},
		"{kind: Namespace, metadata: {name: stray}}": nil,
		"{kind: Cluster, metadata: {name: new}, spec: {tenantRef: {name: other}}}": {
			"tenant/other: its Clusters change",
		},
	} {
		s := settings.Default()
		s.Groups = group.Set{group.Onboarding, group.Replication}
		c := newLiveCluster(&Activities{Settings: s})
		for _, k := range kinds.All {
			c.lists[k.Name] = []metav1.Object{}
		}
		for _, obj := range parseObjects(t, liveObjects) {
			c.lists[obj.GetKind()], c.before[storedRef(obj)] = append(c.lists[obj.GetKind()], asStored(obj)), obj
		}
		var causes []object.Ref
		changes := map[object.Ref]*unstructured.Unstructured{}
		for _, obj := range parseObjects(t, edits) {
			causes, changes[storedRef(obj)] = append(causes, storedRef(obj)), obj
		}

		var r readers
		find := func(causes []object.Ref) (woken []string) {
			for _, w := range r.find(c.store(t.Context(), changes, false), c.store(t.Context(), changes, true), causes) {
				woken = append(woken, w.ref.ID()+": "+w.because)
			}
			return woken
		}
		assert.Equal(t, want, find(causes), edits)
		assert.Empty(t, find(nil), "the same change wakes nobody twice")
	}
}
