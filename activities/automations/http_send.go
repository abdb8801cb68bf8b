package automations

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"pawl.dev/pawl/activities/clients/web"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// reasonReplyLost is for a request that may have taken effect, and that no look can tell about.
const reasonReplyLost = "ReplyLost"

// sendEntry is what is known of the last request of a send. It is stored, so its JSON may only grow.
type sendEntry struct {
	// For is the value of `once`, or a digest of the request. Answered is set once that is known to have arrived.
	For      string    `json:"for"`
	Answered bool      `json:"answered,omitempty"`
	At       time.Time `json:"at"`
	// Replay is the latest replay request at that time.
	Replay string `json:"replay,omitempty"`
	// Cause says why there was no answer. Reply is as much of the answer as the step reads.
	Cause string `json:"cause,omitempty"`
	Reply any    `json:"reply,omitempty"`
}

// send makes a request at most once, unless a person asks for it again.
func (h *httpTask) send(ctx context.Context) (step.Result, error) {
	request, err := h.x.request("send")
	if err != nil {
		return step.Result{}, err
	}
	occasion := cmp.Or(h.once, h.digest(h.x.connection.Secret.Name, request.String(), request.Body))
	var exists bool
	h.made, exists = h.ownOrNewEntry(h.isAuthorOf)
	if !exists {
		h.made.Send = &sendEntry{}
	}
	h.made.What = "request " + request.String() + " to " + h.x.connection.Secret.Name
	var result step.Result
	last := h.made.Send
	switch id := text.Hash("send", h.made.key, last.At.String()); {
	case last.For == occasion && (last.Answered || object.IsConfirmed(h.run, id)):
		last.Answered, h.made.LandsBy = true, noTime
	case last.For == occasion && time.Now().Before(h.made.LandsBy):
		return step.AwaitLanding("the "+h.made.What, h.made.LandsBy), h.claim(ctx, &h.made)
	case last.For == occasion && last.Replay == object.RetryRequest(h.run):
		result, err = step.Hold(h.run, h.in.Target.Ref, reasonReplyLost, id, "the %s may have arrived, but %s. "+
			"If it has not, `pawl replay %s` sends it again. If it has, let the run go on without sending",
			h.made.What, cmp.Or(last.Cause, "Pawl stopped before the reply"), h.in.Target.Arguments())
		return result, cmp.Or(h.claim(ctx, &h.made), err)
	case h.in.DryRun:
		result = step.Changed(step.Create, h.made.What, "")
		result.Changes[0].Before, result.Changes[0].After = plan.Objects(
			nil,
			map[string]any{"body": h.maskedBody("send")},
		)
		return result, h.claim(ctx, &h.made)
	default:
		if result, err = h.deliver(ctx, request, occasion); err != nil {
			return result, err
		}
	}
	if err := h.claim(ctx, &h.made); err != nil {
		return result, err
	}
	h.x.variables[automations.VarReply] = h.made.Send.Reply
	return result, h.fillOutputs()
}

// deliver notes the intent, and takes that back only if the request is known to have changed nothing.
func (h *httpTask) deliver(ctx context.Context, request web.Request, occasion string) (step.Result, error) {
	before := h.made
	h.made.Send = &sendEntry{For: occasion, At: time.Now().UTC(), Replay: object.RetryRequest(h.run)}
	h.made.LandsBy, h.made.Once = step.LandsBy(h.x.timeout()), ""
	if err := h.claim(ctx, &h.made); err != nil {
		return step.Result{}, err
	}
	reply, err := h.x.write(ctx, request)
	h.made.LandsBy = noTime
	switch {
	case err == nil, step.HasReason(err, automations.ReasonTooLarge):
		h.made.Send.Answered = true
		if reads := h.step.Reads().Below(automations.VarReply); reads != nil {
			h.made.Send.Reply = reads.Pick(reply.Body)
		}
		return step.Changed(step.Create, h.made.What, ""), nil
	case isTurnedDown(reply, err) && before.Send.For == "":
		return step.Result{}, cmp.Or(h.disclaim(ctx, h.made), err)
	case isTurnedDown(reply, err):
		return step.Result{}, cmp.Or(h.claim(ctx, &before), err)
	}
	h.made.Send.Cause = h.sanitize(err).Error()
	// The retry finds the note, and asks a person.
	return step.Result{}, cmp.Or[error](h.claim(ctx, &h.made), step.Superseded())
}

// isTurnedDown reports whether a request is known to have changed nothing. A gateway also answers 503 when it has
// lost the server halfway, but it then names no time to try again.
func isTurnedDown(reply web.Reply, err error) bool {
	failure, _ := errors.AsType[*step.Failure](err)
	return failure != nil && (failure.Refused || reply.Code == http.StatusServiceUnavailable && failure.RetryAfter > 0)
}
