package preview

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

// plannedObject is one object of a plan, and what its walks have found so far.
type plannedObject struct {
	plan.Subject
	// because is empty for an object that the user named.
	because string
	// kind is the zero Kind if there is no workflow to walk.
	kind object.Kind

	walks int
	// settled is set when the last walk got to the end, and nothing has woken the object since.
	settled bool
	// edits is how many writes the plan had made when the last walk began.
	edits int

	steps    []*plannedStep
	notes    []string
	failure  error
	standIns []string
	// seen holds the walk in which each change first came up.
	seen map[step.Change]int
}

// plannedStep is what one step has done, over all walks.
type plannedStep struct {
	summary string
	result  step.Result
	err     error
	notes   []string
}

// begin forgets what stopped the last walk, because another object's walk may have fixed that.
func (o *plannedObject) begin(edits int) {
	o.walks, o.edits, o.failure, o.notes = o.walks+1, edits, nil, nil
	for _, l := range o.steps {
		l.err, l.result.Waiting = nil, nil
	}
}

// record leaves out a change that an earlier walk has found. Git, Vault and the copies do not remember a dry run, so
// each walk finds their changes again.
func (o *plannedObject) record(summary string, result step.Result, err error, notes []string) {
	i := slices.IndexFunc(o.steps, func(l *plannedStep) bool { return l.summary == summary })
	if i < 0 {
		i, o.steps = len(o.steps), append(o.steps, &plannedStep{summary: summary})
	}
	l := o.steps[i]
	l.err, l.result.Waiting = err, result.Waiting
	for _, note := range notes {
		if !slices.Contains(l.notes, note) {
			l.notes = append(l.notes, note)
		}
	}
	for _, change := range result.Changes {
		name := step.Change{Action: change.Action, What: change.What}
		_, repeated := o.seen[change]
		if first, known := o.seen[name]; !repeated && (!known || first == o.walks) {
			l.result.Changes = append(l.result.Changes, change)
			o.seen[name], o.seen[change] = o.walks, o.walks
		}
	}
}

// hasJustChanged reports whether the latest walk changed something, or before the first walk whether the user did.
func (o *plannedObject) hasJustChanged() bool {
	return o.Deleting || slices.Contains(slices.Collect(maps.Values(o.seen)), o.walks)
}

func (o *plannedObject) section() plan.Section {
	section := plan.Section{Object: o.Ref(), Deleting: o.Deleting, Because: o.because, Notes: o.notes}
	if o.failure != nil {
		section.Error = plan.StepOf("", step.Result{}, o.failure).Error
	}
	for _, l := range o.steps {
		s := plan.StepOf(l.summary, l.result, l.err)
		s.Notes = l.notes
		// A woken object's problem is not the plan's doing if its status already shows that problem.
		problem := s.Error + s.Waiting
		if o.because != "" && problem != "" && strings.Contains(readyMessage(o.Live), problem) {
			s.Notes, s.Error, s.Waiting = append(s.Notes, "it is held up, as it is now: "+problem), "", ""
		}
		section.Steps = append(section.Steps, s)
	}
	return section
}

func readyMessage(raw *unstructured.Unstructured) string {
	if obj, ok := asStored(raw).(v1alpha1.Object); ok {
		return status.Ready(*obj.GetRunStatus()).Message
	}
	return ""
}

// ownChange returns what applying or deleting the object does to the object itself.
func ownChange(s plan.Subject) (summary string, result step.Result) {
	if s.Deleting {
		if !object.Deleting(s.Object) {
			result = step.Changed(step.Delete, s.Ref().String(), "")
		}
		return "Delete it", result
	}
	change, show := step.Change{Action: step.Create, What: s.Ref().String()}, plan.Manifests
	var live map[string]any
	if s.Live != nil {
		change.Action, live = step.Update, s.Live.Object
	}
	if s.Object.GetKind() == "ConfigMap" {
		show = plan.Inputs
	}
	change.Before, change.After = show(live, s.Object.Object)
	if live == nil || change.Before != change.After {
		result.Changes = []step.Change{change}
	}
	return "Apply it", result
}
