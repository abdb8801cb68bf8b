package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	temporalclient "go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/replication"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/fakes/crowd"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
	"pawl.dev/pawl/worker"
)

// holdWrites stops rollouts at the namespaces with the label "hold", until the gate is opened.
func (e estate) holdWrites() *faults.Gate {
	e.Helper()
	webhook, gate := faults.HoldWrites(e, e.Tenant,
		&metav1.LabelSelector{MatchLabels: map[string]string{"hold": e.Tenant}})
	e.Create(webhook)
	e.Cleanup(func() { e.Delete(webhook) })
	e.Namespace("probe", v1alpha1.LabelTenant, "", "hold", e.Tenant)
	e.eventually(func(t *assert.CollectT) {
		require.NotZero(t,
			e.kubectl("", "create", "configmap", "probe", "-n", e.NS("probe"), "--dry-run=server",
				"--request-timeout=1s").code)
	})
	return gate
}

// awaitBar follows a run until it shows a progress bar that has come that far.
func (e estate) awaitBar(object, progress string) {
	e.Helper()
	e.eventually(func(t *assert.CollectT) { require.Contains(t, e.must("pawl", "describe", object), progress) })
	cmd := env.Command(e.Ctx, "pawl", "describe", object, "--watch", "--timeout=2m")
	output, err := cmd.StdoutPipe()
	require.NoError(e, err)
	require.NoError(e, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.Contains(lines.Text(), progress) {
			return
		}
	}
	e.Fatal("describe --watch showed no progress")
}

func versioned(version int) string {
	return fmt.Sprintf(
		`additionalResources: {items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {version: "%d"}}]}`,
		version)
}

func TestUnchangedBindingsAreNotRewritten(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.Numbered(0, 100)
	e.awaitCounts(e.owner, 100, 0)
	assert.Len(t, e.writesDuring(func() {
		e.Set(
			e.owner,
			`additionalRoleBindings: [{clusterRoleName: view, subjects: [{kind: Group, name: a}]}, {clusterRoleName: edit, subjects: [{kind: User, name: b}]}]`,
		)
		e.awaitCounts(e.owner, 100, 200)
	}), 200)
	assert.Empty(t, e.writesDuring(func() {
		e.Set(e.owner, `resyncPeriod: 1s`)
		for range 2 {
			e.awaitChecks("tenantreplication/" + e.Tenant)
		}
		e.Set(e.owner, `resyncPeriod: 0s`)
		e.awaitReady(e.owner)
	}))
	writes := e.writesDuring(func() {
		e.Namespace("new")
		e.awaitCounts(e.owner, 101, 202)
	})
	assert.Len(t, writes, 2)
	assert.Equal(t, []string{e.NS("new")}, namespacesOf(writes))
}

func TestNamespacesComeAndGoDuringARollout(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Numbered(100, 200, "hold", e.Tenant)
	pin := &corev1.Secret{ObjectMeta: e.In(190, "pin")}
	pin.Finalizers = []string{"example.test/pin"}
	e.Create(pin)
	e.awaitCounts(e.owner, 100, 0)
	gate := e.holdWrites()
	e.Set(e.owner, versioned(1))
	e.eventually(func(t *assert.CollectT) {
		require.Contains(t, e.must("pawl", "describe", "tenant/"+e.Tenant), "Running")
	})

	// The rollout is at its first 16.
	for _, i := range []int{100, 101, 102, 150, 151, 152, 153, 154, 155, 156, 190} {
		e.Delete(e.NamespaceObject(i))
	}
	e.deleteAndWait(e.NamespaceObject(160))
	e.Namespace(160)
	e.Patch(e.NamespaceObject(170), `{"metadata": {"labels": {%q: null}}}`, v1alpha1.LabelTenant)
	writes := e.writesDuring(func() {
		gate.Open()
		e.awaitCounts(e.owner, 88, 88)
	})
	assert.NotContains(t, namespacesOf(writes), e.NS(170), "it left the Tenant before its turn")
	assert.Equal(t, map[string]string{"version": "1"}, e.Data(160, "c"))
	e.awaitRun("tenantreplication/"+e.Tenant, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	e.Patch(pin, `{"metadata": {"finalizers": null}}`)
}

// One test serves both, as the namespaces take long to make.
func TestAThousandNamespaces(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Numbered(1000, 1500)
	e.Numbered(1500, 2000, "hold", e.Tenant)
	e.awaitCounts(e.owner, 1000, 0)
	assert.Len(t, e.writesDuring(func() {
		e.Set(e.owner, "resyncPeriod: 1h\n"+versioned(1))
		e.awaitCounts(e.owner, 1000, 1000)
	}), 1000)
	assert.Equal(t, []string{"created ConfigMap c in 1000 namespaces"}, e.owner.Status.Replication.LastRun.Changes)

	t.Log("a new namespace and a repair do not queue behind a rollout")
	gate := e.holdWrites()
	e.Set(e.owner, versioned(2))
	e.awaitBar("tenant/"+e.Tenant, "[##########          ] 500/1000 namespaces")
	e.Namespace("new")
	e.Delete(&corev1.ConfigMap{ObjectMeta: e.In(1000, "c")})
	e.awaitData("new", "c", map[string]string{"version": "2"})
	e.awaitData(1000, "c", map[string]string{"version": "2"})
	assert.Equal(t, map[string]string{"version": "1"}, e.Data(1999, "c"))

	t.Log("the rollout outlives a kill")
	e.kill(stack.Pawl)
	gate.Open()
	e.must("kubectl", "patch", "validatingwebhookconfiguration", e.Tenant, "--type=json",
		`-p=[{"op": "remove", "path": "/webhooks"}]`)
	e.revive()
	e.awaitCounts(e.owner, 1001, 1001)
	assert.Equal(t, map[string]string{"version": "2"}, e.Data(1999, "c"))

	t.Log("no copy is ever without a bundle")
	ca := certs.CA("root", time.Now().AddDate(1, 0, 0))
	b := e.bundle(fmt.Sprintf(`{sources: [{inLine: %q}], target: {configMap: {key: first.pem}}}`, ca.PEM))
	e.awaitCounts(b, 1001, 1001)
	key, value, _ := strings.Cut(replication.OwnerOf(b).Selector(), "=")
	changes, err := env.kube.Watch(e.Ctx, &corev1.ConfigMapList{}, client.MatchingLabels{key: value},
		&client.ListOptions{
			Raw: &metav1.ListOptions{
				ResourceVersion: b.ResourceVersion,
				TimeoutSeconds:  new(int64(patience.Seconds())),
			},
		})
	require.NoError(t, err)
	defer changes.Stop()
	e.Set(b, `target: {configMap: {key: second.pem}}`)
	for range 1001 {
		change := <-changes.ResultChan()
		require.EqualValues(t, "MODIFIED", change.Type)
		require.Equal(t, map[string]string{"second.pem": ca.PEM}, change.Object.(*corev1.ConfigMap).Data)
	}
	e.awaitReady(b)
	assert.Empty(t, e.writesDuring(func() {
		e.Set(b, `{sources: [{configMap: {name: absent, key: ca.crt}}], target: {configMap: {key: third.pem}}}`)
		e.awaitMessage(b, "SourceNotFound", "ConfigMap pawl-system/absent")
	}))
	e.Namespace("newer")
	e.awaitData("newer", b.Name, map[string]string{"second.pem": ca.PEM})
}

func TestCopiesAreCheckedAfterARestartWithoutARun(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Numbered(0, 2)
	e.Set(e.owner, versioned(1))
	e.awaitCounts(e.owner, 2, 2)
	last := e.awaitRun("tenantreplication/"+e.Tenant, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	e.restartPawl(stack.PawlProcess{})
	// This one's recount takes as long as a needless one of the first would.
	witness := withNamespaces(alone(t))
	witness.awaitCounts(witness.owner, 0, 0)
	witness.Namespace(0)
	witness.awaitCounts(witness.owner, 1, 0)
	assert.Equal(t, last, e.latestRun("tenantreplication/"+e.Tenant).GetExecution().GetRunId())

	for _, damage := range []func(){
		func() { e.Patch(&corev1.ConfigMap{ObjectMeta: e.In(0, "c")}, `{"data": {"version": "edited"}}`) },
		func() { e.Delete(&corev1.ConfigMap{ObjectMeta: e.In(0, "c")}) },
	} {
		e.kill(stack.Pawl)
		damage()
		e.revive()
		e.awaitData(0, "c", map[string]string{"version": "1"})
	}
}

func TestWatchThatStaysDownShowsAndLosesNothing(t *testing.T) {
	e := withNamespaces(alone(t))
	config, err := env.RESTConfigOf(stack.PawlUser)
	require.NoError(t, err)
	proxy := faults.NewWatchCutter(t, config)
	pawl := stack.PawlProcess{Env: []string{"KUBECONFIG=" + faults.Kubeconfig(t, proxy.URL)}}
	e.restartPawl(pawl)
	e.Namespace("home")
	e.Namespace("old")
	source := &corev1.ConfigMap{ObjectMeta: e.In("home", "source"), Data: map[string]string{"version": "1"}}
	e.Create(source)
	e.Set(e.owner, `additionalResources: {copyFrom: [{kind: ConfigMap, namespace: TENANT-home, name: source}]}`)
	e.awaitCounts(e.owner, 2, 1)

	proxy.Cut()
	e.Patch(source, `{"data": {"version": "2"}}`)
	e.Namespace("new")
	e.eventually(func(t *assert.CollectT) {
		code, body := e.get(env.PawlURL(pawl) + "/readyz")
		require.Equal(t, http.StatusServiceUnavailable, code)
		require.Contains(t, body, "the watch of namespaces is down")
	})
	assert.Nil(t, e.Data("new", "source"))
	proxy.Heal()
	e.awaitData("old", "source", source.Data)
	e.awaitData("new", "source", source.Data)
	assert.Positive(t, proxy.Expired.Load())
}

func TestNothingGrowsWithTheNumberOfCopies(t *testing.T) {
	e := withNamespaces(alone(t))
	e.restartPawl()
	var large strings.Builder
	for large.Len() < 500_000 {
		large.WriteString(certs.CA(strings.Repeat("n", 1000), time.Now().AddDate(1, 0, 0)).PEM)
	}
	b := e.bundle(fmt.Sprintf(`{sources: [{inLine: %q}], target: {configMap: {key: ca.pem}}}`, large.String()))
	sizes := func(count int) (history, events, status int) {
		fake := crowd.New(count, b.Spec.Target.NamespaceSelector.MatchLabels)
		config, err := env.RESTConfig()
		require.NoError(t, err)
		config.Wrap(fake.Wrap)
		chosen := settings.Default()
		chosen.TaskQueue = e.NS(count)
		activities, err := worker.NewActivities(config, chosen)
		require.NoError(t, err)
		w := worker.New(env.temporal, activities, worker.Options{Settings: chosen, Metrics: worker.NewMetrics(nil)})
		require.NoError(t, w.Start())
		defer w.Stop()
		ref := object.Bundle.Ref("", b.Name)
		started, err := env.temporal.ExecuteWorkflow(
			e.Ctx,
			temporalclient.StartWorkflowOptions{
				ID:                       ref.ID(),
				TaskQueue:                e.NS(count),
				WorkflowExecutionTimeout: patience,
			},
			ref.Kind,
			run.Request{Object: ref},
		)
		require.NoError(t, err)
		require.NoError(t, started.Get(e.Ctx, nil))
		e.awaitCounts(b, count, count)
		written, smallest := fake.Written()
		assert.Equal(t, count, written)
		assert.Greater(t, smallest, int64(500_000))
		recorded, err := historyOf(e.Ctx, ref.ID(), started.GetRunID())
		require.NoError(t, err)
		return proto.Size(
			recorded,
		), len(recorded.GetEvents()), len(e.must("kubectl", "get", ref.ID(), "-o=jsonpath={.status}"))
	}
	fewHistory, fewEvents, fewStatus := sizes(10)
	history, events, status := sizes(10_000)
	assert.Less(t, fewHistory, 20_000)
	assert.LessOrEqual(t, history, fewHistory+100)
	assert.LessOrEqual(t, events, fewEvents)
	assert.LessOrEqual(t, status, fewStatus+100)
	e.revive()
}
