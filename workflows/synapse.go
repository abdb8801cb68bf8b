package workflows

import (
	"pawl.dev/pawl/activities/matrix/synapse"
	. "pawl.dev/pawl/workflows/engine"
)

func (a synapseFlows) synapse() Definition {
	return Definition{
		Steps:    BasedOn("Read the spec", a.OutlineSynapse, a.synapseSteps),
		Teardown: BasedOn("Read the spec", a.OutlineSynapseTeardown, a.synapseTeardown),
		Revoke:   a.releaseSynapseData(),
	}
}

func (a synapseFlows) synapseSteps(s synapse.Outline) Task {
	// A route that has left the spec goes even while the server is down.
	return Regardless(a.serverSteps(s), When(s.Routes, Local("Sync the route", a.EnsureSynapseRoute)))
}

func (a synapseFlows) serverSteps(s synapse.Outline) Task {
	service := Local("Sync the Service and ServiceAccount", a.EnsureSynapseService)
	return InOrder(
		When(s.GuardsData, Local("Guard the keys and the data", a.GuardSynapseData)),
		// A running server needs its Service and ServiceAccount even while its spec is invalid.
		When(s.Started, service),
		OrElse(
			InOrder(
				Local("Check homeserver.yaml", a.CheckSynapseConfig),
				Local("Sync the signing key and secrets", a.EnsureSynapseKeys),
				When(s.DeletedBridges, Local("Apply its bridges again", a.RestoreSynapseBridges)),
				InParallel(
					Local("Sync the volume", a.EnsureSynapseVolume),
					When(!s.Started, service),
					When(s.AnyUIDDenied, Skipped("Bind anyuid",
						"--anyuid-namespaces does not list this namespace, so OpenShift chooses the user")),
					When(s.NewPostgreSQL, InOrder(
						Local("Sync the PostgreSQL cluster", a.EnsureSynapseDatabase),
						Local("Wait for PostgreSQL", a.AwaitSynapseDatabase),
					)),
				),
				Local("Validate the registrations and roll out the config", a.RollSynapse),
			),
			// After bad input the server keeps its config, and bridges can still come and go.
			When(s.Started, Local("Keep the running config, and roll out the registrations", a.RollSynapseBridges)),
		),
		Local("Wait for Synapse to be ready", a.AwaitSynapse),
		LocalFirst("Confirm the bridges' tokens", a.ConfirmSynapseTokens),
		// A user who has left is locked even while the new config is rejected.
		Regardless(
			Local("Settle the revisions", a.SettleSynapse),
			When(s.Monitor, Local("Sync the PodMonitor", a.SyncSynapseMonitor)),
			When(s.Accounts, LocalFirst("Sync the users", a.EnsureSynapseAccounts)),
		),
	)
}

func (a synapseFlows) synapseTeardown(s synapse.Outline) Task {
	return InOrder(
		Local("Delete the bridges", a.DeleteSynapseBridges),
		Local("Stop Synapse", a.StopSynapse),
		Local("Delete the config, Service and ServiceAccount", a.RemoveSynapseConfig),
		When(s.GuardsData, a.releaseSynapseData()),
		When(s.DeleteData, Local("Delete the data and the signing key", a.DeleteSynapseData)),
		When(!s.DeleteData, Skipped("Retain the data and the signing key", "left as they are")),
	)
}

func (a synapseFlows) releaseSynapseData() Task {
	return Local("Release the keys and the data", a.ReleaseSynapseData)
}
