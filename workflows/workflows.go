// Package workflows holds the order of each kind's steps. It does no I/O.
//
// A change to the steps or to the engine must leave recorded histories replayable: guard it with workflow.GetVersion
// or a new field of an outline, and add fresh histories with `make histories`.
package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/automations"
	"pawl.dev/pawl/activities/automations/notify"
	"pawl.dev/pawl/activities/engine/lifecycle"
	"pawl.dev/pawl/activities/engine/preview"
	"pawl.dev/pawl/activities/engine/resync"
	"pawl.dev/pawl/activities/matrix/bridge"
	"pawl.dev/pawl/activities/matrix/synapse"
	"pawl.dev/pawl/activities/onboarding"
	"pawl.dev/pawl/activities/operators"
	"pawl.dev/pawl/activities/operators/catalog"
	"pawl.dev/pawl/activities/replication"
	"pawl.dev/pawl/activities/trust"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/workflows/engine"
)

// Activities are the steps that the workflows call. A replay runs none, so the zero value will do for that.
type Activities struct {
	Lifecycle   *lifecycle.Activities
	Preview     *preview.Activities
	Resync      *resync.Activities
	Onboarding  *onboarding.Activities
	Replication *replication.Activities
	Trust       *trust.Activities
	Synapse     *synapse.Activities
	Bridge      *bridge.Activities
	Automations *automations.Activities
	Notify      *notify.Activities
	Catalog     *catalog.Activities
	Operators   *operators.Activities
}

// Each of these types has a method for each workflow that is made of one package's steps.
type (
	onboardingFlows  struct{ *onboarding.Activities }
	replicationFlows struct{ *replication.Activities }
	synapseFlows     struct{ *synapse.Activities }
	bridgeFlows      struct{ *bridge.Activities }
	automationFlows  struct{ *automations.Activities }
	operatorFlows    struct{ *operators.Activities }
)

type definition struct {
	kind object.Kind
	engine.Definition
}

// definitions lists the workflow of each kind.
func (a Activities) definitions() []definition {
	onboard, copies := onboardingFlows{a.Onboarding}, replicationFlows{a.Replication}
	return []definition{
		{object.Cluster, onboard.cluster()},
		{object.Tenant, onboard.tenant()},
		{object.GitRepo, onboard.gitRepo()},
		{object.TenantReplication, copies.tenantReplication(onboard)},
		{object.TenantResource, copies.resource()},
		{object.GlobalTenantResource, copies.resource()},
		{object.Bundle, bundleFlow(a.Trust, copies)},
		{object.Synapse, synapseFlows{a.Synapse}.synapse()},
		{object.Heisenbridge, bridgeFlows{a.Bridge}.bridge()},
		{object.MautrixSignal, bridgeFlows{a.Bridge}.bridge()},
		{object.Bridge, bridgeFlows{a.Bridge}.bridge()},
		{object.Automation, automationFlows{a.Automations}.automation()},
		{object.AutomationRun, automationFlows{a.Automations}.automationRun()},
		{object.Notifier, notifierFlow(a.Notify)},
		{object.Catalog, catalogFlow(a.Catalog)},
		{object.Operator, operatorFlows{a.Operators}.operator()},
	}
}

func (a Activities) definitionOf(kind string) engine.Definition {
	all := a.definitions()
	return all[slices.IndexFunc(all, func(d definition) bool { return d.kind.Name == kind })].Definition
}

// Registry is a worker, a replayer or a test environment.
type Registry interface {
	RegisterWorkflowWithOptions(workflow any, options workflow.RegisterOptions)
}

// Register adds each kind's workflow, under the name of the kind.
func (a Activities) Register(registry Registry) {
	register := func(name string, flow any) {
		registry.RegisterWorkflowWithOptions(flow, workflow.RegisterOptions{Name: name})
	}
	for _, d := range a.definitions() {
		register(d.kind.Name, engine.Workflow{Definition: d.Definition, Lifecycle: a.Lifecycle}.Run)
	}
	register(object.Namespace.Name, replicationFlows{a.Replication}.namespace().Run)
	register(object.Resolution.Name, operatorFlows{a.Operators}.resolution().Run)
	register(plan.Workflow, a.plan)
	register(run.ResyncWorkflow, a.resync)
	register(run.ProbeWorkflow, a.probe)
}

// The CLI's --timeout ends a plan before this does.
const planTimeout = time.Hour

// plan has a worker answer a sealed request for a plan.
func (a Activities) plan(ctx workflow.Context, request []byte) ([]byte, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             "Walk the steps as a dry run",
		StartToCloseTimeout: planTimeout,
		HeartbeatTimeout:    engine.HeartbeatTimeout,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: engine.Attempts},
	})
	var answer []byte
	err := workflow.ExecuteActivity(ctx, a.Preview.MakePlan, request).Get(ctx, &step.Result{Output: &answer})
	return answer, err
}

// Walk takes a visitor through the steps or the teardown of a target, as a dry run.
// It returns the sum of the steps' results, and whether all got done.
func (a Activities) Walk(target step.Target, teardown bool, visitor preview.Visitor) (step.Result, bool) {
	d := a.definitionOf(target.Kind)
	if teardown {
		return engine.DryRun(d.Teardown, target, visitor)
	}
	return engine.DryRun(d.Steps, target, visitor)
}
