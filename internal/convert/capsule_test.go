package convert

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/test/converttest"
)

func capsule(kind, metadata, rest string) string {
	return fmt.Sprintf("{apiVersion: capsule.clastix.io/v1beta2, kind: %s, metadata: {%s}, %s}", kind, metadata, rest)
}

// ownersOf returns "<name>:[<roles>]" for each owner of a Tenant.
func ownersOf(result Result, tenant string) (owners []string) {
	for _, obj := range result.Objects {
		listed, _ := obj.Object["spec"].(fields)["owners"].([]any)
		for _, owner := range listed {
			if owner := owner.(fields); obj.GetName() == tenant {
				owners = append(owners, fmt.Sprint(owner["name"], ":", owner["clusterRoles"]))
			}
		}
	}
	return owners
}

func TestEveryOwnerKeepsAccess(t *testing.T) {
	owner := func(name, metadata, roles string) string {
		return capsule("TenantOwner", "name: "+name+", "+metadata, "spec: {kind: User, name: "+name+", "+roles+"}")
	}
	result := convertAll(t,
		capsule("Tenant", "name: oil", `spec: {owners: [{kind: User, name: alice, clusterRoles: [view]}],
			permissions: {matchOwners: [{matchLabels: {team: a}}, {matchExpressions: [{key: on-call, operator: Exists}]}]}},
			status: {owners: [{kind: Group, name: in-status, clusterRoles: [edit]}]}`),
		owner("alice", "labels: {team: a}", "clusterRoles: [view, edit]"),
		owner("bob", "labels: {on-call: ''}", ""),
		owner("carol", "labels: {projectcapsule.dev/tenant: oil}", "clusterRoles: [deleter]"),
		owner("stranger", "labels: {team: b, projectcapsule.dev/tenant: gas}", ""),
		capsule("CapsuleConfiguration", "name: default",
			"spec: {administrators: [{kind: User, name: root}], rbac: {deleter: deleter}, forceTenantPrefix: false}"),
	)
	assert.Equal(t, []string{
		"alice:[view edit]", "in-status:[edit]", "bob:[admin pawl:namespace-deleter]", "carol:[pawl:namespace-deleter]",
		"root:[pawl:namespace-deleter]",
	}, ownersOf(result, "oil"))
	assert.Zero(t, result.Count(Lost), result.Findings)
}

func TestOwnerOfCapsulesOwnSampleKeepsAccess(t *testing.T) {
	result, err := Convert(converttest.Upstream(t, "capsule/samples/*"), options(t))
	require.NoError(t, err)
	assert.Equal(t, []string{"alice:[admin pawl:namespace-deleter]"}, ownersOf(result, "solar"))
	assert.NotContains(t, encoded(t, result.Objects), capsuleDeleter)
}

func TestOwnersThatCannotBeKnownAreALoss(t *testing.T) {
	for _, spec := range []string{
		"permissions: {matchOwners: [{matchLabels: {team: a}}]}",
		"rules: [{permissions: {promotions: [{clusterRoles: [view]}]}}]",
	} {
		for metadata, lost := range map[string]int{"name: in-a-file": 1, "name: stored, uid: a": 0} {
			assert.Equal(t, lost, convertAll(t, capsule("Tenant", metadata, "spec: {"+spec+"}")).Count(Lost), spec)
		}
	}
	narrow := capsule("Tenant", "name: old, annotations: {clusterrolenames.capsule.clastix.io/user.alice: view}",
		"spec: {owners: [{kind: User, name: alice}]}")
	result, err := Convert(parse(t, strings.Replace(narrow, "v1beta2", "v1beta1", 1)), options(t))
	require.NoError(t, err)
	assert.Empty(t, result.Objects, "she would become an admin")
}

func TestNobodyIsBoundToARoleThatGoesWithCapsule(t *testing.T) {
	for role, successors := range map[string]int{capsuleDeleter: 6, capsuleProvisioner: 0} {
		binding := "{clusterRoleName: " + role + ", subjects: [{kind: User, name: a}]}"
		result := convertAll(
			t,
			capsule("Tenant", "name: oil, uid: a", `spec: {owners: [{kind: User, name: a, clusterRoles: [`+role+`]}],
				additionalRoleBindings: [`+binding+`], rules: [{permissions: {bindings: [`+binding+`]}},
				{namespaceSelector: {matchLabels: {a: b}}, permissions: {bindings: [`+binding+`]}}]},
				status: {promotions: [{kind: ServiceAccount, name: "system:serviceaccount:a:b", targets: [a], clusterRoles: [`+role+`]}]}`),
			capsule(
				"GlobalTenantResource",
				"name: g",
				`spec: {resources: [{rawItems: [{apiVersion: rbac.authorization.k8s.io/v1,
				kind: RoleBinding, metadata: {name: b}, roleRef: {kind: ClusterRole, name: `+role+`}}]}]}`,
			),
		)
		output := encoded(t, result.Objects)
		assert.NotContains(t, output, role)
		assert.Equal(t, successors, strings.Count(output, pawlDeleter), output)
		assert.Equal(t, successors == 0, result.Count(Lost) > 0, result.Findings)
	}
	installed, err := deploy.Manifests(group.All())
	require.NoError(t, err)
	assert.Contains(t, encoded(t, installed), `"name":"`+pawlDeleter+`"`)
}

func TestPromotedAccountKeepsItsRolesInItsNamespacesOnly(t *testing.T) {
	result := convertAll(t, capsule("Tenant", "name: oil, uid: a", `
		spec: {rules: [{namespaceSelector: {matchLabels: {a: b}}, permissions: {promotions: [{clusterRoles: [edit]}],
			bindings: [{clusterRoleName: view, subjects: [{kind: User, name: a}]}]}}]},
		status: {promotions: [{kind: ServiceAccount, name: "system:serviceaccount:oil-ci:bot", targets: [oil-web], clusterRoles: [edit]}]}`))
	require.Len(t, result.Objects, 2)
	assert.Equal(t, map[string]string{"kubernetes.io/metadata.name": "oil"}, result.Objects[0].GetLabels())
	assert.JSONEq(t, `{"tenantSelector": {"matchLabels": {"kubernetes.io/metadata.name": "oil"}}, "clusterRoles": {
		"namespaceSelector": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["oil-web"]}]},
		"items": [{"name": "edit", "subjects": [{"kind": "ServiceAccount", "namespace": "oil-ci", "name": "bot"}]}]}}`,
		encoded(t, result.Objects[1].Object["spec"]))
	assert.Zero(t, result.Count(Lost), result.Findings)
}

func TestConfigurationOfCapsuleIsALossOnlyIfItRestricts(t *testing.T) {
	resource := capsule("TenantResource", "name: r, namespace: a", "spec: {resources: []}")
	for spec, lost := range map[string]int{"": 0, "forceTenantPrefix: true": 1, "protectedNamespaceRegex: kube-.*": 1} {
		result := convertAll(t, resource, capsule("CapsuleConfiguration", "name: default",
			"spec: {impersonation: {tenantDefaultServiceAccount: copier}, "+spec+"}"))
		assert.Equal(t, lost, result.Count(Lost), spec)
		assert.Contains(t, encoded(t, result.Objects), `"serviceAccount":{"name":"copier"}`)
	}
}
