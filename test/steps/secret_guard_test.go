package steps

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
)

func TestFromSecretRefusesWhatIsNotTheObjectsToHave(t *testing.T) {
	k := newKeeping(t)
	connection := secret(k.Uniq("connection"))
	connection.StringData = map[string]string{"url": "https://api.example.com/", "value": "a key"}
	k.Create(connection)
	k.createWith(&v1alpha1.Automation{ObjectMeta: metav1.ObjectMeta{Name: connection.Name}}, `
serviceAccountName: any
for: {apiVersion: v1, kind: ConfigMap}
steps:
  - name: beat
    http: {connectionRef: {name: `+connection.Name+`}, look: {path: /beats/a}, create: {path: /beats},
      delete: {path: /beats/a}}
  - {name: there, kubeConfig: {secretRef: {name: TENANT-named}}, wait: {apiVersion: v1, kind: Namespace, name: default}}`)
	other := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: k.Uniq("other")}}
	k.Create(other)
	own := k.Member("own", backupSecret)
	theirs := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: k.Uniq("theirs")}}
	k.createWith(theirs, "tenantRef: {name: "+other.Name+"}")
	k.awaitReady(own, theirs, other, k.owner)
	made := func(stem string, data map[string]string, edit func(*corev1.Secret)) string {
		s := secret(k.NS(stem))
		s.StringData = data
		edit(s)
		k.Create(s)
		return s.Name
	}
	plain, asItIs := map[string]string{"key": "value"}, func(*corev1.Secret) {}
	labelled := func(managedAs string) string {
		labels := map[string]string{v1alpha1.LabelManaged: managedAs}
		return made(managedAs, plain, func(s *corev1.Secret) { s.Labels = labels })
	}
	k.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: k.NS("robot")}})
	robot := made("robot", nil, func(s *corev1.Secret) {
		s.Type, s.Annotations = corev1.SecretTypeServiceAccountToken, map[string]string{
			corev1.ServiceAccountNameKey: s.Name,
		}
	})
	k.Settings.OwnSecrets = []string{namespace + "/" + made("temporal", plain, asItIs)}
	signIn := made("vault", map[string]string{"any": env.vaultToken + "\n"}, asItIs)
	gitLike := made("git", map[string]string{"endpoint": "https://git.example.com", "token": "a-token"}, asItIs)
	file, err := kubeconfig.Endpoint{Server: "https://api.example.com"}.Write("c", "a-token")
	require.NoError(t, err)
	access := map[string]string{"value": string(file)}
	ofCluster, ofStep := made("kubeconfig", access, asItIs), made("named", access, asItIs)
	hook := made("hook", map[string]string{"url": "https://hooks.example.com/a"}, asItIs)
	k.createWith(
		&v1alpha1.Notifier{ObjectMeta: metav1.ObjectMeta{Name: hook}},
		`{type: Slack, connectionRef: {name: `+hook+`}}`,
	)

	for name, why := range map[string]string{
		hook:                               "the connection of Notifier " + hook,
		other.Name:                         "of the Tenant " + other.Name,
		theirs.Name:                        "of the Tenant " + other.Name,
		theirs.Name + "-bootstrap-token":   "of the Tenant " + other.Name,
		"pawl-secrets.cluster." + own.Name: "Pawl's own state",
		plan.KeySecret:                     "Pawl's own state",
		labelled(object.ManagedAsRecord):   "Pawl's own state",
		labelled(object.ManagedAsBackup):   "Pawl's own state",
		labelled(object.ManagedAsArchive):  "Pawl's own state",
		robot:                              "another ServiceAccount",
		k.NS("temporal"):                   "Pawl's own credentials",
		signIn:                             "Pawl's own credentials",
		gitLike:                            "credentials for a git host",
		ofCluster:                          "the kubeconfig of a workload cluster",
		ofStep:                             "a connection of Automation " + connection.Name,
		connection.Name:                    "a connection of Automation " + connection.Name,
	} {
		assert.Contains(t, k.stalls("SecretRefused", takenAt("copied", name)), why, name)
	}
	assert.Nil(t, k.Stored(k.at("copied")))

	for _, name := range []string{gitLike, signIn, other.Name} {
		k.Patch(secret(name), `{"metadata": {"annotations": {"pawl.dev/shared": "true"}}}`)
	}
	k.stalls("SecretRefused", takenAt("copied", signIn))
	k.stalls("SecretRefused", takenAt("copied", other.Name))
	sibling, tenant := takenAt("sibling", own.Name, "namespace"), takenAt("tenant", k.Tenant, "namespace")
	assert.Len(t, k.sync(takenAt("shared", gitLike), sibling, tenant), 3)
	k.retire(v1alpha1.DeletionPolicyDelete)
}
