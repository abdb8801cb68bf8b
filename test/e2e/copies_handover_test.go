package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

const defaultDeny = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}`

func TestCopyThatAnotherOwnerWantsIsHandedOverInPlace(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Namespace(0)
	plan := func(name string) *v1alpha1.GlobalTenantResource {
		g := &v1alpha1.GlobalTenantResource{ObjectMeta: byName(e.Uniq(name))}
		e.createWith(g, `{creationPolicy: Adopt, tenantSelector: {matchLabels: {scene: TENANT, plan: `+name+`}},
  additionalResources: {items: [`+defaultDeny+`, `+claimItem("ReadWriteOnce")+`,
    {apiVersion: v1, kind: ServiceAccount, metadata: {name: ci}},
    {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {`+name+`: "yes"}}]}}`)
		return g
	}
	basic, gold := plan("basic"), plan("gold")
	moveTo := func(name string) { e.Patch(e.owner, `{"metadata": {"labels": {"plan": %q}}}`, name) }
	moveTo("basic")
	e.awaitCounts(basic, 1, 4)
	e.awaitCounts(gold, 0, 0)
	copies := []client.Object{
		&networkingv1.NetworkPolicy{ObjectMeta: e.In(0, "deny")}, &corev1.ServiceAccount{ObjectMeta: e.In(0, "ci")},
		&corev1.ConfigMap{ObjectMeta: e.In(0, "c")}, e.claim(0),
	}
	uids := e.uidsOf(copies...)
	requireWith := func(heir, former *v1alpha1.GlobalTenantResource, key string) {
		e.awaitCounts(heir, 1, 4)
		e.awaitCounts(former, 0, 0)
		require.Equal(t, uids, e.uidsOf(copies...))
		for _, copied := range copies {
			assert.Equal(t, "globaltenantresource/"+heir.Name, object.OwnerOf(copied))
		}
		assert.Equal(t, map[string]string{key: "yes"}, e.Data(0, "c"))
	}
	moveTo("gold")
	requireWith(gold, basic, "gold")

	// A resync period makes no difference to copies. Its edit only starts that owner's run ahead of the other's recount.
	t.Log("the new owner runs first")
	moveTo("basic")
	e.Set(basic, `resyncPeriod: 1h`)
	requireWith(basic, gold, "basic")
	t.Log("the former owner runs first")
	moveTo("gold")
	e.Set(basic, `resyncPeriod: 2h`)
	requireWith(gold, basic, "gold")
}

func TestOwnerThatMayNotWriteACopyDoesNotKeepItAlive(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Namespace("home")
	const binding = `additionalResources: {items: [{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team},
  subjects: [{kind: Group, name: team}], roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}}]}`
	e.Set(e.owner, binding)
	e.awaitCounts(e.owner, 1, 1)
	e.await(e.resource("home", "r", binding), "KubernetesDenied")
	e.Set(e.owner, `additionalResources: null`)
	e.awaitCounts(e.owner, 1, 0)
	assert.Empty(t, e.Grants("home"))
}

func TestSpecOfAPolicyQuotaOrLimitRangeIsPawlsWhole(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Numbered(0, 4)
	e.Set(e.owner, `additionalResources: {items: [`+defaultDeny+`,
  {apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 10}}},
  {apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, max: {cpu: "0.5"}}]}}]}`)
	e.awaitCounts(e.owner, 4, 12)
	for i, c := range []struct{ object, spec string }{
		{"networkpolicy/deny", `{"ingress": [{}]}`},
		{"networkpolicy/deny", `{"policyTypes": ["Egress"]}`},
		{"resourcequota/q", `{"scopeSelector": {"matchExpressions": [{"scopeName": "Terminating", "operator": "Exists"}]}}`},
		{"limitrange/l", `{"limits": []}`},
	} {
		read := func() string {
			return e.must("kubectl", "get", "-n", e.NS(i), c.object, "-o=jsonpath={.metadata.uid} {.spec}")
		}
		intact := read()
		e.must("kubectl", "patch", "-n", e.NS(i), c.object, "--type=merge", `-p={"spec": `+c.spec+`}`)
		e.eventually(func(t *assert.CollectT) { require.Equal(t, intact, read(), c.spec) })
	}
	e.letTriggerCatchUp()
	assert.Empty(t, e.writesDuring(e.letTriggerCatchUp))

	t.Log("a plan shows the repair, and a new egress rule takes effect")
	e.Set(e.owner, `suspend: true`)
	e.await(e.owner, "Suspended")
	policy := &networkingv1.NetworkPolicy{ObjectMeta: e.In(0, "deny")}
	e.Patch(policy, `{"spec": {"ingress": [{}]}}`)
	manifest := e.Expand(`{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: TENANT},
  spec: {suspend: false, additionalResources: {items: [` + defaultDeny + `]}}}`)
	assert.Regexp(t, `update NetworkPolicy `+e.NS(0)+`/deny\n(.*\n)*.*- +ingress:`,
		e.command(manifest, "pawl", "plan", "-f", "-").stdout)
	e.Set(e.owner,
		`{suspend: false, additionalResources: {items: [{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy,
  metadata: {name: deny}, spec: {podSelector: {}, egress: [{ports: [{port: 53}]}]}}]}}`)
	e.awaitCounts(e.owner, 4, 4)
	policy = &networkingv1.NetworkPolicy{ObjectMeta: e.In(0, "deny")}
	require.True(t, e.Exists(policy))
	assert.Empty(t, policy.Spec.Ingress)
	assert.Equal(t, []networkingv1.PolicyType{"Ingress", "Egress"}, policy.Spec.PolicyTypes)
}
