// Package plan holds what `pawl plan` shows: the changes that runs would make, as plain data and as a diff. A plan
// holds no secret: the code that describes a change masks it first, with Objects, Values or Texts.
package plan

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Plan is the output of `pawl plan -o json`, so its JSON may only grow.
type Plan struct {
	Sections []Section `json:"sections"`
	// Skipped lists the objects of a file for which Pawl has no steps.
	Skipped []object.Ref `json:"skipped,omitempty"`
	Notes   []string     `json:"notes,omitempty"`
}

// Section is what would be done for one object.
type Section struct {
	Object   object.Ref `json:"object"`
	Deleting bool       `json:"deleting,omitempty"`
	// Because says why an object that the request did not name is affected, as in "it inherits from Tenant acme".
	Because string   `json:"because,omitempty"`
	Steps   []Step   `json:"steps,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Error is why the object has no steps to show.
	Error string `json:"error,omitempty"`
}

// Step is what one step would do.
type Step struct {
	Summary string   `json:"summary"`
	Changes []Change `json:"changes,omitempty"`
	// Notes say what cannot be known beforehand, or why the step is skipped. They are neither changes nor problems.
	Notes []string `json:"notes,omitempty"`
	// Waiting is set if the step would wait for something outside the plan. That counts as a problem.
	Waiting string `json:"waiting,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Change is a step.Change that keeps its Before and After in JSON.
type Change struct {
	Action step.Action `json:"action"`
	What   string      `json:"what"`
	// Also names further targets of the same change, such as the copies in other namespaces.
	Also   []string `json:"also,omitempty"`
	Detail string   `json:"detail,omitempty"`
	Before string   `json:"before,omitempty"`
	After  string   `json:"after,omitempty"`
}

// StepOf converts the result of a step's dry run.
func StepOf(summary string, result step.Result, err error) Step {
	s := Step{Summary: summary, Changes: ChangesOf(result.Changes)}
	if failure, classified := errors.AsType[*step.Failure](err); classified {
		s.Error = failure.Message
	} else if err != nil {
		s.Error = step.Transient("InternalError", "%v", err).Message
	} else if result.Waiting != nil {
		s.Waiting = result.Waiting.Message
	}
	return s
}

// ChangesOf joins each change with the one before it, if the two have the same diff.
func ChangesOf(changes []step.Change) (joined []Change) {
	var previous step.Change
	for _, c := range changes {
		previous.What = c.What
		if c.Before+c.After != "" && c == previous {
			last := &joined[len(joined)-1]
			last.Also = append(last.Also, c.What)
			continue
		}
		previous = c
		joined = append(joined, Change{
			Action: c.Action, What: c.What, Detail: c.Detail, Before: c.Before, After: c.After,
		})
	}
	return joined
}

// Targets names everything that the change applies to.
func (c Change) Targets() []string { return slices.Concat([]string{c.What}, c.Also) }

// Totals counts the targets that would change, and the steps and objects that would fail or wait.
type Totals struct {
	Create   int `json:"create"`
	Update   int `json:"update"`
	Delete   int `json:"delete"`
	Problems int `json:"problems"`
}

// Changes is the number of targets that would change.
func (t Totals) Changes() int { return t.Create + t.Update + t.Delete }

// Count adds up the sections.
func Count(sections ...Section) (t Totals) {
	byAction := map[step.Action]*int{step.Create: &t.Create, step.Update: &t.Update, step.Delete: &t.Delete}
	for _, section := range sections {
		if section.Error != "" {
			t.Problems++
		}
		for _, s := range section.Steps {
			if s.Error != "" || s.Waiting != "" {
				t.Problems++
			}
			for _, c := range s.Changes {
				if count := byAction[c.Action]; count != nil {
					*count += 1 + len(c.Also)
				}
			}
		}
	}
	return t
}

// Request asks a worker for a plan.
type Request struct {
	Subjects []Subject `json:"subjects"`
}

// Subject is an object to plan for. It may be of any kind.
type Subject struct {
	// Object is what the API server would store. For a deletion it is the current object.
	Object *unstructured.Unstructured `json:"object"`
	// Live is what the API server has now, or nil.
	Live     *unstructured.Unstructured `json:"live,omitempty"`
	Deleting bool                       `json:"deleting,omitempty"`
}

// Ref names the object.
func (s Subject) Ref() object.Ref { return object.RefOf(s.Object) }

// IsInput reports whether an object is of a built-in kind that steps read, and so belongs in a plan.
func IsInput(ref object.Ref) bool {
	return ref.Kind == "Secret" || ref.Kind == "ConfigMap" || ref.Kind == object.Namespace.Name
}
