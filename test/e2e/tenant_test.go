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
	one, _ := e.Namespace("one", "tier", "one"), e.Namespace("two")
	pull := secret(e.Uniq("pull"))
	pull.StringData = map[string]string{"token": "a pull secret of " + e.Tenant}
	pull.Annotations = map[string]string{"argocd.argoproj.io/tracking-id": "theirs", "note": "kept"}
	e.Create(pull)
	const verbatim, documents = `{apiVersion: v1, kind: ConfigMap, data: {text: "${x} {{x}} \x7f\x85\u2028"}}`,
		`"\uFEFFapiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a}\r\n--- # next\r\napiVersion: v1\r\nkind: Secret\r\nstringData: {password: in the spec of TENANT}\r\n"`
	e.Set(e.owner, fmt.Sprintf(`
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
	assert.Equal(t, []string{"admin: alice", "edit: developers", "view: auditors", "view: ci/bot"}, e.Grants("one"))
	assert.Equal(t, []string{"admin: alice", "view: auditors", "view: ci/bot"}, e.Grants("two"))
	assert.Equal(t, map[string]string{"text": "${x} {{x}} \x7f\u0085\u2028"}, e.Data("one", e.Tenant))
	assert.Equal(t, map[string]string{"tenant": e.Tenant, "tier": "one"}, e.Data("one", "for-"+one.Name))
	assert.Nil(t, e.Data("two", e.Tenant))
	assert.Regexp(t, e.Tenant+` +0 +2 +True`, e.must("kubectl", "get", "tenant", e.Tenant))

	t.Log("an edit of the source follows")
	copied := &corev1.Secret{ObjectMeta: e.In("one", pull.Name)}
	e.Patch(pull, `{"stringData": {"token": "a renewed secret of %s"}}`, e.Tenant)
	e.eventually(func(t *assert.CollectT) {
		require.True(t, e.Exists(copied))
		require.Equal(t, pull.Data, copied.Data)
	})
	assert.NotContains(t, copied.Annotations, "argocd.argoproj.io/tracking-id")
	assert.Equal(t, "kept", copied.Annotations["note"])

	t.Log("reordering changes nothing, and a missing source prunes nothing")
	assert.Empty(t, e.writesDuring(func() {
		e.Set(e.owner, fmt.Sprintf(`additionalResources: {items: [%s, %s]}`, documents, verbatim))
		e.awaitCounts(e.owner, 2, 12)
		e.Delete(pull)
		e.awaitMessage(e.owner, "SourceNotFound", "copyFrom[0]: Secret pawl-system/"+pull.Name+" does not exist")
	}))

	t.Log("copies go with their item, and when a namespace stops matching")
	e.Set(e.owner, `additionalResources: {copyFrom: null}`)
	e.awaitGone(copied)
	e.Patch(one, `{"metadata": {"labels": {"tier": "two"}}}`)
	e.awaitCounts(e.owner, 2, 6)
	assert.Empty(t, e.configMapsOf(e.owner))
	e.Patch(one, `{"metadata": {"labels": {%q: null}}}`, v1alpha1.LabelTenant)
	e.awaitCounts(e.owner, 1, 3)
	assert.Empty(t, e.Grants("one"))
}

func TestOnlyOwnersChangeANamespacesTenant(t *testing.T) {
	e := withNamespaces(parallel(t))
	other := withNamespaces(alone(t))
	e.Set(e.owner, `owners: [{kind: User, name: TENANT-owner}]`)
	e.Namespace("ours")
	other.Namespace("theirs")
	e.awaitCounts(e.owner, 1, 1)
	e.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: TENANT},
  rules: [{apiGroups: [""], resources: [namespaces, namespaces/status, namespaces/finalize], verbs: ["*"]}]}`)
	e.must("kubectl", "create", "clusterrolebinding", e.Tenant, "--clusterrole="+e.Tenant, "--user="+e.NS("owner"),
		"--user="+e.NS("stranger"))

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
			return e.kubectl(body, "--as="+e.NS(user), "create", "-f", "-")
		}
		return e.kubectl(body, "--as="+e.NS(user), "replace", "--validate=false", "--raw",
			"/api/v1/namespaces/"+name+subresource, "-f", "-")
	}
	e.eventually(func(t *assert.CollectT) { require.Empty(t, label("stranger", e.NS("free"), "", "create").stderr) })
	assert.Contains(t, label("stranger", e.NS("new"), e.Tenant, "create").stderr,
		"adding a namespace to Tenant "+e.Tenant+" takes the verb join")
	for _, subresource := range []string{"", "/status", "/finalize"} {
		assert.Contains(t, label("stranger", e.NS("free"), e.Tenant, subresource).stderr, "adding a namespace",
			subresource)
		assert.Contains(t, label("owner", e.NS("free"), e.Tenant, subresource).stderr, "takes an administrator",
			subresource)
		assert.Contains(t, label("stranger", e.NS("ours"), "", subresource).stderr, "taking a namespace out",
			subresource)
		assert.Contains(t, label("owner", e.NS("ours"), other.Tenant, subresource).stderr,
			"adding a namespace to Tenant "+other.Tenant, subresource)
		assert.Contains(t, label("owner", other.NS("theirs"), e.Tenant, subresource).stderr,
			"out of Tenant "+other.Tenant, subresource)
	}
	assert.Empty(t, label("stranger", e.NS("ours"), e.Tenant, "").stderr, "other labels take no such right")
	assert.Empty(t, label("owner", e.NS("new"), e.Tenant, "create").stderr)
	e.awaitCounts(e.owner, 2, 2)

	t.Log("an owner of both Tenants moves a namespace between them")
	other.Set(other.owner, `owners: [{kind: User, name: `+e.NS("owner")+`}]`)
	e.eventually(func(t *assert.CollectT) { require.Empty(t, label("owner", e.NS("new"), other.Tenant, "").stderr) })
	assert.Empty(t, label("owner", e.NS("new"), e.Tenant, "").stderr)

	t.Log("a system namespace belongs to no Tenant, whoever labels it")
	system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-public"}}
	e.Patch(system, `{"metadata": {"labels": {%q: %q}}}`, v1alpha1.LabelTenant, e.Tenant)
	e.letTriggerCatchUp()
	e.awaitCounts(e.owner, 2, 2)
	assert.NotContains(t, e.must("kubectl", "get", "rolebindings", "-n", system.Name), "pawl:")

	e.Set(e.owner, `owners: null`)
	e.awaitCounts(e.owner, 2, 0)
	e.eventually(func(t *assert.CollectT) {
		require.Contains(t, label("owner", e.NS("free"), e.Tenant, "").stderr, "adding a namespace")
	})
}

func TestPawlFollowsAnotherLabel(t *testing.T) {
	e := withNamespaces(alone(t))
	const label = "capsule.clastix.io/tenant"
	e.Namespace("pawls")
	e.Namespace("capsules", v1alpha1.LabelTenant, "", label, e.Tenant)
	e.Namespace("protected", v1alpha1.LabelTenant, "", label, e.Tenant)
	e.Set(e.owner, `owners: [{kind: User, name: alice}]`)
	e.awaitCounts(e.owner, 1, 1)
	e.restartPawl(
		stack.PawlProcess{Args: []string{"--tenant-label=" + label, "--protected-namespaces=" + e.NS("protected")}})
	e.eventually(func(t *assert.CollectT) {
		require.Equal(t, [][]string{nil, {"admin: alice"}, nil},
			[][]string{e.Grants("pawls"), e.Grants("capsules"), e.Grants("protected")})
	})
}

const denyAll = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}, ingress: []}}`

func TestPruningTakesOnlyOurCopies(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Namespace("one")
	e.Namespace("two")
	beside, clash := &networkingv1.NetworkPolicy{
		ObjectMeta: e.In("one", "mine"),
	}, &networkingv1.NetworkPolicy{
		ObjectMeta: e.In("two", "deny"),
	}
	e.Create(beside)
	e.Create(clash)
	e.Set(e.owner, `additionalResources: {items: [`+denyAll+`]}`)
	e.awaitMessage(e.owner, "Conflict", "NetworkPolicy "+e.NS("two")+"/deny exists and is not ours")
	ours := &networkingv1.NetworkPolicy{ObjectMeta: e.In("one", "deny")}
	require.True(t, e.Exists(ours))
	clone := ours.DeepCopy()
	clone.Name, clone.ResourceVersion = "cloned-with-all-its-marks", ""
	e.Create(clone)

	e.restartPawl(stack.PawlProcess{})
	e.Set(e.owner, `additionalResources: null`)
	e.awaitCounts(e.owner, 2, 0)
	assert.False(t, e.Exists(ours))
	for _, theirs := range []*networkingv1.NetworkPolicy{beside, clash, clone} {
		version := theirs.ResourceVersion
		require.True(t, e.Exists(theirs), theirs.Name)
		assert.Equal(t, version, theirs.ResourceVersion)
	}
}

func TestClashEndsByDeletionOrAdoption(t *testing.T) {
	e := withNamespaces(parallel(t))
	for _, stem := range []string{"deleted", "adopted"} {
		e.Namespace(stem)
		e.Create(&corev1.ConfigMap{ObjectMeta: e.In(stem, "shared"), Data: map[string]string{"theirs": "1"}})
	}
	e.Set(
		e.owner,
		`additionalResources: {items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {ours: "1"}}]}`,
	)
	e.awaitMessage(e.owner, "Conflict", "(1 of 2 problems)")
	assert.Regexp(t, `(Problem: +ConfigMap \S+ exists.*\n){2}`, e.must("pawl", "describe", "tenant/"+e.Tenant))
	e.Delete(&corev1.ConfigMap{ObjectMeta: e.In("deleted", "shared")})
	e.awaitData("deleted", "shared", map[string]string{"ours": "1"})

	e.Set(e.owner, `creationPolicy: Adopt`)
	e.awaitCounts(e.owner, 2, 2)
	stripped := &corev1.ConfigMap{ObjectMeta: e.In("adopted", "shared")}
	e.Patch(stripped, `{"metadata": {"labels": null, "annotations": null}}`)
	e.eventually(func(t *assert.CollectT) { require.True(t, e.Exists(stripped) && len(stripped.Labels) > 0) })
	e.Set(e.owner, `{creationPolicy: Create, additionalResources: null}`)
	e.awaitCounts(e.owner, 2, 0)
	assert.Nil(t, e.Data("deleted", "shared"))
	released := &corev1.ConfigMap{ObjectMeta: e.In("adopted", "shared")}
	require.True(t, e.Exists(released))
	assert.Equal(t, map[string]string{"theirs": "1", "ours": "1"}, released.Data)
	assert.Empty(t, released.Labels)
	assert.Empty(t, released.Annotations)

	e.Set(e.owner, `additionalResources: {items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}]}`)
	e.awaitMessage(e.owner, "Conflict", e.NS("adopted"))
}

func TestCopyMovesFromOneOwnerToAnother(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Numbered(0, 2)
	e.Set(e.owner, versioned(1))
	e.awaitCounts(e.owner, 2, 2)
	global := &v1alpha1.GlobalTenantResource{ObjectMeta: metav1.ObjectMeta{Name: e.Uniq("global")}}
	e.createWith(global, "tenantSelector: {matchLabels: {scene: TENANT}}\n"+versioned(2))
	e.awaitMessage(global, "Conflict", "belongs to tenant/"+e.Tenant)
	e.Set(e.owner, `additionalResources: null`)
	e.awaitCounts(global, 2, 2)

	t.Log("what was in the way goes while Pawl is down")
	e.Set(global, `deletionPolicy: Retain`)
	e.deleteAndWait(global)
	e.Set(e.owner, versioned(3))
	e.await(e.owner, "Conflict")
	e.kill(stack.Pawl)
	e.Delete(&corev1.ConfigMap{ObjectMeta: e.In(0, "c")})
	e.revive()
	e.awaitData(0, "c", map[string]string{"version": "3"})
}

func TestLosingTheTenantDestroysNoWorkload(t *testing.T) {
	e := withNamespaces(parallel(t))
	ns := e.Namespace("one")
	e.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: TENANT-one, name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	const spec = `{owners: [{kind: User, name: alice}], additionalResources: {items: [{apiVersion: v1, kind: ConfigMap}]}}`
	e.Set(e.owner, spec)
	for _, policy := range []string{"Archive", "Retain"} {
		e.Set(e.owner, "deletionPolicy: "+policy)
		e.awaitCounts(e.owner, 1, 2)
		e.deleteAndWait(e.owner)
		assert.Equal(t, policy == "Retain", len(e.configMapsOf(e.owner)) == 1 && len(e.Grants("one")) == 1)
		assert.NotContains(t, e.must("kubectl", "get", "clusterroles,configmaps", "-n", namespace, "-o=name")+"\n",
			e.Tenant+"\n")

		writes := e.writesDuring(func() {
			*e.owner = v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: e.Tenant}}
			e.createWith(e.owner, spec)
			e.awaitCounts(e.owner, 1, 2)
		})
		assert.Len(t, writes, map[string]int{"Archive": 2, "Retain": 0}[policy])
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: e.In("one", "data")}
	assert.True(t, e.Exists(ns) && ns.DeletionTimestamp == nil && e.Exists(claim) && claim.DeletionTimestamp == nil)
}

func TestGlobalResourceFollowsTheTenantsLabels(t *testing.T) {
	e := withNamespaces(parallel(t))
	other := withNamespaces(alone(t))
	e.Namespace("one")
	other.Namespace("one")
	for _, name := range []string{"a", "b"} {
		e.Create(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: e.NS("one"),
				Name:      name,
				Labels:    map[string]string{"share": "yes"},
			},
			Data: map[string]string{"from": name},
		})
	}
	global := &v1alpha1.GlobalTenantResource{ObjectMeta: metav1.ObjectMeta{Name: e.Uniq("global")}}
	e.createWith(global, `
tenantSelector: {matchLabels: {scene: TENANT}}
additionalResources:
  templates: [{apiVersion: v1, kind: ConfigMap, data: {plan: "${tenant.metadata.labels[?'plan'].orValue('free')}"}}]
  copyFrom: [{kind: ConfigMap, namespace: TENANT-one, selector: {matchLabels: {share: "yes"}}}]`)
	e.awaitCounts(global, 1, 1)
	e.Patch(other.owner, `{"metadata": {"labels": {"scene": %q, "plan": "gold"}}}`, e.Tenant)
	e.awaitCounts(global, 2, 4)
	other.awaitData("one", global.Name, map[string]string{"plan": "gold"})
	other.awaitData("one", "b", map[string]string{"from": "b"})

	e.Patch(&corev1.ConfigMap{ObjectMeta: e.In("one", "b")}, `{"metadata": {"labels": null}}`)
	e.awaitCounts(global, 2, 3)
	e.deleteAndWait(other.owner)
	e.awaitCounts(global, 1, 1)
	e.deleteAndWait(global)
	assert.Empty(t, e.configMapsOf(global))
	assert.NotNil(t, e.Data("one", "a"))
}
