package worker

import (
	"pawl.dev/pawl/activities/preview"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/workflows"
)

// newPreview returns the activity behind `pawl plan`. It finds the steps of every kind among the fields of all.
func newPreview(all *Activities) *preview.Activities {
	return &preview.Activities{
		Kube: all.Lifecycle.Kube, Settings: all.Lifecycle.Settings, Walk: workflows.Walk, Steps: all,
		Extensions: []preview.Extension{all.Automate.Systems.Plan}, Unwalked: []string{object.AutomationRun.Name},
	}
}
