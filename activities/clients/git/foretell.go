package git

import (
	"cmp"
	"slices"

	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

// foretell is summary for a plan, which names every file and shows what a new one holds.
func (s *fileSync) foretell(files []File) (changes []step.Change) {
	for _, file := range files {
		change := step.Change{Action: step.Delete, What: s.what(sumUp([]string{file.Path}))}
		if !file.Delete {
			change.Action = step.Create
			_, change.After = plan.Texts("", file.Content)
		}
		changes = append(changes, change)
	}
	slices.SortStableFunc(changes, func(a, b step.Change) int { return cmp.Compare(a.Action, b.Action) })
	return changes
}

func (k DeployKey) shown() map[string]any {
	return map[string]any{"key": k.Key, "writeAccess": k.Write}
}

// compareVariables hides every value, since nothing but its author knows whether one is a secret.
func compareVariables(present HostedVariable, exists bool, wanted Variable) (before, after string) {
	shown := func(v Variable, value string) map[string]any {
		return map[string]any{"value": value, "description": v.Description, "protected": v.Protected, "masked": v.Masked, "raw": v.Raw}
	}
	switch {
	case !exists:
		return plan.Fields(nil, shown(wanted, plan.Hidden))
	case present.Unreadable || present.Value != wanted.Value:
		return plan.Fields(shown(present.Variable, plan.Hidden), shown(wanted, plan.Changed))
	}
	return plan.Fields(shown(present.Variable, plan.Hidden), shown(wanted, plan.Hidden))
}
