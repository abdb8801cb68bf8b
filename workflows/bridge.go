package workflows

import (
	"pawl.dev/pawl/activities/matrix/bridge"
	. "pawl.dev/pawl/workflows/engine"
)

// bridge serves every kind of bridge.
func (a bridgeFlows) bridge() Definition {
	return Definition{
		Steps:    BasedOn("Read the spec", a.OutlineBridge, a.bridgeSteps),
		Teardown: BasedOn("Read the spec", a.OutlineBridge, a.bridgeTeardown),
		Revoke:   a.releaseBridgeData(),
	}
}

// bridgeSteps registers first and starts second. The other order deadlocks: a bridge exits on a token that Synapse
// does not know.
func (a bridgeFlows) bridgeSteps(b bridge.Outline) Task {
	return InOrder(
		When(b.GuardsData, Local("Guard its keys and any volume", a.GuardBridgeData)),
		Local("Check the config and generate the tokens", a.EnsureBridgeKeys),
		When(b.HasVolume, Local("Sync the volume", a.EnsureBridgeVolume)),
		Local("Prepare the registration and the Service", a.OfferBridge),
		Local("Wait for Synapse "+b.Synapse+" to register it", a.AwaitBridgeRegistration),
		When(b.Ownerless, LocalFirst("Check that no stranger can claim it", a.CheckBridgeOwner)),
		Local("Start the bridge", a.StartBridge),
		Local("Wait for the bridge to be ready", a.AwaitBridge),
		LocalFirst("Ping it through Synapse", a.PingBridge),
	)
}

func (a bridgeFlows) bridgeTeardown(b bridge.Outline) Task {
	return InOrder(
		Local("Stop the bridge and withdraw its registration", a.WithdrawBridge),
		Local("Wait for Synapse "+b.Synapse+" to unregister it", a.AwaitBridgeUnregistration),
		Local("Delete the config, Service and ServiceAccount", a.RemoveBridgeConfig),
		When(b.GuardsData, a.releaseBridgeData()),
		When(b.DeleteData, Local("Delete its keys and any volume", a.DeleteBridgeData)),
		When(!b.DeleteData, Skipped("Retain its keys and any volume", "left as they are")),
	)
}

func (a bridgeFlows) releaseBridgeData() Task {
	return Local("Release its keys and any volume", a.ReleaseBridgeData)
}
