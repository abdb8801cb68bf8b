package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

func TestTenantFillsItsNamespacesAndFollowsItsSpec(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.awaitCounts(e.owner, 0, 0)
	one, _ := e.namespace("one", "tier", "one"), e.namespace("two")
	pull := secret(e.name("pull"))
	pull.StringData = map[string]string{"token": "a pull secret of " + e.tenant}
	pull.Annotations = map[string]string{"argocd.argoproj.io/tracking-id": "theirs", "note": "kept"}
	e.create(pull)
	const verbatim, documents = `{apiVersion: v1, kind: ConfigMap, data: {text: "${x} {{x}} \x7f\x85\u2028"}}`,
		`"\uFEFFapiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a}\r\n--- # next\r\napiVersion: v1\r\nkind: Secret\r\nstringData: {password: in the spec of TENANT}\r\n"`
	e.set(e.owner, fmt.Sprintf(`
owners: [{kind: User, name: alice}, {kind: ServiceAccount, name: "system:serviceaccount:ci:bot", clusterRoles: [view]}]
additionalRoleBindings: [{clusterRoleName: view, subjects: [{kind: Group, name: auditors}]}]
clusterRoles:
  namespaceSelector: {matchLabels: {tier: one}}
  items: [{name: edit, subjects: [{kind: Group, name: developers}]}]
additionalResources:
  namespaceSelector: {matchLabels: {tier: one}}
  items: [%s, %s]
  templates: [{apiVersion: v1, kind: ConfigMap, metadata: {name: "for-${ns.metadata.name}"}, data: {tenant: "${tenant.metadata.name}", tier: "${ns.metadata.labels.tier}"}}]
  copyFrom: [{kind: Secret, name: %s}]`, verbatim, documents, pull.Name))
	e.awaitCounts(e.owner, 2, 12)
	assert.Equal(t, []string{"admin: alice", "edit: developers", "view: auditors", "view: ci/bot"}, e.grants("one"))
	assert.Equal(t, []string{"admin: alice", "view: auditors", "view: ci/bot"}, e.grants("two"))
	assert.Equal(t, map[string]string{"text": "${x} {{x}} \x7f\u0085\u2028"}, e.data("one", e.tenant))
	assert.Equal(t, map[string]string{"tenant": e.tenant, "tier": "one"}, e.data("one", "for-"+one.Name))
	assert.Nil(t, e.data("two", e.tenant))
	assert.Regexp(t, e.tenant+` +0 +2 +True`, e.must("kubectl", "get", "tenant", e.tenant))

	t.Log("an edit of the source follows")
	copied := &corev1.Secret{ObjectMeta: e.in("one", pull.Name)}
	e.patch(pull, `{"stringData": {"token": "a renewed secret of %s"}}`, e.tenant)
	e.eventually(func(t *assert.CollectT) {
		require.True(t, e.exists(copied))
		require.Equal(t, pull.Data, copied.Data)
	})
	assert.NotContains(t, copied.Annotations, "argocd.argoproj.io/tracking-id")
	assert.Equal(t, "kept", copied.Annotations["note"])

	t.Log("reordering changes nothing, and a missing source prunes nothing")
	assert.Empty(t, e.writesDuring(func() {
		e.set(e.owner, fmt.Sprintf(`additionalResources: {items: [%s, %s]}`, documents, verbatim))
		e.awaitCounts(e.owner, 2, 12)
		e.delete(pull)
		e.awaitMessage(e.owner, "SourceNotFound", "copyFrom[0]: Secret pawl-system/"+pull.Name+" does not exist")
	}))

	t.Log("copies go with their item, and when a namespace stops matching")
	e.set(e.owner, `additionalResources: {copyFrom: null}`)
	e.awaitGone(copied)
	e.patch(one, `{"metadata": {"labels": {"tier": "two"}}}`)
	e.awaitCounts(e.owner, 2, 6)
	assert.Empty(t, e.configMapsOf(e.owner))
	e.patch(one, `{"metadata": {"labels": {%q: null}}}`, v1alpha1.LabelTenant)
	e.awaitCounts(e.owner, 1, 3)
	assert.Empty(t, e.grants("one"))
}

func TestOnlyOwnersChangeANamespacesTenant(t *testing.T) {
	e := withNamespaces(parallel(t))
	other := withNamespaces(alone(t))
	e.set(e.owner, `owners: [{kind: User, name: TENANT-owner}]`)
	e.namespace("ours")
	other.namespace("theirs")
	e.awaitCounts(e.owner, 1, 1)
	e.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: TENANT},
  rules: [{apiGroups: [""], resources: [namespaces, namespaces/status, namespaces/finalize], verbs: ["*"]}]}`)
	e.must("kubectl", "create", "clusterrolebinding", e.tenant, "--clusterrole="+e.tenant, "--user="+e.ns("owner"),
		"--user="+e.ns("stranger"))

	label := func(user, name, tenant, subresource string) outcome {
		body := fmt.Sprintf(
			`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q, "labels": {"note": %q, "pawl.dev/tenant": %q}}}`,
			name,
			user,
			tenant,
		)
		if tenant == "" {
			body = fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, name)
		}
		if subresource == "create" {
			return e.kubectl(body, "--as="+e.ns(user), "create", "-f", "-")
		}
		return e.kubectl(body, "--as="+e.ns(user), "replace", "--validate=false", "--raw",
			"/api/v1/namespaces/"+name+subresource, "-f", "-")
	}
	e.eventually(func(t *assert.CollectT) { require.Empty(t, label("stranger", e.ns("free"), "", "create").stderr) })
	assert.Contains(t, label("stranger", e.ns("new"), e.tenant, "create").stderr,
		"adding a namespace to Tenant "+e.tenant+" takes the verb join")
	for _, subresource := range []string{"", "/status", "/finalize"} {
		assert.Contains(t, label("stranger", e.ns("free"), e.tenant, subresource).stderr, "adding a namespace",
			subresource)
		assert.Contains(t, label("owner", e.ns("free"), e.tenant, subresource).stderr, "takes an administrator",
			subresource)
		assert.Contains(t, label("stranger", e.ns("ours"), "", subresource).stderr, "taking a namespace out",
			subresource)
		assert.Contains(t, label("owner", e.ns("ours"), other.tenant, subresource).stderr,
			"adding a namespace to Tenant "+other.tenant, subresource)
		assert.Contains(t, label("owner", other.ns("theirs"), e.tenant, subresource).stderr,
			"out of Tenant "+other.tenant, subresource)
	}
	assert.Empty(t, label("stranger", e.ns("ours"), e.tenant, "").stderr, "other labels take no such right")
	assert.Empty(t, label("owner", e.ns("new"), e.tenant, "create").stderr)
	e.awaitCounts(e.owner, 2, 2)

	t.Log("an owner of both Tenants moves a namespace between them")
	other.set(other.owner, `owners: [{kind: User, name: `+e.ns("owner")+`}]`)
	e.eventually(func(t *assert.CollectT) { require.Empty(t, label("owner", e.ns("new"), other.tenant, "").stderr) })
	assert.Empty(t, label("owner", e.ns("new"), e.tenant, "").stderr)

	t.Log("a system namespace belongs to no Tenant, whoever labels it")
	system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-public"}}
	e.patch(system, `{"metadata": {"labels": {%q: %q}}}`, v1alpha1.LabelTenant, e.tenant)
	e.letTriggerCatchUp()
	e.awaitCounts(e.owner, 2, 2)
	assert.NotContains(t, e.must("kubectl", "get", "rolebindings", "-n", system.Name), "pawl:")

	e.set(e.owner, `owners: null`)
	e.awaitCounts(e.owner, 2, 0)
	e.eventually(func(t *assert.CollectT) {
		require.Contains(t, label("owner", e.ns("free"), e.tenant, "").stderr, "adding a namespace")
	})
}

func TestPawlFollowsAnotherLabel(t *testing.T) {
	e := withNamespaces(alone(t))
	const label = "capsule.clastix.io/tenant"
	e.namespace("pawls")
	e.namespace("capsules", v1alpha1.LabelTenant, "", label, e.tenant)
	e.namespace("protected", v1alpha1.LabelTenant, "", label, e.tenant)
	e.set(e.owner, `owners: [{kind: User, name: alice}]`)
	e.awaitCounts(e.owner, 1, 1)
	e.restartPawl(
		stack.PawlProcess{Args: []string{"--tenant-label=" + label, "--protected-namespaces=" + e.ns("protected")}})
	e.eventually(func(t *assert.CollectT) {
		require.Equal(t, [][]string{nil, {"admin: alice"}, nil},
			[][]string{e.grants("pawls"), e.grants("capsules"), e.grants("protected")})
	})
}

const denyAll = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}, ingress: []}}`

func TestPruningTakesOnlyOurCopies(t *testing.T) {
	e := withNamespaces(alone(t))
	e.namespace("one")
	e.namespace("two")
	beside, clash := &networkingv1.NetworkPolicy{
		ObjectMeta: e.in("one", "mine"),
	}, &networkingv1.NetworkPolicy{
		ObjectMeta: e.in("two", "deny"),
	}
	e.create(beside)
	e.create(clash)
	e.set(e.owner, `additionalResources: {items: [`+denyAll+`]}`)
	e.awaitMessage(e.owner, "Conflict", "NetworkPolicy "+e.ns("two")+"/deny exists and is not ours")
	ours := &networkingv1.NetworkPolicy{ObjectMeta: e.in("one", "deny")}
	require.True(t, e.exists(ours))
	clone := ours.DeepCopy()
	clone.Name, clone.ResourceVersion = "cloned-with-all-its-marks", ""
	e.create(clone)

	e.restartPawl(stack.PawlProcess{})
	e.set(e.owner, `additionalResources: null`)
	e.awaitCounts(e.owner, 2, 0)
	assert.False(t, e.exists(ours))
	for _, theirs := range []*networkingv1.NetworkPolicy{beside, clash, clone} {
		version := theirs.ResourceVersion
		require.True(t, e.exists(theirs), theirs.Name)
		assert.Equal(t, version, theirs.ResourceVersion)
	}
}

func TestClashEndsByDeletionOrAdoption(t *testing.T) {
	e := withNamespaces(parallel(t))
	for _, stem := range []string{"deleted", "adopted"} {
		e.namespace(stem)
		e.create(&corev1.ConfigMap{ObjectMeta: e.in(stem, "shared"), Data: map[string]string{"theirs": "1"}})
	}
	e.set(
		e.owner,
		`additionalResources: {items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {ours: "1"}}]}`,
	)
	e.awaitMessage(e.owner, "Conflict", "(1 of 2 problems)")
	assert.Regexp(t, `(Problem: +ConfigMap \S+ exists.*\n){2}`, e.must("pawl", "describe", "tenant/"+e.tenant))
	e.delete(&corev1.ConfigMap{ObjectMeta: e.in("deleted", "shared")})
	e.awaitData("deleted", "shared", map[string]string{"ours": "1"})

	e.set(e.owner, `creationPolicy: Adopt`)
	e.awaitCounts(e.owner, 2, 2)
	stripped := &corev1.ConfigMap{ObjectMeta: e.in("adopted", "shared")}
	e.patch(stripped, `{"metadata": {"labels": null, "annotations": null}}`)
	e.eventually(func(t *assert.CollectT) { require.True(t, e.exists(stripped) && len(stripped.Labels) > 0) })
	e.set(e.owner, `{creationPolicy: Create, additionalResources: null}`)
	e.awaitCounts(e.owner, 2, 0)
	assert.Nil(t, e.data("deleted", "shared"))
	released := &corev1.ConfigMap{ObjectMeta: e.in("adopted", "shared")}
	require.True(t, e.exists(released))
	assert.Equal(t, map[string]string{"theirs": "1", "ours": "1"}, released.Data)
	assert.Empty(t, released.Labels)
	assert.Empty(t, released.Annotations)

	e.set(e.owner, `additionalResources: {items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}]}`)
	e.awaitMessage(e.owner, "Conflict", e.ns("adopted"))
}

func TestCopyMovesFromOneOwnerToAnother(t *testing.T) {
	e := withNamespaces(alone(t))
	e.numbered(0, 2)
	e.set(e.owner, versioned(1))
	e.awaitCounts(e.owner, 2, 2)
	global := &v1alpha1.GlobalTenantResource{ObjectMeta: metav1.ObjectMeta{Name: e.name("global")}}
	e.createWith(global, "tenantSelector: {matchLabels: {scene: TENANT}}\n"+versioned(2))
	e.awaitMessage(global, "Conflict", "belongs to tenant/"+e.tenant)
	e.set(e.owner, `additionalResources: null`)
	e.awaitCounts(global, 2, 2)

	t.Log("what was in the way goes while Pawl is down")
	e.set(global, `deletionPolicy: Retain`)
	e.deleteAndWait(global)
	e.set(e.owner, versioned(3))
	e.await(e.owner, "Conflict")
	e.kill(stack.Pawl)
	e.delete(&corev1.ConfigMap{ObjectMeta: e.in(0, "c")})
	e.revive()
	e.awaitData(0, "c", map[string]string{"version": "3"})
}

func TestLosingTheTenantDestroysNoWorkload(t *testing.T) {
	e := withNamespaces(parallel(t))
	ns := e.namespace("one")
	e.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: TENANT-one, name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	const spec = `{owners: [{kind: User, name: alice}], additionalResources: {items: [{apiVersion: v1, kind: ConfigMap}]}}`
	e.set(e.owner, spec)
	for _, policy := range []string{"Archive", "Retain"} {
		e.set(e.owner, "deletionPolicy: "+policy)
		e.awaitCounts(e.owner, 1, 2)
		e.deleteAndWait(e.owner)
		assert.Equal(t, policy == "Retain", len(e.configMapsOf(e.owner)) == 1 && len(e.grants("one")) == 1)
		assert.NotContains(t, e.must("kubectl", "get", "clusterroles,configmaps", "-n", namespace, "-o=name")+"\n",
			e.tenant+"\n")

		writes := e.writesDuring(func() {
			*e.owner = v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: e.tenant}}
			e.createWith(e.owner, spec)
			e.awaitCounts(e.owner, 1, 2)
		})
		assert.Len(t, writes, map[string]int{"Archive": 2, "Retain": 0}[policy])
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: e.in("one", "data")}
	assert.True(t, e.exists(ns) && ns.DeletionTimestamp == nil && e.exists(claim) && claim.DeletionTimestamp == nil)
}

func TestGlobalResourceFollowsTheTenantsLabels(t *testing.T) {
	e := withNamespaces(parallel(t))
	other := withNamespaces(alone(t))
	e.namespace("one")
	other.namespace("one")
	for _, name := range []string{"a", "b"} {
		e.create(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: e.ns("one"),
				Name:      name,
				Labels:    map[string]string{"share": "yes"},
			},
			Data: map[string]string{"from": name},
		})
	}
	global := &v1alpha1.GlobalTenantResource{ObjectMeta: metav1.ObjectMeta{Name: e.name("global")}}
	e.createWith(global, `
tenantSelector: {matchLabels: {scene: TENANT}}
additionalResources:
  templates: [{apiVersion: v1, kind: ConfigMap, data: {plan: "${tenant.metadata.labels[?'plan'].orValue('free')}"}}]
  copyFrom: [{kind: ConfigMap, namespace: TENANT-one, selector: {matchLabels: {share: "yes"}}}]`)
	e.awaitCounts(global, 1, 1)
	e.patch(other.owner, `{"metadata": {"labels": {"scene": %q, "plan": "gold"}}}`, e.tenant)
	e.awaitCounts(global, 2, 4)
	other.awaitData("one", global.Name, map[string]string{"plan": "gold"})
	other.awaitData("one", "b", map[string]string{"from": "b"})

	e.patch(&corev1.ConfigMap{ObjectMeta: e.in("one", "b")}, `{"metadata": {"labels": null}}`)
	e.awaitCounts(global, 2, 3)
	e.deleteAndWait(other.owner)
	e.awaitCounts(global, 1, 1)
	e.deleteAndWait(global)
	assert.Empty(t, e.configMapsOf(global))
	assert.NotNil(t, e.data("one", "a"))
}
