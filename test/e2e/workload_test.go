package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestGuideToWorkloadClusters(t *testing.T) {
	s := parallel(t)
	api := s.startAPI("a")
	workload, err := env.StartWorkload(s.Ctx, s.Uniq("workload"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, workload.Stop()) })
	examples, err := filepath.Glob(env.Root() + "/examples/*.yaml")
	require.NoError(t, err)
	theirs := strings.Fields(
		s.must("kubectl", "create", "--dry-run=client", "-o=name", "-f", strings.Join(examples, ",")),
	)
	for _, name := range strings.Fields(s.must("kubectl", "create", "--dry-run=client", "-o=name", "-f", "examples/workload")) {
		require.NotContains(t, theirs, name, "the demo applies both folders")
	}
	terminal := newTerminal(s)
	terminal.dir, terminal.settings = env.Root(), []string{"WORKLOAD=" + workload.Kubeconfig(), "FLEET_API=" + api.url}
	s.follow("how-to/clusters.md", terminal, regexp.MustCompile(`^pawl status`))
}

const spaceStep = `
- name: space
  apply: {apiVersion: v1, kind: Namespace, metadata: {name: platform}}` + inItsCluster

const gateSteps = `
- name: gate
  wait: {apiVersion: v1, kind: ConfigMap, namespace: default, name: gate}
  readyWhen: self.data.text == 'open'` + inItsCluster + `
- name: login
  after: [gate, hello]
  apply: {apiVersion: v1, kind: Secret, metadata: {name: login, namespace: default}, stringData: {password: "${steps.store.secrets.password}"}}` + inItsCluster + `
- name: store
  vaultSecret: {path: "TENANT/login", generate: [password]}`

func TestWorkInAWorkloadClusterSurvivesKills(t *testing.T) {
	w := newSite(alone(t))
	crash := func() {
		w.kill(stack.Pawl)
		w.revive()
	}
	// crashAfter kills Pawl once the cluster has carried out a request, and before Pawl has the answer.
	crashAfter := func(method, pathPart string) (crashThen func()) {
		gate := faults.NewGate(t)
		w.proxy.Once(method, pathPart, gate.After)
		return func() {
			gate.AwaitRequest()
			crash()
		}
	}

	t.Log("the steps wait for the join, and for the object")
	w.automate(helloStep, gateSteps)
	assert.Contains(t, w.await(w.run, "WaitingForKubeConfig"), "`pawl join`")
	w.awaitReady(w.automation)
	crash()
	crashThen := crashAfter(http.MethodPatch, "/configmaps/hello")
	w.join()
	crashThen()
	w.awaitMessage(w.run, "WaitingForObject", "ConfigMap default/gate in cluster "+w.cluster.Name+" does not exist")
	first := w.awaitConnection(true, "")
	assert.Equal(t, "v1.34.3", first.Version)
	w.there("create configmap gate --from-literal=text=shut")
	w.awaitMessage(w.run, "WaitingForObject", "does not meet readyWhen")
	crash()
	w.there(`patch configmap gate -p {"data":{"text":"open"}}`)
	w.awaitReady(w.run)
	password := w.Stored(w.Tenant + "/login").Data["password"].(string)
	env.secrets.Add(password)
	assert.Equal(t, password, w.there("get secret login -o go-template={{.data.password|base64decode}}"))

	t.Log("drift is repaired, also that of a time when Pawl was down")
	w.there(`patch configmap hello -p {"data":{"text":"edited"}}`)
	w.awaitTextThere("hello", "one")
	w.awaitReady(w.run)
	w.kill(stack.Pawl)
	w.there("delete configmap hello")
	w.revive()
	w.awaitTextThere("hello", "one")

	t.Log("a rotation locks Pawl out at no point")
	old := w.pawlsToken()
	afterIssue, afterRevoke := crashAfter(
		http.MethodPost,
		"/pawl-join/secrets",
	), crashAfter(
		http.MethodDelete,
		"/pawl-join/secrets",
	)
	w.Patch(w.cluster, `{"metadata": {"annotations": {"pawl.dev/rotate": "1"}}}`)
	afterIssue()
	afterRevoke()
	w.must("pawl", "replay", id(w.cluster))
	assert.NotEqual(t, old, w.pawlsToken())
	assert.Len(t, strings.Fields(w.there("get secrets -n pawl-join -o name")), 1)
	w.awaitRefusedThere(old)
	w.Set(w.cluster, `displayName: two`)
	w.awaitTextThere("hello", "two")

	t.Log("a cluster that is made anew gets everything again")
	require.NoError(t, w.Replace(w.Ctx))
	w.awaitConnection(false, "")
	w.await(w.run, "ClusterDenied")
	crash()
	w.must("pawl", "replay", id(w.cluster))
	assert.Equal(t, first.UID, w.awaitConnection(false, "join it again").UID)
	w.tryPawl("rotate", id(w.cluster), "--bootstrap-token", "--timeout=1s")
	assert.Contains(t, w.await(w.cluster, "ClusterDenied"), "`pawl join` it again")
	w.eventually(func(t *assert.CollectT) {
		token := w.must(
			"kubectl",
			"-n",
			namespace,
			"get",
			"secret",
			w.cluster.Name+"-bootstrap-token",
			"-o",
			"go-template={{.data.token|base64decode}}",
		)
		joined := w.tryJoin(token)
		require.Zero(t, joined.code, joined.stderr)
	})
	w.there("create configmap gate --from-literal=text=open")
	w.awaitTextThere("hello", "two")
	assert.NotEqual(t, first.UID, w.awaitConnection(true, "").UID)
	w.AwaitEvent(w.cluster, "ClusterReplaced")
	w.there("wait --for=create secret/login --timeout=2m")
	w.awaitReady(w.run)
	assert.Equal(t, password, w.there("get secret login -o go-template={{.data.password|base64decode}}"))

	t.Log("the undo takes all that was applied, and nothing else")
	crashThen = crashAfter(http.MethodDelete, "/secrets/login")
	w.Delete(w.automation)
	crashThen()
	w.awaitGone(w.automation)
	assert.Equal(
		t,
		"configmap/gate\n",
		w.there("get configmap/gate configmap/hello secret/login --ignore-not-found -o name"),
	)
}

func TestJoinChecksBeforeItSpendsTheToken(t *testing.T) {
	w := newSite(parallel(t))
	token := w.bootstrapTokenOf(w.cluster)
	w.there("create clusterrolebinding viewer --clusterrole=view --user=viewer")
	for says, flags := range map[string][]string{
		"you may not create namespaces":         {"--as=viewer"},
		"no ClusterRole editor":                 {"--cluster-role=editor"},
		"the cluster which Pawl itself runs in": {"--kubeconfig=" + env.Kubeconfig(stack.AdminUser)},
		"With --address":                        {"--address=" + w.admin.Host}, // That has another CA than the proxy.
		"not as Pawl's API would":               {"--api-url=" + env.VaultURL()},
	} {
		refused := w.tryJoin(token, flags...)
		assert.NotZero(t, refused.code, says)
		assert.Contains(t, refused.stderr, says)
	}
	assert.Contains(t, w.tryJoin("mistyped").stderr, "wrong, spent or expired")
	assert.Contains(t, w.tryJoin(base64.StdEncoding.EncodeToString([]byte(token))).stderr, "still in base64")
	assert.Contains(t, w.tryJoin(token, token).stderr, "takes no arguments")
	tried := w.tryJoin(token, "--dry-run")
	assert.Contains(t, tried.stderr, "would create ClusterRoleBinding pawl:join\n")
	assert.Contains(t, tried.stdout, "would join")
	assert.NotContains(t, w.there("get namespaces,clusterroles,clusterrolebindings -o name"), "pawl")

	t.Log("a join that fails can be run again, whichever answer was lost")
	w.proxy.Once(http.MethodPost, "/pawl-join/secrets", faults.LoseReply)
	require.NotZero(t, w.tryJoin(token, "--cluster-role=edit").code)
	front := faults.NewProxy(t, w.url)
	front.Once(http.MethodPost, "/join/check", func(reply http.ResponseWriter, forward func(http.ResponseWriter)) {
		front.Once(http.MethodPost, "/join", faults.LoseReply)
		forward(reply)
	})
	assert.Contains(t, w.tryJoin(token, "--cluster-role=edit", "--api-url="+front.URL).stderr, "run this again")
	w.awaitGone(secret(w.cluster.Name + "-bootstrap-token"))
	assert.Contains(t, w.tryJoin(token, "--cluster-role=edit").stdout, "has joined with this token already")
	w.expect(http.StatusUnauthorized, "", installRequest(token), "")
	w.awaitConnection(true, "")

	t.Log("the steps have the role's rights, and a rotation needs no more")
	old := w.pawlsToken()
	w.must("pawl", "rotate", id(w.cluster))
	assert.NotEqual(t, old, w.pawlsToken())
	w.automate(helloStep, spaceStep)
	w.awaitMessage(w.run, "KubernetesDenied", "in cluster "+w.cluster.Name)
	w.awaitTextThere("hello", "one")
	w.automate(helloStep)
	w.awaitReady(w.run)

	t.Log("the kubeconfig of a cluster that has joined is caught")
	other := w.Cluster("other", noRepo, func(c *v1alpha1.Cluster) { c.Labels["scene"] += "-other" })
	assert.Contains(t, w.tryJoin(w.bootstrapTokenOf(other)).stderr, "this cluster has joined as "+id(w.cluster))
	w.deleteAndWait(other)
}

func TestDeletingAClusterHarmsNothingInside(t *testing.T) {
	w := newSite(parallel(t))
	w.join()
	report := func() {
		w.must(
			"kubectl",
			"patch",
			id(w.cluster),
			"--subresource=status",
			"--type=merge",
			`-p={"status": {"facts": {"gpu": "yes"}}}`,
		)
	}
	report()
	w.automate(helloStep, strings.ReplaceAll(helloStep, "hello", "lease")+"\n  onDelete: Delete",
		strings.ReplaceAll(helloStep, "hello", "driver")+"\n  when: object.?status.?facts.?gpu.hasValue()")
	w.awaitReady(w.run)
	driver := w.awaitTextThere("driver", "one")
	hello, token := w.awaitTextThere("hello", "one"), w.pawlsToken()
	planned := w.tryPawl("plan", "--delete", id(w.cluster)).stdout
	assert.Contains(t, planned, "Delete ConfigMap default/lease in cluster")
	assert.NotContains(t, planned, "Delete ConfigMap default/hello")

	w.deleteAndWait(w.cluster)
	w.awaitGone(w.run)
	assert.False(t, w.Exists(w.kubeConfigSecret()))
	assert.False(t, w.hasThere("lease"))
	assert.Equal(t, hello, w.awaitTextThere("hello", "one"))

	w.must("pawl", "restore", id(w.cluster))
	w.awaitConnection(true, "")
	w.awaitReady(w.run)
	assert.Equal(t, token, w.pawlsToken())
	assert.Equal(t, hello.UID, w.awaitTextThere("hello", "one").UID)
	assert.True(t, w.hasThere("lease"))

	t.Log("a Cluster that is replaced before its run ends loses nothing by having no status yet")
	report()
	w.eventually(func(t *assert.CollectT) {
		requireReason(t, w.scene, w.run, "Succeeded")
		require.Len(t, w.run.Status.Made, 3)
	})
	w.Set(w.automation, `suspend: true`)
	w.await(w.run, "AutomationSuspended")
	w.deleteAndWait(w.cluster)
	w.must("pawl", "restore", id(w.cluster))
	w.Set(w.automation, `suspend: false`)
	w.eventually(func(t *assert.CollectT) {
		requireReason(t, w.scene, w.run, "Succeeded")
		require.Len(t, w.run.Status.Made, 2)
	})
	assert.Equal(t, driver, w.awaitTextThere("driver", "one"))

	t.Log("what came back is the run's own again")
	w.deleteAndWait(w.automation)
	assert.False(t, w.hasThere("hello"))
}

func TestKubeConfigMadeByHandIsUntrustedAndNeedsNoJoin(t *testing.T) {
	w := newSite(parallel(t))
	w.automate(helloStep)
	marker := filepath.Join(t.TempDir(), "was-run")
	for field, user := range map[string]string{
		"exec":          fmt.Sprintf(`exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: [%q]}`, marker),
		"tokenFile":     "tokenFile: " + w.Kubeconfig(),
		"auth-provider": "auth-provider: {name: oidc}",
	} {
		w.storeKubeConfig([]byte(strings.Replace(string(w.adminKubeconfig()), "token: "+w.admin.BearerToken, user, 1)))
		w.awaitMessage(w.run, "InvalidKubeConfig", "uses "+field+",")
		w.awaitConnection(false, "uses "+field+",")
	}
	assert.NoFileExists(t, marker)
	assert.Empty(t, w.proxy.Requests())

	w.storeKubeConfig(w.adminKubeconfig())
	w.awaitReady(w.run)
	first := w.awaitConnection(true, "")
	assert.Contains(t, w.tryJoin(w.bootstrapTokenOf(w.cluster)).stderr, "no join of this Cluster made it")
	w.must("pawl", "rotate", id(w.cluster))
	assert.Equal(t, w.admin.BearerToken, w.pawlsToken())

	t.Log("plans and approvals show what would change there")
	edited := strings.Replace(helloStep, "${object.spec.displayName}", "two", 1)
	planned := w.command(w.manifestWith(edited), "pawl", "plan", "-f", "-")
	assert.Regexp(
		t,
		`(?s)ConfigMap default/hello in cluster `+w.cluster.Name+`.*- +text: one.*\+ +text: two`,
		planned.stdout,
	)
	assert.NotContains(t, planned.stdout+planned.stderr, w.admin.BearerToken)
	w.automate("\n- {name: signoff, approval: {}}", edited+"\n  after: [signoff]")
	w.await(w.run, "WaitingForApproval")
	assert.Contains(t, w.run.Status.Approvals["signoff"].Diff, "text: two")
	w.awaitTextThere("hello", "one")
	w.must("pawl", "approve", id(w.cluster), "--yes")
	w.awaitTextThere("hello", "two")
	w.automate(helloStep, spaceStep)
	w.awaitTextThere("hello", "one")
	w.there("wait --for=create namespace/platform --timeout=2m")
	w.awaitReady(w.run)

	t.Log("a cluster that is replaced behind the same kubeconfig gets everything again")
	require.NoError(t, w.Replace(w.Ctx))
	w.awaitTextThere("hello", "one")
	w.AwaitEvent(w.cluster, "ClusterReplaced")
	assert.NotEqual(t, first.UID, w.awaitConnection(true, "").UID)
	w.awaitReady(w.run)

	t.Log("an undo that cannot reach its cluster says what is left, and has a way out")
	require.NoError(t, w.Stop())
	w.await(w.run, "ClusterUnreachable")
	w.awaitConnection(false, "cluster "+w.cluster.Name)
	assert.Regexp(t, w.cluster.Name+` +NO, since .* v1.34.3`, w.tryPawl("status", "--tenant", w.Tenant).stdout)
	w.Delete(w.automation)
	message := w.awaitMessage(w.run, "ClusterUnreachable", "Still there: ")
	assert.Contains(t, message, "ConfigMap default/hello in cluster "+w.cluster.Name)
	assert.Contains(t, message, "Namespace platform in cluster "+w.cluster.Name)
	assert.Contains(t, message, "`pawl confirm automationrun/"+w.run.Name)
	w.must("pawl", "confirm", "automationrun/"+w.run.Name, "--yes")
	w.awaitGone(w.automation)

	w.deleteAndWait(w.cluster)
	assert.True(t, w.Exists(w.kubeConfigSecret()), "the Secret is not Pawl's")
}
