package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

// claimItem is a volume claim. Its access mode cannot be edited.
func claimItem(mode string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [` + mode + `], resources: {requests: {storage: 1Gi}}}}`
}

func (e estate) claim(stem any) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: e.In(stem, "data")}
}

// global creates one for the Tenant's namespaces.
func (e estate) global(stem, spec string) *v1alpha1.GlobalTenantResource {
	e.Helper()
	g := &v1alpha1.GlobalTenantResource{ObjectMeta: byName(e.Uniq(stem))}
	e.createWith(g, "tenantSelector: {matchLabels: {scene: TENANT}}\n"+spec)
	return g
}

func TestPruningOfDataIsHeldUntilConfirmedOrWantedAgain(t *testing.T) {
	e := withNamespaces(parallel(t))
	one := e.Namespace("one", "tier", "small")
	e.Namespace("two", "tier", "small")
	e.Set(e.owner,
		`{owners: [{kind: User, name: alice}], additionalResources: {namespaceSelector: {matchLabels: {tier: small}},
  items: [{apiVersion: v1, kind: ConfigMap}, `+claimItem("ReadWriteOnce")+`]}}`)
	e.awaitCounts(e.owner, 2, 6)
	first, second := e.claim("one"), e.claim("two")
	uids := e.uidsOf(first, second)

	t.Log("a label edit takes the other copies at once, and matching again ends the hold")
	e.Patch(one, `{"metadata": {"labels": {"tier": "medium"}}}`)
	message := e.awaitMessage(e.owner, "DeletionHeld", "PersistentVolumeClaim "+one.Name+"/data")
	assert.Contains(t, message, "`pawl confirm tenant/"+e.Tenant+"`")
	assert.Nil(t, e.Data("one", e.Tenant))
	assert.Empty(t, e.writesDuring(func() { e.tryPawl("replay", "tenant/"+e.Tenant) }))
	e.Patch(one, `{"metadata": {"labels": {"tier": "small"}}}`)
	e.awaitCounts(e.owner, 2, 6)
	assert.Equal(t, uids, e.uidsOf(first, second))

	t.Log("a namespace that leaves loses its rights at once, and its data when that is confirmed")
	e.Patch(one, `{"metadata": {"labels": {%q: null}}}`, v1alpha1.LabelTenant)
	e.await(e.owner, "DeletionHeld")
	assert.Empty(t, e.Grants("one"))
	assert.Equal(t, uids, e.uidsOf(first, second))
	e.must("pawl", "confirm", "tenant/"+e.Tenant)
	e.awaitGone(first)
	e.awaitCounts(e.owner, 1, 3)

	t.Log("that confirmation covers nothing later, such as a claim that cannot be edited")
	e.Set(e.owner, `additionalResources: {onImmutableChange: Recreate, items: [`+claimItem("ReadWriteMany")+`]}`)
	e.awaitMessage(e.owner, "DeletionHeld", e.NS("two")+"/data")
	assert.Equal(t, uids[1:], e.uidsOf(second))

	t.Log("protection outranks Delete")
	e.Patch(e.owner, `{"metadata": {"annotations": {%q: "true"}}}`, v1alpha1.AnnotationProtectedDelete)
	e.Set(e.owner, `{deletionPolicy: Delete, additionalResources: null}`)
	e.awaitMessage(e.owner, "DeletionHeld", "it is protected by the annotation")
	assert.Equal(t, uids[1:], e.uidsOf(second))
	e.Patch(e.owner, `{"metadata": {"annotations": {%q: null}}}`, v1alpha1.AnnotationProtectedDelete)
	e.awaitGone(second)
}

func TestTeardownOfDataIsHeldAndTheRestGoes(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Numbered(0, 2)
	g := e.global("global", `clusterRoles: {items: [{name: view, subjects: [{kind: Group, name: guests}]}]}
additionalResources: {items: [`+claimItem("ReadWriteOnce")+`]}`)
	e.awaitCounts(g, 2, 4)
	uids := e.uidsOf(e.claim(0), e.claim(1))
	e.Delete(g)
	e.awaitMessage(g, "DeletionHeld", "set spec.deletionPolicy to Retain")
	assert.Empty(t, e.Grants(0))

	t.Log("a restore ends the hold")
	e.must("pawl", "restore", "globaltenantresource/"+g.Name)
	e.awaitCounts(g, 2, 4)
	assert.Equal(t, uids, e.uidsOf(e.claim(0), e.claim(1)))

	t.Log("a copy that is annotated stays, and the others go when that is confirmed")
	e.Delete(g)
	e.awaitMessage(g, "DeletionHeld", e.NS(0)+"/data")
	e.Patch(e.claim(0), `{"metadata": {"annotations": {%q: "false"}}}`, v1alpha1.AnnotationManaged)
	e.awaitMessage(g, "DeletionHeld", "deleting PersistentVolumeClaim "+e.NS(1)+"/data can")
	e.must("pawl", "confirm", "globaltenantresource/"+g.Name)
	e.awaitGone(g)
	e.awaitGone(e.claim(1))
	assert.Equal(t, uids[:1], e.uidsOf(e.claim(0)))
	e.AwaitEvent(g, "CopiesLeft")
}

func TestUnmanagedCopyIsLeftAloneUnlessItGuardsAccess(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Numbered(0, 2)
	const owners = "owners: [{kind: User, name: alice}]\n"
	e.Set(e.owner, owners+versioned(1))
	e.awaitCounts(e.owner, 2, 4)
	e.must("kubectl", "annotate", "configmaps,rolebindings", "--all", "-n", e.NS(0),
		v1alpha1.AnnotationManaged+"=false")
	e.awaitCounts(e.owner, 2, 3)
	assert.EqualValues(t, 1, e.owner.Status.Unmanaged)

	e.Set(e.owner, "owners: null\n"+versioned(2))
	e.awaitCounts(e.owner, 2, 1)
	assert.Empty(t, e.Grants(0))
	assert.Equal(t, map[string]string{"version": "1"}, e.Data(0, "c"))
	e.must("kubectl", "annotate", "configmap/c", "-n", e.NS(0), v1alpha1.AnnotationManaged+"-")
	e.awaitData(0, "c", map[string]string{"version": "2"})
}

func TestKeptCertificateOutlivesItsPrototypeAndItsBundle(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Namespace(0)
	removed, current := root("removed"), root("current")
	e.source(removed.PEM)
	b := e.bundle(`{keepRemovedFor: 1h, sources: [` + fromSource + `], target: {configMap: {key: ca.pem}}}`)
	e.awaitTrusted(b, removed)
	e.source(current.PEM)
	e.awaitTrusted(b, removed, current)
	due := b.Status.NextChange.Time

	e.Delete(secret("pawl-bundle." + b.Name))
	prototype := secret("pawl-bundle." + b.Name)
	e.awaitThere(prototype)
	assert.Contains(t, string(prototype.Data["bundle.pem"]), removed.PEM)

	before := b.UID
	replaced := e.kubectl(`{apiVersion: pawl.dev/v1alpha1, kind: Bundle, metadata: {name: `+b.Name+`},
  spec: {keepRemovedFor: 1h, sources: [`+fromSource+`],
    target: {configMap: {key: ca.pem}, namespaceSelector: {matchLabels: {pawl.dev/tenant: TENANT}}}}}`, "replace", "--force", "-f", "-")
	require.Zero(t, replaced.code, replaced.stderr)
	b = &v1alpha1.Bundle{ObjectMeta: byName(b.Name)}
	e.awaitTrusted(b, removed, current)
	assert.NotEqual(t, before, b.UID)
	assert.Equal(t, due, b.Status.NextChange.Time)
}
