package bench

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

const (
	// resyncPeriod has as many turns as the default has.
	resyncPeriod         = 64 * time.Second
	targetResyncStarts   = 20
	resyncedOfEachTenant = 100
)

// BenchmarkResync counts what one resync of an unchanged fleet starts and writes. Then it deletes one Vault secret.
func BenchmarkResync(b *testing.B) {
	e, ctx := start(b), b.Context()
	fleet := names("c", sized(1000))
	tenants := names("t", (len(fleet)-1)/resyncedOfEachTenant+1)
	for _, name := range tenants {
		e.createTenant(b, name)
	}
	// Both processes have this address of Vault, since another would give every Cluster a run.
	vaultProxy := faults.NewProxy(b, e.VaultURL())
	pawl := stack.PawlProcess{Env: []string{"VAULT_ADDR=" + vaultProxy.URL}}
	require.NoError(b, e.StartPawl(ctx, pawl))
	e.createAndAwait(b, fleet, func(name string) *v1alpha1.Cluster {
		c := newCluster(name)
		number, _ := strconv.Atoi(name[len("c-"):])
		c.Spec.TenantRef.Name = tenants[number/resyncedOfEachTenant]
		return c
	})
	// No object has a resync in the first half of a period.
	oldEnough := time.After(resyncPeriod/2 + resyncPeriod/8)
	e.awaitQuiet(b)
	require.NoError(b, e.Stop(stack.Pawl))
	<-oldEnough

	inVault := len(vaultProxy.Writes())
	before, err := e.Writes(stack.PawlUser)
	require.NoError(b, err)
	began, cpuBefore := time.Now(), e.cpuSince(nil)
	pawl.Args = []string{"--resync=" + resyncPeriod.String()}
	require.NoError(b, e.StartPawl(ctx, pawl))
	cost := e.awaitResync(b, began, len(fleet)+2*len(tenants)) // A Tenant's copies have a workflow of their own.
	after, err := e.Writes(stack.PawlUser)
	require.NoError(b, err)
	b.Logf("%d Clusters: %+v (CPU s: %s)", len(fleet), cost, e.cpuSince(cpuBefore))
	atMost(b, "workflows", float64(cost.workflows), targetResyncStarts)
	b.ReportMetric(float64(cost.actions), "actions")
	b.ReportMetric(float64(len(after)-len(before)+len(vaultProxy.Writes())-inVault), "writes")
	require.Empty(b, after[len(before):])
	require.Empty(b, vaultProxy.Writes()[inVault:])

	secrets, path := e.vault.KVv2("kv"), tenants[0]+"/"+fleet[0]+"/steward"
	require.NoError(b, secrets.Delete(ctx, path))
	require.Eventually(b, func() bool {
		stored, err := secrets.Get(ctx, path)
		return err == nil && stored.Data != nil && e.countRuns(b, since(began)+" AND PawlKind IS NOT NULL") > 0
	}, 3*resyncPeriod, time.Second)
	require.EqualValues(b, 1, e.countRuns(b, since(began)+" AND PawlKind IS NOT NULL"))
}

func since(began time.Time) string {
	return fmt.Sprintf("StartTime > '%s'", began.UTC().Format(time.RFC3339Nano))
}

// resyncCost is what one resync of all objects takes. An action is what Temporal Cloud bills.
type resyncCost struct{ workflows, actions, events int }

// awaitResync returns once the workflows that started in one period have ended, and checks that they had all objects.
func (e *environment) awaitResync(b *testing.B, began time.Time, objects int) (cost resyncCost) {
	temporal, err := e.DialTemporal(b.Context())
	require.NoError(b, err)
	defer temporal.Close()
	var period []*workflow.WorkflowExecutionInfo
	require.Eventually(b, func() bool {
		request := &workflowservice.ListWorkflowExecutionsRequest{Query: since(began)}
		listed, err := temporal.ListWorkflow(b.Context(), request)
		require.NoError(b, err)
		var isOver bool
		period, isOver = firstPeriodOf(listed.GetExecutions())
		return isOver
	}, 5*resyncPeriod, 2*time.Second)

	for _, each := range period {
		require.Equal(b, run.ResyncWorkflow, each.GetType().GetName(), each.GetExecution().GetWorkflowId())
		events := e.history(b, each.GetExecution().GetWorkflowId(), each.GetExecution().GetRunId())
		cost.workflows, cost.events = cost.workflows+1, cost.events+len(events)
		for _, count := range actionsIn(events) {
			cost.actions += count
		}
		var result run.BatchResult
		payloads := events[len(events)-1].GetWorkflowExecutionCompletedEventAttributes().GetResult()
		require.NoError(b, converter.GetDefaultDataConverter().FromPayloads(payloads, &result))
		require.Empty(b, result.Runs)
		objects -= result.Checked
	}
	require.Zero(b, objects, "each object is checked once")
	return cost
}

// firstPeriodOf returns all workflows that started before a batch came round again, and whether they have ended.
func firstPeriodOf(all []*workflow.WorkflowExecutionInfo) (period []*workflow.WorkflowExecutionInfo, isOver bool) {
	slices.SortFunc(all, func(a, b *workflow.WorkflowExecutionInfo) int {
		return a.GetStartTime().AsTime().Compare(b.GetStartTime().AsTime())
	})
	seen := map[string]bool{}
	for i, each := range all {
		id := each.GetExecution().GetWorkflowId()
		if seen[id] {
			return all[:i], true
		}
		if each.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
			break
		}
		seen[id] = true
	}
	return nil, false
}
