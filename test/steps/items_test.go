package steps

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

// awaitCounts reconciles the Tenant, which must be Ready with those counts.
func (s *scene) awaitCounts(namespaces, copies int) {
	s.Helper()
	s.awaitReady(s.owner)
	counts := s.owner.GetReplicationStatus()
	require.NotNil(s, counts.Namespaces)
	require.Equal(s, []int{namespaces, copies}, []int{int(*counts.Namespaces), int(*counts.Copies)})
}

func TestBadItemsNameTheirCauseAndPruneNothing(t *testing.T) {
	s := parallel(t)
	s.Namespace("one")
	s.Set(s.owner, `{owners: [{kind: User, name: alice}],
  additionalResources: {items: [{apiVersion: v1, kind: Secret, stringData: {password: TENANT in the spec}}]}}`)
	s.awaitCounts(1, 2)
	good := &corev1.Secret{ObjectMeta: s.In("one", s.Tenant)}
	for _, bad := range []struct{ resources, says string }{
		{`items: [5]`, "items[0]: it must be an object"},
		{
			`items: ["kind: Secret\nstringData:\n  password: TENANT in the spec: x"]`,
			"items[0]: document 1: it is not valid YAML: line 3: mapping values are not allowed",
		},
		{
			`items: [{apiVersion: v1, kind: Secret, metadata: {name: renamed}, dta: {}}]`,
			"/renamed does not fit the schema",
		},
		{`items: [{apiVersion: v1, kind: Binding}]`, "the kind Binding cannot be listed"},
		{`items: [{kind: Secret}]`, "items[0]: apiVersion must be set"},
		{`items: [{apiVersion: v1, kind: Namespace}]`, "a Namespace is cluster-scoped"},
		{
			`items: [{apiVersion: v1, kind: Secret, dta: {password: TENANT in the spec}}]`,
			".dta: field not declared in schema",
		},
		{`items: [{apiVersion: v1, kind: Secret, data: [TENANT in the spec]}]`, ".data: expected map"},
		{
			`items: [{apiVersion: v1, kind: Secret, metadata: {labels: {pawl.dev/managed-as: record}}}]`,
			"pawl.dev/managed-as is Pawl's own mark",
		},
		{`items: [{apiVersion: v1, kind: Secret, metadata: {name: ../../x}}]`, "cannot be the name of an object"},
		{
			`items: [{apiVersion: v1, kind: Secret}, {apiVersion: v1, kind: Secret, type: other}]`,
			"items[1] both give Secret",
		},
		{
			`templates: [{apiVersion: v1, kind: ConfigMap, data: {a: "${nss.metadata.name}"}}]`,
			"templates[0]: data.a: undeclared reference to 'nss'",
		},
		{
			`templates: [{apiVersion: v1, kind: Secret, stringData: {a: "${ns.metadata.labels.absent}"}}]`,
			"in namespace " + s.NS("one") + ": stringData.a",
		},
	} {
		other := "templates: null"
		if strings.HasPrefix(bad.resources, "templates") {
			other = "items: null"
		}
		s.Set(s.owner, "additionalResources: {"+bad.resources+", "+other+"}")
		assert.Contains(t, s.await(s.owner, "InvalidItem"), bad.says)
		require.True(t, s.Exists(good), bad.resources)
		assert.Equal(t, s.Tenant+" in the spec", string(good.Data["password"]))
	}
	t.Log("a role is taken away even so")
	s.Set(s.owner, `{owners: null, additionalResources: {items: [5]}}`)
	s.await(s.owner, "InvalidItem")
	assert.Empty(t, s.Grants("one"))

	s.Set(s.owner, `additionalResources: {namespaceSelector: {matchLabels: {"a b": c}}}`)
	assert.Contains(t, s.await(s.owner, "InvalidSpec"), "spec.additionalResources.namespaceSelector")
	assert.True(t, s.Exists(good))
	for spec, want := range map[string]string{
		`{"resyncPeriod": "1d"}`:                                      "must be a duration",
		`{"owners": [{"kind": "ServiceAccount", "name": "bot"}]}`:     "system:serviceaccount:NAMESPACE:NAME",
		`{"additionalResources": {"copyFrom": [{"kind": "Secret"}]}}`: "set either name or selector",
	} {
		assert.ErrorContains(t, s.tryPatch(s.owner, spec), want)
	}
}

func TestImmutableChangesAreReportedOrRecreated(t *testing.T) {
	s := parallel(t)
	s.Numbered(0, 2)
	items := func(role, data string) string {
		return `additionalResources: {items: [
  {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, immutable: true, data: ` + data + `},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team},
   subjects: [{kind: Group, name: team}],
   roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ` + role + `}}]}`
	}
	s.Set(s.owner, items("edit", `{v: "1"}`))
	s.Set(s.owner, `additionalRoleBindings:
  - {clusterRoleName: view, subjects: [{kind: ServiceAccount, namespace: a, name: bot}]}
  - {clusterRoleName: view, subjects: [{kind: ServiceAccount, namespace: b, name: bot}]}`)
	s.awaitCounts(2, 8)

	s.Set(s.owner, items("view", `{v: "2"}`))
	s.awaitMessage(s.owner, "Immutable", "onImmutableChange to Recreate")
	for i := range 2 {
		assert.Equal(t, []string{"view: a/bot", "view: b/bot", "view: team"}, s.Grants(i))
		assert.Equal(t, map[string]string{"v": "1"}, s.Data(i, "c"))
	}
	s.Set(s.owner, `additionalResources: {onImmutableChange: `+string(v1alpha1.ImmutableChangeRecreate)+`}`)
	s.awaitCounts(2, 8)
	assert.Equal(t, map[string]string{"v": "2"}, s.Data(0, "c"))

	t.Log("nothing is deleted for a copy that could not be created")
	s.Set(s.owner, items("view", `{"no key": "3"}`))
	s.awaitMessage(s.owner, "KubernetesRefused", "a valid config key")
	assert.Equal(t, map[string]string{"v": "2"}, s.Data(0, "c"))
}
