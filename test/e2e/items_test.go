package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

func TestBadItemsNameTheirCauseAndPruneNothing(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.namespace("one")
	e.set(
		e.owner,
		`{owners: [{kind: User, name: alice}], additionalResources: {items: [{apiVersion: v1, kind: Secret, stringData: {password: TENANT in the spec}}]}}`,
	)
	e.awaitCounts(e.owner, 1, 2)
	good := &corev1.Secret{ObjectMeta: e.in("one", e.tenant)}
	for resources, want := range map[string]string{
		`items: [5]`: "items[0]: it must be an object",
		`items: ["kind: Secret\nstringData:\n  password: TENANT in the spec: x"]`:                      "items[0]: document 1: it is not valid YAML: line 3: mapping values are not allowed",
		`items: [{apiVersion: v1, kind: Secret, metadata: {name: renamed}, dta: {}}]`:                  "/renamed does not fit the schema",
		`items: [{apiVersion: v1, kind: Binding}]`:                                                     "the kind Binding cannot be listed",
		`items: [{kind: Secret}]`:                                                                      "items[0]: apiVersion must be set",
		`items: [{apiVersion: v1, kind: Namespace}]`:                                                   "a Namespace is cluster-scoped",
		`items: [{apiVersion: v1, kind: Secret, dta: {password: TENANT in the spec}}]`:                 ".dta: field not declared in schema",
		`items: [{apiVersion: v1, kind: Secret, data: [TENANT in the spec]}]`:                          ".data: expected map",
		`items: [{apiVersion: v1, kind: Secret, metadata: {labels: {pawl.dev/managed-as: record}}}]`:   "pawl.dev/managed-as is Pawl's own mark",
		`items: [{apiVersion: v1, kind: Secret, metadata: {name: ../../x}}]`:                           "cannot be the name of an object",
		`items: [{apiVersion: v1, kind: Secret}, {apiVersion: v1, kind: Secret, type: other}]`:         "items[1] both give Secret",
		`templates: [{apiVersion: v1, kind: ConfigMap, data: {a: "${nss.metadata.name}"}}]`:            "templates[0]: data.a: undeclared reference to 'nss'",
		`templates: [{apiVersion: v1, kind: Secret, stringData: {a: "${ns.metadata.labels.absent}"}}]`: "in namespace " + e.ns("one") + ": stringData.a",
	} {
		other := "templates: null"
		if strings.HasPrefix(resources, "templates") {
			other = "items: null"
		}
		e.set(e.owner, "additionalResources: {"+resources+", "+other+"}")
		assert.Contains(t, e.await(e.owner, "InvalidItem"), want)
		require.True(t, e.exists(good), resources)
		assert.Equal(t, e.tenant+" in the spec", string(good.Data["password"]))
	}
	t.Log("a role is taken away even so")
	e.set(e.owner, `{owners: null, additionalResources: {items: [5]}}`)
	e.await(e.owner, "InvalidItem")
	assert.Empty(t, e.grants("one"))

	e.set(e.owner, `additionalResources: {namespaceSelector: {matchLabels: {"a b": c}}}`)
	assert.Contains(t, e.await(e.owner, "InvalidSpec"), "spec.additionalResources.namespaceSelector")
	assert.True(t, e.exists(good))
	for spec, want := range map[string]string{
		`{"resyncPeriod": "1d"}`:                                      "must be a duration",
		`{"owners": [{"kind": "ServiceAccount", "name": "bot"}]}`:     "system:serviceaccount:NAMESPACE:NAME",
		`{"additionalResources": {"copyFrom": [{"kind": "Secret"}]}}`: "set either name or selector",
	} {
		assert.Contains(t, e.kubectl("", "patch", "tenant", e.tenant, "--type=merge", `-p={"spec": `+spec+`}`).stderr,
			want)
	}
}

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.TENANT.example.test}
spec:
  group: TENANT.example.test
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func TestKindInLowerCaseIsReportedAndCostsNoCopy(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.namespace("one")
	e.create(secret(e.tenant + "-pull"))
	resources := func(item, source string) string {
		return `additionalResources: {items: [{apiVersion: v1, kind: ` + item + `}], copyFrom: [{kind: ` + source + `, name: TENANT-pull}]}`
	}
	e.set(e.owner, resources("ConfigMap", "Secret"))
	e.awaitCounts(e.owner, 1, 2)
	e.set(e.owner, resources("ConfigMap", "secret"))
	e.awaitMessage(e.owner, "WaitingForKind", "copyFrom[0]: Kubernetes does not serve the kind secret")
	assert.True(t, e.exists(&corev1.Secret{ObjectMeta: e.in("one", e.tenant+"-pull")}))
	e.set(e.owner, resources("configmap", "Secret"))
	e.awaitMessage(e.owner, "WaitingForKind", "items[0]: Kubernetes does not serve the kind configmap")
	assert.Len(t, e.configMapsOf(e.owner), 1)
}

func TestCustomKindIsAwaitedCopiedAndRepaired(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.namespace("one")
	items := func(version string) string {
		return `additionalResources: {items: [{apiVersion: TENANT.example.test/` + version + `, kind: Widget, spec: {size: 3}}, {apiVersion: v1, kind: ConfigMap}]}`
	}
	e.set(e.owner, items("v1"))
	e.awaitMessage(e.owner, "WaitingForKind", "items[0]: Kubernetes does not serve the kind Widget")
	assert.Len(t, e.configMapsOf(e.owner), 1)
	e.apply(widgetCRD)
	e.awaitCounts(e.owner, 1, 2)

	widget := func(verb string, args ...string) string {
		return e.must(
			"kubectl",
			append([]string{verb, e.expand("widgets.TENANT.example.test/TENANT"), "-n", e.ns("one")}, args...)...)
	}
	uid := widget("get", "-o=jsonpath={.metadata.uid}")
	for _, damage := range []string{`{"spec": {"size": 4}}`, `{"spec": {"size": null}}`} {
		widget("patch", "--type=merge", "-p="+damage)
		e.eventually(func(t *assert.CollectT) { require.Equal(t, "3", widget("get", "-o=jsonpath={.spec.size}")) })
	}
	e.set(e.owner, items("v2"))
	e.awaitCounts(e.owner, 1, 2)
	assert.Equal(t, uid, widget("get", "-o=jsonpath={.metadata.uid}"), "another version is the same copy")

	require.Zero(t, e.kubectl(widgetCRD, "delete", "-f", "-").code)
	e.await(e.owner, "WaitingForKind")
	e.deleteAndWait(e.owner)
}

func TestEditedAndDeletedCopiesAreRepairedAndNothingElseIsWritten(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.numbered(0, 3)
	// The API server fills in, rewrites or drops something in each of these.
	e.set(e.owner, `additionalResources: {items: [`+denyAll+`,
  {apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {team: a}}, data: {a: "1", b: "2"}},
  {apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {cpu: "0.5", pods: 10, memory: 1024Mi}}},
  {apiVersion: v1, kind: Service, metadata: {name: s}, spec: {ports: [{name: a, port: 80}, {name: b, port: 81}], publishNotReadyAddresses: false}},
  {apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
    template: {metadata: {creationTimestamp: null, labels: {a: b}}, spec: {containers: [{name: c, image: i, env: [], resources: {}}]}}}}]}`)
	e.awaitCounts(e.owner, 3, 15)
	assert.Empty(t, e.writesDuring(func() {
		e.must("kubectl", "annotate", "-n", e.ns(0), "configmap/c", "theirs=stays")
		e.letTriggerCatchUp()
	}))

	for i, c := range []struct{ object, patch, path string }{
		{"configmap/c", `{"data": {"a": "edited"}}`, ".data"},
		{"configmap/c", `{"data": {"b": null}}`, ".data"},
		{"configmap/c", `{"metadata": {"labels": null, "annotations": null}}`, ".metadata.labels"},
		{"configmap/c", "", ".data"},
		{"networkpolicy/deny", `{"spec": {"podSelector": {"matchLabels": {"a": "b"}}}}`, ".spec"},
		{"networkpolicy/deny", `{"spec": {"ingress": [{}]}}`, ".spec"},
		{"resourcequota/q", `{"spec": {"hard": {"cpu": "64"}}}`, ".spec"},
		{"service/s", `{"spec": {"ports": [{"name": "a", "port": 80}]}}`, ".spec.ports"},
		{"deployment/d", `{"spec": {"template": {"spec": {"containers": [{"name": "c", "image": "other"}]}}}}`, ".spec.template"},
	} {
		read := func() string {
			return e.must("kubectl", "get", "-n", e.ns(i%3), c.object, "--ignore-not-found", "-o=jsonpath={"+c.path+"}")
		}
		intact := read()
		writes := e.writesDuring(func() {
			if c.patch == "" {
				e.must("kubectl", "delete", "-n", e.ns(i%3), c.object, "--wait=false")
			} else {
				e.must("kubectl", "patch", "-n", e.ns(i%3), c.object, "--type=merge", "-p="+c.patch)
			}
			e.eventually(func(t *assert.CollectT) { require.Equal(t, intact, read(), c.patch) })
			e.must("pawl", "describe", "namespace/"+e.ns(i%3), "--watch")
		})
		assert.Equal(t, []string{e.ns(i % 3)}, namespacesOf(writes), c.patch)
	}
	assert.Contains(t, e.must("pawl", "runs", "namespace/"+e.ns(0)), "ConfigMap "+e.ns(0)+"/c was deleted")
	assert.Empty(t, e.writesDuring(e.letTriggerCatchUp))
}

func TestImmutableChangesAreReportedOrRecreated(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.numbered(0, 2)
	items := func(role, data string) string {
		return `additionalResources: {items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, immutable: true, data: ` + data + `},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team}, subjects: [{kind: Group, name: team}],
   roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ` + role + `}}]}`
	}
	e.set(e.owner, items("edit", `{v: "1"}`))
	e.set(e.owner, `additionalRoleBindings:
  - {clusterRoleName: view, subjects: [{kind: ServiceAccount, namespace: a, name: bot}]}
  - {clusterRoleName: view, subjects: [{kind: ServiceAccount, namespace: b, name: bot}]}`)
	e.awaitCounts(e.owner, 2, 8)

	e.set(e.owner, items("view", `{v: "2"}`))
	e.awaitMessage(e.owner, "Immutable", "onImmutableChange to Recreate")
	for i := range 2 {
		assert.Equal(t, []string{"view: a/bot", "view: b/bot", "view: team"}, e.grants(i))
		assert.Equal(t, map[string]string{"v": "1"}, e.data(i, "c"))
	}
	e.set(e.owner, `additionalResources: {onImmutableChange: `+string(v1alpha1.ImmutableChangeRecreate)+`}`)
	e.awaitCounts(e.owner, 2, 8)
	assert.Equal(t, map[string]string{"v": "2"}, e.data(0, "c"))

	t.Log("nothing is deleted for a copy that could not be created")
	e.set(e.owner, items("view", `{"no key": "3"}`))
	e.awaitMessage(e.owner, "KubernetesRefused", "a valid config key")
	assert.Equal(t, map[string]string{"v": "2"}, e.data(0, "c"))
}
