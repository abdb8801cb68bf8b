package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
)

func TestFromSecretRefusesWhatIsNotTheObjectsToHave(t *testing.T) {
	k := newKeeping(t)
	e, w := withNamespaces(k.scene), newWorkshop(k.scene)
	w.automate(heartbeatStep)
	other := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: e.name("other")}}
	e.createWith(other, `{}`)
	own, theirs := e.member("own", backupSecret), &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: e.name("theirs")},
	}
	e.createWith(theirs, "tenantRef: {name: "+other.Name+"}")
	e.awaitReady(own, theirs, other, e.owner)
	made := func(stem string, data map[string]string, edit func(*corev1.Secret)) string {
		s := secret(e.ns(stem))
		s.StringData = data
		edit(s)
		e.create(s)
		return s.Name
	}
	plain, asItIs := map[string]string{"key": "value"}, func(*corev1.Secret) {}
	labelled := func(managedAs string) string {
		labels := map[string]string{v1alpha1.LabelManaged: managedAs}
		return made(managedAs, plain, func(s *corev1.Secret) { s.Labels = labels })
	}
	e.create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: e.ns("robot")}})
	robot := made("robot", nil, func(s *corev1.Secret) {
		s.Type, s.Annotations = corev1.SecretTypeServiceAccountToken, map[string]string{
			corev1.ServiceAccountNameKey: s.Name,
		}
	})
	k.Settings.OwnSecrets = []string{namespace + "/" + made("temporal", plain, asItIs)}
	signIn := made("vault", map[string]string{"any": env.vaultToken + "\n"}, asItIs)
	gitLike := made("git", map[string]string{"endpoint": "https://git.example.com", "token": "a-token"}, asItIs)

	for name, why := range map[string]string{
		other.Name:                         "of the Tenant " + other.Name,
		theirs.Name:                        "of the Tenant " + other.Name,
		theirs.Name + "-bootstrap-token":   "of the Tenant " + other.Name,
		"pawl-secrets.cluster." + own.Name: "Pawl's own state",
		plan.KeySecret:                     "Pawl's own state",
		labelled(object.ManagedAsRecord):   "Pawl's own state",
		labelled(object.ManagedAsBackup):   "Pawl's own state",
		labelled(object.ManagedAsArchive):  "Pawl's own state",
		robot:                              "another ServiceAccount",
		e.ns("temporal"):                   "Pawl's own credentials",
		signIn:                             "Pawl's own credentials",
		gitLike:                            "credentials for a git host",
		w.home:                             "a connection of Automation " + w.home,
	} {
		assert.Contains(t, k.stalls("SecretRefused", takenAt("copied", name)), why, name)
	}
	assert.Nil(t, e.stored(k.at("copied")))

	for _, name := range []string{gitLike, signIn, other.Name} {
		e.patch(secret(name), `{"metadata": {"annotations": {"pawl.dev/shared": "true"}}}`)
	}
	k.stalls("SecretRefused", takenAt("copied", signIn))
	k.stalls("SecretRefused", takenAt("copied", other.Name))
	sibling, tenant := takenAt("sibling", own.Name, "namespace"), takenAt("tenant", e.tenant, "namespace")
	assert.Len(t, k.sync(takenAt("shared", gitLike), sibling, tenant), 3)
	k.retire(v1alpha1.DeletionPolicyDelete)
}

func TestVariablesAndAccessTokensReachNoOtherTenantsSecret(t *testing.T) {
	e := withNamespaces(parallel(t))
	host, w := e.onGitLab(), newWorkshop(e.scene)
	c := e.member("c", `{}`)
	e.patch(c, `{"metadata": {"labels": {"subject": %q}}}`, w.home)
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
	e.awaitMessage(r, "SecretRefused", "Pawl made for "+id(c)+", of the Tenant "+e.tenant)
	e.set(r, "{tenantRef: {name: another}, "+variable(w.home+"-made")+"}")
	e.awaitMessage(r, "SecretRefused", w.home+"-made, which Pawl made for automationrun/")
	e.set(r, variable("TENANT-gitlab"))
	e.awaitMessage(r, "SecretRefused", "credentials for a git host")
	assert.Empty(t, variablesOf(host.Repo("acme/catalogs/c")))

	e.set(r, "{tenantRef: {name: TENANT}, "+variable(w.home+"-made")+"}")
	e.awaitReady(r)
	assert.Equal(t, map[string]string{"TAKEN": "of-the-run"}, variablesOf(host.Repo("acme/catalogs/c")))

	app := secret(e.ns("app"))
	app.StringData = map[string]string{"endpoint": "https://github.example.com", "appID": "1", "privateKey": "a key"}
	e.create(app)
	e.set(r, `{creationPolicy: Adopt, accessToken: {secretRef: TENANT-app}}`)
	e.awaitMessage(r, "SecretRefused", "spec.accessToken.secretRef names Secret")
	require.True(t, e.exists(app))
	assert.Empty(t, object.OwnerOf(app))
	assert.NotContains(t, app.Data, "token")
}
