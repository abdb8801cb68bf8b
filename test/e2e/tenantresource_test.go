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
	e.namespace("home")
	leaving := e.namespace("one")
	e.set(
		e.owner,
		`owners: [{kind: User, name: alice}, {kind: ServiceAccount, name: "system:serviceaccount:TENANT-home:replicator"}]`,
	)
	e.awaitCounts(e.owner, 2, 4)
	e.create(&corev1.ConfigMap{ObjectMeta: e.in("home", "settings"), Data: map[string]string{"a": "1"}})
	r := &v1alpha1.TenantResource{ObjectMeta: e.in("home", "shared")}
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
		assert.Equal(t, "system:serviceaccount:"+e.ns("home")+":replicator", write.As)
	}
	assert.Contains(t, e.must("pawl", "runs", "--tenant", e.tenant), "tenantresource/"+e.ns("home")+"/shared")

	t.Log("the account's rights come before its copies, and go after them")
	e.namespace("two")
	e.awaitData("two", "settings", map[string]string{"a": "1"})
	e.patch(leaving, `{"metadata": {"labels": {%q: null}}}`, v1alpha1.LabelTenant)
	e.eventually(func(t *assert.CollectT) { require.Empty(t, e.grants("one")) })
	e.eventually(func(t *assert.CollectT) { require.Nil(t, e.data("one", "settings")) })
	e.awaitCounts(r, 2, 3)

	t.Log("a teardown without rights says so, and offers a way out")
	e.set(e.owner, `owners: null`)
	e.awaitCounts(e.owner, 2, 0)
	e.delete(r)
	e.awaitMessage(r, "KubernetesDenied", "To leave the copies, set spec.deletionPolicy to Retain")
	e.set(r, `deletionPolicy: Retain`)
	e.awaitGone(r)
	assert.NotNil(t, e.data("two", "settings"))
}

func TestTenantResourceBorrowsNoRights(t *testing.T) {
	e := withNamespaces(parallel(t))
	other := withNamespaces(alone(t))
	e.namespace("home")
	e.namespace("closed")
	other.namespace("theirs")
	e.patch(e.owner, `{"metadata": {"annotations": {"contract": "private"}}}`)
	e.must("kubectl", "create", "rolebinding", "admin", "-n", e.ns("home"), "--clusterrole=admin",
		"--serviceaccount="+e.ns("home")+":default")
	// Even a right outside the Tenant does not carry a TenantResource there.
	e.must("kubectl", "create", "rolebinding", "admin", "-n", other.ns("theirs"), "--clusterrole=admin",
		"--serviceaccount="+e.ns("home")+":default")
	for _, where := range []metav1.ObjectMeta{e.in("closed", "private"), other.in("theirs", "private")} {
		e.create(&corev1.Secret{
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
		{atHome + `copyFrom: [{kind: Secret, namespace: ` + other.ns("theirs") + `, name: private}]`, "InvalidItem", "is no namespace of Tenant TENANT"},
		{atHome + `copyFrom: [{kind: Secret, namespace: pawl-system, name: gitea}]`, "InvalidItem", "is no namespace of Tenant TENANT"},
		{atHome + `copyFrom: [{apiVersion: pawl.dev/v1alpha1, kind: Tenant, name: TENANT}]`, "InvalidItem", "a Tenant is cluster-scoped"},
		{atHome + `items: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding}]`, "InvalidItem", "a ClusterRoleBinding is cluster-scoped"},
		{atHome + `templates: [{apiVersion: v1, kind: "${'Name' + 'space'}"}]`, "InvalidItem", "holds no expression"},
		{atHome + `templates: [{apiVersion: v1, kind: ConfigMap, data: {a: "${tenant.metadata.annotations.contract}"}}]`, "InvalidItem", "no such key: contract"},
		{atHome + `items: [{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, subjects: [{kind: User, name: me}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}}]`, "KubernetesDenied", "is attempting to grant RBAC permissions not currently held"},
	} {
		r := e.resource("home", fmt.Sprint("try-", i), "additionalResources: {"+c.resources+"}")
		e.awaitMessage(r, c.reason, e.expand(c.message))
		e.deleteAndWait(r)
	}
	elsewhere := e.resource("home", "elsewhere",
		`additionalResources: {`+atHome+`items: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: `+other.ns(
			"theirs")+`}}]}`)
	e.awaitCounts(elsewhere, 2, 1)
	assert.Equal(t, e.ns("home")+" ConfigMap elsewhere\n",
		e.must("kubectl", "get", "configmaps,secrets,rolebindings,resourcequotas", "-n", e.ns("home"), "-l",
			v1alpha1.LabelManaged,
			`-o=jsonpath={range .items[*]}{.metadata.namespace} {.kind} {.metadata.name}{"\n"}{end}`))
	assert.Len(t, e.configMapsOf(elsewhere), 1)
	for _, write := range e.writesByPawl("") {
		if write.Namespace == e.ns("closed") || write.Namespace == other.ns("theirs") {
			assert.Equal(t, []string{e.ns("closed"), e.expand(account)}, []string{write.Namespace, write.As})
		}
	}
}

func TestOnlyProvenCopiesArePrunedOutsideTheTenant(t *testing.T) {
	e := withNamespaces(alone(t))
	e.namespace("home")
	leaving, forged := e.namespace("leaving"), e.namespace("forged", v1alpha1.LabelTenant, "")
	e.set(e.owner, `owners: [{kind: ServiceAccount, name: "system:serviceaccount:TENANT-home:default"}]`)
	r := e.resource("home", "r", versioned(1))
	e.awaitCounts(r, 2, 2)
	forgery := &corev1.ConfigMap{ObjectMeta: e.in("home", "c")}
	require.True(t, e.exists(forgery))
	forgery.ObjectMeta = metav1.ObjectMeta{
		Namespace:   forged.Name,
		Name:        "c",
		Labels:      forgery.Labels,
		Annotations: forgery.Annotations,
	}
	forgery.Annotations[v1alpha1.AnnotationStamp] = text.Hash(forged.Name, "c") + ".0.0"
	e.create(forgery)

	e.kill(stack.Pawl)
	e.patch(leaving, `{"metadata": {"labels": {%q: null}}}`, v1alpha1.LabelTenant)
	e.must("kubectl", "delete", "rolebindings", "--all", "-n", leaving.Name)
	e.revive()
	e.awaitCounts(r, 1, 1)
	assert.Nil(t, e.data("leaving", "c"))
	e.deleteAndWait(r)
	assert.True(t, e.exists(forgery))
}

func TestTenantResourceNeedsATenant(t *testing.T) {
	e := withNamespaces(parallel(t))
	home := e.namespace("home", v1alpha1.LabelTenant, "")
	r := e.resource("home", "r", `{}`)
	e.awaitMessage(r, "NoTenant", "belongs to no Tenant")
	late := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: e.name("late")}}
	e.patch(home, `{"metadata": {"labels": {%q: %q}}}`, v1alpha1.LabelTenant, late.Name)
	e.await(r, "WaitingForTenant")
	e.create(late)
	e.awaitCounts(r, 1, 0)
}
