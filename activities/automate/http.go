package automate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/activities/web"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/text"
)

// Some APIs list a new thing only after a while.
const longestLag = time.Minute

// httpThing is what the undo of an http step needs.
type httpThing struct {
	Step v1alpha1.AutomationStep `json:"step"`
	// Variables are as much of object, steps and created as the step reads.
	Variables map[string]any `json:"variables"`
	// Target recognises the thing after its look has been edited.
	Target string `json:"target,omitempty"`
	// Unseen is when a create succeeded whose thing no look has found since, and Replay the request for a replay at that time.
	Unseen time.Time `json:"unseen,omitzero"`
	Replay string    `json:"replay,omitempty"`
	// Echo is a digest of what the API made of the last update, which need not be what was sent.
	Echo string `json:"echo,omitempty"`
}

// httpTask is an http step on its way through a pass.
type httpTask struct {
	*task
	x    exchange
	look web.Request
	made thing
	ours bool
}

// keepOverHTTP looks, creates or updates what is missing or differs, and takes the outputs from what it then finds.
func (t *task) keepOverHTTP(ctx context.Context) (step.Result, error) {
	return t.overHTTP(ctx, t.step, t.variables, func(x exchange) (result step.Result, err error) {
		h := &httpTask{task: t, x: x}
		if h.look, err = x.request("look"); err != nil {
			return result, err
		}
		if t.isUnknown(t.step.ReadsIn("http.look").Pick(map[string]any(t.variables))) {
			return result, errUnknown
		}
		h.made, h.ours = t.state.thing(text.Hash("http", x.connection.Secret.Name, h.look.String(), t.step.HTTP.Look.Select, t.digest(h.look.Body, t.step.ReadsIn("http.look.select").Pick(map[string]any(t.variables)))))
		h.made.What = x.connection.Secret.Name + " " + h.look.Target()
		h.recall()
		found, err := x.look(ctx, h.look)
		switch {
		case err != nil:
			return result, err
		case t.step.HTTP.Create == nil && !found:
			result = waiting(automation.ReasonNotReady, "%s finds nothing yet", h.look)
			return result, nil
		case t.step.HTTP.Create == nil:
		case found:
			result, err = step.Sequence(func() (step.Result, error) { return h.take(ctx) }, func() (step.Result, error) { return h.update(ctx) })
		default:
			result, err = h.create(ctx)
		}
		if _, found = x.variables[automation.VarFound]; err != nil || !found {
			return result, err
		}
		return result, h.fillOutputs()
	})
}

// recall sets the variable created.
func (h *httpTask) recall() {
	if h.made.HTTP = cmp.Or(h.made.HTTP, &httpThing{}); h.made.HTTP.Variables[automation.VarCreated] != nil {
		h.x.variables[automation.VarCreated] = h.made.HTTP.Variables[automation.VarCreated]
	} else {
		h.x.variables[automation.VarCreated] = map[string]any{}
	}
}

func (h *httpTask) note(ctx context.Context) error {
	kept := h.step.Reads().Pick(map[string]any(h.x.variables)).(map[string]any)
	delete(kept, automation.VarFound)
	h.made.HTTP.Step, h.made.HTTP.Variables = h.step.AutomationStep, kept
	return h.claim(ctx, &h.made)
}

// take makes sure that what the look has found is the run's.
func (h *httpTask) take(ctx context.Context) (result step.Result, err error) {
	target := h.x.target()
	earlier, inherits := h.state.findThing("", func(other thing) bool {
		return !h.ours && other.HTTP != nil && (target != "" && other.HTTP.Target == target || other.Step == h.step.Name && !other.HTTP.Unseen.IsZero())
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
		result, h.made.Adopted = step.Changed(step.Update, h.made.What, "adopted"), true
	case !h.made.LandsBy.IsZero():
		result = step.Changed(step.Create, h.made.What, "") // An attempt whose answer was lost made it.
	}
	h.made.LandsBy, h.made.HTTP.Unseen, h.made.HTTP.Target = noTime, noTime, target
	if err = h.note(ctx); err == nil && inherits {
		err = h.state.put(ctx, prefixThing+earlier.key, nil)
	}
	return result, err
}

// create is sent only when no earlier one can still land, since few APIs refuse a second.
func (h *httpTask) create(ctx context.Context) (step.Result, error) {
	replay, unseen := object.ReplayRequest(h.run), h.made.HTTP.Unseen
	switch {
	case time.Now().Before(h.made.LandsBy):
		return step.AwaitLanding(h.made.What, h.made.LandsBy), nil
	case !unseen.IsZero() && h.made.HTTP.Replay == replay:
		return h.awaitSight(step.Result{})
	}
	request, err := h.x.request("create")
	if err != nil {
		return step.Result{}, err
	}
	result := step.Changed(step.Create, h.made.What, "")
	if h.in.DryRun {
		result.Changes[0].Before, result.Changes[0].After = h.compare("create", nil)
		return result, h.note(ctx)
	}
	h.made.Adopted, h.made.LandsBy, h.made.HTTP.Unseen = false, step.LandsBy(h.x.timeout()), noTime
	if err := h.note(ctx); err != nil {
		return step.Result{}, err
	}
	reply, err := h.x.write(ctx, request)
	switch {
	case step.WasRefused(err):
		return step.Result{}, cmp.Or(h.disclaim(ctx, h.made), err)
	case err != nil && reply.Over():
		h.made.LandsBy = time.Now().UTC()
		return step.Result{}, cmp.Or(h.note(ctx), err)
	case err != nil:
		return step.Result{}, err
	}
	h.x.variables[automation.VarCreated] = reply.Body
	h.made.LandsBy, h.made.HTTP.Unseen, h.made.HTTP.Replay = noTime, time.Now().UTC(), replay
	if err := h.note(ctx); err != nil {
		return result, err
	}
	if found, err := h.x.look(ctx, h.look); err != nil {
		return result, err
	} else if !found {
		return h.awaitSight(result)
	}
	h.ours = true
	if _, err := h.take(ctx); err != nil {
		return result, err
	}
	_, err = h.updateAfter(ctx, request.Body) // To the reader, it is all one creation.
	return result, err
}

func (h *httpTask) awaitSight(result step.Result) (step.Result, error) {
	if time.Since(h.made.HTTP.Unseen) > longestLag {
		return result, step.Permanent("NotFoundAfterCreate", "the create succeeded, but %s finds nothing: correct %s, or run `pawl replay %s` to create it again",
			h.look, h.step.Place("http.look"), h.in.Target.Arguments())
	}
	result.Waiting = &step.Wait{Reason: automation.ReasonNotReady, Message: fmt.Sprintf("%s does not find what was created yet", h.look), For: 2 * time.Second}
	return result, nil
}

func (h *httpTask) update(ctx context.Context) (step.Result, error) { return h.updateAfter(ctx, nil) }

// updateAfter sends the update if its body is new, or the API's fields have moved since it was last sent.
// So a field that the API rewrites, or never shows, costs no write. created is the body of a create that has just been sent.
func (h *httpTask) updateAfter(ctx context.Context, created any) (result step.Result, _ error) {
	if h.step.HTTP.Update == nil {
		return result, nil
	}
	request, err := h.x.request("update")
	if err != nil {
		return result, err
	}
	fields, found := automation.FieldsOf(request.Body), h.x.variables[automation.VarFound]
	both := fields.Pick(found)
	if created, isMap := created.(map[string]any); isMap {
		both = automation.Decoded(both)
		if both, isMap := both.(map[string]any); isMap {
			object.Overlay(both, created)
		}
	}
	if !object.Covers(both, request.Body) && (h.made.Digest != h.digest(request.Body) || h.made.HTTP.Echo != h.digest(fields.Pick(found))) {
		if result = step.Changed(step.Update, h.made.What, ""); h.in.DryRun {
			result.Changes[0].Before, result.Changes[0].After = h.compare("update", fields.Pick(found))
			return result, nil
		}
		if _, err := h.x.write(ctx, request); err != nil {
			return step.Result{}, err
		}
		if _, err := h.x.look(ctx, h.look); err != nil {
			return result, err
		}
	}
	h.made.Digest, h.made.HTTP.Echo = h.digest(request.Body), h.digest(fields.Pick(h.x.variables[automation.VarFound]))
	return result, h.note(ctx)
}

func (h *httpTask) fillOutputs() (err error) {
	if h.outputs[automation.OutSecrets], err = h.step.Fill("http.secrets", h.x.variables); err == nil {
		h.outputs[automation.OutOutputs], err = h.step.Fill("http.outputs", h.x.variables)
	}
	if err != nil && len(h.step.Reads().Below(automation.VarCreated)) > 0 && fmt.Sprint(h.x.variables[automation.VarCreated]) == "map[]" {
		return step.Permanent("DataLost", "the reply to the create of %s was lost or never seen, and the step reads it: delete that thing and run `pawl replay %s`", h.made.What, h.in.Target.Arguments())
	}
	plain := fmt.Sprint(h.outputs[automation.OutOutputs])
	if slices.ContainsFunc(h.secrets(), func(secret string) bool { return strings.Contains(plain, secret) }) {
		return step.Permanent(automation.ReasonInvalid, "%s: one holds a secret, and would expose it: move it to secrets", h.step.Place("http.outputs"))
	}
	return err
}
