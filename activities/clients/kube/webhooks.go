package kube

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/transport"

	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// ReasonWebhookUnavailable is for a write that the API server cannot finish, because an admission webhook fails.
const ReasonWebhookUnavailable = "WebhookUnavailable"

// webhookError says which admission webhook the API server could not call.
type webhookError struct{ name, cause string }

func (e *webhookError) Error() string {
	return fmt.Sprintf("the admission webhook %q %s: fix it, or remove it from its webhook configuration",
		e.name, e.cause)
}

var errBacklog = errors.New("earlier writes of its kind still wait for the API server, " +
	"as they do when an admission webhook hangs")

// classifyWebhook returns nil for an error that does not come from webhookGuard.
func classifyWebhook(err error, verb string, ref object.Ref) error {
	if webhook, ok := errors.AsType[*webhookError](err); ok {
		return step.Transient(ReasonWebhookUnavailable, "cannot %s %s: %v", verb, ref, webhook).AsRefused()
	}
	if errors.Is(err, errBacklog) {
		return step.Transient("KubernetesUnavailable", "cannot %s %s: %v", verb, ref, errBacklog).AsRefused()
	}
	return nil
}

// The quotes are escaped in JSON, and not in protobuf.
var failedWebhook = regexp.MustCompile(`failed calling webhook \\?"([\w.-]+)\\?"`)

// webhookCauses puts the API server's cause in fixed words. Its own may hold a port, or what the webhook echoes.
var webhookCauses = []struct{ phrase, cause string }{
	{"no endpoints available", "has no pod that is ready"},
	{"connection refused", "refuses connections"},
	{"x509:", "has a certificate that the API server does not trust"},
	{"no such host", "has a name that cannot be looked up"},
	{`" not found`, "has no Service"},
	{"deadline exceeded", "does not answer in time"},
	{"Timeout exceeded", "does not answer in time"},
	{" timeout", "does not answer in time"},
}

func webhookErrorIn(body []byte) *webhookError {
	found := failedWebhook.FindSubmatch(body)
	if found == nil {
		return nil
	}
	for _, known := range webhookCauses {
		if bytes.Contains(body, []byte(known.phrase)) {
			return &webhookError{string(found[1]), known.cause}
		}
	}
	return &webhookError{string(found[1]), "gives no valid answer, as the API server's log shows"}
}

// webhookGuard keeps a webhook that hangs from delaying the objects that it does not apply to. A step whose request is
// stuck lends its slots, only so many writes may be stuck, and a webhook that has failed is probed once for all.
type webhookGuard struct {
	http.RoundTripper
	backlog *backlog
}

// WrappedRoundTripper lets client-go reach the transport below.
func (g webhookGuard) WrappedRoundTripper() http.RoundTripper { return g.RoundTripper }

func (g webhookGuard) RoundTrip(r *http.Request) (*http.Response, error) {
	caller := limiter.CallerOf(r.Context())
	switch {
	case caller == nil:
		return g.send(r)
	case r.Method == http.MethodGet: // A conversion webhook or an aggregated API can hold a read.
		defer g.backlog.trackRead(r.Context())()
		return g.RoundTripper.RoundTrip(r)
	}
	w := describeWrite(r, caller.Kind)
	scope := limiter.Scope{Key: w.inNamespace}
	last, _ := caller.LastFailure(scope).(error)
	w.suspect = last != nil
	var refusal error
	if w.suspect {
		takeBack := caller.Lend(r.Context()) // It may wait for a probe that hangs.
		refusal, _ = caller.Admit(r.Context(), scope).(error)
		takeBack()
	}
	if refusal == nil && !g.backlog.awaitRoom(r.Context(), caller, w) {
		refusal = cmp.Or(last, errBacklog)
	}
	if refusal != nil {
		if r.Body != nil {
			_ = r.Body.Close() // Nothing was read.
		}
		return nil, refusal
	}
	defer g.backlog.trackWrite(r.Context(), w)()
	sent := time.Now()
	response, err := g.send(r)
	if webhook, failed := errors.AsType[*webhookError](err); failed {
		caller.Failed(webhook, 0, scope)
		if time.Since(sent) >= time.Second { // The shortest timeout of a webhook. Another attempt would hang as long.
			caller.Postpone(limiter.ShortestPostponement)
		}
	} else if err == nil {
		caller.Succeeded(scope)
	}
	return response, err
}

// send turns the answer that an admission webhook has failed into an error.
func (g webhookGuard) send(r *http.Request) (*http.Response, error) {
	response, err := g.RoundTripper.RoundTrip(r)
	if err != nil || response.StatusCode != http.StatusInternalServerError {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if webhook := webhookErrorIn(body); webhook != nil {
		return nil, webhook
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

var requestInfos = apirequest.RequestInfoFactory{
	APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api"),
}

// describeWrite groups a write with those that the same webhooks are likely to get. A webhook may also select by
// label, which the user and the kind of the step's object stand in for.
func describeWrite(r *http.Request, kind string) pendingWrite {
	info, _ := requestInfos.NewRequestInfo(r) // It returns what it could parse.
	user := r.Header.Get(transport.ImpersonateUserHeader)
	cluster, _, _ := strings.Cut(r.URL.Path, "/"+info.APIPrefix+"/") // A gateway may serve many under one host.
	parts := []string{r.URL.Host + cluster, kind, r.Method, info.APIGroup, info.Resource, info.Subresource}
	anywhere := strings.Join(parts, " ")
	return pendingWrite{anywhere: anywhere, inNamespace: anywhere + " " + info.Namespace + " " + user}
}
