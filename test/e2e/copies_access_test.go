package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	temporalclient "go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/stack"
)

const (
	guestsMayView = "clusterRoles: {items: [{name: view, subjects: [{kind: Group, name: guests}]}]}\n"
	homeIsOwner   = `owners: [{kind: ServiceAccount, name: "system:serviceaccount:TENANT-home:default"}]` + "\n"
)

func (e estate) awaitGrants(stem any, want ...string) {
	e.Helper()
	e.eventually(func(t *assert.CollectT) { require.Equal(t, want, e.Grants(stem)) })
}

func (e estate) recordOf(owner object.Ref) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: inSystem(object.RecordRef(owner, namespace).Name)}
}

func TestDeletedTenantServesItsNamespacesUntilItsTeardownStarts(t *testing.T) {
	for _, reason := range []string{"WaitingForClusters", "DeletionProtected"} {
		t.Run(reason, func(t *testing.T) {
			e := withNamespaces(parallel(t))
			other := withNamespaces(alone(t))
			leaving := e.Namespace("leaving")
			e.Set(e.owner, "owners: [{kind: User, name: alice}]\n"+versioned(1))
			other.Set(other.owner, `owners: [{kind: User, name: bob}]`)
			e.awaitCounts(e.owner, 1, 2)
			if reason == "WaitingForClusters" {
				e.awaitReady(e.Cluster("c", noRepo))
			} else {
				e.Patch(e.owner, `{"metadata": {"annotations": {%q: "true"}}}`, v1alpha1.AnnotationProtectedDelete)
			}
			e.Delete(e.owner)
			e.await(e.owner, reason)

			e.Patch(leaving, `{"metadata": {"labels": {%q: %q}}}`, v1alpha1.LabelTenant, other.Tenant)
			e.awaitGrants("leaving", "admin: bob")
			e.Namespace("new")
			e.awaitData("new", "c", map[string]string{"version": "1"})
			e.Set(e.owner, `owners: [{kind: User, name: carol}]`)
			e.awaitGrants("new", "admin: carol")
			join := &rbacv1.ClusterRoleBinding{ObjectMeta: byName("pawl:tenant-owner:" + e.Tenant)}
			e.eventually(func(t *assert.CollectT) {
				require.True(t, e.Exists(join))
				require.Equal(t, "carol", join.Subjects[0].Name)
			})
			e.await(e.owner, reason)

			e.removeClusters()
			if reason == "DeletionProtected" {
				e.Patch(e.owner, `{"metadata": {"annotations": {%q: "false"}}}`, v1alpha1.AnnotationProtectedDelete)
			}
			e.awaitGone(e.owner)
			assert.Empty(t, e.Grants("new"))
			assert.False(t, e.Exists(join))
		})
	}
}

func TestRecordThatATeardownDeletedDoesNotLookLost(t *testing.T) {
	e := withNamespaces(parallel(t))
	proxy, _ := e.GiteaProxy()
	e.Namespace("one")
	e.Set(e.owner, "deletionPolicy: Delete\n"+versioned(1)+
		"\ngitRepoTemplate: {apiSecretRef: {name: "+e.Uniq("proxy-api")+"}, path: catalogs, repoName: TENANT}")
	e.awaitCounts(e.owner, 1, 1)
	proxy.Always(http.MethodDelete, "/", unavailable)
	e.Delete(e.owner)
	e.awaitGone(e.recordOf(object.TenantReplication.Ref("", e.Tenant)))
	e.eventually(func(t *assert.CollectT) {
		require.True(t, e.Exists(e.owner))
		require.Empty(t, e.owner.Status.CopiedKinds, "these would tell of a record")
		require.Equal(t, run.ReasonDeleted, status.Ready(e.owner.Status.Replication).Reason)
	})

	t.Log("a late signal starts no second teardown, whose record could outlive the Tenant")
	copies := object.TenantReplication.Ref("", e.Tenant)
	late, err := env.temporal.SignalWithStartWorkflow(e.Ctx, copies.ID(), run.SignalWake, run.Wake{Reason: "late"},
		temporalclient.StartWorkflowOptions{TaskQueue: "pawl"}, copies.Kind, run.Request{Object: copies})
	require.NoError(t, err)
	var progress run.Progress
	require.NoError(t, late.Get(e.Ctx, &progress))
	assert.Equal(t, "The object is gone", progress.Outcome.Message)
	proxy.Heal()
	e.awaitGone(e.owner)
}

func TestRightsAreWithdrawnWhateverBecameOfTheRecord(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Namespace("home")
	leaving := e.Namespace("leaving")
	e.Set(e.owner, homeIsOwner+versioned(1))
	r := e.resource("home", "r", guestsMayView)
	e.awaitCounts(e.owner, 2, 4)
	e.awaitCounts(r, 2, 2)

	t.Log("a deleted record is rebuilt, with the proof that it takes to prune outside the Tenant")
	e.Set(r, `suspend: true`)
	e.await(r, "Suspended")
	e.Delete(e.recordOf(object.TenantResource.Ref(r.Namespace, r.Name)))
	e.Patch(leaving, `{"metadata": {"labels": {%q: null}}}`, v1alpha1.LabelTenant)
	e.awaitGrants("leaving", "view: guests")
	e.Delete(r)
	e.Set(r, `suspend: false`)
	e.awaitGone(r)
	assert.Empty(t, e.Grants("leaving"))
	assert.Equal(t, []string{"admin: " + e.NS("home") + "/default"}, e.Grants("home"))

	t.Log("a record that lacks kinds, as one from an older backup does, hides no copy")
	e.Set(e.owner, `suspend: true`)
	e.await(e.owner, "Suspended")
	e.Patch(e.recordOf(object.TenantReplication.Ref("", e.Tenant)), `{"data": {"copies": "{\"kinds\": []}"}}`)
	e.Set(e.owner, `{suspend: false, owners: null, additionalResources: null}`)
	e.awaitCounts(e.owner, 1, 0)
	assert.Empty(t, e.Grants("home"))
	assert.Nil(t, e.Data("home", "c"))
}

func TestOwnerThatVanishesLosesTheAccessThatItGave(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Namespace("home")
	e.Set(e.owner, homeIsOwner+versioned(1))
	g := e.global("global", `clusterRoles: {items: [{name: edit, subjects: [{kind: Group, name: staff}]}]}`)
	r := e.resource("home", "r", guestsMayView+`additionalResources: {items: [{apiVersion: v1, kind: ConfigMap}]}`)
	orphan := e.resource("home", "orphan",
		`clusterRoles: {items: [{name: view, subjects: [{kind: Group, name: friends}]}]}`)
	e.awaitCounts(e.owner, 1, 2)
	e.awaitCounts(g, 1, 1)
	e.awaitCounts(r, 1, 2)
	e.awaitCounts(orphan, 1, 1)
	vanish := func(owners ...v1alpha1.Object) {
		for _, owner := range owners {
			// Only on an object that is deleted does Pawl not put the finalizer back.
			e.Set(owner, `suspend: true`)
			e.Delete(owner)
			e.await(owner, "Suspended")
			e.Patch(owner, `{"metadata": {"finalizers": null}}`)
		}
	}
	vanish(g, r)
	e.awaitGrants("home", "admin: "+e.NS("home")+"/default", "view: friends")

	t.Log("the access that a TenantResource gives also ends with its Tenant")
	vanish(e.owner)
	e.await(orphan, "WaitingForTenant")
	e.awaitGrants("home")
	assert.Len(t, e.configMapsOf(r), 1)
	assert.Len(t, e.configMapsOf(e.owner), 1)
}

func TestNoCopyCarriesPawlsOrAnotherTenantsSecrets(t *testing.T) {
	e := withNamespaces(parallel(t))
	other := alone(t)
	e.Namespace(0)
	theirs, ours := other.Cluster("theirs", noRepo), e.Cluster("ours", noRepo)
	e.awaitReady(theirs, ours)
	copyFrom := func(name string) { e.Set(e.owner, `additionalResources: {copyFrom: [{kind: Secret, name: `+name+`}]}`) }
	signIn := secret(e.Uniq("sign-in"))
	signIn.StringData = map[string]string{"any": env.vaultToken}
	e.Create(signIn)
	for _, name := range []string{
		stack.GiteaSecret, theirs.Name + "-bootstrap-token", "pawl-backup.cluster." + theirs.Name, signIn.Name,
	} {
		copyFrom(name)
		e.awaitMessage(e.owner, "SecretRefused", name)
		assert.False(t, e.Exists(&corev1.Secret{ObjectMeta: e.In(0, name)}), name)
	}
	copyFrom(ours.Name + "-bootstrap-token")
	e.awaitCounts(e.owner, 1, 1)
	e.Set(e.owner, `additionalResources: null`)
	e.awaitCounts(e.owner, 1, 0)
}
