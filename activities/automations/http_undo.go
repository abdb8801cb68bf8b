package automations

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/step"
)

// deleteOverHTTP is done once the look finds nothing. A 404 proves less, as a wrong path draws one too.
func (j *job) deleteOverHTTP(ctx context.Context, made thing) (step.Result, error) {
	spec := made.HTTP.Step
	// An edit can mend a delete that fails.
	if now := j.stepOf(made); now != nil && now.HTTP.Delete != nil && looksAlike(now.HTTP, spec.HTTP) {
		spec.HTTP.Delete = now.HTTP.Delete
	}
	s, err := automations.CompileStep(spec)
	if err != nil || spec.HTTP.Delete == nil {
		return step.Result{}, cmp.Or(err, errStays)
	}
	return j.overHTTP(ctx, s, made.HTTP.Variables, func(x exchange) (step.Result, error) { return x.delete(ctx, made) })
}

func (x exchange) delete(ctx context.Context, made thing) (step.Result, error) {
	if !x.isAt(made) {
		return step.Result{}, x.moved(made, "")
	}
	look, err := x.request("look")
	if err != nil {
		return step.Result{}, err
	}
	switch found, err := x.look(ctx, look); {
	case err != nil:
		return step.Result{}, err
	case !found && time.Now().Before(made.LandsBy):
		return step.AwaitLanding(made.What, made.LandsBy), nil
	case !found && time.Since(made.HTTP.Unseen) < longestLag:
		return step.AwaitLanding(made.What, made.HTTP.Unseen.Add(longestLag)), nil
	case !found:
		return step.Result{}, nil
	}
	request, err := x.request("delete")
	result := step.Changed(step.Delete, made.What, "")
	if err != nil || x.in.DryRun {
		return result, err
	}
	reply, err := x.write(ctx, request)
	if err != nil && reply.Code != http.StatusNotFound {
		return step.Result{}, err
	}
	switch found, lookErr := x.look(ctx, look); {
	case found && err != nil:
		return step.Result{}, err
	case found:
		return result, step.Transient("StillDeleting", "%s was accepted, but %s still finds it", request, look)
	default:
		return result, lookErr
	}
}
