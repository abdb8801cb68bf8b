package workflows

import (
	"pawl.dev/pawl/activities/trust"
	. "pawl.dev/pawl/workflows/engine"
)

func greetingFlow(a *trust.Activities) Definition {
	return Definition{
		Steps:    Local("Write the greeting", a.WriteGreeting),
		Teardown: Local("Delete the greeting", a.RemoveGreeting),
	}
}
