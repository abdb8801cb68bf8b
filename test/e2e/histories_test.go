package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/temporalproto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/registry"
)

var record = flag.Bool("record", false, "add the histories of TestRunsReplay to workflows/testdata")

// TestRunsReplay takes each workflow down its paths, and checks the histories with `replay --verify`.
func TestRunsReplay(t *testing.T) {
	s := alone(t)
	histories := map[string][]byte{}
	keep := func(name, workflowID string, status enums.WorkflowExecutionStatus) {
		recorded, err := historyOf(s.Ctx, workflowID, s.awaitRun(workflowID, status))
		require.NoError(t, err)
		histories[name], err = temporalproto.CustomJSONMarshalOptions{}.Marshal(recorded)
		require.NoError(t, err)
	}
	const completed = enums.WORKFLOW_EXECUTION_STATUS_COMPLETED

	tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Uniq("late")}}
	waiting := s.Cluster("waiting",
		func(c *v1alpha1.Cluster) { c.Spec.TenantRef.Name, c.Spec.TokenLifeTime = tenant.Name, "6s" })
	s.await(waiting, "WaitingForTenant")
	s.must("pawl", "replay", "--verify")
	s.Create(tenant)
	s.awaitReady(waiting, tenant)
	keep("cluster-created", id(waiting), completed)
	keep("tenant-created", "tenant/"+tenant.Name, completed)
	s.must("kubectl", "wait", id(waiting), "--for=jsonpath={.status.bootstrapToken.tokenValid}=false", "--timeout=2m")
	keep("cluster-token-expired", id(waiting), completed)
	s.deleteAndWait(waiting)
	s.deleteAndWait(tenant)
	keep("cluster-archived", id(waiting), completed)
	keep("tenant-deleted", "tenant/"+tenant.Name, completed)

	stalled := s.Cluster("stalled", withSecret("absent"))
	keep("cluster-stalled", id(stalled), enums.WORKFLOW_EXECUTION_STATUS_FAILED)

	stuck, proxy := s.stuck()
	s.must("pawl", "cancel", id(stuck))
	keep("cluster-retried-and-cancelled", id(stuck), enums.WORKFLOW_EXECUTION_STATUS_CANCELED)
	proxy.Heal()
	gate := faults.NewGate(t)
	proxy.Once(http.MethodGet, "/", gate.Before)
	s.Patch(stuck, `{"spec": {"displayName": "first"}}`)
	gate.AwaitRequest()
	s.Patch(stuck, `{"spec": {"displayName": "second"}}`)
	s.awaitReady(stuck)
	keep("cluster-interrupted", id(stuck), completed)

	s.walkResync(keep)

	const failed = enums.WORKFLOW_EXECUTION_STATUS_FAILED
	e := withNamespaces(alone(t))
	e.Namespace(0)
	e.Set(e.owner, `owners: [{kind: ServiceAccount, name: "system:serviceaccount:TENANT-0:default"}]`)
	e.awaitCounts(e.owner, 1, 1)
	global := &v1alpha1.GlobalTenantResource{ObjectMeta: metav1.ObjectMeta{Name: e.Uniq("global")}}
	e.createWith(global, `{tenantSelector: {matchLabels: {scene: TENANT}}, additionalResources: {items: [5]}}`)
	keep("globaltenantresource-stalled", "globaltenantresource/"+global.Name, failed)
	e.source(root("root").PEM)
	resource, bundle := e.resource(
		0,
		"r",
		versioned(1),
	), e.bundle(`{sources: [`+fromSource+`], target: {configMap: {key: ca.pem}}}`)
	e.awaitReady(resource, bundle)
	keep("bundle-created", "bundle/"+bundle.Name, completed)
	e.Namespace(1)
	e.awaitCounts(resource, 2, 2)
	keep("namespace-filled", "namespace/"+e.NS(1), completed)
	keep("tenantresource-recounted", "tenantresource/"+e.NS(0)+"/r", completed)
	e.source("no certificate")
	keep("bundle-stalled", "bundle/"+bundle.Name, failed)
	e.deleteAndWait(bundle)
	e.deleteAndWait(resource)
	e.deleteAndWait(e.owner)
	keep("bundle-deleted", "bundle/"+bundle.Name, completed)
	keep("tenantreplication-deleted", "tenantreplication/"+e.Tenant, completed)

	e = withNamespaces(alone(t))
	e.onGitLab()
	const contents = `generatedDeployKeys: {ci: {}}, templateFiles: {a: b}, accessToken: {secretRef: TENANT-token}, ciVariables: [{name: A, value: b}]`
	repo := e.gitRepo("repo", `{`+onGitLab+`, `+contents+`}`)
	e.awaitReady(repo)
	keep("gitrepo-created", "gitrepo/"+repo.Name, completed)
	e.deleteAndWait(repo)
	keep("gitrepo-archived", "gitrepo/"+repo.Name, completed)
	const secrets = "\nsecrets: [{path: backup, generate: {password: Password}}]"
	e.Set(e.owner, tenantRepo+secrets)
	e.awaitReady(e.owner)
	keep("tenant-with-repo", "tenant/"+e.Tenant, completed)
	full := e.Member("full",
		`gitRepoTemplate: {apiSecretRef: {name: TENANT-gitlab}, path: acme, repoName: full, `+contents+`}`+secrets)
	e.awaitReady(full)
	e.must("pawl", "rotate", id(full))
	keep("cluster-rotated", id(full), completed)
	e.Delete(e.owner)
	e.await(e.owner, "WaitingForClusters")
	e.deleteAndWait(full)
	e.awaitGone(e.owner)
	keep("cluster-with-secrets-archived", id(full), completed)
	keep("tenant-waited-for-clusters", "tenant/"+e.Tenant, completed)

	withRegistry(alone(t), registry.Options{}).walkOperators(keep)

	newWorkshop(alone(t)).walkAutomations(keep)
	alone(t).walkNotifier(keep)

	newSite(alone(t)).walkWorkload(keep)

	m := withMatrix(s)
	irc, signal, synapse := m.heisenbridge("irc"), m.signal("signal"), m.synapse()
	m.awaitReady(irc, signal, synapse)
	keep("synapse-created", m.ref(synapse).ID(), completed)
	keep("heisenbridge-created", m.ref(irc).ID(), completed)
	keep("mautrixsignal-created", m.ref(signal).ID(), completed)
	m.Set(synapse, `{public: {url: "https://matrix.example.com", ingress: {}}, users: [{name: boss}], metrics: {}}`)
	m.settled(synapse)
	keep("synapse-with-users", m.ref(synapse).ID(), completed)
	bad := m.bridge("bad", withUsers(breaksSynapse))
	keep("bridge-refused", m.ref(bad).ID(), failed)
	keep("synapse-rolled-back", m.ref(synapse).ID(), completed)
	m.Patch(synapse, `{"spec": {"database": {"secretRef": {"name": "absent"}}}}`)
	keep("synapse-stalled", m.ref(synapse).ID(), failed)
	m.deleteAndWait(irc)
	keep("heisenbridge-deleted", m.ref(irc).ID(), completed)
	m.deleteAndWait(synapse)
	keep("synapse-deleted", m.ref(synapse).ID(), completed)
	keep("mautrixsignal-deleted", m.ref(signal).ID(), completed)

	var planID string
	s.tryPawl("plan", "tenant/"+s.Tenant)
	s.eventually(func(t *assert.CollectT) {
		plans, err := allRuns(s.Ctx, "WorkflowType = 'Plan' AND ExecutionStatus = 'Completed'")
		require.NoError(t, err)
		require.NotEmpty(t, plans)
		planID = plans[0].GetExecution().GetWorkflowId()
	})
	keep("plan-answered", planID, completed)

	before := s.writesByPawl("")
	assert.Regexp(t, `^([1-9]\d*) of \d+ histories replay`, s.must("pawl", "replay", "--verify", "--limit=0"))
	assert.Equal(t, before, s.writesByPawl(""))
	if *record {
		s.record(histories)
	}
}

var machineName = regexp.MustCompile(`"(identity|name)": ?"(\d+@[^"]*|[^":]+:[0-9a-f-]{36})"`)

// record adds a folder, and never replaces one: old histories are what prove that an upgrade is safe.
func (s *scene) record(histories map[string][]byte) {
	parent := filepath.Join(env.Root(), "workflows", "testdata", "histories")
	earlier, _ := os.ReadDir(parent)
	folder := filepath.Join(parent, fmt.Sprintf("%03d", len(earlier)+1))
	require.NoError(s, os.MkdirAll(folder, 0o755))
	for name, history := range histories {
		history = machineName.ReplaceAll(history, []byte(`"$1":"worker"`))
		require.NoError(s, os.WriteFile(filepath.Join(folder, name+".json"), append(history, '\n'), 0o644))
	}
}

func TestLongRunContinuesAsNewAndStillEnds(t *testing.T) {
	s := parallel(t)
	late := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Uniq("late")}}
	c := s.Cluster("c", noRepo, func(c *v1alpha1.Cluster) { c.Spec.TenantRef.Name = late.Name })
	s.await(c, "WaitingForTenant")
	first := s.awaitRun(id(c), enums.WORKFLOW_EXECUTION_STATUS_RUNNING)
	s.eventually(func(t *assert.CollectT) {
		for range 20 {
			require.NoError(t,
				env.temporal.SignalWorkflow(s.Ctx, id(c), "", run.SignalWake, run.Wake{Reason: "a test asked"}))
		}
		require.NotEqual(t, first, s.latestRun(id(c)).GetExecution().GetRunId())
	})
	assert.Equal(t, "Continued", s.describe(id(c), "--run", first).Run.Status)
	assert.Equal(t, "it is new", s.describe(id(c)).Run.Reason)

	s.Create(late)
	last := s.settle(c)
	s.eventually(func(t *assert.CollectT) {
		require.Contains(t, s.must("pawl", "runs", "--tenant", late.Name, "-o", "wide"), last)
	})
}
