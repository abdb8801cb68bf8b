package install

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/operators/olm"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

// healthyFleet has all that looks like trouble and is none: an object that is suspended, an approval that waits within
// its time, and a public root that is about to expire.
const healthyFleet = `
{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: t-alerts, labels: {test: alerts}}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Cluster, metadata: {name: c-suspended, labels: {test: alerts}},
  spec: {tenantRef: {name: t-alerts}, suspend: true}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Bundle, metadata: {name: alerts, labels: {test: alerts}},
  spec: {sources: [{inLine: OWN_CA}, {useDefaultCAs: true}],
    target: {configMap: {key: ca.crt}, namespaceSelector: {matchLabels: {test: alerts}}}}}
---
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata: {name: alerts, labels: {test: alerts}}
spec:
  for: {apiVersion: pawl.dev/v1alpha1, kind: Tenant, selector: {matchLabels: {test: alerts}}}
  serviceAccountName: alerts
  steps: [{name: signoff, approval: {timeout: 72h}}]
---
{apiVersion: pawl.dev/v1alpha1, kind: Catalog, metadata: {name: alerts, labels: {test: alerts}},
  spec: {source: {configMap: {name: example-catalog}}}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Operator, metadata: {name: alerts, labels: {test: alerts}},
  spec: {packageName: postcard, installNamespace: alerts}}`

// monitored is a release of the chart whose pods run, with a Prometheus that has its rules.
type monitored struct {
	*testing.T
	prometheus *prometheus
	vault      *faults.Proxy
	// jobLabel and port are the PodMonitor's.
	jobLabel, port string
	// targets has the labels that the PodMonitor gives each process, by its name.
	targets map[string]map[string]string
	pods    map[string]stack.PawlProcess
	fired   map[string]bool
}

// The test breaks a real Pawl in each way, and scrapes it. It then draws those scrapes out to hours.
func TestEachAlertFiresAndNoneOnAHealthyFleet(t *testing.T) {
	m := monitor(t)
	healthy := m.staysQuiet()
	m.breakProcesses(healthy)
	m.breakVault()
	m.breakWorkloadCluster()
	m.breakObjects()
	m.breakTemporal()
	for _, alert := range m.prometheus.rules {
		assert.True(t, m.fired[alert.Name], "no case makes %s fire", alert.Name)
	}
}

func monitor(t *testing.T) *monitored {
	m := &monitored{
		T: t, vault: faults.NewProxy(t, env.VaultURL()), fired: map[string]bool{},
		targets: map[string]map[string]string{}, pods: map[string]stack.PawlProcess{},
	}
	removeAllAfter(t)
	t.Cleanup(func() { m.stop(slices.Collect(maps.Keys(m.pods))...) })
	roots := filepath.Join(t.TempDir(), "roots.pem")
	require.NoError(t, os.WriteFile(roots, []byte(certs.CA("public", time.Now().AddDate(0, 0, 7)).PEM), 0o600))
	storeSecret(t, "alerts-vault", map[string]string{"token": env.VaultToken()})
	release(t, group.Set{group.Onboarding, group.Trust, group.Automations, group.Operators}, fmt.Sprintf(`
settings: {teardown-limit: 1000, default-package-location: %q}
vault: {address: %q, auth: {method: token, token: {secret: {name: alerts-vault}}}}`, roots, m.vault.URL))
	must(t, "", stack.Pawl, "install", "--skip-manifests")

	rendered := render(t, `{monitoring: {podMonitor: true, prometheusRule: true}}`)
	var rules struct{ Spec json.RawMessage }
	rendered.decode(t, "PrometheusRule/pawl", &rules)
	m.prometheus = startPrometheus(t, rules.Spec)
	var podMonitor struct {
		Spec struct {
			JobLabel            string
			PodMetricsEndpoints []struct{ Port string }
		}
	}
	rendered.decode(t, "PodMonitor/pawl", &podMonitor)
	m.jobLabel, m.port = podMonitor.Spec.JobLabel, podMonitor.Spec.PodMetricsEndpoints[0].Port
	return m
}

// start runs a pod with a name such as "trigger-a", and with some more variables. It does not wait.
func (m *monitored) start(name string, variables ...string) {
	component, instance, _ := strings.Cut(name, "-")
	pod := podOf(m.T, component)
	process := processOf(m.T, pod.Spec)
	process.Instance, process.Env = instance, append(process.Env, variables...)
	require.NoError(m, env.LaunchPawl(m.Context(), process))
	m.pods[name], m.targets[name] = process, map[string]string{
		"job": pod.Labels[m.jobLabel], "namespace": namespace, "pod": process.Name(), "endpoint": m.port,
		"container": pod.Spec.Containers[0].Name, "instance": strings.TrimPrefix(env.PawlURL(process), "http://"),
	}
}

func (m *monitored) stop(names ...string) {
	for _, name := range names {
		require.NoError(m, env.Stop(m.pods[name].Name()))
		delete(m.pods, name)
	}
}

// scrapeWhen returns the first scrape of all pods that meets a condition.
func (m *monitored) scrapeWhen(condition func(scrape) bool) (last scrape) {
	m.Helper()
	require.EventuallyWithT(m, func(c *assert.CollectT) {
		last = scrape{}
		for name, process := range m.pods {
			last.add(c, env.PawlURL(process), m.targets[name])
		}
		require.True(c, condition(last))
	}, patience, glance/4)
	return last
}

func always(scrape) bool { return true }

// has returns the condition that the series with those parts add up to at least some number.
func has(least float64, parts ...string) func(scrape) bool {
	return func(s scrape) bool { return s.sum(parts...) >= least }
}

func clusters(count float64, state string) func(scrape) bool {
	return has(count, `pawl_objects{kind="Cluster",state="`+state+`"}`)
}

// settled adds the condition that nothing waits but the approval, whose time lies ahead.
func settled(condition func(scrape) bool) func(scrape) bool {
	return func(s scrape) bool {
		waiting := s.sum("pawl_objects{", `state="blocked"`) + s.sum("pawl_objects{", `state="pending"`)
		return condition(s) && waiting == 1 && s.sum("pawl_objects_waiting_since") > 0
	}
}

// expect checks that exactly these alerts fire.
func (m *monitored) expect(story string, scrapes timeline, alerts ...string) {
	m.Helper()
	assert.ElementsMatch(m, alerts, m.prometheus.firing(m.T, scrapes), story)
	for _, alert := range alerts {
		m.fired[alert] = true
	}
}

func (m *monitored) addClusters(names ...string) {
	var manifests []string
	for _, name := range names {
		manifests = append(manifests, `{apiVersion: pawl.dev/v1alpha1, kind: Cluster,
  metadata: {name: c-`+name+`, labels: {test: alerts}}, spec: {tenantRef: {name: t-alerts}}}`)
	}
	apply(m.T, strings.Join(manifests, "\n---\n"))
}

func (m *monitored) staysQuiet() scrape {
	m.start("trigger-a")
	m.start("worker-a")
	apply(m.T, strings.ReplaceAll(healthyFleet, "OWN_CA", newCA()))
	m.addClusters("first")
	awaitReady(m.T, "tenant/t-alerts", "cluster/c-first", "bundle/alerts", "operator/alerts", "automation/alerts")
	await(m.T, "automationruns -o=yaml", "WaitingForApproval")
	m.start("trigger-b")
	healthy := m.scrapeWhen(settled(always))
	m.expect("a healthy fleet, with a trigger that stands by", healthy.lasting(6*time.Hour))
	return healthy
}

func (m *monitored) breakProcesses(healthy scrape) {
	m.stop("trigger-b")
	m.start("trigger-alone", "PAWL_LEADER_ELECT=false")
	m.expect("a trigger that ignores the Lease", m.scrapeWhen(has(2, "pawl_trigger_leader")).lasting(time.Hour),
		"PawlHasSeveralTriggersAtWork")
	m.stop("trigger-alone", "trigger-a")
	m.expect("no trigger", m.scrapeWhen(always).lasting(time.Hour), "PawlHasNoTrigger")

	config, err := env.RESTConfigOf(stack.TriggerUser)
	require.NoError(m, err)
	api := faults.NewKubernetesProxy(m, config)
	api.Always(http.MethodGet, "/secrets", faults.Answer(http.StatusForbidden, ""))
	m.start("trigger-denied", "KUBECONFIG="+faults.Kubeconfig(m, api.URL))
	m.expect("a leader that cannot list", m.scrapeWhen(has(1, "pawl_trigger_leader")).lasting(time.Hour),
		"PawlHasNoTrigger")
	m.stop("trigger-denied", "worker-a")

	watches := faults.NewWatchCutter(m, config)
	m.start("trigger-cut", "KUBECONFIG="+faults.Kubeconfig(m, watches.URL))
	m.addClusters("late")
	pending := m.scrapeWhen(has(1, `pawl_wakes_total{kind="Cluster"}`))
	m.expect("no worker", pending.lasting(30*time.Minute), "PawlHasNoWorker")
	m.expect("no worker for hours", pending.lasting(2*time.Hour), "PawlHasNoWorker", "PawlObjectsDoNotGetReady")
	watches.Cut()
	m.expect("no watch", m.scrapeWhen(has(1, "pawl_trigger_watches_down")).lasting(30*time.Minute),
		"PawlHasNoWorker", "PawlWatchIsDown")
	m.stop("trigger-cut")

	// A watch counts as down after 15 seconds, so the run of the late Cluster has now waited for longer than that.
	m.start("trigger-a")
	m.start("worker-a")
	restarted := m.scrapeWhen(settled(clusters(2, "ready")))
	m.expect("work that keeps waiting for a worker",
		restarted.lasting(time.Hour).growing("pawl_queue_wait_seconds", nil, time.Minute), "PawlQueueIsSlow")
	m.expect("a restart of every pod", slices.Concat(healthy.lasting(time.Hour),
		scrape{}.lasting(2*time.Minute), pending.lasting(2*time.Minute), restarted.lasting(2*time.Hour)))
}

func (m *monitored) breakVault() {
	const failures, count = "pawl_step_failures_total", 12
	before := m.scrapeWhen(always)
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		m.vault.Always(method, "/", faults.Answer(http.StatusServiceUnavailable, ""))
	}
	var names []string
	for i := range count {
		names = append(names, strconv.Itoa(i))
	}
	m.addClusters(names...)
	failing := m.scrapeWhen(clusters(count, "blocked"))
	// In a long outage, each object tries once in five minutes. So this stands for three times as many objects.
	m.expect("Vault is down", failing.lasting(2*time.Hour).growing(failures, before, 5*time.Minute/3),
		"PawlStepsKeepFailing", "PawlObjectsDoNotGetReady")
	m.expect("at every scrape, other objects wait for a moment", slices.Repeat(failing.lasting(scrapeInterval), 180))

	must(m.T, "", stack.Pawl, "pause")
	paused := m.scrapeWhen(has(1, failures, `reason="Paused"`))
	others := maps.Clone(paused)
	maps.DeleteFunc(others, func(series string, _ float64) bool { return strings.Contains(series, `reason="Paused"`) })
	// During a pause, each open run is refused once a minute.
	long := paused.lasting(3*time.Hour).growing(failures, others, time.Minute/count)
	m.expect("a short pause", long[:50*time.Minute/scrapeInterval])
	m.expect("a long pause", long, "PawlIsPaused")

	m.vault.Heal()
	must(m.T, "", stack.Pawl, "resume")
	recovered := m.scrapeWhen(settled(clusters(count+2, "ready")))
	m.expect("Vault was down for ten minutes", slices.Concat(before.lasting(time.Hour),
		failing.lasting(10*time.Minute), recovered.lasting(2*time.Hour)))
}

// breakWorkloadCluster gives a Cluster a kubeconfig for the stack's own API server, through a proxy.
func (m *monitored) breakWorkloadCluster() {
	const reachable, name = "pawl_cluster_reachable{", "c-first"
	config, err := env.RESTConfig()
	require.NoError(m, err)
	api := faults.NewKubernetesProxy(m, config)
	target, err := url.Parse(api.URL)
	require.NoError(m, err)
	door := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(target))
	m.Cleanup(door.Close)
	endpoint := kubeconfig.Endpoint{Server: door.URL, CA: []byte(certs.Block("CERTIFICATE", door.Certificate().Raw))}
	file, err := endpoint.Write(name, config.BearerToken)
	require.NoError(m, err)
	storeSecret(m.T, name+kubeconfig.Suffix, map[string]string{kubeconfig.DefaultKey: string(file)})
	up := m.scrapeWhen(settled(has(1, reachable)))
	m.expect("a workload cluster that answers", up.lasting(2*time.Hour))

	api.Always(http.MethodGet, "/", faults.Answer(http.StatusServiceUnavailable, ""))
	door.CloseClientConnections()
	down := m.scrapeWhen(settled(func(s scrape) bool { return s.sum(reachable) == 0 }))
	m.expect("a workload cluster that is down", down.lasting(30*time.Minute), "PawlClusterIsUnreachable")
	m.expect("a restart of its API server", slices.Concat(up.lasting(time.Hour), down.lasting(10*time.Minute),
		up.lasting(time.Hour)))

	suspend := func(value string) {
		must(m.T, "", "kubectl", "patch", "cluster/"+name, "--type=merge", `--patch={"spec": {"suspend": `+value+`}}`)
	}
	suspend("true")
	m.expect("its Cluster is suspended", m.scrapeWhen(settled(clusters(2, "suspended"))).lasting(2*time.Hour))
	remove(m.T, "secret/"+name+kubeconfig.Suffix+" -n "+namespace)
	suspend("false")
	awaitReady(m.T, "cluster/"+name)
}

// breakObjects leaves each fault in place while it adds the next.
func (m *monitored) breakObjects() {
	var alerts []string
	adds := func(alert string, condition func(scrape) bool) {
		m.Helper()
		alerts = append(alerts, alert)
		m.expect(alert, m.scrapeWhen(settled(condition)).lasting(2*time.Hour), alerts...)
	}
	expiresSoon := func(kind string) func(scrape) bool {
		return func(s scrape) bool {
			return s.sum("pawl_certificate_expiry", `kind="`+kind+`"`) < (90 * 24 * time.Hour).Seconds()
		}
	}
	patch := func(object, change string) {
		must(m.T, "", "kubectl", "patch", object, "--type=merge", "--patch="+change)
	}

	patch("cluster/c-0",
		`{"spec": {"gitRepoTemplate": {"apiSecretRef": {"name": "absent"}, "path": "a", "repoName": "b"}}}`)
	adds("PawlObjectsAreStalled", clusters(1, "stalled"))

	expiring := certs.CA("expiring", time.Now().AddDate(0, 0, 29))
	patch("bundle/alerts",
		fmt.Sprintf(`{"spec": {"sources": [{"inLine": %q}, {"useDefaultCAs": true}]}}`, expiring.PEM))
	adds("PawlBundleHasExpiringCertificate", expiresSoon("Bundle"))

	// Nothing renews the certificate of an Operator that was suspended 280 days ago.
	patch("operator/alerts", `{"spec": {"suspend": true}}`)
	awaitReason(m.T, "operator/alerts", "Suspended")
	var served corev1.Secret
	key := client.ObjectKey{Namespace: "alerts", Name: olm.CertificateSecret("postcard")}
	require.NoError(m, env.kube.Get(m.Context(), key, &served))
	aged, err := olm.Renew(nil, []string{"postcard.alerts.svc"}, time.Now().AddDate(0, 0, -280))
	require.NoError(m, err)
	served.Data = aged.Data
	require.NoError(m, env.kube.Update(m.Context(), &served))
	adds("PawlWebhookCertificateIsNotRenewed", expiresSoon("Operator"))

	patch("cluster/c-1", `{"spec": {"suspend": true}}`)
	awaitReason(m.T, "cluster/c-1", "Suspended")
	remove(m.T, "cluster/c-1 --wait=false")
	patch("cluster/c-1", `{"metadata": {"finalizers": null}}`)
	adds("PawlHasOrphanedRecords", has(1, "pawl_orphaned_records"))

	patch("operator/alerts", `{"spec": {"suspend": false}}`)
	patch("cluster/c-suspended", `{"spec": {"suspend": false}}`)
	patch("cluster/c-0", `{"spec": {"gitRepoTemplate": null}}`)
	remove(m.T, "automations,operators,bundles,clusters -l test=alerts", "catalogs,tenants -l test=alerts",
		"configmap/pawl-record.cluster.c-1 -n pawl-system")
}

func (m *monitored) breakTemporal() {
	const lag = "pawl_trigger_lag_seconds"
	up := m.scrapeWhen(func(s scrape) bool { return s.sum(lag) == 0 && s.sum("pawl_orphaned_records") == 0 })
	require.NoError(m, env.Kill(stack.Temporal))
	defer func() {
		m.stop("trigger-a", "worker-a")
		require.NoError(m, env.Up(m.Context()))
	}()
	down := m.scrapeWhen(always)
	m.expect("Temporal is down", down.lasting(30*time.Minute), "PawlHasNoWorker")

	apply(m.T, `{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: t-unstarted}}`)
	// The lag grows by a second in each second.
	first := m.scrapeWhen(has(1, lag))
	later := m.scrapeWhen(has(first.sum(lag)+1, lag))
	period := time.Duration((later.sum(lag) - first.sum(lag)) * float64(time.Second))
	lagging := func(duration time.Duration) timeline { return later.lasting(duration).growing(lag, first, period) }
	m.expect("no run starts", lagging(30*time.Minute), "PawlHasNoWorker", "PawlTriggerLags")
	m.expect("no run starts, and the trigger is restarted every few minutes", slices.Repeat(lagging(3*time.Minute), 10),
		"PawlHasNoWorker", "PawlTriggerLags")
	m.expect("a restart of Temporal", slices.Concat(lagging(4*time.Minute), up.lasting(time.Hour)))
}
