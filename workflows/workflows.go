// Package workflows holds the order of each kind's steps, and the run loop that they share. It does no I/O.
//
// A change to the steps or to the loop must leave recorded histories replayable: guard it with
// workflow.GetVersion, and add fresh histories with `make histories`.
package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/plan"
)

// Registry is a worker, a replayer or a test environment.
type Registry interface {
	RegisterWorkflowWithOptions(workflow any, options workflow.RegisterOptions)
}

// Register adds each kind's workflow, under the name of the kind.
func Register(registry Registry) {
	registry.RegisterWorkflowWithOptions(planWorkflow, workflow.RegisterOptions{Name: plan.Workflow})
	registry.RegisterWorkflowWithOptions(clusterWorkflow, workflow.RegisterOptions{Name: object.Cluster.Name})
	registry.RegisterWorkflowWithOptions(tenantWorkflow, workflow.RegisterOptions{Name: object.Tenant.Name})
	registry.RegisterWorkflowWithOptions(tenantReplicationWorkflow, workflow.RegisterOptions{Name: object.TenantReplication.Name})
	registry.RegisterWorkflowWithOptions(gitRepoWorkflow, workflow.RegisterOptions{Name: object.GitRepo.Name})
	for _, kind := range []object.Kind{object.TenantResource, object.GlobalTenantResource} {
		registry.RegisterWorkflowWithOptions(copiesWorkflow, workflow.RegisterOptions{Name: kind.Name})
	}
	registry.RegisterWorkflowWithOptions(bundleWorkflow, workflow.RegisterOptions{Name: object.Bundle.Name})
	registry.RegisterWorkflowWithOptions(automationWorkflow, workflow.RegisterOptions{Name: object.Automation.Name})
	registry.RegisterWorkflowWithOptions(automationRunWorkflow, workflow.RegisterOptions{Name: object.AutomationRun.Name})
	registry.RegisterWorkflowWithOptions(namespaceWorkflow, workflow.RegisterOptions{Name: object.Namespace.Name})
	registry.RegisterWorkflowWithOptions(catalogWorkflow, workflow.RegisterOptions{Name: object.Catalog.Name})
	registry.RegisterWorkflowWithOptions(operatorWorkflow, workflow.RegisterOptions{Name: object.Operator.Name})
	registry.RegisterWorkflowWithOptions(resolutionWorkflow, workflow.RegisterOptions{Name: object.Resolution.Name})
	registry.RegisterWorkflowWithOptions(synapseWorkflow, workflow.RegisterOptions{Name: object.Synapse.Name})
	for _, kind := range object.BridgeKinds {
		registry.RegisterWorkflowWithOptions(bridgeWorkflow, workflow.RegisterOptions{Name: kind.Name})
	}
}
