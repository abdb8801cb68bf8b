package worker

import (
	"pawl.dev/pawl/trigger"
	"pawl.dev/pawl/trigger/automations"
	"pawl.dev/pawl/trigger/automations/notify"
	"pawl.dev/pawl/trigger/onboarding"
	"pawl.dev/pawl/trigger/operators"
	"pawl.dev/pawl/trigger/replication"
	"pawl.dev/pawl/trigger/trust"
)

// TriggerExtensions are those of all features.
var TriggerExtensions = []func(*trigger.Trigger) trigger.Extension{
	onboarding.Extend, replication.Extend, trust.Extend, automations.Extend, notify.Extend, operators.Extend,
}
