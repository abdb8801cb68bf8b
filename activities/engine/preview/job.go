package preview

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

// job is one object of a plan, and what its walks have found so far.
type job struct {
	plan.Subject
	// because is empty for an object that the user named.
	because string
	// kind is the zero Kind if there is no workflow to walk.
	kind object.Kind

	walks int
	// settled is set when the last walk got to the end, and nothing has woken the object since.
	settled bool
	// edits is how many the sketch had when the last walk began.
	edits int

	steps    []*line
	notes    []string
	failure  error
	standIns []string
	// seen holds the walk in which each change first came up.
	seen map[step.Change]int
}

// line is one step, over all walks.
type line struct {
	summary string
	result  step.Result
	err     error
	notes   []string
}

// begin forgets what stopped the walk before, as that may have been mended since.
func (j *job) begin(edits int) {
	j.walks, j.edits, j.failure, j.notes = j.walks+1, edits, nil, nil
	for _, l := range j.steps {
		l.err, l.result.Waiting = nil, nil
	}
}

// record leaves out what has come up before: git, Vault and the copies do not remember a dry run, as the sketch does.
func (j *job) record(summary string, result step.Result, err error, notes []string) {
	i := slices.IndexFunc(j.steps, func(l *line) bool { return l.summary == summary })
	if i < 0 {
		i, j.steps = len(j.steps), append(j.steps, &line{summary: summary})
	}
	l := j.steps[i]
	l.err, l.result.Waiting = err, result.Waiting
	for _, note := range notes {
		if !slices.Contains(l.notes, note) {
			l.notes = append(l.notes, note)
		}
	}
	for _, change := range result.Changes {
		name := step.Change{Action: change.Action, What: change.What}
		_, repeated := j.seen[change]
		if first, known := j.seen[name]; !repeated && (!known || first == j.walks) {
			l.result.Changes = append(l.result.Changes, change)
			j.seen[name], j.seen[change] = j.walks, j.walks
		}
	}
}

func (j *job) section() plan.Section {
	section := plan.Section{Object: j.Ref(), Deleting: j.Deleting, Because: j.because, Notes: j.notes}
	if j.failure != nil {
		section.Error = plan.StepOf("", step.Result{}, j.failure).Error
	}
	for _, l := range j.steps {
		s := plan.StepOf(l.summary, l.result, l.err)
		s.Notes = l.notes
		// A bystander's trouble is not the plan's doing, if it has that already.
		if problem := s.Error + s.Waiting; j.because != "" && problem != "" && strings.Contains(readyMessage(j.Live), problem) {
			s.Notes, s.Error, s.Waiting = append(s.Notes, "it is held up, as it is now: "+problem), "", ""
		}
		section.Steps = append(section.Steps, s)
	}
	return section
}

func readyMessage(obj *unstructured.Unstructured) string {
	if obj == nil {
		return ""
	}
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	for _, condition := range conditions {
		if fields, _ := condition.(map[string]any); fields["type"] == "Ready" {
			message, _ := fields["message"].(string)
			return message
		}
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
	if change.Before, change.After = show(live, s.Object.Object); live == nil || change.Before != change.After {
		result.Changes = []step.Change{change}
	}
	return "Apply it", result
}
