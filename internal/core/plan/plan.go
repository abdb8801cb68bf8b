// Package plan holds what `pawl plan` shows: the changes that runs would make, as plain data and as a diff.
// No secret gets in: whoever describes a change masks it first, with Objects, Values or Texts.
package plan

import (
	"errors"
	"slices"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Plan is the output of `pawl plan -o json`, so its JSON may only grow.
type Plan struct {
	Sections []Section `json:"sections"`
	// Skipped are the objects of a file with which Pawl has nothing to do.
	Skipped []object.Ref `json:"skipped,omitempty"`
	Notes   []string     `json:"notes,omitempty"`
}

// Section is what would be done for one object.
type Section struct {
	Object   object.Ref `json:"object"`
	Deleting bool       `json:"deleting,omitempty"`
	// Because is set for an object that nobody named, as in "it inherits from Tenant acme".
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
	// Waiting is set if the step would wait for something that the plan does not bring about. It counts as a problem.
	Waiting string `json:"waiting,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Change is a step.Change that keeps its Before and After in JSON.
type Change struct {
	Action step.Action `json:"action"`
	What   string      `json:"what"`
	// Also names further things to which the very same is done, such as the copies in other namespaces.
	Also   []string `json:"also,omitempty"`
	Detail string   `json:"detail,omitempty"`
	Before string   `json:"before,omitempty"`
	After  string   `json:"after,omitempty"`
}

// StepOf returns what the dry run of a step has come to.
func StepOf(summary string, result step.Result, err error) Step {
	s := Step{Summary: summary, Changes: ChangesOf(result.Changes)}
	if failure, sorted := errors.AsType[*step.Failure](err); sorted {
		s.Error = failure.Message
	} else if err != nil {
		s.Error = step.Transient("InternalError", "%v", err).Message
	} else if result.Waiting != nil {
		s.Waiting = result.Waiting.Message
	}
	return s
}

// ChangesOf joins each change with the one before it, if the two have the same diff.
func ChangesOf(changes []step.Change) []Change {
	var joined []Change
	for i, c := range changes {
		if i > 0 && c.Before+c.After != "" {
			earlier := changes[i-1]
			if earlier.What = c.What; earlier == c {
				joined[len(joined)-1].Also = append(joined[len(joined)-1].Also, c.What)
				continue
			}
		}
		joined = append(joined, Change{Action: c.Action, What: c.What, Detail: c.Detail, Before: c.Before, After: c.After})
	}
	return joined
}

// Things names all to which the change is done.
func (c Change) Things() []string { return slices.Concat([]string{c.What}, c.Also) }

// Totals counts the things that would change, and the steps and objects that would not get done.
type Totals struct {
	Create   int `json:"create"`
	Update   int `json:"update"`
	Delete   int `json:"delete"`
	Problems int `json:"problems"`
}

// Changes is the number of things that would change.
func (t Totals) Changes() int { return t.Create + t.Update + t.Delete }

// Count adds up the sections.
func Count(sections ...Section) Totals {
	var t Totals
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
