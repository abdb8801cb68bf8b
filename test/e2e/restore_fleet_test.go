package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/stack"
)

const (
	fleetSize = 30
	// defaultLimit undoes the setting with which the other tests run.
	defaultLimit = 20

	forAllClusters = `for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster}`
	loginSteps     = `
- name: password
  vaultSecret: {path: "${object.spec.tenantRef.name}/${object.metadata.name}/login", generate: [password]}
- name: login
  apply: {apiVersion: v1, kind: Secret, metadata: {name: "${object.metadata.name}", namespace: HOME}, stringData: {password: "${steps.password.secrets.password}"}}`
)

// mistakenFleet is all that its stack has, so that it can be deleted with --all.
type mistakenFleet struct {
	*workshop
	clusters []*v1alpha1.Cluster
	before   map[string]valuables
	logins   map[string]any
}

func TestFleetComesBackAfterAMistakenDelete(t *testing.T) {
	f := &mistakenFleet{workshop: newWorkshop(alone(t))}
	pawl := stack.PawlProcess{
		Env: []string{fmt.Sprint("PAWL_TEARDOWN_LIMIT=", defaultLimit), "PAWL_TEARDOWN_WINDOW=10m"},
	}
	f.restartPawl(pawl)
	f.apply(automationOf(forAllClusters, loginSteps))
	for i := range fleetSize {
		f.clusters = append(f.clusters, f.Cluster(fmt.Sprintf("c%02d-", i), withValuables))
	}
	f.before, f.logins = f.awaitValuables()

	t.Log("the limit lets 20 teardowns through, and pawl restore takes back all 30")
	f.deleteAll()
	f.awaitTokensRefused(f.awaitGoneButHeld(fleetSize - defaultLimit))
	assert.Equal(t, 1+fleetSize,
		strings.Count(f.must("pawl", "restore", "--since", "10m", "--dry-run"), "would be restored"))
	f.must("pawl", "restore", "--since", "10m")
	f.requireAsBefore()

	t.Log("so does applying the manifests again, after the held ones are released")
	f.deleteAll()
	f.awaitGoneButHeld(fleetSize - defaultLimit)
	f.pause()
	f.must("pawl", "release", "--held", "--keep-record", "--yes")
	f.Create(&v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: f.Tenant}})
	for i := range fleetSize {
		f.Cluster(fmt.Sprintf("c%02d-", i), withValuables)
	}
	f.must("pawl", "resume")
	f.requireAsBefore()

	t.Log("with no limit, and kill -9 during the teardown and during the restore")
	f.restartPawl(stack.PawlProcess{})
	f.deleteAll()
	f.awaitClusters(func(left []v1alpha1.Cluster) bool { return len(left) < fleetSize })
	f.kill(stack.Pawl)
	require.NotEmpty(t, f.listClusters(), "the kill came after the teardown")
	f.revive()
	f.awaitTokensRefused(f.awaitGoneButHeld(0))

	restore := env.Command(f.Ctx, "pawl", "restore", "--since", "10m")
	require.NoError(t, restore.Start())
	f.awaitClusters(func(back []v1alpha1.Cluster) bool { return len(back) > 0 })
	require.NoError(t, restore.Process.Kill())
	require.Error(t, restore.Wait(), "the kill came after the restore")
	f.must("pawl", "restore", "--since", "10m")
	f.kill(stack.Pawl)
	f.revive()
	f.awaitClusters(func(back []v1alpha1.Cluster) bool { return slices.ContainsFunc(back, showing("Succeeded")) })
	f.kill(stack.Pawl)
	f.revive()
	f.requireAsBefore()
	assert.Empty(t, f.must("pawl", "restore"))
}

func showing(reason string) func(v1alpha1.Cluster) bool {
	return func(c v1alpha1.Cluster) bool { return status.Ready(c.Status.RunStatus).Reason == reason }
}

func (f *mistakenFleet) deleteAll() {
	f.must("kubectl", "delete", "configmap", "pawl-teardowns", "-n", namespace, "--ignore-not-found")
	f.must("kubectl", "delete", "clusters,tenants", "--all", "--wait=false")
}

func (f *mistakenFleet) listClusters() []v1alpha1.Cluster {
	var list v1alpha1.ClusterList
	require.NoError(f, env.kube.List(f.Ctx, &list))
	return list.Items
}

// awaitClusters looks more often than the other waits, so that a kill lands in the middle of the work.
func (f *mistakenFleet) awaitClusters(condition func([]v1alpha1.Cluster) bool) {
	f.Helper()
	require.Eventually(f, func() bool { return condition(f.listClusters()) }, *longestWait, glance/10)
}

// awaitGoneButHeld returns the Clusters that were torn down.
func (f *mistakenFleet) awaitGoneButHeld(held int) []*v1alpha1.Cluster {
	f.Helper()
	f.eventually(func(t *assert.CollectT) {
		left := f.listClusters()
		require.Len(t, left, held)
		require.Empty(t, slices.DeleteFunc(left, showing("TeardownHeld")))
		require.Len(t, strings.Fields(f.must("kubectl", "get", "automationruns", "-o=name")), held)
	})
	return slices.DeleteFunc(slices.Clone(f.clusters), func(c *v1alpha1.Cluster) bool { return f.Exists(c.DeepCopy()) })
}

func (f *mistakenFleet) awaitTokensRefused(clusters []*v1alpha1.Cluster) {
	f.Helper()
	for _, c := range clusters {
		f.awaitTokenRefused(c, f.before[c.Name].credentials.token)
	}
}

// awaitValuables also returns the passwords that the Automation has generated.
func (f *mistakenFleet) awaitValuables() (map[string]valuables, map[string]any) {
	f.Helper()
	found, logins := map[string]valuables{}, map[string]any{}
	for _, c := range f.clusters {
		f.awaitReady(c,
			runOf(f.home, v1alpha1.MatchedObject{Group: v1alpha1.GroupVersion.Group, Kind: "Cluster", Name: c.Name}))
		found[c.Name], logins[c.Name] = f.valuablesOf(c), f.Stored(vaultPath(c, "login")).Data["password"]
		login := secret(c.Name)
		login.Namespace = f.home
		require.True(f, f.Exists(login))
		require.Equal(f, logins[c.Name], string(login.Data["password"]))
	}
	return found, logins
}

func (f *mistakenFleet) requireAsBefore() {
	f.Helper()
	found, logins := f.awaitValuables()
	require.Equal(f, f.before, found)
	require.Equal(f, f.logins, logins)
	for _, c := range f.clusters {
		f.awaitTokenWorks(c, f.before[c.Name].credentials.token)
	}
}
