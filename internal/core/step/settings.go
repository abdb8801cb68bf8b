package step

import (
	"strings"

	"pawl.dev/pawl/internal/core/settings"
)

// ReasonSettingsDiffer is the reason of a run that waits for the trigger and the workers to get the same settings.
const ReasonSettingsDiffer = "SettingsDiffer"

// CheckSettings fails unless a worker's settings are those under which the trigger has asked for the pass.
// Otherwise the status would record settings that no step has used, and a step could prune by the wrong ones.
func (t Target) CheckSettings(own settings.Settings) error {
	if flags := own.Differences(t.Settings); len(flags) > 0 {
		return Transient(ReasonSettingsDiffer, "the trigger and a worker disagree about %s, so nothing is changed. "+
			"That passes during a rolling upgrade. Otherwise give both the same settings", strings.Join(flags, ", "))
	}
	return nil
}
