package automations

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/activities/clients/web"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/step"
)

const defaultRequestTimeout = 30 * time.Second

// exchange sends the requests of an http step.
type exchange struct {
	*job
	step       *automations.Step
	connection web.Connection
	// webhook is set for a send, whose URL may be all that protects it.
	webhook web.Webhook
	// variables are the step's, and gain `found` and `created`.
	variables automations.Variables
	// absence is httpEntry.Absence, and looked the form of the latest answer to a look.
	absence web.Form
	looked  *web.Form
}

func (j *job) overHTTP(
	ctx context.Context, s *automations.Step, variables automations.Variables, do work[exchange],
) (step.Result, error) {
	name, err := j.secretNamedBy(s, "http.connectionRef.name", variables)
	if err != nil {
		return step.Result{}, err
	}
	ref, data, err := j.readCredentials(ctx, name, "the key url, and those of a way to sign in")
	if err != nil {
		return step.Result{}, err
	}
	x := exchange{job: j, step: s, variables: maps.Clone(variables), looked: new(web.Form)}
	if s.Sends() {
		x.webhook, err = web.ParseWebhook(ref, data)
		x.connection = x.webhook.Origin()
	} else {
		x.connection, err = web.ParseConnection(ref, data)
	}
	if err != nil {
		return step.Result{}, err
	}
	done, err := j.web.Reserve(ctx, x.connection)
	if err != nil {
		return step.Result{}, err
	}
	defer done()
	return do(x)
}

func (x exchange) timeout() time.Duration { return cmp.Or(x.step.Limit(), defaultRequestTimeout) }

// request fills in one of the step's requests.
func (x exchange) request(name string) (r web.Request, _ error) {
	var filled [4]any
	for i, field := range []string{"path", "query", "headers", "body"} {
		var err error
		if filled[i], err = x.step.Fill("http."+name+"."+field, x.variables); err != nil {
			return r, err
		}
	}
	_, r.Method = x.step.Request(name)
	r.Path, _ = filled[0].(string)
	r.Query, r.Headers, r.Body = texts(filled[1]), texts(filled[2]), filled[3]
	r.Confidential = len(x.step.HTTP.Secrets)+len(x.step.SecretReads()) > 0
	r.NeedsJSON = name == "look" && x.readsFields()
	return r, nil
}

// readsFields reports whether the step treats what its look finds as JSON, and not as a text.
func (x exchange) readsFields() bool {
	isField := func(path expr.Path) bool {
		return len(path) > 1 && (path[0] == automations.VarFound || path[0] == automations.VarReply)
	}
	update := x.step.HTTP.Update
	sendsFields := update != nil && bytes.HasPrefix(update.Body.Raw, []byte("{"))
	return sendsFields || slices.ContainsFunc(x.step.Reads(), isField)
}

func (x exchange) send(ctx context.Context, r web.Request) (web.Reply, error) {
	if x.step.Sends() {
		return x.web.Call(ctx, x.webhook, r)
	}
	r.Absence = x.absence
	return x.web.Send(ctx, x.connection, r)
}

// look sends the step's look request, sets the variable `found`, and reports whether the resource exists.
func (x exchange) look(ctx context.Context, r web.Request) (bool, error) {
	ctx, cancel := context.WithTimeout(step.AsRead(ctx), x.timeout())
	defer cancel()
	delete(x.variables, automations.VarFound)
	reply, err := x.send(ctx, r)
	*x.looked = reply.Form
	if absent, whenErr := x.saysNotFound(reply); absent || whenErr != nil {
		return false, whenErr
	} else if err != nil {
		return false, err
	}
	found := reply.Body
	if x.step.HTTP.Look.Select != "" {
		variables := maps.Clone(x.variables)
		variables[automations.VarReply] = reply.Body
		if found, err = x.step.Fill("http.look.select", variables); err != nil || found == nil {
			return false, err
		}
	}
	if list, isList := found.([]any); isList && len(list) > 1 {
		return false, step.Permanent("Ambiguous", "%s finds %d things: narrow it with a query, or with %s",
			r, len(list), x.step.Place("http.look.select"))
	} else if isList && len(list) == 0 {
		return false, nil
	} else if isList {
		found = list[0]
	}
	x.variables[automations.VarFound] = found
	return true, nil
}

// saysNotFound takes no outage or refusal of the credentials for an answer about the resource.
func (x exchange) saysNotFound(reply web.Reply) (bool, error) {
	if reply.Code == http.StatusNotFound || reply.Code == http.StatusGone {
		return true, nil
	}
	noAnswer := []int{0, http.StatusUnauthorized, http.StatusTooManyRequests}
	if x.step.HTTP.Look.NotFoundWhen == "" || slices.Contains(noAnswer, reply.Code) || !reply.Finished() {
		return false, nil
	}
	variables := maps.Clone(x.variables)
	variables[automations.VarReply], variables[automations.VarCode] = reply.Body, int64(reply.Code)
	return x.step.IsMet("http.look.notFoundWhen", variables)
}

// write sends a request that changes something.
func (x exchange) write(ctx context.Context, r web.Request) (web.Reply, error) {
	if step.GuardWrite(ctx) != nil || ctx.Err() != nil { // An API may take a write as a GET.
		return web.Reply{}, step.Superseded().AsRefused()
	}
	ctx, cancel := step.Uninterruptible(ctx, x.timeout())
	defer cancel()
	return x.send(ctx, r)
}

// target names what was found by the request that would delete or update it, or is "" if there is none.
func (x exchange) target() string {
	if r, err := x.request("delete"); err == nil && r.Path != "" {
		return x.digest(r.Target(), r.Body)
	}
	// The body of an update holds the desired state, so only its URL can identify the resource.
	urlReads := len(x.step.ReadsIn("http.update.path")) + len(x.step.ReadsIn("http.update.query"))
	if r, err := x.request("update"); err == nil && urlReads > 0 {
		return x.digest(r.Target(), nil)
	}
	return ""
}

// deleteOverHTTP is done once the look finds nothing. A 404 on the delete is no proof: a wrong path gets one too.
func (j *job) deleteOverHTTP(ctx context.Context, made entry) (step.Result, error) {
	if made.HTTP.AwaitsID {
		var result step.Result
		result.Warn("LeftBehind", "%s was not undone, because the reply with its id was lost", made.What)
		return result, nil
	}
	spec := made.HTTP.Step
	if now := j.stepOf(made); now != nil {
		spec.HTTP = withUndoEdits(spec.HTTP, now.HTTP)
	}
	s, err := automations.CompileStep(spec)
	if err != nil || spec.HTTP.Delete == nil {
		return step.Result{}, cmp.Or(err, errStays)
	}
	remove := func(x exchange) (step.Result, error) { return x.delete(ctx, made) }
	return j.overHTTP(ctx, s, made.HTTP.Variables, remove)
}

// withUndoEdits returns the stored step with the edits that can fix a failing undo: its delete, and its look's Accept
// header and notFoundWhen. After any other edit of the look, the step may be about another resource.
func withUndoEdits(stored, now *v1alpha1.HTTPStep) *v1alpha1.HTTPStep {
	isAccept := func(name, _ string) bool { return strings.EqualFold(name, "Accept") }
	withoutAccept := func(s *v1alpha1.HTTPStep) *v1alpha1.HTTPStep {
		s = s.DeepCopy()
		maps.DeleteFunc(s.Look.Headers, isAccept)
		s.Look.NotFoundWhen = ""
		return s
	}
	if !looksAlike(withoutAccept(stored), withoutAccept(now)) {
		return stored
	}
	edited := *stored
	edited.Look, edited.Delete = now.Look, cmp.Or(now.Delete, stored.Delete)
	return &edited
}

func (x exchange) delete(ctx context.Context, made entry) (step.Result, error) {
	if !x.isAt(made) {
		return step.Result{}, x.moved(made, "")
	}
	x.absence = made.HTTP.Absence
	if made.hasUnknownAbsence() {
		x.absence = web.FormJSON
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
	case !found && time.Since(made.HTTP.Unseen) < maxListLag:
		return step.AwaitLanding(made.What, made.HTTP.Unseen.Add(maxListLag)), nil
	case !found:
		return step.Result{}, nil
	}
	request, err := x.request("delete")
	result := step.Changed(step.Delete, made.What, "")
	if err != nil || x.in.DryRun {
		return result, err
	}
	reply, err := x.sendDelete(ctx, made, request)
	if err != nil && reply.Code != http.StatusNotFound {
		return step.Result{}, err
	}
	if err == nil {
		x.absence = made.HTTP.Absence
	}
	return x.confirmDelete(ctx, look, request, result, err)
}

// sendDelete notes the delete first if the API's own 404 is unknown. Unless the delete is turned down, a 404 in any
// form is then what the API is expected to say, even if the reply is lost.
func (x exchange) sendDelete(ctx context.Context, made entry, request web.Request) (web.Reply, error) {
	if !made.hasUnknownAbsence() {
		return x.write(ctx, request)
	}
	made.HTTP.Deleting = true
	if err := x.state.putEntry(ctx, made); err != nil {
		return web.Reply{}, err
	}
	reply, err := x.write(ctx, request)
	if step.WasRefused(err) || reply.Code == http.StatusNotFound {
		made.HTTP.Deleting = false
		err = cmp.Or(x.state.putEntry(ctx, made), err)
	}
	return reply, err
}

// confirmDelete looks again after a delete. notFound is set if the delete was answered with 404.
func (x exchange) confirmDelete(
	ctx context.Context, look, request web.Request, result step.Result, notFound error,
) (step.Result, error) {
	switch found, lookErr := x.look(ctx, look); {
	case found && notFound != nil:
		return step.Result{}, notFound
	case found:
		return result, step.Transient("StillDeleting", "%s was accepted, but %s still finds it", request, look)
	default:
		return result, lookErr
	}
}
