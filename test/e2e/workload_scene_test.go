package e2e

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

// site is a Cluster with a real workload cluster, which Pawl reaches through a proxy. Its Automation is named TENANT.
type site struct {
	*fleetAPI
	stack.Workload
	cluster    *v1alpha1.Cluster
	automation *v1alpha1.Automation
	run        *v1alpha1.AutomationRun
	proxy      *faults.Proxy
	endpoint   kubeconfig.Endpoint
	admin      *rest.Config
}

const (
	inItsCluster = "\n  kubeConfig: {secretRef: {name: \"${object.metadata.name}-kubeconfig\"}}"
	helloStep    = `
- name: hello
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: hello, namespace: default}, data: {text: "${object.spec.displayName}"}}` + inItsCluster
)

func newSite(s *scene) *site {
	w := &site{
		fleetAPI:   s.startAPI("a"),
		automation: &v1alpha1.Automation{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}},
	}
	var err error
	w.Workload, err = env.StartWorkload(s.Ctx, s.Uniq("workload"))
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, w.Stop()) })
	w.admin, err = w.RESTConfig()
	require.NoError(s, err)
	env.secrets.Add(w.admin.BearerToken)

	w.proxy = faults.NewKubernetesProxy(s, rest.AnonymousClientConfig(w.admin))
	front := httptest.NewTLSServer(w.proxy)
	s.Cleanup(func() {
		_ = front.Listener.Close() // Close would wait for the watches.
		front.CloseClientConnections()
	})
	w.endpoint = kubeconfig.Endpoint{Server: front.URL, CA: []byte(certs.Block("CERTIFICATE", front.Certificate().Raw))}

	w.cluster = s.Cluster("c", noRepo, func(c *v1alpha1.Cluster) { c.Spec.DisplayName = "one" })
	w.run = runOf(s.Tenant, v1alpha1.MatchedObject{Group: "pawl.dev", Kind: "Cluster", Name: w.cluster.Name})
	s.Cleanup(func() {
		w.proxy.Heal()
		if !s.Failed() {
			require.NoError(s, client.IgnoreNotFound(env.kube.Delete(s.Ctx, w.automation)))
			s.awaitGone(w.automation)
		}
	})
	return w
}

func (w *site) manifestWith(steps ...string) string {
	spec := "\nfor: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, selector: {matchLabels: {scene: TENANT}}}\nsteps:" + strings.Join(
		steps,
		"",
	)
	return w.Expand(
		"apiVersion: pawl.dev/v1alpha1\nkind: Automation\nmetadata: {name: TENANT}\nspec:" + strings.ReplaceAll(
			spec,
			"\n",
			"\n  ",
		) + "\n",
	)
}

func (w *site) automate(steps ...string) {
	w.Helper()
	applied := w.command(w.manifestWith(steps...), "kubectl", "apply", "-f", "-")
	require.Zero(w, applied.code, applied.stderr)
}

// adminKubeconfig leads an administrator through the proxy.
func (w *site) adminKubeconfig() []byte {
	file, err := w.endpoint.Write("site", w.admin.BearerToken)
	require.NoError(w, err)
	return file
}

func (w *site) tryJoin(token string, flags ...string) outcome {
	w.Helper()
	file := filepath.Join(w.TempDir(), "kubeconfig")
	require.NoError(w, os.WriteFile(file, w.adminKubeconfig(), 0o600))
	o := w.command(
		token+"\n",
		"pawl",
		append([]string{"join", "--kubeconfig", file, "--api-url", w.url, "--token-file", "-"}, flags...)...)
	assert.NotContains(w, o.stdout+o.stderr, token)
	return o
}

func (w *site) join(flags ...string) {
	w.Helper()
	joined := w.tryJoin(w.bootstrapTokenOf(w.cluster), flags...)
	require.Zero(w, joined.code, joined.stderr)
}

func (w *site) kubeConfigSecret() *corev1.Secret { return secret(w.cluster.Name + "-kubeconfig") }

// storeKubeConfig writes the Secret as Cluster API or a person would.
func (w *site) storeKubeConfig(file []byte) {
	w.Helper()
	stored := w.kubeConfigSecret()
	if w.Exists(stored) {
		w.Patch(stored, `{"data": {"value": %s}}`, asJSON(w, file))
		return
	}
	stored.Type, stored.Data = "cluster.x-k8s.io/secret", map[string][]byte{"value": file}
	w.Create(stored)
}

// pawlsToken returns the token in the stored kubeconfig.
func (w *site) pawlsToken() string {
	config, err := kubeconfig.Parse([]byte(w.SecretValue(w.kubeConfigSecret().Name, "value")))
	require.NoError(w, err)
	return config.BearerToken
}

// there runs kubectl in the workload cluster.
func (w *site) there(line string) string {
	w.Helper()
	return w.must("kubectl", append([]string{"--kubeconfig", w.Kubeconfig()}, strings.Fields(line)...)...)
}

func (w *site) configMapThere(name string) (*corev1.ConfigMap, error) {
	return kubernetes.NewForConfigOrDie(w.admin).CoreV1().ConfigMaps("default").Get(w.Ctx, name, metav1.GetOptions{})
}

func (w *site) hasThere(name string) bool {
	_, err := w.configMapThere(name)
	require.NoError(w, client.IgnoreNotFound(err))
	return err == nil
}

func (w *site) awaitTextThere(name, text string) (found *corev1.ConfigMap) {
	w.Helper()
	w.eventually(func(t *assert.CollectT) {
		var err error
		found, err = w.configMapThere(name)
		require.NoError(t, err)
		require.Equal(t, text, found.Data["text"])
	})
	return found
}

func (w *site) awaitRefusedThere(token string) {
	w.Helper()
	config := rest.CopyConfig(w.admin)
	config.BearerToken = token
	w.eventually(func(t *assert.CollectT) {
		_, err := kubernetes.NewForConfigOrDie(config).
			CoreV1().
			Namespaces().
			Get(w.Ctx, "kube-system", metav1.GetOptions{})
		require.True(t, apierrors.IsUnauthorized(err), "%v", err)
	})
}

func (w *site) awaitConnection(reachable bool, says string) v1alpha1.ClusterConnection {
	w.Helper()
	w.onEachChange(w.cluster, func(t *assert.CollectT) {
		requireReason(t, w.scene, w.cluster, "Succeeded")
		require.NotNil(t, w.cluster.Status.Connection)
		require.Equal(t, reachable, w.cluster.Status.Connection.Reachable)
		require.Contains(t, w.cluster.Status.Connection.Message, says)
	})
	return *w.cluster.Status.Connection
}

// walkWorkload takes a Cluster and a run down the paths that lead to a workload cluster, for TestRunsReplay.
func (w *site) walkWorkload(keep func(name, workflowID string, status enums.WorkflowExecutionStatus)) {
	const completed = enums.WORKFLOW_EXECUTION_STATUS_COMPLETED
	w.automate(helloStep + "\n  onDelete: Delete")
	w.await(w.run, "WaitingForKubeConfig")
	w.join()
	w.awaitConnection(true, "")
	w.awaitReady(w.run)
	keep("automationrun-in-a-workload-cluster", "automationrun/"+w.run.Name, completed)
	w.must("pawl", "rotate", id(w.cluster))
	keep("cluster-joined-and-rotated", id(w.cluster), completed)
	w.deleteAndWait(w.cluster)
	w.awaitGone(w.run)
	keep("cluster-with-kubeconfig-archived", id(w.cluster), completed)
	keep("automationrun-undone-in-a-workload-cluster", "automationrun/"+w.run.Name, completed)
}
