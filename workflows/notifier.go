package workflows

import (
	"pawl.dev/pawl/activities/automations/notify"
	. "pawl.dev/pawl/workflows/engine"
)

// notifierFlow sends what is already owed even if the objects cannot be listed.
func notifierFlow(a *notify.Activities) Definition {
	return Definition{
		Steps: Regardless(
			Bulk("Follow the incidents", a.FollowIncidents),
			Remote("Send the messages", a.SendNotices),
		),
		Teardown: Local("Check for unsent messages", a.RetireNotifier),
	}
}
