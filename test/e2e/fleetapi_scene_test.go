package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/fakes/steward"
	"pawl.dev/pawl/test/stack"
	"pawl.dev/pawl/test/upstream"
)

// fleetAPI is a `pawl api` of one test's own. It keeps the replies that its client gets.
type fleetAPI struct {
	*scene
	process stack.PawlProcess
	url     string
	client  *http.Client

	mu      sync.Mutex
	replies []apiReply
}

type apiReply struct {
	method, path string
	code         int
	body         string
}

func (s *scene) startAPI(instance string, settings ...string) *fleetAPI {
	s.Helper()
	a := &fleetAPI{
		scene:   s,
		process: configured(stack.PawlProcess{Command: "api", Instance: s.Uniq(instance), Env: settings}),
	}
	a.client = &http.Client{Transport: a}
	require.NoError(s, env.StartPawl(s.Ctx, a.process))
	s.Cleanup(func() { require.NoError(s, env.Stop(a.process.Name())) })
	a.url = env.PawlURL(a.process)
	return a
}

func (a *fleetAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := (&http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: *longestWait}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	kept := *response
	kept.Body = io.NopCloser(bytes.NewReader(body))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.replies = append(a.replies, apiReply{request.Method, request.URL.Path, response.StatusCode, string(body)})
	return &kept, err
}

// call makes a request, which is a method and a path. It gives the code 0 if there is no answer.
func (a *fleetAPI) call(token, request, body string) apiReply {
	method, path, _ := strings.Cut(request, " ")
	sent, err := http.NewRequestWithContext(a.Ctx, method, a.url+path, strings.NewReader(a.Expand(body)))
	if err != nil {
		return apiReply{body: err.Error()}
	}
	if token != "" {
		sent.Header.Set("Authorization", "Bearer "+token)
	}
	if len(body) > 1<<20 { // As curl does. Otherwise the refusal may cut off the write, and be lost.
		sent.Header.Set("Expect", "100-continue")
	}
	response, err := a.client.Do(sent)
	if err != nil {
		return apiReply{body: err.Error()}
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // RoundTrip has read it.
	return apiReply{method, path, response.StatusCode, string(answer)}
}

// expect returns the body of a reply that has the code.
func (a *fleetAPI) expect(code int, token, request, body string) string {
	a.Helper()
	reply := a.call(token, request, body)
	require.Equal(a, code, reply.code, "%s\n%s", strings.Split(request, "?")[0], reply.body)
	return reply.body
}

func installRequest(token string) string { return "GET /install/steward.json?token=" + token }

// bootstrapTokenOf returns the token of a Cluster once the server knows it. A join without an address spends nothing.
func (a *fleetAPI) bootstrapTokenOf(c *v1alpha1.Cluster) (token string) {
	a.Helper()
	a.awaitReady(c)
	token = a.SecretValue(c.Name+"-bootstrap-token", "token")
	a.eventually(func(t *assert.CollectT) {
		require.Contains(
			t,
			[]int{http.StatusBadRequest, http.StatusConflict},
			a.call(token, "POST /join/check", `{"clusterUID": "none"}`).code,
		)
	})
	return token
}

func (a *fleetAPI) installSteward(c *v1alpha1.Cluster) (*steward.Agent, string) {
	a.Helper()
	manifests := a.expect(http.StatusOK, "", installRequest(a.bootstrapTokenOf(c)), "")
	agent, err := steward.FromManifests(a.client, []byte(manifests))
	require.NoError(a, err)
	return agent, manifests
}

// credentialsWithHostKeys returns the name of an API Secret for Gitea that also says how to know its SSH server.
func (s *scene) credentialsWithHostKeys(endpoint string) string {
	hostKeys, err := env.GiteaHostKeys()
	require.NoError(s, err)
	return s.Credentials("keyed", map[string]string{"endpoint": endpoint, "hostKeys": hostKeys})
}

func (s *scene) adminToken() string {
	config, err := env.RESTConfig()
	require.NoError(s, err)
	return config.BearerToken
}

var objectPath = regexp.MustCompile(`^/(cluster|tenant)s/[^/]+`)

// checkRepliesAgainstOpenAPI holds each reply on one of Lieutenant API's routes against that project's own description.
func (a *fleetAPI) checkRepliesAgainstOpenAPI() {
	a.Run("replies fit the OpenAPI file", func(t *testing.T) {
		described, err := openapi3.NewLoader().LoadFromFile(upstream.Path(t, "lieutenant-api/openapi.yaml"))
		require.NoError(t, err)
		checked := 0
		for _, reply := range a.replies {
			route := described.Paths.Find(
				objectPath.ReplaceAllString("/"+strings.Trim(reply.path, "/"), "/${1}s/{${1}Id}"),
			)
			if route == nil || route.GetOperation(reply.method) == nil || reply.code == http.StatusNoContent {
				continue
			}
			schema := described.Components.Schemas["Reason"]
			if reply.code < http.StatusBadRequest {
				response := route.GetOperation(reply.method).Responses.Status(reply.code)
				require.NotNil(t, response, "%s %s has no status %d", reply.method, reply.path, reply.code)
				schema = response.Value.Content.Get("application/json").Schema
			}
			var body any
			require.NoError(t, json.Unmarshal([]byte(reply.body), &body), reply.path)
			assert.NoError(t, schema.Value.VisitJSON(body), "%s %s", reply.method, reply.path)
			checked++
		}
		assert.NotZero(t, checked)
	})
}
