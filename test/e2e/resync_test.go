package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

// awaitChecks waits until a batch that starts from now on has checked each workflow. It returns the runs that all those
// batches have started.
func (s *scene) awaitChecks(ids ...string) map[string]string {
	s.Helper()
	query := fmt.Sprintf("WorkflowType = 'Resync' AND ExecutionStatus = 'Completed' AND StartTime > '%s'",
		time.Now().UTC().Format(time.RFC3339Nano))
	awaited, runs := sets.New(ids...), map[string]string{}
	s.eventually(func(t *assert.CollectT) {
		batches, err := allRuns(s.Ctx, query)
		require.NoError(t, err)
		for _, each := range batches {
			recorded, err := historyOf(s.Ctx, each.GetExecution().GetWorkflowId(), each.GetExecution().GetRunId())
			require.NoError(t, err)
			var batch run.Batch
			var result run.BatchResult
			events, decode := recorded.GetEvents(), converter.GetDefaultDataConverter().FromPayloads
			require.NoError(t, decode(events[0].GetWorkflowExecutionStartedEventAttributes().GetInput(), &batch))
			last := events[len(events)-1].GetWorkflowExecutionCompletedEventAttributes()
			require.NoError(t, decode(last.GetResult(), &result))
			maps.Copy(runs, result.Runs)
			for _, obj := range batch.Objects {
				awaited.Delete(obj.ID())
			}
		}
		require.Empty(t, awaited)
	})
	return runs
}

// resyncNow runs a batch without waiting for the trigger, under the workflow ID resync/TENANT.
func (s *scene) resyncNow(refs ...object.Ref) (result run.BatchResult) {
	s.Helper()
	batch := run.Batch{Delay: time.Second}
	for _, ref := range refs {
		batch.Objects = append(batch.Objects, run.BatchObject{Ref: ref})
	}
	options := temporalclient.StartWorkflowOptions{ID: "resync/" + s.Tenant, TaskQueue: "pawl"}
	started, err := env.temporal.ExecuteWorkflow(s.Ctx, options, run.ResyncWorkflow, batch)
	require.NoError(s, err)
	require.NoError(s, started.Get(s.Ctx, &result))
	return result
}

// walkResync has a batch start one run and find another open, for TestRunsReplay.
func (s *scene) walkResync(keep func(name, workflowID string, status enums.WorkflowExecutionStatus)) {
	unchanged, drifted := s.Cluster("unchanged", noRepo), s.Cluster("drifted", noRepo)
	open := s.Cluster("open", noRepo, func(c *v1alpha1.Cluster) { c.Spec.TenantRef.Name = "absent" })
	s.settle(unchanged)
	s.settle(drifted)
	s.await(open, "WaitingForTenant")
	require.NoError(s, env.vault.KVv2("kv").Delete(s.Ctx, vaultPath(drifted, "steward")))
	result := s.resyncNow(object.Cluster.RefTo(unchanged), object.Cluster.RefTo(drifted), object.Cluster.RefTo(open))
	assert.ElementsMatch(s, []string{id(drifted), id(open)}, slices.Collect(maps.Keys(result.Runs)))
	s.awaitSignal(id(open), run.Resync)
	keep("resync-repaired", "resync/"+s.Tenant, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	keep("cluster-resynced", id(drifted), enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
}

func TestResyncIsSilentAndRepairsWhatCannotBeWatched(t *testing.T) {
	s := alone(t)
	gitProxy, viaProxy := s.GiteaProxy()
	vaultProxy := faults.NewProxy(t, env.VaultURL())
	pawl := stack.PawlProcess{Args: []string{"--resync=4s"}, Env: []string{"VAULT_ADDR=" + vaultProxy.URL}}
	s.restartPawl(pawl)
	fleet := []*v1alpha1.Cluster{s.Cluster("public", viaProxy)}
	for i := range 23 {
		fleet = append(fleet, s.Cluster(fmt.Sprint("c", i, "-"), noRepo))
	}
	ids := []string{"tenant/" + s.Tenant, "tenantreplication/" + s.Tenant}
	for _, c := range fleet {
		s.settle(c)
		ids = append(ids, id(c))
	}
	s.letTriggerCatchUp()
	s.awaitChecks(ids...) // A check that saw an object on its way to Ready may have started a run.

	latestRuns := func(clusters []*v1alpha1.Cluster) (runs []string) {
		for _, c := range clusters {
			runs = append(runs, s.settle(c))
		}
		return runs
	}
	// A new trigger reports the records that other tests have orphaned.
	isOfARecord := func(w stack.Write) bool { return w.Resource == "events" && w.Namespace == namespace }
	observe := func() []any {
		runs := latestRuns(fleet)
		return []any{runs, slices.DeleteFunc(s.writesByPawl(""), isOfARecord), gitProxy.Writes(), vaultProxy.Writes()}
	}
	before := observe()
	started := s.awaitChecks(ids...)
	assert.Empty(t, sets.KeySet(started).Intersection(sets.New(ids...)), started)
	assert.Equal(t, before, observe())
	assert.NotContains(t, s.must("pawl", "runs"), "resync/")
	_, metrics := s.get(env.PawlURL(pawl) + "/metrics")
	assert.NotContains(t, metrics, `pawl_runs_total{kind="Resync"`)

	public, emptied, others := fleet[0], fleet[1], latestRuns(fleet[2:])
	_, _, err := s.Gitea().EditRepo(stack.GiteaOrg, public.Name, gitea.EditRepoOption{Private: new(false)})
	require.NoError(t, err)
	require.NoError(t, env.vault.KVv2("kv").Delete(s.Ctx, vaultPath(emptied, "steward")))
	s.eventually(func(t *assert.CollectT) {
		require.True(t, s.Repo(public.Name).Private)
		require.NotNil(t, s.Stored(vaultPath(emptied, "steward")).Data)
		require.Regexp(t, id(emptied)+" .* the resync is due", s.must("pawl", "runs", "--tenant", s.Tenant))
	})
	s.RequireTokenInVault(emptied, 2)
	s.settle(emptied)
	assert.Equal(t, run.Resync, s.describe(id(emptied)).Run.Reason)
	assert.Equal(t, others, latestRuns(fleet[2:]))
}
