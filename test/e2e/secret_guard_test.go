package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/object"
)

func TestVariablesAndAccessTokensReachNoOtherTenantsSecret(t *testing.T) {
	e := withNamespaces(parallel(t))
	host, w := e.onGitLab(), newWorkshop(e.scene)
	c := e.Member("c", `{}`)
	e.Patch(c, `{"metadata": {"labels": {"subject": %q}}}`, w.home)
	w.apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: HOME, namespace: pawl-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: HOME, namespace: pawl-system}]`)
	w.apply(
		automationOf(`for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, selector: {matchLabels: {subject: HOME}}}`, `
- name: made
  apply: {apiVersion: v1, kind: Secret, metadata: {name: HOME-made, namespace: pawl-system},
    stringData: {token: of-the-run}}`))
	e.awaitReady(c, runForCluster(w.home, c))
	variable := func(name string) string {
		return "ciVariables: [{name: TAKEN, valueFrom: {secretKeyRef: {name: " + name + ", key: token}}}]"
	}

	r := e.gitRepo("r", "{"+onGitLab+", "+variable(c.Name)+"}")
	e.awaitMessage(r, "SecretRefused", "Pawl made for "+id(c)+", of the Tenant "+e.Tenant)
	e.Set(r, "{tenantRef: {name: another}, "+variable(w.home+"-made")+"}")
	e.awaitMessage(r, "SecretRefused", w.home+"-made, which Pawl made for automationrun/")
	e.Set(r, variable("TENANT-gitlab"))
	e.awaitMessage(r, "SecretRefused", "credentials for a git host")
	assert.Empty(t, variablesOf(host.Repo("acme/catalogs/c")))

	e.Set(r, "{tenantRef: {name: TENANT}, "+variable(w.home+"-made")+"}")
	e.awaitReady(r)
	assert.Equal(t, map[string]string{"TAKEN": "of-the-run"}, variablesOf(host.Repo("acme/catalogs/c")))

	app := secret(e.NS("app"))
	app.StringData = map[string]string{"endpoint": "https://github.example.com", "appID": "1", "privateKey": "a key"}
	e.Create(app)
	e.Set(r, `{creationPolicy: Adopt, accessToken: {secretRef: TENANT-app}}`)
	e.awaitMessage(r, "SecretRefused", "spec.accessToken.secretRef names Secret")
	require.True(t, e.Exists(app))
	assert.Empty(t, object.OwnerOf(app))
	assert.NotContains(t, app.Data, "token")
}
