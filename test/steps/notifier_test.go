package steps

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/test/fakes/slack"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/fixture"
)

// notifierInTrouble returns a Notifier that is about to tell of a stalled Cluster.
func (s *scene) notifierInTrouble(format, url string) *v1alpha1.Notifier {
	s.await(s.Cluster("c", fixture.WithSecret("absent")), "SecretNotFound")
	n := &v1alpha1.Notifier{ObjectMeta: metav1.ObjectMeta{Name: s.Uniq("notifier")}}
	connection := secret(n.Name)
	connection.StringData = map[string]string{"url": url}
	s.Create(connection)
	s.createWith(n, "{type: "+format+", connectionRef: {name: "+n.Name+"}, after: 1s, tenants: [TENANT]}")
	return n
}

// awaitFailure makes passes until the incident has opened, and its message has failed.
func (s *scene) awaitFailure(n *v1alpha1.Notifier) (outcome run.Outcome) {
	s.eventually(func(t *assert.CollectT) {
		outcome = s.pass(s.ref(n))
		require.Equal(t, "CannotDeliver", outcome.Reason)
	})
	return outcome
}

func TestSlackMessageAfterALostReplySaysThatItMayBeARepeat(t *testing.T) {
	s := parallel(t)
	channel := slack.New(t)
	env.secrets.Add(channel.Key)
	proxy := faults.NewProxy(t, channel.URL)
	proxy.Once(http.MethodPost, "/", faults.Answer(http.StatusNotFound, "Cannot POST "+channel.Path))
	proxy.Once(http.MethodPost, "/", faults.LoseReply)
	n := s.notifierInTrouble("Slack", proxy.URL+channel.Path)
	assert.Contains(t, s.awaitFailure(n).Message, "answers 404 Not Found")
	assert.Contains(t, s.awaitFailure(n).Message, "gives no answer")
	assert.Equal(t, "Up to date", s.await(n, run.ReasonSucceeded))

	posts := channel.Messages()
	require.Len(t, posts, 2)
	assert.NotContains(t, posts[0].Text, "repeat", "a refused message has not arrived")
	assert.Contains(t, posts[1].Text, posts[0].Text+"\n(This may be a repeat")

	versions := func() string {
		return s.kubectl("get", "-n", namespace, "notifier/"+n.Name, "configmap/pawl-record.notifier."+n.Name,
			"-o=jsonpath={.items[*].metadata.resourceVersion}")
	}
	s.awaitReady(n)
	before := versions()
	s.awaitReady(n)
	assert.Equal(t, before, versions(), "an idle Notifier writes nothing")
	assert.Len(t, channel.Messages(), 2)
}

func TestWebhookGetsTheSameRequestAfterALostReply(t *testing.T) {
	s := parallel(t)
	type request struct {
		target, key string
		body        map[string]any
	}
	requests := make(chan request, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := request{target: r.URL.RequestURI(), key: r.Header.Get("Idempotency-Key")}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&got.body))
		requests <- got
		if len(requests) == 1 {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}))
	t.Cleanup(server.Close)
	signature := rand.Text()
	env.secrets.Add(signature)
	n := s.notifierInTrouble("Webhook", server.URL+"/hook/?sig="+signature)
	s.awaitFailure(n)
	s.awaitReady(n)

	require.Len(t, requests, 2)
	first := <-requests
	assert.Equal(t, first, <-requests)
	assert.Equal(t, "/hook/?sig="+signature, first.target)
	assert.Equal(t, first.key, first.body["id"])
	assert.Subset(t, first.body["incidents"].([]any)[0], map[string]any{
		"state":   "open",
		"event":   "Stuck",
		"reason":  "SecretNotFound",
		"subject": "Secret pawl-system/absent",
		"count":   1.0,
	})
}

func TestSchemaOfANotifier(t *testing.T) {
	s := parallel(t)
	for spec, says := range map[string]string{
		"type: Matrix":                   "set room for the type Matrix",
		"type: Slack, room: '!a:b'":      "set room for the type Matrix",
		"type: Matrix, room: '#ops:b'":   "must be a room's ID",
		"type: Matrix, room: '!a/../b'":  "must be a room's ID",
		"type: Slack, after: 0s":         "must be at least a second",
		"type: Slack, kinds: [clusters]": `supported values: "Automation"`,
		"type: Slack, events: [Stalled]": `supported values: "Stuck"`,
		"type: Slack, tenants: []":       "at least 1 items",
	} {
		assert.ErrorContains(t, s.tryCreate("Notifier", "chat", "connectionRef: {name: a}, "+spec), says, spec)
	}
	for _, kind := range object.Kinds {
		assert.NoError(
			t,
			s.tryCreate("Notifier", "chat", "connectionRef: {name: a}, type: Slack, kinds: ["+kind.Name+"]"),
		)
	}
}
