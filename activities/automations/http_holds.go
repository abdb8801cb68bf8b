package automations

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/text"
)

// outsideIDs name the thing to other runs: by its look, and once it is found by the request that would delete it.
func (h *httpTask) outsideIDs() []string {
	selected := h.step.ReadsIn("http.look.select").Pick(map[string]any(h.variables))
	ids := []string{h.idOf("look", h.look.String(), h.step.HTTP.Look.Select, selected)}
	if _, found := h.x.variables[automations.VarFound]; !found {
		return ids
	}
	if r, err := h.x.request("delete"); err == nil && r.Path != "" {
		ids = append(ids, h.idOf("delete", r.String()))
	}
	return ids
}

// idOf has no key, so it takes the place where a secret is stored, and never its value. It includes the connection's
// name, since two accounts at one URL can each have a thing of the same name.
func (h *httpTask) idOf(request string, parts ...any) string {
	variables := maps.Clone(h.x.variables)
	variables[automations.VarSteps] = h.variablesFor(h.step, func(source memo, key string) any {
		if source.Store == nil {
			return h.run.Name + "/" + key
		}
		return fmt.Sprint(source.Store, key)
	})[automations.VarSteps]
	// The request itself has been filled in, so these cannot fail.
	headers, _ := h.step.Fill("http."+request+".headers", variables)
	body, _ := h.step.Fill("http."+request+".body", variables)
	return "http:" + text.HashJSON([]any{h.x.connection.Secret.Name, h.x.connection.URL, parts, headers, body})
}

// takeBack recognises a thing that was retained, or of which a lost state has left only the ConfigMap's entry.
func (h *httpTask) takeBack(ctx context.Context) error {
	if h.ours || h.step.HTTP.Create == nil {
		return nil
	}
	if left, exists := h.state.retained(h.made.key); exists && left.HTTP != nil && h.x.isAt(left) {
		h.made, h.ours = left, true
		return nil
	}
	id := h.outsideIDs()[0]
	lost, exists := h.state.findThing("", func(other thing) bool { return other.Lost && slices.Contains(other.Holds, id) })
	if !exists {
		return nil
	}
	h.made.Adopted, h.ours = lost.Adopted, true
	h.recall()
	if err := h.note(ctx); err != nil {
		return err
	}
	return h.state.dropThing(ctx, lost.key)
}
