package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/bridge"
	"pawl.dev/pawl/internal/run"
)

// bridges only names the activities. The worker supplies the instance that runs them.
var bridges *bridge.Activities

// bridgeWorkflow serves every kind of bridge.
func bridgeWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		steps:    basedOn("Read the spec", bridges.OutlineBridge, bridgeSteps),
		teardown: basedOn("Read the spec", bridges.OutlineBridge, bridgeTeardown),
		revoke:   releaseBridgeData(),
	})
}

// bridgeSteps registers first and starts second. The other order deadlocks: a bridge exits on a token that Synapse does not know.
func bridgeSteps(b bridge.Outline) task {
	return inOrder(
		when(b.GuardsData, local("Guard its keys and any volume", bridges.GuardBridgeData)),
		local("Check the config and generate the tokens", bridges.EnsureBridgeKeys),
		when(b.HasVolume, local("Create the volume", bridges.EnsureBridgeVolume)),
		local("Prepare the registration and the Service", bridges.OfferBridge),
		local("Wait for Synapse "+b.Synapse+" to register it", bridges.AwaitBridgeRegistration),
		when(b.Ownerless, localFirst("Check that no stranger can claim it", bridges.CheckBridgeOwner)),
		local("Start the bridge", bridges.StartBridge),
		local("Wait for the bridge to be ready", bridges.AwaitBridge),
		localFirst("Ping it through Synapse", bridges.PingBridge),
	)
}

func bridgeTeardown(b bridge.Outline) task {
	return inOrder(
		local("Stop the bridge and withdraw its registration", bridges.WithdrawBridge),
		local("Wait for Synapse "+b.Synapse+" to unregister it", bridges.AwaitBridgeUnregistration),
		local("Delete the config, Service and ServiceAccount", bridges.RemoveBridgeConfig),
		when(b.GuardsData, releaseBridgeData()),
		when(b.DeleteData, local("Delete its keys and any volume", bridges.DeleteBridgeData)),
		when(!b.DeleteData, skipped("Retain its keys and any volume", "left as they are")),
	)
}

func releaseBridgeData() task {
	return local("Release its keys and any volume", bridges.ReleaseBridgeData)
}
