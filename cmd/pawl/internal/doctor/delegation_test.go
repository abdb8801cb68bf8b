package doctor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/fleet"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// delegationFindings checks a Synapse whose server name's host is the handler, on loopback.
func delegationFindings(t *testing.T, d Doctor, host http.HandlerFunc) []Finding {
	web := httptest.NewServer(host)
	defer web.Close()
	var s v1alpha1.Synapse
	s.Namespace, s.Name = "team", "chat"
	for _, file := range synapse.Delegation("a.test", v1alpha1.SynapsePublic{URL: "https://m.a.test"}) {
		file.URL = web.URL + strings.TrimPrefix(file.URL, "https://a.test")
		s.Status.Delegation = append(s.Status.Delegation, file)
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(v1alpha1.SynapseList{Items: []v1alpha1.Synapse{s}}))
	}))
	defer api.Close()
	reader, err := fleet.NewReader(&rest.Config{Host: api.URL}, settings.Default(), pendingFor)
	require.NoError(t, err)
	var r report
	d.checkDelegation(t.Context(), &cluster{fleet: reader}, &r)
	return r.findings
}

func TestDelegationIsCheckedAsAClientWould(t *testing.T) {
	const both = `{"m.homeserver": {"base_url": "https://m.a.test/"}, "m.server": "m.a.test:443", "more": 1}`
	serve := func(origin, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Access-Control-Allow-Origin", origin)
			fmt.Fprint(w, body)
		}
	}
	const ok = "leads to it"
	for name, c := range map[string]struct {
		host           http.HandlerFunc
		client, server string
	}{
		"right":      {serve("*", both), ok, ok},
		"no header":  {serve("", both), "lacks the header", ok},
		"no port":    {serve("*", strings.Replace(both, ":443", "", 1)), ok, `leads to "m.a.test"`},
		"other host": {serve("*", strings.ReplaceAll(both, "m.a.", "old.")), "https://old.test/", "old.test:443"},
		"a web page": {serve("*", "<html>"), "is not the JSON", "is not the JSON"},
		"too long":   {serve("*", strings.Repeat(" ", maxWellKnown)+both), "is not the JSON", "is not the JSON"},
		"missing":    {http.NotFound, "status 404", `status 404. It must serve {"m.server": "m.a.test:443"}`},
		"hangs up": {
			func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			"cannot be reached", "cannot be reached",
		},
		"redirected": {func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/moved" {
				http.Redirect(w, r, "/moved", http.StatusFound)
				return
			}
			serve("*", both)(w, r)
		}, ok, ok},
	} {
		findings := delegationFindings(t, Doctor{Delegation: true}, c.host)
		require.Len(t, findings, 2, name)
		for i, want := range []string{c.client, c.server} {
			assert.Equal(t, "team/chat", findings[i].Check)
			assert.Contains(t, findings[i].Message, want, name)
			assert.Equal(t, map[bool]Result{true: OK, false: Failed}[want == ok], findings[i].Result, name)
		}
	}
}

func TestNoHostIsCalledUnlessAsked(t *testing.T) {
	var called atomic.Bool
	assert.Empty(t, delegationFindings(t, Doctor{}, func(http.ResponseWriter, *http.Request) { called.Store(true) }))
	assert.False(t, called.Load())
}
