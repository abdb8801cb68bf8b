package cases

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	steps "pawl.dev/pawl/activities/automations"
	"pawl.dev/pawl/cmd/pawl/internal/validate"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const maxShown = 2000

// compare returns how what a pass did differs from what it must do. After a wrong outcome the rest would only follow.
func (r *runner) compare(at string, want Pass, got steps.Performance) (problems []validate.Problem) {
	problems = r.compareOutcome(at, want, got)
	if len(problems) > 0 {
		return problems
	}
	for _, s := range r.program.Steps {
		field, wanted, made := at+".made."+s.Name, want.Made[s.Name], got.Made[s.Name]
		if len(wanted) != len(made) {
			problems = append(problems, r.problem(field, "the step writes %d, not %d: %s",
				len(made), len(wanted), shown(append([]any{}, made...))))
			continue
		}
		for i := range wanted {
			problems = append(problems, r.compareValue(fmt.Sprintf("%s[%d]", field, i), wanted[i], made[i])...)
		}
	}
	return append(problems, r.compareUndone(at, want.Undone, got)...)
}

func (r *runner) compareOutcome(at string, want Pass, got steps.Performance) (problems []validate.Problem) {
	for _, err := range got.Failures {
		if step.HasReason(err, steps.ReasonNoFixture) {
			problems = append(problems, r.problem(at+".found", "%v", err))
		}
	}
	if len(problems) > 0 {
		return problems
	}
	if mustMatch := want.Matches == nil || *want.Matches; mustMatch && got.Mismatch != "" {
		return []validate.Problem{r.problem(at+".object", "it %s", got.Mismatch)}
	} else if !mustMatch && got.Mismatch == "" {
		return []validate.Problem{r.problem(at+".matches", "the object does match")}
	}
	var stalls string
	if err := errors.Join(got.Failures...); err != nil {
		stalls = strings.ReplaceAll(err.Error(), "\n", ". ")
	}
	for _, outcome := range [][3]string{
		{"stalls", want.Stalls, stalls}, {"waits", want.Waits, strings.Join(got.Waits, ". ")},
	} {
		switch field, wanted, message := outcome[0], outcome[1], outcome[2]; {
		case message == "" && wanted != "":
			problems = append(problems, r.problem(at+"."+field, "no step %s", field))
		case message != "" && (wanted == "" || !strings.Contains(message, wanted)):
			problems = append(problems, r.problem(at+"."+field, "the run %s: %s", field, text.Line(message, maxShown)))
		}
	}
	return problems
}

// compareValue takes a map for some of the fields, and null for a field that must be left out.
func (r *runner) compareValue(at string, want, got any) (problems []validate.Problem) {
	wantedFields, wantsMap := want.(map[string]any)
	fields, isMap := got.(map[string]any)
	wantedItems, wantsList := want.([]any)
	items, isList := got.([]any)
	switch {
	case wantsMap && isMap:
		for _, name := range slices.Sorted(maps.Keys(wantedFields)) {
			problems = append(problems, r.compareValue(at+"."+name, wantedFields[name], fields[name])...)
		}
	case wantsList && isList && len(wantedItems) == len(items):
		for i := range items {
			problems = append(problems, r.compareValue(fmt.Sprintf("%s[%d]", at, i), wantedItems[i], items[i])...)
		}
	case encoded(want) != encoded(got):
		problems = append(problems, r.problem(at, "it is %s, not %s", shown(got), shown(want)))
	}
	return problems
}

func (r *runner) compareUndone(at string, want Undone, got steps.Performance) (problems []validate.Problem) {
	for field, lists := range map[string][2][]string{
		"deleted":  {want.Deleted, got.Deleted},
		"retained": {want.Retained, got.Retained},
		"held":     {want.Held, got.Held},
	} {
		if wanted := slices.Sorted(slices.Values(lists[0])); !slices.Equal(wanted, lists[1]) {
			problems = append(problems, r.problem(at+"."+field, "it is %s", shown(append([]string{}, lists[1]...))))
		}
	}
	slices.SortFunc(problems, func(a, b validate.Problem) int { return strings.Compare(a.Cause, b.Cause) })
	return problems
}

// compareRepeat finds a run that feeds itself, as by applying what it looks up.
func (r *runner) compareRepeat(at string, again steps.Performance) (problems []validate.Problem) {
	for _, name := range slices.Sorted(maps.Keys(again.Made)) {
		problems = append(problems,
			r.problem(at, "in a second pass, step %s writes again: %s", name, shown(again.Made[name])))
	}
	if undone := slices.Concat(again.Deleted, again.Retained); len(undone) > 0 {
		problems = append(problems, r.problem(at, "a second pass undoes %s", shown(undone)))
	}
	return problems
}

func encoded(value any) string {
	var written strings.Builder
	encoder := json.NewEncoder(&written)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It came from YAML or from an expression.
	return strings.TrimSpace(written.String())
}

// shown is JSON, which can be pasted into a case.
func shown(value any) string { return text.Line(encoded(value), maxShown) }
