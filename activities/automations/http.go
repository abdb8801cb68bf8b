package automations

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/activities/clients/web"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Some APIs list a new resource only after a while.
const maxListLag = time.Minute

// httpTask is one execution of an http step.
type httpTask struct {
	*task
	x    exchange
	look web.Request
	made entry
	ours bool
}

// ensureOverHTTP does an http step.
func (t *task) ensureOverHTTP(ctx context.Context) (step.Result, error) {
	return t.overHTTP(ctx, t.step, t.variables, func(x exchange) (step.Result, error) {
		switch h := (&httpTask{task: t, x: x}); {
		case t.step.Sends():
			return h.send(ctx)
		case t.step.LooksByCreated():
			return h.ensureByID(ctx)
		default:
			return h.ensureByName(ctx)
		}
	})
}

// ensureByName is ensure for a resource that its look request identifies.
func (h *httpTask) ensureByName(ctx context.Context) (_ step.Result, err error) {
	if h.look, err = h.x.request("look"); err != nil {
		return step.Result{}, err
	}
	if h.isUnknown(h.pick(h.step.ReadsIn("http.look"))) {
		return step.Result{}, errUnknown
	}
	connection := h.x.connection.Secret.Name
	inputs := h.digest(h.look.Body, h.pick(h.step.ReadsIn("http.look.select")))
	h.made, h.ours = h.state.entry(text.Hash("http", connection, h.look.String(), h.step.HTTP.Look.Select, inputs))
	h.made.What = connection + " " + h.look.Target()
	if err := cmp.Or(h.takeBack(ctx), h.checkURL()); err != nil {
		return step.Result{}, err
	}
	h.restoreCreated()
	return h.ensure(ctx)
}

// ensure looks the resource up, and creates or updates it as needed.
func (h *httpTask) ensure(ctx context.Context) (step.Result, error) {
	switch found, err := h.x.look(ctx, h.look); {
	case err != nil:
		return step.Result{}, err
	case h.step.HTTP.Create == nil && !found:
		return waiting(automations.ReasonNotReady, "%s finds nothing yet", h.look), nil
	case h.step.HTTP.Create == nil:
		return h.withOutputs(step.Result{}, nil)
	case !found:
		return h.withOutputs(h.create(ctx))
	}
	return h.withOutputs(step.Sequence(
		func() (step.Result, error) { return h.acquire(ctx) },
		func() (step.Result, error) { return h.converge(ctx, nil) },
	))
}

// withOutputs takes the outputs from what the last look has found.
func (h *httpTask) withOutputs(result step.Result, err error) (step.Result, error) {
	if _, found := h.x.variables[automations.VarFound]; err != nil || !found {
		return result, err
	}
	return result, h.fillOutputs()
}

// create sends its request only when no earlier create can still land, since few APIs refuse a duplicate.
func (h *httpTask) create(ctx context.Context) (step.Result, error) {
	replay, unseen := object.RetryRequest(h.run), h.made.HTTP.Unseen
	switch {
	case time.Now().Before(h.made.LandsBy):
		return step.AwaitLanding(h.made.What, h.made.LandsBy), nil
	case !unseen.IsZero() && h.made.HTTP.Replay == replay:
		return h.awaitVisible(step.Result{})
	}
	request, err := h.x.request("create")
	if err != nil {
		return step.Result{}, err
	}
	result := step.Changed(step.Create, h.made.What, "")
	if h.in.DryRun {
		result.Changes[0].Before, result.Changes[0].After = h.compare("create", nil)
		return result, h.save(ctx)
	}
	reply, err := h.sendCreate(ctx, request)
	if err != nil {
		return step.Result{}, err
	}
	h.x.variables[automations.VarCreated] = reply.Body
	h.made.LandsBy, h.made.HTTP.Unseen, h.made.HTTP.Replay = noTime, time.Now().UTC(), replay
	h.made.Adopted, h.made.HTTP.Absence = false, *h.x.looked
	if err := h.noteCreated(ctx); err != nil {
		return result, err
	}
	if found, err := h.x.look(ctx, h.look); err != nil {
		return result, err
	} else if !found {
		return h.awaitVisible(result)
	}
	h.ours = true
	if _, err := h.acquire(ctx); err != nil {
		return result, err
	}
	updated, err := h.converge(ctx, request.Body)
	updated.Changes = result.Changes // The user sees the create and this update as one change.
	return updated, err
}

// sendCreate notes the intent first. If a gateway may have answered the look, a resource that the run has may still
// exist, so its entry outlasts a create that fails.
func (h *httpTask) sendCreate(ctx context.Context, request web.Request) (web.Reply, error) {
	mayExist := h.ours && h.made.hasUnknownAbsence() && *h.x.looked != web.FormJSON
	x, before := h.x, *h.made.HTTP
	if mayExist {
		x.absence = web.FormJSON
	} else {
		h.made.Adopted = false
	}
	h.made.LandsBy, h.made.HTTP.Unseen = step.LandsBy(x.timeout()), noTime
	h.made.HTTP.AwaitsID, h.made.HTTP.Replay = h.step.LooksByCreated(), object.RetryRequest(h.run)
	h.expect(request.Body)
	if err := h.save(ctx); err != nil {
		return web.Reply{}, err
	}
	reply, err := x.write(ctx, request)
	switch {
	case isTurnedDown(reply, err) && mayExist:
		h.made.LandsBy, h.made.HTTP = noTime, &before
		return reply, cmp.Or(h.save(ctx), err)
	case isTurnedDown(reply, err):
		return reply, cmp.Or(h.disclaim(ctx, h.made), err)
	case err != nil && reply.Finished():
		h.made.LandsBy = time.Now().UTC()
		return reply, cmp.Or(h.save(ctx), err)
	}
	return reply, err
}

func (h *httpTask) awaitVisible(result step.Result) (step.Result, error) {
	if time.Since(h.made.HTTP.Unseen) > maxListLag {
		return result, step.Permanent("NotFoundAfterCreate",
			"the write succeeded, but %s finds nothing: correct %s, or run `pawl replay %s` to create it again",
			h.look, h.step.Place("http.look"), h.in.Target.Arguments())
	}
	result.Waiting = waiting(automations.ReasonNotReady, "%s does not find what was written yet", h.look).Waiting
	result.Waiting.For = 2 * time.Second
	return result, nil
}

// converge updates the resource that was found, and fails while a field that was sent has not taken effect.
// created is the body of a create that has just been sent, or nil.
func (h *httpTask) converge(ctx context.Context, created any) (step.Result, error) {
	if err := h.checkCorrected(); err != nil {
		return step.Result{}, err
	}
	ignored := h.confirm(h.body("create"))
	result, err := h.update(ctx, created)
	if err != nil || result.Waiting != nil || h.in.DryRun {
		return result, err
	}
	// The update has the last word on its own fields.
	for _, path := range h.made.HTTP.Sent {
		ignored = slices.DeleteFunc(ignored, func(name string) bool { return name == strings.Join(path, ".") })
	}
	if len(ignored) > 0 {
		return result, cmp.Or(h.save(ctx), h.noEffect("create", ignored))
	}
	missing, writeOnly := h.unshownFields()
	if len(missing) > 0 {
		return result, cmp.Or(h.save(ctx), h.notShown(missing))
	}
	if len(writeOnly) > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("Step %s cannot check %s, which the API does not show",
			h.step.Name, text.Some(writeOnly, 10)))
	}
	h.made.HTTP.Pending = nil
	return result, h.save(ctx)
}

// body returns the body of a request, or nil if there is none or it can no longer be filled in.
func (h *httpTask) body(request string) any {
	body, _ := h.step.Fill("http."+request+".body", h.x.variables)
	return body
}

// update is sent only if its body is new, has not taken effect, or the API's fields have drifted since the last update.
// So a field that the API rewrites, or never shows, costs no write.
func (h *httpTask) update(ctx context.Context, created any) (result step.Result, _ error) {
	if h.step.HTTP.Update == nil {
		h.made.HTTP.Sent = nil
		return result, nil
	}
	request, err := h.x.request("update")
	if err != nil {
		return result, err
	}
	fields, found := automations.FieldsOf(request.Body), h.x.variables[automations.VarFound]
	both := fields.Pick(found)
	if created, isMap := created.(map[string]any); isMap {
		both = automations.Decoded(both)
		if both, isMap := both.(map[string]any); isMap {
			object.Overlay(both, created)
		}
	}
	isStillSent := func(path expr.Path) bool { return fields.Below(path...) != nil }
	lost := slices.DeleteFunc(slices.Clone(h.made.HTTP.Sent), isStillSent)
	changed := h.made.Digest != h.digest(request.Body) || h.made.HTTP.Echo != h.digest(fields.Pick(found))
	ignored := h.confirm(request.Body)
	if len(lost)+len(ignored) > 0 || changed && !object.Covers(both, request.Body) {
		if h.in.DryRun {
			result = step.Changed(step.Update, h.made.What, "")
			result.Changes[0].Before, result.Changes[0].After = h.compare("update", append(lost, fields...).Pick(found))
			return result, nil
		}
		if result, err = h.sendUpdate(ctx, request); err != nil || result.Waiting != nil {
			return result, err
		}
	}
	h.made.Digest, h.made.HTTP.Sent, h.made.HTTP.Rewritten = h.digest(request.Body), fields, nil
	h.made.HTTP.Echo = h.digest(fields.Pick(h.x.variables[automations.VarFound]))
	for _, f := range h.checkedFields(request.Body) {
		h.noteRewritten(f)
	}
	return result, h.save(ctx)
}

// sendUpdate looks again after the write, to see what came of it.
func (h *httpTask) sendUpdate(ctx context.Context, request web.Request) (step.Result, error) {
	h.expect(request.Body)
	if err := h.save(ctx); err != nil {
		return step.Result{}, err
	}
	if _, err := h.x.write(ctx, request); err != nil {
		return step.Result{}, err
	}
	result := step.Changed(step.Update, h.made.What, "")
	found, err := h.x.look(ctx, h.look)
	if err != nil {
		return result, err
	}
	if !found {
		// If the update has renamed the resource, each further pass would create and rename another.
		h.made.HTTP.Unseen, h.made.HTTP.Replay = time.Now().UTC(), object.RetryRequest(h.run)
		if err := h.save(ctx); err != nil {
			return result, err
		}
		return h.awaitVisible(result)
	}
	if ignored := h.confirm(request.Body); len(ignored) > 0 {
		return step.Result{}, cmp.Or(h.save(ctx), h.noEffect("update", ignored))
	}
	return result, nil
}

func (h *httpTask) fillOutputs() (err error) {
	if h.outputs[automations.OutSecrets], err = h.step.Fill("http.secrets", h.x.variables); err == nil {
		h.outputs[automations.OutOutputs], err = h.step.Fill("http.outputs", h.x.variables)
	}
	readsCreated := len(h.step.Reads().Below(automations.VarCreated)) > 0
	if err != nil && readsCreated && fmt.Sprint(h.x.variables[automations.VarCreated]) == "map[]" {
		return step.Permanent("DataLost", "the reply to the create of %s was lost or never seen, and the step "+
			"reads it: delete that thing and run `pawl replay %s`", h.made.What, h.in.Target.Arguments())
	}
	plain := fmt.Sprint(h.outputs[automations.OutOutputs])
	if slices.ContainsFunc(h.secrets(), func(secret string) bool { return strings.Contains(plain, secret) }) {
		return step.Permanent(automations.ReasonInvalid,
			"%s: one holds a secret, and would expose it: move it to secrets", h.step.Place("http.outputs"))
	}
	return err
}
