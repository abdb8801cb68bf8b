package automations

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/activities/clients/web"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// httpEntry is what the undo of an http step needs.
type httpEntry struct {
	// Step is stored only once for all items of a loop. Spec is then its digest.
	Step v1alpha1.AutomationStep `json:"step,omitzero"`
	Spec string                  `json:"spec,omitempty"`
	// Variables are as much of the variables as the step reads.
	Variables map[string]any `json:"variables"`
	// Base is a digest of the connection's URL.
	Base string `json:"base"`
	// Target recognises the resource after its look has been edited.
	Target string `json:"target,omitempty"`
	// Unseen is when a write succeeded, until a look finds the resource. Replay is the replay request at that time.
	Unseen time.Time `json:"unseen,omitzero"`
	Replay string    `json:"replay,omitempty"`
	// Sent are the fields of the last update. Echo is a digest of what the API then showed there, which may differ.
	Sent automations.Fields `json:"sent,omitempty"`
	Echo string             `json:"echo,omitempty"`
	// Secret are the fields of a body that have ever held a secret, which the API may still show.
	Secret automations.Fields `json:"secret,omitempty"`
	// Absence is the form in which the API said that the resource did not exist, just before it was created.
	Absence web.Form `json:"absence,omitempty"`
	// Deleting is set, where Absence is unknown, once a delete may have reached the API.
	Deleting bool `json:"deleting,omitempty"`
	// Connection is set for a resource that is found by its id. AwaitsID is set until the create's reply has that.
	Connection string `json:"connection,omitempty"`
	AwaitsID   bool   `json:"awaitsID,omitempty"`
	effects
}

// shareSpec stages the step of a loop's entry under a key of its own, and returns the entry without it.
func (s *state) shareSpec(made entry) (entry, error) {
	own, spec := *made.HTTP, made.HTTP.Step
	own.Step, own.Spec, made.HTTP = v1alpha1.AutomationStep{}, text.HashJSON(spec), &own
	return made, s.stage(prefixSpec+own.Spec, spec)
}

// forgetUnusedSpecs stages the removal of the shared steps that no entry refers to.
func (s *state) forgetUnusedSpecs() {
	unused := map[string]bool{}
	for key := range s.Object.Data {
		if strings.HasPrefix(key, prefixSpec) {
			unused[key] = true
		}
	}
	for _, made := range append(s.inventory(), s.entriesUnder(prefixRetained)...) {
		if made.HTTP != nil {
			delete(unused, prefixSpec+made.HTTP.Spec)
		}
	}
	for key := range unused {
		s.stageRemoval(key)
	}
}

// hasUnknownAbsence reports whether a resource exists of which Pawl has never seen the API's own 404, as after an
// adoption. A 404 that is not JSON may then be a gateway's.
func (e entry) hasUnknownAbsence() bool {
	return e.HTTP.Absence == "" && !e.HTTP.Deleting && (e.HTTP.Target != "" || e.LandsBy.IsZero())
}

// checkURL keeps an entry from counting at another URL, where the same look may find someone else's resource.
func (h *httpTask) checkURL() error {
	if !h.ours || h.x.isAt(h.made) {
		return nil
	}
	h.ours = false
	if h.step.Adopts() {
		return nil
	}
	return h.x.moved(h.made, ", or set spec.creationPolicy to Adopt if the API has moved")
}

func (x exchange) isAt(made entry) bool { return made.HTTP.Base == x.digest(x.connection.URL) }

func (x exchange) moved(made entry, alternative string) error {
	return step.Permanent("ConnectionPinned", "%s was made at another url than %s has now: change that back%s",
		made.What, x.connection.Secret, alternative)
}

// restoreCreated takes from the entry what the create has left, such as the variable `created`.
func (h *httpTask) restoreCreated() {
	h.made.HTTP = cmp.Or(h.made.HTTP, &httpEntry{})
	if h.x.isAt(h.made) {
		h.x.absence = h.made.HTTP.Absence
	}
	created := h.made.HTTP.Variables[automations.VarCreated]
	h.x.variables[automations.VarCreated] = cmp.Or[any](created, map[string]any{})
}

func (h *httpTask) save(ctx context.Context) error {
	kept := h.step.ReadsPerItem().Pick(map[string]any(h.x.variables)).(map[string]any)
	delete(kept, automations.VarFound)
	h.made.HTTP.Step, h.made.HTTP.Spec, h.made.HTTP.Variables = h.step.AutomationStep, "", kept
	h.made.HTTP.Base = h.digest(h.x.connection.URL)
	h.made.Holds = h.outsideIDs()
	h.noteSecretFields()
	return h.claim(ctx, &h.made)
}

// acquire makes sure that the run owns what the look has found, and adopts it if the step allows that.
func (h *httpTask) acquire(ctx context.Context) (result step.Result, err error) {
	h.made.Holds = h.outsideIDs()
	if !h.ours {
		if err := h.requireUnheld(ctx, h.made); err != nil {
			return result, err
		}
	}
	target := h.x.target()
	earlier, inherits := h.predecessor(target)
	switch {
	case inherits:
		key, what := h.made.key, h.made.What
		h.made = earlier
		h.made.key, h.made.What = key, what
		h.restoreCreated()
	case !h.ours && !h.step.Adopts():
		return result, h.conflict(h.made.What)
	case !h.ours:
		if err := h.retainPredecessors(ctx); err != nil {
			return result, err
		}
		result, h.made.Adopted = step.Changed(step.Update, h.made.What, "adopted"), true
	case !h.made.LandsBy.IsZero():
		result = step.Changed(step.Create, h.made.What, "") // An attempt whose answer was lost made it.
	}
	h.made.LandsBy, h.made.HTTP.Unseen, h.made.HTTP.Target, h.made.HTTP.Deleting = noTime, noTime, target, false
	if err = h.save(ctx); err == nil && inherits {
		err = h.state.dropEntry(ctx, earlier.key)
	}
	return result, err
}

// predecessor returns the entry that the resource had before its look was edited.
func (h *httpTask) predecessor(target string) (entry, bool) {
	if h.ours {
		return entry{}, false
	}
	return h.state.findEntry("", func(other entry) bool {
		isOwn := other.Step == h.step.Name && other.Item == h.itemID()
		return other.HTTP != nil && h.x.isAt(other) &&
			(target != "" && other.HTTP.Target == target || isOwn && !other.HTTP.Unseen.IsZero())
	})
}

// retainPredecessors retains what the step managed before its look was edited.
// What the step now adopts may be the same resource under another path.
func (h *httpTask) retainPredecessors(ctx context.Context) error {
	now := h.step.HTTP
	for _, other := range h.state.inventory() {
		if other.HTTP == nil || other.key == h.made.key {
			continue
		}
		was := other.HTTP.Step.HTTP
		renamed := h.program.Step(other.Step) == nil && was.ConnectionRef == now.ConnectionRef
		if (other.Step == h.step.Name || renamed) && !looksAlike(was, now) {
			other.Retain = true
			if err := h.state.putEntry(ctx, other); err != nil {
				return err
			}
		}
	}
	return nil
}

func looksAlike(a, b *v1alpha1.HTTPStep) bool {
	return a.ConnectionRef == b.ConnectionRef &&
		reflect.DeepEqual(automations.Decoded(a.Look), automations.Decoded(b.Look))
}

// outsideIDs identify the resource to other runs: by its look request, and once it is found by its delete request.
func (h *httpTask) outsideIDs() []string {
	if h.look.Path == "" {
		return nil // Its id is not known yet.
	}
	selected := h.pick(h.step.ReadsIn("http.look.select"))
	ids := []string{h.idOf("look", h.look.String(), h.step.HTTP.Look.Select, selected)}
	if _, found := h.x.variables[automations.VarFound]; !found {
		return ids
	}
	if r, err := h.x.request("delete"); err == nil && r.Path != "" {
		ids = append(ids, h.idOf("delete", r.String()))
	}
	return ids
}

// idOf is an unkeyed hash, so it covers where a secret is stored and never the value. It includes the connection's
// name, since two accounts at one URL can each have a resource of the same name.
func (h *httpTask) idOf(request string, parts ...any) string {
	variables := h.withoutSecrets(h.x.variables, func(store map[string]any, key string) any {
		if store == nil {
			return h.run.Name + "/" + key
		}
		return fmt.Sprint(store, key)
	})
	// The request itself has been filled in, so these cannot fail.
	headers, _ := h.step.Fill("http."+request+".headers", variables)
	body, _ := h.step.Fill("http."+request+".body", variables)
	return "http:" + text.HashJSON([]any{h.x.connection.Secret.Name, h.x.connection.URL, parts, headers, body})
}

// takeBack recognises a resource that was retained, or of which a lost state has left only the ConfigMap's entry.
func (h *httpTask) takeBack(ctx context.Context) error {
	if h.ours || h.step.HTTP.Create == nil {
		return nil
	}
	if left, exists := h.state.retained(h.made.key); exists && left.HTTP != nil && h.x.isAt(left) {
		h.made, h.ours = left, true
		return nil
	}
	id := h.outsideIDs()[0]
	isLost := func(other entry) bool { return other.Lost && slices.Contains(other.Holds, id) }
	lost, exists := h.state.findEntry("", isLost)
	if !exists {
		return nil
	}
	h.made.Adopted, h.ours = lost.Adopted, true
	h.restoreCreated()
	if err := h.save(ctx); err != nil {
		return err
	}
	return h.state.dropEntry(ctx, lost.key)
}
