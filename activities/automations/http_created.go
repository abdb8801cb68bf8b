package automations

import (
	"cmp"
	"context"
	"time"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// ensureByID is ensure for a resource that can be found only by what its create has returned.
func (h *httpTask) ensureByID(ctx context.Context) (step.Result, error) {
	connection := h.x.connection.Secret.Name
	h.made, h.ours = h.ownOrNewEntry(func(e entry) bool {
		if e.HTTP == nil {
			return e.Lost && e.Step == h.step.Name
		}
		return e.HTTP.Connection == connection && (e.Step == h.step.Name || looksAlike(e.HTTP.Step.HTTP, h.step.HTTP))
	})
	if result, err := h.holdWithoutID(); err != nil {
		return result, err
	}
	if !h.ours {
		h.made = entry{
			key:  h.made.key,
			What: "what step " + h.step.Name + " creates at " + connection,
		}
	}
	if err := h.checkURL(); err != nil {
		return step.Result{}, err
	}
	h.restoreCreated()
	h.made.HTTP.Connection = connection
	switch known := h.made.HTTP; {
	case known.AwaitsID && known.Replay == object.RetryRequest(h.run) && !time.Now().Before(h.made.LandsBy):
		return step.Result{}, cmp.Or[error](h.claim(ctx, &h.made), step.Permanent(reasonReplyLost,
			"%s may exist, but the reply with its id was lost, so Pawl cannot look for it. "+
				"Delete it if it exists, and `pawl replay %s` creates it again", h.made.What, h.in.Target.Arguments()))
	case known.AwaitsID, len(known.Variables) == 0:
		return h.withOutputs(h.create(ctx))
	}
	if err := h.locate(); err != nil {
		return step.Result{}, cmp.Or(h.claim(ctx, &h.made), err)
	}
	return h.ensure(ctx)
}

// holdWithoutID asks before it makes a second resource in place of one whose id went with a lost state.
func (h *httpTask) holdWithoutID() (step.Result, error) {
	if !h.made.Lost {
		return step.Result{}, nil
	}
	h.ours = false
	return step.Hold(h.run, h.in.Target.Ref, string(object.RecordLost), text.Hash("id", string(h.run.UID), h.made.key),
		"%s was lost, and with it the id of %s. Delete that by hand, and let the run create it again",
		h.state.Ref, h.made.What)
}

// locate fills in the look, and names the resource by it.
func (h *httpTask) locate() error {
	look, err := h.x.request("look")
	if err == nil {
		h.look, h.made.What = look, h.x.connection.Secret.Name+" "+look.Target()
	}
	return err
}

// noteCreated follows a create's reply. If the look does not fit that, all of the reply is kept for a corrected look.
func (h *httpTask) noteCreated(ctx context.Context) error {
	h.made.HTTP.AwaitsID = false
	var unfit error
	if h.step.LooksByCreated() {
		unfit = h.locate()
	}
	err := h.save(ctx)
	if err == nil && unfit != nil {
		h.made.HTTP.Variables[automations.VarCreated] = h.x.variables[automations.VarCreated]
		err = h.claim(ctx, &h.made)
	}
	return cmp.Or(err, unfit)
}
