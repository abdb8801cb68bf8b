// Package cases runs the cases of `pawl test`.
package cases

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strict "sigs.k8s.io/json"

	"pawl.dev/pawl/cmd/pawl/internal/validate"
	"pawl.dev/pawl/internal/automations"
)

// Case is a document of the kind AutomationTest: the life of one run.
type Case struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	// Automation names an Automation among the files.
	Automation string `json:"automation"`
	Passes     []Pass `json:"passes"`
	// Undo is what the deletion of the object must do. The undo is run even if this is left out.
	Undo *Undone `json:"undo"`

	document *validate.Document
}

// Pass is a change to the world, and what the run must do about it.
type Pass struct {
	// These change what the pass before had: Object as a merge patch, and Found step by step.
	Object          map[string]any    `json:"object"`
	NamespaceLabels map[string]string `json:"namespaceLabels"`
	Now             time.Time         `json:"now"`
	Found           map[string]any    `json:"found"`

	// Made has, for each step that must write, some fields of each thing that it writes.
	Made map[string][]any `json:"made"`
	Undone
	// Waits and Stalls are a part of the message. Without them the run must get Ready.
	Waits   string `json:"waits"`
	Stalls  string `json:"stalls"`
	Matches *bool  `json:"matches"`
}

// Undone names resources as status.made does.
type Undone struct {
	Deleted  []string `json:"deleted"`
	Retained []string `json:"retained"`
	Held     []string `json:"held"`
}

// Read returns the cases among some documents, and what is wrong with the others of that kind.
func Read(documents []*validate.Document) (cases []*Case, problems []validate.Problem) {
	for _, d := range documents {
		if d.Object.GroupVersionKind() != validate.TestKind {
			continue
		}
		c := &Case{document: d}
		if faults := c.decode(); len(faults) > 0 {
			problems = append(problems, faults...)
		} else {
			cases = append(cases, c)
		}
	}
	return cases, problems
}

func (c *Case) decode() (problems []validate.Problem) {
	encoded, _ := json.Marshal(c.document.Object.Object) // It came from YAML.
	unknown, err := strict.UnmarshalStrict(encoded, c)
	if err != nil {
		return []validate.Problem{c.problem("", "%v", err)}
	}
	for _, fault := range unknown {
		var field string
		if placed, ok := fault.(strict.FieldError); ok { //nolint:errorlint // The library wraps none.
			field = placed.FieldPath()
		}
		problems = append(problems, c.problem(field, "unknown field"))
	}
	if c.Automation == "" {
		problems = append(problems, c.problem("automation", "name the Automation to test"))
	}
	if len(c.Passes) == 0 {
		problems = append(problems, c.problem("passes", "give at least one pass"))
	}
	return problems
}

// checkSteps finds a misspelt step, whose fixture would otherwise go unnoticed.
func (c *Case) checkSteps(program *automations.Program) (problems []validate.Problem) {
	for i, p := range c.Passes {
		for field, names := range map[string][]string{
			"found": slices.Collect(maps.Keys(p.Found)), "made": slices.Collect(maps.Keys(p.Made)),
		} {
			for _, name := range names {
				if program.Step(name) == nil {
					at := fmt.Sprintf("passes[%d].%s.%s", i, field, name)
					problems = append(problems, c.problem(at, "Automation %s has no such step", c.Automation))
				}
			}
		}
	}
	return problems
}

func (c *Case) problem(field, format string, args ...any) validate.Problem {
	p := validate.Problem{Cause: fmt.Sprintf(format, args...)}
	p.File, p.Line = c.document.Locate(field)
	if field != "" {
		p.Cause = field + ": " + p.Cause
	}
	return p
}
