package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/fakes/slack"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/kubelet"
	"pawl.dev/pawl/test/stack"
)

var outageClusters = flag.Int("outage.clusters", 200, "how many Clusters a Notifier sees stall in an outage of Vault")

// notifier creates a Notifier for the rest of the test. Its Secret has the same name, and these keys.
func (s *scene) notifier(keys map[string]string, spec string) *v1alpha1.Notifier {
	s.Helper()
	n := &v1alpha1.Notifier{ObjectMeta: metav1.ObjectMeta{Name: s.Uniq("notifier")}}
	s.connection(n.Name, keys)
	s.DecodeSpec(n, "{connectionRef: {name: "+n.Name+"}, "+spec+"}")
	s.Create(n)
	s.Cleanup(func() {
		require.NoError(s, client.IgnoreNotFound(env.kube.Delete(s.Ctx, n)))
		s.awaitGone(n)
	})
	return n
}

func (s *scene) slackNotifier(spec string) (*v1alpha1.Notifier, *slack.Server) {
	s.Helper()
	channel := slack.New(s)
	env.secrets.Add(channel.Key)
	return s.notifier(
		map[string]string{"url": channel.URL + channel.Path + "\n"},
		"type: Slack, after: 1s, "+spec,
	), channel
}

// awaitPosts waits until the channel has exactly these first lines, and returns the last message.
func (s *scene) awaitPosts(channel *slack.Server, headlines ...string) string {
	s.Helper()
	s.eventually(func(t *assert.CollectT) { require.GreaterOrEqual(t, len(channel.Messages()), len(headlines)) })
	posts := channel.Messages()
	require.Len(s, posts, len(headlines))
	for i, post := range posts {
		assert.True(s, strings.HasPrefix(post.Text, headlines[i]), "%q begins with %q", post.Text, headlines[i])
		assert.Empty(s, post.Active)
	}
	return posts[len(posts)-1].Text
}

// awaitIncidents waits until a Notifier is Ready, owes nothing, and has so many incidents, all open.
func (s *scene) awaitIncidents(n *v1alpha1.Notifier, count int) {
	s.Helper()
	s.onEachChange(n, func(t *assert.CollectT) {
		n.Status = v1alpha1.NotifierStatus{}
		requireReason(t, s, n, "Succeeded")
		require.Len(t, n.Status.Incidents, count)
		require.Zero(t, n.Status.Unsent)
		for _, incident := range n.Status.Incidents {
			require.True(t, incident.Open)
		}
	})
}

func TestVaultOutageGivesOneMessageAndOneOnRecovery(t *testing.T) {
	m := withMatrix(alone(t))
	m.awaitReady(m.synapse())
	bot, service := m.user("pawl"), &corev1.Service{ObjectMeta: m.meta("chat")}
	var room struct {
		ID string `json:"room_id"`
	}
	require.NoError(t, bot.Call(m.Ctx, http.MethodPost, "/_matrix/client/v3/createRoom", struct{}{}, &room))
	said := func(t require.TestingT) (bodies []string) {
		var page struct {
			Chunk []struct{ Content map[string]any }
		}
		query := url.Values{"dir": {"f"}, "limit": {"100"}, "filter": {`{"types": ["m.room.message"]}`}}
		path := "/_matrix/client/v3/rooms/" + url.PathEscape(room.ID) + "/messages?" + query.Encode()
		require.NoError(t, bot.Call(m.Ctx, http.MethodGet, path, nil, &page))
		for _, event := range page.Chunk {
			require.Equal(t, map[string]any{}, event.Content["m.mentions"])
			bodies = append(bodies, event.Content["body"].(string))
		}
		return bodies
	}
	require.True(t, m.Exists(service))
	proxy := faults.NewProxy(t, "http://"+service.Annotations[kubelet.Address]+":8008")
	n := m.notifier(map[string]string{"url": proxy.URL, "token": bot.Token},
		`type: Matrix, room: "!other:chat.test", kinds: [Cluster], tenants: [TENANT], after: 1h`)
	m.awaitMessage(n, "CannotDeliver", "is not in the room")
	m.Set(n, fmt.Sprintf("room: %q", room.ID))
	m.awaitReady(n)

	m.kill(stack.Vault)
	var clusters []v1alpha1.Object
	for i := range *outageClusters {
		clusters = append(clusters, m.Cluster(fmt.Sprintf("c%03d-", i), noRepo))
	}
	for _, c := range clusters {
		m.await(c, "VaultUnavailable")
	}
	assert.Empty(t, said(t), "the outage has not lasted an hour")

	t.Log("Pawl is killed after Synapse has taken the message, and before Pawl learns of that")
	gate := faults.NewGate(t)
	proxy.Once(http.MethodPut, "/send/", gate.After)
	m.Set(n, "after: 5s")
	gate.AwaitRequest()
	m.kill(stack.Pawl)
	gate.Open()
	require.Len(t, said(t), 1)
	require.NoError(t, env.StartPawl(m.Ctx, configured(stack.PawlProcess{})))
	m.awaitIncidents(n, 1)
	sends := slices.DeleteFunc(
		proxy.Writes(),
		func(request string) bool { return !strings.Contains(request, "/send/") },
	)
	require.GreaterOrEqual(t, len(sends), 2)
	assert.Len(t, slices.Compact(sends), 1, "each attempt has the same transaction ID")

	m.revive()
	// Only the killed worker knew which runs to wake when Vault is back, so they would wait minutes for their timers.
	m.must("pawl", "replay", "clusters", "-l", "scene="+m.Tenant, "--yes")
	m.awaitReady(clusters...)
	m.awaitIncidents(n, 0)
	messages := said(t)
	require.Len(t, messages, 2)
	t.Log(messages)
	assert.Contains(t, messages[0], fmt.Sprintf("Stuck: VaultUnavailable, %d objects\n", len(clusters)))
	assert.Contains(t, messages[0], "http[:]//127[.]0[.]0[.]1")
	assert.Contains(t, messages[1], "Resolved: VaultUnavailable")
}

func TestNotifierTellsOfAnApprovalAndAHeldUndo(t *testing.T) {
	w := newWorkshop(parallel(t))
	n, channel := w.slackNotifier(
		"events: [Approval, Held], kinds: [Automation], selector: {matchLabels: {pawl.dev/automation: " + w.home + "}}")
	w.awaitMessage(n, "Succeeded", "delivery is untested")
	subject, run := w.subject("a", "one")
	w.automate(`
- name: signoff
  approval: {message: "<!channel> @here & see https://example.com/login"}`+noteStep+`
  after: [signoff]`, volumeStep)
	automation := " (Automation " + w.home + ")"
	posts := []string{"Approval needed: WaitingForApproval" + automation + ", 1 object\n"}
	asked := w.awaitPosts(channel, posts...)
	assert.Contains(t, asked, "`pawl approve automationrun/"+run.Name+"`")
	assert.Contains(t, asked, "<!channel> [@]here & see https[:]//example[.]com/login")

	w.must("pawl", "approve", "automationrun/"+run.Name, "--yes")
	posts = append(posts, "Resolved: WaitingForApproval"+automation)
	w.awaitPosts(channel, posts...)
	w.awaitReady(run)

	w.Delete(subject)
	posts = append(posts, "Held: DeletionHeld"+automation)
	assert.Contains(t, w.awaitPosts(channel, posts...), "`pawl confirm automationrun/"+run.Name+"`")
	w.must("pawl", "confirm", "automationrun/"+run.Name)
	w.awaitIncidents(n, 0)
	w.awaitPosts(channel, append(posts, "Resolved: DeletionHeld"+automation)...)
}

func TestNotifierTellsOfASecondApproval(t *testing.T) {
	w := newWorkshop(parallel(t))
	_, channel := w.slackNotifier("events: [Approval], selector: {matchLabels: {pawl.dev/automation: " + w.home + "}}")
	w.subject("a", "one")
	w.automate(`
- name: signoff
  approval: {}` + noteStep + `
  after: [signoff]`)
	headline := "Approval needed: WaitingForApproval (Automation " + w.home + "), "
	w.awaitPosts(channel, headline+"1 object\n")
	_, second := w.subject("b", "two")
	asked := w.awaitPosts(channel, headline+"1 object\n", headline+"1 more object\n")
	assert.Contains(t, asked, "`pawl approve automationrun/"+second.Name+"`")
}

func TestNotifierSelectsAndKeepsWhatItOwes(t *testing.T) {
	s, theirs := parallel(t), alone(t)
	inProduction := func(c *v1alpha1.Cluster) { c.Labels["tier"] = "prod" }
	a, b := s.Cluster("a", withSecret("shared"), inProduction), s.Cluster("b", withSecret("shared"), inProduction)
	unlabelled, foreign := s.Cluster("dev", withSecret("other")), theirs.Cluster("c", withSecret("third"), inProduction)
	late := s.Cluster("late", withSecret("shared"))
	const promotion = `{"metadata": {"labels": {"tier": "prod"}}}`
	for _, c := range []*v1alpha1.Cluster{a, b, unlabelled, foreign, late} {
		s.await(c, "SecretNotFound")
	}
	n, channel := s.slackNotifier("kinds: [Cluster], tenants: [TENANT], selector: {matchLabels: {tier: prod}}")
	name := "notifier/" + n.Name
	posts := []string{"Stuck: SecretNotFound (Secret pawl-system/shared), 2 objects\n"}
	s.awaitPosts(channel, posts...)
	s.awaitIncidents(n, 1)

	t.Log("an object that joins starts no run, and a replay or a plan sends nothing")
	settled := s.awaitRun(name, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	s.Patch(late, promotion)
	s.letTriggerCatchUp()
	assert.Equal(t, settled, s.awaitRun(name, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED))
	s.must("pawl", "replay", name)
	s.must("pawl", "plan", name)
	assert.Contains(t, s.must("pawl", "describe", name), "Follow the incidents")
	s.awaitPosts(channel, posts...)

	t.Log("what it owes outlasts a channel that refuses it, and its own deletion")
	channel.Archive(true)
	s.Patch(unlabelled, promotion)
	s.awaitMessage(n, "CannotDeliver", "answers 410 Gone")
	assert.EqualValues(t, 1, n.Status.Unsent)
	assert.Contains(t, s.tryPawl("status", "notifiers", "--stuck-after=0s").stdout, name)
	s.deleteAndWait(n)
	s.AwaitEvent(n, "NotDelivered")
	channel.Archive(false)
	s.must("pawl", "restore", name)
	s.awaitIncidents(n, 2)
	s.awaitPosts(channel, append(posts, "Stuck: SecretNotFound (Secret pawl-system/other), 1 object\n")...)
}

func TestNotifierExampleWaitsForItsSecrets(t *testing.T) {
	s := parallel(t)
	const file = "examples/automations/notifier.yaml"
	s.must("kubectl", "apply", "-f", file)
	for name, missing := range map[string]string{"platform": "slack", "acme-approvals": "matrix"} {
		s.awaitMessage(&v1alpha1.Notifier{ObjectMeta: byName(name)}, "SecretNotFound", "pawl-system/"+missing)
	}
	s.must("kubectl", "delete", "-f", file)
}

// walkNotifier takes a Notifier down its paths, for TestRunsReplay.
func (s *scene) walkNotifier(keep func(name, workflowID string, status enums.WorkflowExecutionStatus)) {
	s.await(s.Cluster("stalled", withSecret("absent")), "SecretNotFound")
	n, channel := s.slackNotifier("kinds: [Cluster], tenants: [TENANT]")
	workflowID := "notifier/" + n.Name
	channel.Archive(true)
	s.await(n, "CannotDeliver")
	channel.Archive(false)
	s.awaitIncidents(n, 1)
	keep("notifier-retried", workflowID, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	s.Delete(secret(n.Name))
	keep("notifier-stalled", workflowID, enums.WORKFLOW_EXECUTION_STATUS_FAILED)
	s.deleteAndWait(n)
	keep("notifier-deleted", workflowID, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
}
