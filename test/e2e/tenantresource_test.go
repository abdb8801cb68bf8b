package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/test/stack"
)

func TestTenantResourceActsAsItsAccountInItsTenant(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Namespace("home")
	leaving := e.Namespace("one")
	e.Set(
		e.owner,
		`owners: [{kind: User, name: alice}, {kind: ServiceAccount, name: "system:serviceaccount:TENANT-home:replicator"}]`,
	)
	e.awaitCounts(e.owner, 2, 4)
	e.Create(&corev1.ConfigMap{ObjectMeta: e.In("home", "settings"), Data: map[string]string{"a": "1"}})
	r := &v1alpha1.TenantResource{ObjectMeta: e.In("home", "shared")}
	writes := e.writesDuring(func() {
		e.eventually(func(t *assert.CollectT) {
			require.Empty(t,
				e.kubectl(
					`{apiVersion: pawl.dev/v1alpha1, kind: TenantResource, metadata: {namespace: TENANT-home, name: shared}, spec: {
  serviceAccount: {name: replicator}, additionalResources: {copyFrom: [{kind: ConfigMap, name: settings}]},
  clusterRoles: {items: [{name: view, subjects: [{kind: Group, name: guests}]}]}}}`,
					"--as=alice",
					"apply",
					"-f",
					"-",
				).stderr)
		})
		e.awaitCounts(r, 2, 3)
	})
	require.Len(t, writes, 3)
	for _, write := range writes {
		assert.Equal(t, "system:serviceaccount:"+e.NS("home")+":replicator", write.As)
	}
	assert.Contains(t, e.must("pawl", "runs", "--tenant", e.Tenant), "tenantresource/"+e.NS("home")+"/shared")

	t.Log("the account's rights come before its copies, and go after them")
	e.Namespace("two")
	e.awaitData("two", "settings", map[string]string{"a": "1"})
	e.Patch(leaving, `{"metadata": {"labels": {%q: null}}}`, v1alpha1.LabelTenant)
	e.eventually(func(t *assert.CollectT) { require.Empty(t, e.Grants("one")) })
	e.eventually(func(t *assert.CollectT) { require.Nil(t, e.Data("one", "settings")) })
	e.awaitCounts(r, 2, 3)

	t.Log("a teardown without rights says so, and offers a way out")
	e.Set(e.owner, `owners: null`)
	e.awaitCounts(e.owner, 2, 0)
	e.Delete(r)
	e.awaitMessage(r, "KubernetesDenied", "To leave the copies, set spec.deletionPolicy to Retain")
	e.Set(r, `deletionPolicy: Retain`)
	e.awaitGone(r)
	assert.NotNil(t, e.Data("two", "settings"))
}

func TestTenantResourceBorrowsNoRights(t *testing.T) {
	e := withNamespaces(parallel(t))
	other := withNamespaces(alone(t))
	e.Namespace("home")
	e.Namespace("closed")
	other.Namespace("theirs")
	e.Patch(e.owner, `{"metadata": {"annotations": {"contract": "private"}}}`)
	e.must("kubectl", "create", "rolebinding", "admin", "-n", e.NS("home"), "--clusterrole=admin",
		"--serviceaccount="+e.NS("home")+":default")
	// Even a right outside the Tenant does not carry a TenantResource there.
	e.must("kubectl", "create", "rolebinding", "admin", "-n", other.NS("theirs"), "--clusterrole=admin",
		"--serviceaccount="+e.NS("home")+":default")
	for _, where := range []metav1.ObjectMeta{e.In("closed", "private"), other.In("theirs", "private")} {
		e.Create(&corev1.Secret{
			ObjectMeta: where,
			StringData: map[string]string{"password": "the secret of " + where.Namespace},
		})
	}
	const account, atHome = "system:serviceaccount:TENANT-home:default", `namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: TENANT-home}}, `
	for i, c := range []struct{ resources, reason, message string }{
		{`items: [{apiVersion: v1, kind: ConfigMap}]`, "KubernetesDenied", account + " may not write ConfigMap TENANT-closed/"},
		{atHome + `items: [{apiVersion: v1, kind: ResourceQuota}]`, "KubernetesDenied", account + " may not write ResourceQuota"},
		{atHome + `copyFrom: [{kind: Secret, namespace: TENANT-closed, name: private}]`, "KubernetesDenied", account + " may not read Secret"},
		{atHome + `copyFrom: [{kind: Secret, namespace: TENANT-closed, selector: {}}]`, "KubernetesDenied", account + " may not list Secret"},
		{atHome + `copyFrom: [{kind: Secret, namespace: ` + other.NS("theirs") + `, name: private}]`, "InvalidItem", "is no namespace of Tenant TENANT"},
		{atHome + `copyFrom: [{kind: Secret, namespace: pawl-system, name: gitea}]`, "InvalidItem", "is no namespace of Tenant TENANT"},
		{atHome + `copyFrom: [{apiVersion: pawl.dev/v1alpha1, kind: Tenant, name: TENANT}]`, "InvalidItem", "a Tenant is cluster-scoped"},
		{atHome + `items: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding}]`, "InvalidItem", "a ClusterRoleBinding is cluster-scoped"},
		{atHome + `templates: [{apiVersion: v1, kind: "${'Name' + 'space'}"}]`, "InvalidItem", "holds no expression"},
		{atHome + `templates: [{apiVersion: v1, kind: ConfigMap, data: {a: "${tenant.metadata.annotations.contract}"}}]`, "InvalidItem", "no such key: contract"},
		{atHome + `items: [{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, subjects: [{kind: User, name: me}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}}]`, "KubernetesDenied", "is attempting to grant RBAC permissions not currently held"},
	} {
		r := e.resource("home", fmt.Sprint("try-", i), "additionalResources: {"+c.resources+"}")
		e.awaitMessage(r, c.reason, e.Expand(c.message))
		e.deleteAndWait(r)
	}
	elsewhere := e.resource("home", "elsewhere",
		`additionalResources: {`+atHome+`items: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: `+other.NS(
			"theirs")+`}}]}`)
	e.awaitCounts(elsewhere, 2, 1)
	assert.Equal(t, e.NS("home")+" ConfigMap elsewhere\n",
		e.must("kubectl", "get", "configmaps,secrets,rolebindings,resourcequotas", "-n", e.NS("home"), "-l",
			v1alpha1.LabelManaged,
			`-o=jsonpath={range .items[*]}{.metadata.namespace} {.kind} {.metadata.name}{"\n"}{end}`))
	assert.Len(t, e.configMapsOf(elsewhere), 1)
	for _, write := range e.writesByPawl("") {
		if write.Namespace == e.NS("closed") || write.Namespace == other.NS("theirs") {
			assert.Equal(t, []string{e.NS("closed"), e.Expand(account)}, []string{write.Namespace, write.As})
		}
	}
}

func TestOnlyProvenCopiesArePrunedOutsideTheTenant(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Namespace("home")
	leaving, forged := e.Namespace("leaving"), e.Namespace("forged", v1alpha1.LabelTenant, "")
	e.Set(e.owner, `owners: [{kind: ServiceAccount, name: "system:serviceaccount:TENANT-home:default"}]`)
	r := e.resource("home", "r", versioned(1))
	e.awaitCounts(r, 2, 2)
	forgery := &corev1.ConfigMap{ObjectMeta: e.In("home", "c")}
	require.True(t, e.Exists(forgery))
	forgery.ObjectMeta = metav1.ObjectMeta{
		Namespace:   forged.Name,
		Name:        "c",
		Labels:      forgery.Labels,
		Annotations: forgery.Annotations,
	}
	forgery.Annotations[v1alpha1.AnnotationStamp] = text.Hash(forged.Name, "c") + ".0.0"
	e.Create(forgery)

	e.kill(stack.Pawl)
	e.Patch(leaving, `{"metadata": {"labels": {%q: null}}}`, v1alpha1.LabelTenant)
	e.must("kubectl", "delete", "rolebindings", "--all", "-n", leaving.Name)
	e.revive()
	e.awaitCounts(r, 1, 1)
	assert.Nil(t, e.Data("leaving", "c"))
	e.deleteAndWait(r)
	assert.True(t, e.Exists(forgery))
}

func TestTenantResourceNeedsATenant(t *testing.T) {
	e := withNamespaces(parallel(t))
	home := e.Namespace("home", v1alpha1.LabelTenant, "")
	r := e.resource("home", "r", `{}`)
	e.awaitMessage(r, "NoTenant", "belongs to no Tenant")
	late := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: e.Uniq("late")}}
	e.Patch(home, `{"metadata": {"labels": {%q: %q}}}`, v1alpha1.LabelTenant, late.Name)
	e.await(r, "WaitingForTenant")
	e.Create(late)
	e.awaitCounts(r, 1, 0)
}
