package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/fakes/heartbeats"
	"pawl.dev/pawl/test/fakes/keycloak"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/upstream"
)

// example applies a file of examples/automations as it is, for the rest of the test.
func (s *scene) example(file, name string) {
	s.Helper()
	s.must("kubectl", "apply", "-f", "examples/automations/"+file)
	s.Cleanup(func() {
		if !s.Failed() {
			s.must("kubectl", "delete", "automation", name)
		}
	})
}

// installCRDs installs real CRDs. An `apply` step fails for any field that they would prune.
func (s *scene) installCRDs(paths ...string) {
	s.Helper()
	for _, path := range paths {
		s.must("kubectl", "apply", "--server-side", "-f", path)
		s.eventually(func(t *assert.CollectT) {
			require.Zero(t, s.command("", "kubectl", "wait", "--for=condition=Established", "-f", path).code)
		})
	}
}

func (s *scene) connection(name string, keys map[string]string) {
	s.Helper()
	connection := secret(name)
	connection.StringData = keys
	s.Create(connection)
}

func runForCluster(name string, c *v1alpha1.Cluster) *v1alpha1.AutomationRun {
	return runOf(name, v1alpha1.MatchedObject{Group: "pawl.dev", Kind: "Cluster", Name: c.Name})
}

func withFact(name, value string) option {
	return func(c *v1alpha1.Cluster) { c.Spec.Facts = map[string]string{name: value} }
}

// keepsKeycloakClient takes the example through its life. clientOf returns the client with its secret, or nil.
func (s *scene) keepsKeycloakClient(
	url, clientSecret string,
	expireTokens func(),
	clientOf func(clientID string) map[string]any,
) {
	proxy := faults.NewProxy(s, url)
	proxy.Once(http.MethodPost, "/clients", faults.LoseReply)
	env.secrets.Add(clientSecret)
	s.connection("keycloak", map[string]string{
		"url":          proxy.URL + "/admin/realms/" + keycloak.Realm,
		"tokenURL":     proxy.URL + "/realms/" + keycloak.Realm + "/protocol/openid-connect/token",
		"clientID":     keycloak.ClientID,
		"clientSecret": clientSecret,
	})
	s.example("keycloak.yaml", "keycloak-client")
	c := s.Cluster("c", noRepo, withFact("consoleURL", "https://one.example.com"))
	run, name, path := runForCluster(
		"keycloak-client",
		c,
	), "cluster_"+c.Name, s.Tenant+"/"+c.Name+"/keycloak/oidcClient"
	s.awaitReady(run)
	made := clientOf(name)
	env.secrets.Add(made["secret"].(string))
	assert.Equal(s, map[string]any{"clientId": name, "secret": made["secret"]}, s.Stored(path).Data)
	assert.Regexp(s, `Automation keycloak-client: Succeeded .*\nDone +client\n`, s.must("pawl", "describe", id(c)))

	expireTokens()
	s.Patch(c, `{"spec": {"facts": {"consoleURL": "https://two.example.com"}}}`)
	s.eventually(func(t *assert.CollectT) {
		require.Equal(t, []any{"https://two.example.com/oauth/callback"}, clientOf(name)["redirectUris"])
	})
	s.must("pawl", "replay", "automationrun/"+run.Name)
	assert.Equal(s, made["secret"], clientOf(name)["secret"])
	assert.Equal(s, 1, s.Stored(path).VersionMetadata.Version)

	s.Patch(c, `{"spec": {"facts": null}}`)
	s.awaitGone(run)
	assert.Nil(s, clientOf(name))
	assert.Nil(s, s.Stored(path))
	var writes []string
	for _, write := range proxy.Writes() {
		if filepath.Base(write) != "token" {
			writes = append(writes, write)
		}
	}
	clients := " /admin/realms/" + keycloak.Realm + "/clients"
	assert.Equal(s,
		[]string{
			"POST" + clients,
			"PUT" + clients + "/" + made["id"].(string),
			"DELETE" + clients + "/" + made["id"].(string),
		},
		slices.Compact(writes), "a request that met an expired token is repeated")
	assert.Equal(s, 1, strings.Count(fmt.Sprint(writes), "POST"))
}

func TestExampleHeartbeats(t *testing.T) {
	s := parallel(t)
	opsgenie, jsm := heartbeats.NewOpsgenie(t), heartbeats.NewJSM(t)
	env.secrets.Add(opsgenie.Key)
	s.connection("opsgenie",
		map[string]string{"url": opsgenie.URL + "/v2", "header": "Authorization", "value": "GenieKey " + opsgenie.Key})
	s.connection("jsm",
		map[string]string{"url": jsm.URL + heartbeats.JSMTeam, "username": heartbeats.JSMUser, "password": jsm.Key})
	s.example("opsgenie.yaml", "opsgenie-heartbeat")
	s.example("jsm.yaml", "jsm-heartbeat")
	c := s.Cluster("c", noRepo, withFact("alerting", "opsgenie"))
	s.awaitReady(runForCluster("opsgenie-heartbeat", c))
	assert.Equal(t,
		map[string]any{
			"name":         c.Name,
			"description":  c.Name,
			"interval":     10.0,
			"intervalUnit": "minutes",
			"enabled":      true,
			"expired":      false,
		},
		opsgenie.Snapshot()[c.Name])

	// One edit moves the Cluster from the one to the other, beside a heartbeat whose name begins alike.
	jsm.Tamper(func() { jsm.Objects[c.Name+"0"] = map[string]any{"name": c.Name + "0"} })
	s.Patch(c, `{"spec": {"displayName": "Prod", "facts": {"alerting": "jsm"}}}`)
	s.awaitReady(runForCluster("jsm-heartbeat", c))
	s.awaitGone(runForCluster("opsgenie-heartbeat", c))
	assert.Empty(t, opsgenie.Snapshot())
	assert.Equal(t, "Prod", jsm.Snapshot()[c.Name]["description"])
	s.deleteAndWait(c)
	s.awaitGone(runForCluster("jsm-heartbeat", c))
	assert.Len(t, jsm.Snapshot(), 1)
}

// The test plays the parts of Hive's controller and of the Job's.
func TestExampleHive(t *testing.T) {
	s := parallel(t)
	s.installCRDs(upstream.Path(t, "hive/hive.openshift.io_clusterdeployments.yaml"))
	s.example("hive.yaml", "hive")
	c := s.Cluster("c", noRepo, withFact("region", "europe-west6"), func(c *v1alpha1.Cluster) {
		c.Annotations = map[string]string{
			"syn.tools/cluster-provisioner": "hive",
			"hive.syn.tools/base-domain":    "example.com\npublish: Internal",
		}
	})
	run := runForCluster("hive", c)
	s.awaitMessage(run, "WaitingForObject", "does not meet readyWhen")
	assert.Empty(t, s.must("kubectl", "get", "jobs", "-n", "hive-clusters", "-o", "name"))

	deployment := func(fields string) string {
		return s.must("kubectl", "get", "clusterdeployment", c.Name, "-n", "hive-clusters", "-o=jsonpath="+fields)
	}
	assert.Equal(t, "true pull-secret", deployment("{.spec.preserveOnDelete} {.spec.pullSecretRef.name}"))
	config := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: "hive-clusters", Name: deployment("{.spec.provisioning.installConfigSecretRef.name}"),
	}}
	require.True(t, s.Exists(config))
	assert.Equal(t, c.Name+"-install-config", config.Name)
	assert.YAMLEq(t, `{apiVersion: v1, metadata: {name: `+c.Name+`}, baseDomain: "example.com\npublish: Internal",
		platform: {gcp: {projectID: my-project, region: europe-west6}},
		controlPlane: {name: master, replicas: 3}, compute: [{name: worker, replicas: 3}]}`,
		string(config.Data["install-config.yaml"]), "the Cluster's text stays text")

	hive := func(patch string) {
		s.must("kubectl", "patch", "clusterdeployment", c.Name, "-n", "hive-clusters", "--type=merge", "-p", patch)
	}
	hive(
		`{"metadata": {"finalizers": ["hive.openshift.io/deprovision"]}, "spec": {"installed": true, "clusterMetadata": {"clusterID": "1", "infraID": "c-x7", "adminKubeconfigSecretRef": {"name": "admin-x7"}}}}`,
	)
	s.awaitSignal("automationrun/"+run.Name,
		"ClusterDeployment.hive.openshift.io hive-clusters/"+c.Name+" was created or changed")
	s.awaitMessage(run, "WaitingForObject", "Secret hive-clusters/admin-x7 does not exist")
	const kubeconfig = "kind: Config # of the cluster that Hive made"
	env.secrets.Add(kubeconfig)
	s.Create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "hive-clusters", Name: "admin-x7"},
		StringData: map[string]string{"kubeconfig": kubeconfig},
	})
	endJob := func(status string) {
		s.awaitMessage(run, "WaitingForObject", c.Name+"-check does not meet readyWhen")
		s.must(
			"kubectl",
			"patch",
			"job",
			c.Name+"-check",
			"-n",
			"hive-clusters",
			"--subresource=status",
			"--type=merge",
			"-p",
			`{"status": {"startTime": "2026-01-01T00:00:00Z", `+status+`}}`,
		)
	}
	endJob(`"conditions": [{"type": "FailureTarget", "status": "True"},
		{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]`)
	s.awaitMessage(run, "JobFailed", "BackoffLimitExceeded")
	s.must("kubectl", "delete", "job", c.Name+"-check", "-n", "hive-clusters")
	endJob(`"completionTime": "2026-01-01T00:01:00Z",
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]`)
	s.awaitReady(run)
	assert.Equal(t, kubeconfig, s.Stored(s.Tenant + "/" + c.Name + "/admin").Data["kubeconfig"])
	assert.Equal(t, "admin-x7",
		s.must("kubectl", "get", "job", c.Name+"-check", "-n", "hive-clusters",
			"-o=jsonpath={.spec.template.spec.volumes[0].secret.secretName}"))

	for _, asked := range []string{"true", "false"} {
		s.must("kubectl", "annotate", "--overwrite", id(c), "hive.syn.tools/deprovision="+asked)
		s.eventually(func(t *assert.CollectT) {
			require.Equal(t, fmt.Sprint(asked != "true"), deployment("{.spec.preserveOnDelete}"))
		})
	}

	// Protection holds every undo. Without it, only the ClusterDeployment is held.
	jobs := func() string { return s.must("kubectl", "get", "jobs", "-n", "hive-clusters", "-o", "name") }
	s.must("kubectl", "annotate", id(c), "pawl.dev/protected-delete=true", "syn.tools/cluster-provisioner-")
	s.awaitMessage(run, "DeletionProtected",
		"Cluster "+c.Name+" is protected by the annotation pawl.dev/protected-delete")
	assert.NotEmpty(t, jobs())
	s.must("kubectl", "annotate", id(c), "pawl.dev/protected-delete-")
	s.await(run, "DeletionHeld")
	assert.Empty(t, jobs())
	s.deleteAndWait(c)
	s.letTriggerCatchUp()
	s.await(run, "DeletionHeld")
	assert.Empty(t, deployment("{.metadata.deletionTimestamp}"))
	assert.True(t, s.Exists(config))

	s.must("pawl", "confirm", "automationrun/"+run.Name)
	s.await(run, "WaitingForDeletion")
	assert.Equal(t, "true", deployment("{.spec.preserveOnDelete}"), "even a confirmation leaves the cloud cluster")
	hive(`{"metadata": {"finalizers": null}}`)
	s.awaitGone(run)
}

// The test plays the part of Crossplane.
func TestExampleCrossplane(t *testing.T) {
	s := parallel(t)
	s.installCRDs("test/e2e/testdata/postgresqlinstances.yaml")
	s.example("crossplane.yaml", "database")
	home := &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: s.Uniq("app"), Labels: map[string]string{"example.com/database": "large"}},
	}
	s.Create(home)
	run := runOf("database", v1alpha1.MatchedObject{Kind: "Namespace", Name: home.Name})
	s.await(run, "WaitingForObject")
	assert.Contains(t, s.must("kubectl", "get", "postgresqlinstance/main", "-n", home.Name, "-o", "yaml"),
		"storageGB: 200\n")

	const password = "cross/plane@made: this#up+%"
	s.Create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: home.Name, Name: "main-connection"},
		StringData: map[string]string{"username": "app", "password": password, "endpoint": "db", "port": "5432"},
	})
	report := func(generation int) {
		const conditions = `{"status": {"conditions": [{"type": "Synced", "status": "True", "observedGeneration": %[1]d},
			{"type": "Ready", "status": "True", "observedGeneration": %[1]d}]}}`
		s.must("kubectl", "patch", "postgresqlinstance/main", "-n", home.Name, "--subresource=status", "--type=merge",
			"-p", fmt.Sprintf(conditions, generation))
	}
	report(1)
	s.awaitReady(run)
	url := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: home.Name, Name: "database-url"}}
	require.True(t, s.Exists(url))
	assert.Equal(t, "postgres://app:cross%2Fplane%40made%3A%20this%23up%2B%25@db:5432/app", string(url.Data["url"]))
	assert.Contains(t, s.must("pawl", "describe", "namespace/"+home.Name), "Automation database: Succeeded")

	instance := func() string { return s.uidOf("postgresqlinstance/main", "-n", home.Name) }
	first := instance()
	s.must("kubectl", "annotate", "namespace", home.Name, "pawl.dev/managed=false")
	s.await(run, "Unmanaged")
	s.must("kubectl", "label", "--overwrite", "namespace", home.Name, "example.com/database=medium")
	s.letTriggerCatchUp()
	s.await(run, "Unmanaged")
	assert.True(t, s.Exists(url))
	assert.Nil(t, run.DeletionTimestamp)

	s.must("kubectl", "annotate", "namespace", home.Name, "pawl.dev/managed-")
	assert.Contains(t, s.await(run, "DeletionHeld"), "`pawl confirm automationrun/"+run.Name+"`")
	assert.False(t, s.Exists(url))
	s.awaitMessage(&v1alpha1.Automation{ObjectMeta: metav1.ObjectMeta{Name: "database"}}, "RunsHeld", run.Name)
	s.must("kubectl", "label", "--overwrite", "namespace", home.Name, "example.com/database=small")
	s.awaitMessage(run, "WaitingForObject", "does not meet readyWhen") // Its conditions are about the larger size.
	report(2)
	s.awaitReady(run)
	assert.Equal(t, first, instance())
	assert.True(t, s.Exists(url))

	// The database goes with its namespace, so there is nothing to hold.
	s.Delete(home)
	s.awaitGone(run)
}

func TestExampleMonitoring(t *testing.T) {
	s := parallel(t)
	s.installCRDs(upstream.Path(t, "strimzi/040-Crd-kafka.yaml"),
		upstream.Path(t, "prometheus-operator/monitoring.coreos.com_podmonitors.yaml"),
		upstream.Path(t, "prometheus-operator/monitoring.coreos.com_prometheusrules.yaml"))
	home := s.Uniq("streams")
	s.must("kubectl", "create", "namespace", home)
	const kafka = `{apiVersion: kafka.strimzi.io/v1, kind: Kafka, metadata: {name: %s},
  spec: {kafka: {listeners: [{name: plain, port: 9092, type: internal, tls: false}], %s}}}`
	const metrics = "metricsConfig: {type: strimziMetricsReporter}"
	for name, more := range map[string]string{"orders": metrics, "quiet": metrics, "no-metrics": ""} {
		applied := s.command("---\n"+fmt.Sprintf(kafka, name, more), "kubectl", "apply", "-n", home, "-f", "-")
		require.Zero(t, applied.code, applied.stderr)
	}
	s.must("kubectl", "annotate", "kafka/quiet", "-n", home, "pawl.dev/managed=false")
	s.example("monitoring.yaml", "kafka-monitoring")
	s.awaitReady(&v1alpha1.Automation{ObjectMeta: metav1.ObjectMeta{Name: "kafka-monitoring"}})
	made := func() string {
		return s.must("kubectl", "get", "podmonitors,prometheusrules", "-n", home,
			"-o=jsonpath={.items[*].metadata.name} {..expr}")
	}
	assert.Equal(t, " ", made())

	s.must("kubectl", "label", "namespace", home, "example.com/monitoring=true")
	run := runOf("kafka-monitoring",
		v1alpha1.MatchedObject{Group: "kafka.strimzi.io", Kind: "Kafka", Namespace: home, Name: "orders"})
	s.awaitReady(run)
	up := `up{job="` + home + `/orders-kafka"}`
	assert.Equal(t, "orders-kafka orders-kafka "+up+" == 0 absent("+up+")", made())
	s.must("kubectl", "label", "namespace", home, "example.com/monitoring-")
	s.awaitGone(run)
	assert.Equal(t, " ", made())
}

func TestExampleOwnActivity(t *testing.T) {
	s := parallel(t)
	file := filepath.Join(t.TempDir(), "networks.json")
	leases := func() (leases map[string]struct {
		CIDR   string
		VPNKey map[string]any
	}) {
		stored, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(stored, &leases))
		return leases
	}
	worker := exec.CommandContext(s.Ctx, filepath.Join(env.Root(), ".local", "bin", "ipam-worker"), file)
	worker.Env = env.Command(s.Ctx, "pawl").Env
	require.NoError(t, worker.Start())
	t.Cleanup(func() {
		assert.NoError(t, worker.Process.Kill())
		_ = worker.Wait()
	})
	c := s.Cluster("c", func(c *v1alpha1.Cluster) { c.Labels["example.com/network"] = "managed" })
	s.awaitReady(c)
	s.example("ipam.yaml", "ipam")
	run, folder := runForCluster("ipam", c), s.Tenant+"/"+c.Name
	s.awaitReady(run)
	env.secrets.Add(s.Stored(folder + "/vpn").Data["psk"].(string))
	content, _, err := s.Gitea().GetFile("catalogs", c.Name, "main", "network.yml")
	require.NoError(t, err)
	assert.Equal(t, "cidr: 10.0.0.0/16\n", string(content))

	s.must("pawl", "replay", "automationrun/"+run.Name)
	require.Len(t, leases(), 1)
	for _, lease := range leases() {
		assert.Equal(t, map[string]any{"key": "psk", "vault": map[string]any{"mount": "kv", "path": folder + "/vpn"}},
			lease.VPNKey)
	}

	s.Patch(c, `{"metadata": {"labels": {"example.com/network": null}}}`)
	s.awaitGone(run)
	assert.Empty(t, leases())
	_, _, err = s.Gitea().GetFile("catalogs", c.Name, "main", "network.yml")
	assert.Error(t, err)
}
