package workflows

import (
	"pawl.dev/pawl/activities/trust"
	. "pawl.dev/pawl/workflows/engine"
)

func bundleFlow(a *trust.Activities, copies replicationFlows) Definition {
	// After a bad edit, every namespace still gets the last good prototype.
	steps := Regardless(Local("Build the prototype", a.BuildBundle), copies.copyEverywhere())
	return Definition{
		Steps:    steps,
		Serve:    steps,
		Teardown: InOrder(copies.retireCopies(), Local("Archive the prototype", a.RemoveBundlePrototype)),
	}
}
