package automate

import (
	"fmt"
	"maps"
	"strings"

	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/plan"
	"pawl.dev/pawl/internal/text"
)

// compare shows the body of a request beside what the API has now. Wherever the body has a secret, both are hidden.
func (h *httpTask) compare(request string, present any) (before, after string) {
	variables := maps.Clone(h.x.variables)
	variables[automation.VarSteps] = h.variablesFor(h.step, func(memo, string) any { return plan.Hidden })[automation.VarSteps]
	body, _ := h.step.Fill("http."+request+".body", variables) // It has just been filled in with the secrets.
	// The step may read a secret from what it found, and send that back.
	h.outputs[automation.OutSecrets], _ = h.step.Fill("http.secrets", h.x.variables)
	var was map[string]any
	if present != nil {
		was = map[string]any{"body": hideAlike(present, body)}
	}
	before, after = plan.Objects(was, map[string]any{"body": body})
	return text.Redact(before, h.secrets()...), text.Redact(after, h.secrets()...)
}

// hideAlike hides as much of a value as is hidden in its counterpart.
func hideAlike(value, counterpart any) any {
	entries, isMap := value.(map[string]any)
	theirs, bothMaps := counterpart.(map[string]any)
	if isMap && bothMaps {
		hidden := map[string]any{}
		for name, entry := range entries {
			hidden[name] = hideAlike(entry, theirs[name])
		}
		return hidden
	}
	if strings.Contains(fmt.Sprint(counterpart), plan.Hidden) {
		return plan.Hidden
	}
	return value
}
