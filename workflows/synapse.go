package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/synapse"
	"pawl.dev/pawl/internal/run"
)

// synapses only names the activities. The worker supplies the instance that runs them.
var synapses *synapse.Activities

func synapseWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		steps:    basedOn("Read the spec", synapses.OutlineSynapse, synapseSteps),
		teardown: basedOn("Read the spec", synapses.OutlineSynapseTeardown, synapseTeardown),
		revoke:   releaseSynapseData(),
	})
}

func synapseSteps(s synapse.Outline) task {
	service := local("Create the Service and ServiceAccount", synapses.EnsureSynapseService)
	return inOrder(
		when(s.GuardsData, local("Guard the keys and the data", synapses.GuardSynapseData)),
		// A server that runs needs them even while its spec cannot be used.
		when(s.Started, service),
		orElse(
			inOrder(
				local("Check homeserver.yaml", synapses.CheckSynapseConfig),
				local("Generate the signing key and secrets", synapses.EnsureSynapseKeys),
				when(s.DeletedBridges, local("Apply its bridges again", synapses.RestoreSynapseBridges)),
				sideBySide(
					local("Create the volume", synapses.EnsureSynapseVolume),
					when(!s.Started, service),
					when(s.AnyUIDDenied, skipped("Bind anyuid", "--anyuid-namespaces does not list this namespace, so OpenShift chooses the user")),
					when(s.NewPostgreSQL, inOrder(
						local("Create the PostgreSQL cluster", synapses.EnsureSynapseDatabase),
						local("Wait for PostgreSQL", synapses.AwaitSynapseDatabase),
					)),
				),
				local("Validate the registrations and roll out the config", synapses.RollSynapse),
			),
			// Bad input leaves the server as it is, and keeps no bridge from coming or going.
			when(s.Started, local("Keep the running config, and roll out the registrations", synapses.RollSynapseBridges)),
		),
		local("Wait for Synapse to be ready", synapses.AwaitSynapse),
		localFirst("Confirm the bridges' tokens", synapses.ConfirmSynapseTokens),
		local("Settle the revisions", synapses.SettleSynapse),
	)
}

func synapseTeardown(s synapse.Outline) task {
	return inOrder(
		local("Delete the bridges", synapses.DeleteSynapseBridges),
		local("Stop Synapse", synapses.StopSynapse),
		local("Delete the config, Service and ServiceAccount", synapses.RemoveSynapseConfig),
		when(s.GuardsData, releaseSynapseData()),
		when(s.DeleteData, local("Delete the data and the signing key", synapses.DeleteSynapseData)),
		when(!s.DeleteData, skipped("Retain the data and the signing key", "left as they are")),
	)
}

func releaseSynapseData() task {
	return local("Release the keys and the data", synapses.ReleaseSynapseData)
}
