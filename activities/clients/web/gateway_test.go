package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/step"
)

func TestAnswerThatIsNotTheAPIsOwnIsTransientAndNamed(t *testing.T) {
	const page, foreign = "<!DOCTYPE html><title>Sign in</title>", "UnexpectedAnswer"
	for name, c := range map[string]struct {
		code        int
		label, body string
		request     Request
		reason      string
	}{
		"a login page":                   {200, "text/html", page, Request{}, foreign},
		"a page that claims to be JSON":  {200, "application/json", page, Request{}, foreign},
		"a fragment of a page":           {200, "text/html", "<form></form>", Request{}, foreign},
		"a gateway's 404":                {404, "text/html", page, Request{}, foreign},
		"a gateway's 410":                {410, "text/html", page, Request{}, foreign},
		"a gateway's 405":                {405, "text/html", page, Request{}, foreign},
		"an ingress without a rule":      {404, "text/plain", "default backend - 404", Request{}, foreign},
		"Kong without a route":           {404, "application/json", `{"message":"no Route matched with those values"}`, Request{}, foreign},
		"text from an API of JSON":       {404, "text/plain", "404 page not found", Request{Absence: FormJSON}, foreign},
		"nothing from an API of JSON":    {404, "", "", Request{Absence: FormJSON}, foreign},
		"text in place of fields":        {200, "text/plain", "Please sign in", Request{NeedsJSON: true}, foreign},
		"JSON that was cut off":          {200, "application/json", `{"a": `, Request{NeedsJSON: true}, foreign},
		"a redirect to a login":          {302, "text/html", page, Request{}, "APIRedirected"},
		"an outage":                      {503, "text/html", page, Request{}, "APIUnavailable"},
		"the API's 404":                  {404, "application/json", `{}`, Request{Absence: FormEmpty}, "APIRefused"},
		"the API's 404 in text":          {404, "text/plain", "no such user", Request{Absence: FormText}, "APIRefused"},
		"the API's 404 as a page":        {404, "text/html", page, Request{Headers: map[string]string{"accept": "text/html"}}, "APIRefused"},
		"text that is labelled as HTML":  {200, "text/html", "OK", Request{}, ""},
		"JSON that is labelled as HTML":  {200, "text/html", `{}`, Request{NeedsJSON: true}, ""},
		"no content, and a status to it": {204, "", "", Request{NeedsJSON: true}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", c.label)
				w.WriteHeader(c.code)
				fmt.Fprint(w, c.body)
			}))
			t.Cleanup(server.Close)
			connection, err := parse("url", server.URL)
			require.NoError(t, err)
			c.request.Method, c.request.Path = http.MethodGet, "/"
			reply, err := new(Client).Send(t.Context(), connection, c.request)
			if c.reason == "" {
				require.NoError(t, err)
				return
			}
			require.True(t, step.HasReason(err, c.reason), "%v", err)
			assert.Equal(t, c.reason == "APIRefused", step.IsPermanent(err))
			assert.Equal(t, c.reason == foreign, reply.Code == 0, "only the API's own status counts")
		})
	}
}
