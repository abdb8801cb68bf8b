package automations

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// effects tell a write that the API has ignored from a value that it rewrites or hides. They go by the field's name.
type effects struct {
	// Pending are the fields that were sent, and have not been seen to take effect.
	Pending map[string]pendingField `json:"pending,omitempty"`
	// Rewritten has a digest of what was sent and what the API made of it, where the two do not resemble each other.
	Rewritten map[string]string `json:"rewritten,omitempty"`
	// Echoed are the fields that the API has shown as they were sent, and so does not hide.
	Echoed []string `json:"echoed,omitempty"`
}

// pendingField has digests of a value that was sent, and of what the API showed before. After a create Before is "".
type pendingField struct {
	Sent   string `json:"sent"`
	Before string `json:"before,omitempty"`
}

// sentField is a field of a request's body, beside what the look has found there.
type sentField struct {
	name              string
	sent, shown       any
	isShown, isSecret bool
}

// checkedFields returns the fields of a body, but for those that the step lists as unchecked.
func (h *httpTask) checkedFields(body any) (fields []sentField) {
	for _, path := range automations.FieldsOf(body) {
		f := sentField{name: strings.Join(path, "."), isSecret: h.made.HTTP.Secret.Below(path...) != nil}
		f.sent, _ = valueAt(body, path)
		f.shown, f.isShown = valueAt(h.x.variables[automations.VarFound], path)
		covers := func(unchecked string) bool { return strings.HasPrefix(f.name+".", unchecked+".") }
		// A body that is no object has no fields, and need not look like the resource.
		if len(path) > 0 && !slices.ContainsFunc(h.step.HTTP.Unchecked, covers) {
			fields = append(fields, f)
		}
	}
	return fields
}

func valueAt(value any, path expr.Path) (_ any, exists bool) {
	for _, name := range path {
		entries, _ := value.(map[string]any)
		value, exists = entries[name]
		if !exists {
			return nil, false
		}
	}
	return value, true
}

// expect notes the fields of a body that is about to be sent. A repeat keeps what the API showed before the first
// attempt, which may take effect late.
func (h *httpTask) expect(body any) {
	_, exists := h.x.variables[automations.VarFound]
	pending := map[string]pendingField{}
	if exists && h.made.HTTP.Pending != nil {
		pending = h.made.HTTP.Pending
	}
	for _, f := range h.checkedFields(body) {
		next := pendingField{Sent: h.digest(f.sent)}
		if exists {
			next.Before = h.digest(f.shown)
		}
		if earlier := pending[f.name]; earlier.Sent != next.Sent || earlier.Before == "" {
			pending[f.name] = next
		}
	}
	h.made.HTTP.Pending = pending
}

// confirm compares the pending fields of a body with what was found. It returns those that have not taken effect.
// They stay pending, as do those that the API has never shown.
func (h *httpTask) confirm(body any) (ignored []string) {
	e := &h.made.HTTP.effects
	for _, f := range h.checkedFields(body) {
		pending, isEchoed := e.Pending[f.name], slices.Contains(e.Echoed, f.name)
		switch {
		case pending.Sent != h.digest(f.sent):
			continue
		case f.isShown && h.digest(f.shown) == pending.Sent:
			if !isEchoed {
				e.Echoed = append(e.Echoed, f.name)
			}
		case automations.Resembles(f.sent, f.shown), f.isSecret && !isEchoed: // A secret may be masked in any way.
		case !f.isShown && !isEchoed:
			continue
		case h.isRewritten(f, pending):
			h.noteRewritten(f)
		default:
			ignored = append(ignored, f.name)
			continue
		}
		delete(e.Pending, f.name)
	}
	return ignored
}

// checkCorrected fails if a misspelt field of a create has been corrected, and no update can send the new field.
func (h *httpTask) checkCorrected() error {
	if h.step.HTTP.Update != nil {
		return nil
	}
	body, withdrawn := h.body("create"), maps.Clone(h.made.HTTP.Pending)
	for _, path := range automations.FieldsOf(body) {
		delete(withdrawn, strings.Join(path, "."))
	}
	var unsent []string
	for _, f := range h.checkedFields(body) {
		_, isPending := h.made.HTTP.Pending[f.name]
		wasSent := isPending || h.made.HTTP.Rewritten[f.name] != "" || slices.Contains(h.made.HTTP.Echoed, f.name)
		if !wasSent && !f.isWriteOnly() && !automations.Resembles(f.sent, f.shown) {
			unsent = append(unsent, f.name)
		}
	}
	if len(withdrawn) == 0 || len(unsent) == 0 {
		return nil
	}
	return step.Transient(reasonNoEffect, "%s finds a resource that was created without %s: add %s, or delete the "+
		"resource so that it is created again", h.look, text.Some(unsent, 10), h.step.Place("http.update"))
}

// isRewritten reports whether the API has taken a value, although what it shows does not resemble the value.
func (h *httpTask) isRewritten(f sentField, pending pendingField) bool {
	switch {
	case h.made.HTTP.Rewritten[f.name] == h.digest(f.sent, f.shown):
		return true
	case pending.Before == "":
		return automations.DerivesFrom(f.sent, f.shown)
	}
	return f.isShown && pending.Before != h.digest(f.shown)
}

// noteRewritten lets a field stay as it is when an update is sent for the sake of another field.
func (h *httpTask) noteRewritten(f sentField) {
	if !f.isShown || automations.Resembles(f.sent, f.shown) {
		return
	}
	if h.made.HTTP.Rewritten == nil {
		h.made.HTTP.Rewritten = map[string]string{}
	}
	h.made.HTTP.Rewritten[f.name] = h.digest(f.sent, f.shown)
}

// noEffect is transient, because some APIs show a write only after a while. It names no value, which may be a secret.
func (h *httpTask) noEffect(request string, fields []string) error {
	return step.Transient(reasonNoEffect, "the API accepted the %s, but %s does not show what was sent for %s: "+
		"check the request and the account's rights, or list in %s what the API shows in a way of its own",
		request, h.look, text.Some(fields, 10), h.step.Place("http.unchecked"))
}

// credentialName matches the fields that APIs take and never show.
var credentialName = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|(api|private)[-_]?key`)

func (f sentField) isWriteOnly() bool { return f.isSecret || credentialName.MatchString(f.name) }

// unshownFields returns the fields of both bodies that the API has never shown. It is expected to hide those that are
// write-only. A missing field was sent, and may have been dropped, as a misspelt one is.
func (h *httpTask) unshownFields() (missing, writeOnly []string) {
	for _, f := range slices.Concat(h.checkedFields(h.body("create")), h.checkedFields(h.body("update"))) {
		_, isPending := h.made.HTTP.Pending[f.name]
		switch {
		case f.isShown, automations.Resembles(f.sent, nil), slices.Contains(h.made.HTTP.Echoed, f.name):
		case f.isWriteOnly():
			writeOnly = append(writeOnly, f.name)
		case isPending:
			missing = append(missing, f.name)
		}
	}
	slices.Sort(missing)
	slices.Sort(writeOnly)
	return slices.Compact(missing), slices.Compact(writeOnly)
}

// notShown is transient for the same reason as noEffect. A retry only looks, since the write may well have worked.
func (h *httpTask) notShown(fields []string) error {
	return step.Transient("FieldsNotShown", "the API accepted the write, but %s shows nothing for %s: check the "+
		"spelling, or list in %s what the API never shows",
		h.look, text.Some(fields, 10), h.step.Place("http.unchecked"))
}
