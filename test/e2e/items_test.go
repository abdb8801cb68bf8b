package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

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
	e.Namespace("one")
	e.Create(secret(e.Tenant + "-pull"))
	resources := func(item, source string) string {
		return `additionalResources: {items: [{apiVersion: v1, kind: ` + item + `}], copyFrom: [{kind: ` + source + `, name: TENANT-pull}]}`
	}
	e.Set(e.owner, resources("ConfigMap", "Secret"))
	e.awaitCounts(e.owner, 1, 2)
	e.Set(e.owner, resources("ConfigMap", "secret"))
	e.awaitMessage(e.owner, "WaitingForKind", "copyFrom[0]: Kubernetes does not serve the kind secret")
	assert.True(t, e.Exists(&corev1.Secret{ObjectMeta: e.In("one", e.Tenant+"-pull")}))
	e.Set(e.owner, resources("configmap", "Secret"))
	e.awaitMessage(e.owner, "WaitingForKind", "items[0]: Kubernetes does not serve the kind configmap")
	assert.Len(t, e.configMapsOf(e.owner), 1)
}

func TestCustomKindIsAwaitedCopiedAndRepaired(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Namespace("one")
	items := func(version string) string {
		return `additionalResources: {items: [{apiVersion: TENANT.example.test/` + version + `, kind: Widget, spec: {size: 3}}, {apiVersion: v1, kind: ConfigMap}]}`
	}
	e.Set(e.owner, items("v1"))
	e.awaitMessage(e.owner, "WaitingForKind", "items[0]: Kubernetes does not serve the kind Widget")
	assert.Len(t, e.configMapsOf(e.owner), 1)
	e.apply(widgetCRD)
	e.awaitCounts(e.owner, 1, 2)

	widget := func(verb string, args ...string) string {
		return e.must(
			"kubectl",
			append([]string{verb, e.Expand("widgets.TENANT.example.test/TENANT"), "-n", e.NS("one")}, args...)...)
	}
	uid := widget("get", "-o=jsonpath={.metadata.uid}")
	for _, damage := range []string{`{"spec": {"size": 4}}`, `{"spec": {"size": null}}`} {
		widget("patch", "--type=merge", "-p="+damage)
		e.eventually(func(t *assert.CollectT) { require.Equal(t, "3", widget("get", "-o=jsonpath={.spec.size}")) })
	}
	e.Set(e.owner, items("v2"))
	e.awaitCounts(e.owner, 1, 2)
	assert.Equal(t, uid, widget("get", "-o=jsonpath={.metadata.uid}"), "another version is the same copy")

	require.Zero(t, e.kubectl(widgetCRD, "delete", "-f", "-").code)
	e.await(e.owner, "WaitingForKind")
	e.deleteAndWait(e.owner)
}

func TestEditedAndDeletedCopiesAreRepairedAndNothingElseIsWritten(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Numbered(0, 3)
	// The API server fills in, rewrites or drops something in each of these.
	e.Set(e.owner, `additionalResources: {items: [`+denyAll+`,
  {apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {team: a}}, data: {a: "1", b: "2"}},
  {apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {cpu: "0.5", pods: 10, memory: 1024Mi}}},
  {apiVersion: v1, kind: Service, metadata: {name: s}, spec: {ports: [{name: a, port: 80}, {name: b, port: 81}], publishNotReadyAddresses: false}},
  {apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
    template: {metadata: {creationTimestamp: null, labels: {a: b}}, spec: {containers: [{name: c, image: i, env: [], resources: {}}]}}}}]}`)
	e.awaitCounts(e.owner, 3, 15)
	assert.Empty(t, e.writesDuring(func() {
		e.must("kubectl", "annotate", "-n", e.NS(0), "configmap/c", "theirs=stays")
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
			return e.must("kubectl", "get", "-n", e.NS(i%3), c.object, "--ignore-not-found", "-o=jsonpath={"+c.path+"}")
		}
		intact := read()
		writes := e.writesDuring(func() {
			if c.patch == "" {
				e.must("kubectl", "delete", "-n", e.NS(i%3), c.object, "--wait=false")
			} else {
				e.must("kubectl", "patch", "-n", e.NS(i%3), c.object, "--type=merge", "-p="+c.patch)
			}
			e.eventually(func(t *assert.CollectT) { require.Equal(t, intact, read(), c.patch) })
			e.must("pawl", "describe", "namespace/"+e.NS(i%3), "--watch")
		})
		assert.Equal(t, []string{e.NS(i % 3)}, namespacesOf(writes), c.patch)
	}
	assert.Contains(t, e.must("pawl", "runs", "namespace/"+e.NS(0)), "ConfigMap "+e.NS(0)+"/c was deleted")
	assert.Empty(t, e.writesDuring(e.letTriggerCatchUp))
}
