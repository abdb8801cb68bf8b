package automations

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/step"
)

// httpThing is what the undo of an http step needs.
type httpThing struct {
	Step v1alpha1.AutomationStep `json:"step"`
	// Variables are as much of object, steps and created as the step reads.
	Variables map[string]any `json:"variables"`
	// Base is a digest of the connection's URL.
	Base string `json:"base"`
	// Target recognises the thing after its look has been edited.
	Target string `json:"target,omitempty"`
	// Unseen is when a create succeeded whose thing no look has found since, and Replay the request for a replay at that time.
	Unseen time.Time `json:"unseen,omitzero"`
	Replay string    `json:"replay,omitempty"`
	// Sent are the fields of the last update, and Echo is a digest of what the API made of it, which need not be what was sent.
	Sent automations.Fields `json:"sent,omitempty"`
	Echo string             `json:"echo,omitempty"`
	// Secret are the fields of a body that have ever held a secret, which the API may still show.
	Secret automations.Fields `json:"secret,omitempty"`
}

// checkPlace keeps a note from counting at another URL, where the same look may find a stranger's thing.
func (h *httpTask) checkPlace() error {
	if !h.ours || h.x.isAt(h.made) {
		return nil
	}
	if h.ours = false; h.step.Adopts() {
		return nil
	}
	return h.x.moved(h.made, ", or set spec.creationPolicy to Adopt if the API has moved")
}

func (x exchange) isAt(made thing) bool { return made.HTTP.Base == x.digest(x.connection.URL) }

func (x exchange) moved(made thing, alternative string) error {
	return step.Permanent("ConnectionPinned", "%s was made at another url than %s has now: change that back%s", made.What, x.connection.Secret, alternative)
}

// recall sets the variable created.
func (h *httpTask) recall() {
	if h.made.HTTP = cmp.Or(h.made.HTTP, &httpThing{}); h.made.HTTP.Variables[automations.VarCreated] != nil {
		h.x.variables[automations.VarCreated] = h.made.HTTP.Variables[automations.VarCreated]
	} else {
		h.x.variables[automations.VarCreated] = map[string]any{}
	}
}

func (h *httpTask) note(ctx context.Context) error {
	kept := h.step.Reads().Pick(map[string]any(h.x.variables)).(map[string]any)
	delete(kept, automations.VarFound)
	h.made.HTTP.Step, h.made.HTTP.Variables, h.made.HTTP.Base = h.step.AutomationStep, kept, h.digest(h.x.connection.URL)
	h.made.Holds = h.outsideIDs()
	h.noteSecretFields()
	return h.claim(ctx, &h.made)
}

// take makes sure that what the look has found is the run's.
func (h *httpTask) take(ctx context.Context) (result step.Result, err error) {
	h.made.Holds = h.outsideIDs()
	if !h.ours {
		if err := h.requireUnheld(ctx, h.made); err != nil {
			return result, err
		}
	}
	target := h.x.target()
	earlier, inherits := h.state.findThing("", func(other thing) bool {
		return !h.ours && other.HTTP != nil && h.x.isAt(other) && (target != "" && other.HTTP.Target == target || other.Step == h.step.Name && !other.HTTP.Unseen.IsZero())
	})
	switch {
	case inherits:
		key, what := h.made.key, h.made.What
		h.made = earlier
		h.made.key, h.made.What = key, what
		h.recall()
	case !h.ours && !h.step.Adopts():
		return result, h.conflict(h.made.What)
	case !h.ours:
		if err := h.spareForerunners(ctx); err != nil {
			return result, err
		}
		result, h.made.Adopted = step.Changed(step.Update, h.made.What, "adopted"), true
	case !h.made.LandsBy.IsZero():
		result = step.Changed(step.Create, h.made.What, "") // An attempt whose answer was lost made it.
	}
	h.made.LandsBy, h.made.HTTP.Unseen, h.made.HTTP.Target = noTime, noTime, target
	if err = h.note(ctx); err == nil && inherits {
		err = h.state.dropThing(ctx, earlier.key)
	}
	return result, err
}

// spareForerunners retains what the step kept before its look was edited. What it adopts may be that very thing under another path.
func (h *httpTask) spareForerunners(ctx context.Context) error {
	now := h.step.HTTP
	for _, other := range h.state.things() {
		if other.HTTP == nil || other.key == h.made.key {
			continue
		}
		was := other.HTTP.Step.HTTP
		renamed := h.program.Step(other.Step) == nil && was.ConnectionRef == now.ConnectionRef
		if other.Retain = true; (other.Step == h.step.Name || renamed) && !looksAlike(was, now) {
			if err := h.state.putThing(ctx, other); err != nil {
				return err
			}
		}
	}
	return nil
}

func looksAlike(a, b *v1alpha1.HTTPStep) bool {
	return a.ConnectionRef == b.ConnectionRef && reflect.DeepEqual(automations.Decoded(a.Look), automations.Decoded(b.Look))
}
