package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	steps "pawl.dev/pawl/activities/automations"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/fakes/rest"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestExampleBuckets(t *testing.T) {
	s := parallel(t)
	s.installCRDs(env.Root() + "/test/e2e/testdata/bucket-crd.yaml")
	s.example("buckets.yaml", "buckets")
	c := s.Cluster("b", noRepo, withFact("regions", "eu-west-1, us-east-2"))
	run, name := runForCluster("buckets", c), c.Name+"-backup-"
	provision := func(region string) {
		s.awaitMessage(run, "WaitingForObject", name+region+" does not meet readyWhen")
		s.must("kubectl", "patch", "bucket", name+region, "--subresource=status", "--type=merge",
			"-p", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
	}
	provision("eu-west-1")
	provision("us-east-2")
	s.awaitReady(run)
	kept := s.uidOf("bucket", name+"eu-west-1")

	s.Patch(c, `{"spec": {"facts": {"regions": "ap-south-1,eu-west-1"}}}`)
	provision("ap-south-1")
	s.awaitMessage(run, "DeletionHeld", "deleting Bucket.s3.aws.upbound.io "+name+"us-east-2 can destroy data")
	s.must("pawl", "confirm", "automationrun/"+run.Name)
	s.awaitReady(run)
	assert.Equal(t, name+"ap-south-1 "+name+"eu-west-1",
		s.must("kubectl", "get", "configmap", c.Name+"-buckets", "-n", "default", "-o=jsonpath={.data.buckets}"))
	assert.Equal(t, kept, s.uidOf("bucket", name+"eu-west-1"))
	assert.NotContains(t, s.must("kubectl", "get", "buckets"), "us-east-2")
	s.Patch(run, `{"spec": {"onDelete": "Retain"}}`)
}

// newChat returns a fake webhook that keeps each message under its number, and a proxy before it.
func newChat(s *scene) (*rest.Server, *faults.Proxy) {
	chat := &rest.Server{}
	chat.Serve(s, map[string]rest.Handler{
		"POST /hooks/{secret}": func(_ http.ResponseWriter, _ *http.Request, body rest.Object) (int, any) {
			chat.Objects[fmt.Sprint(len(chat.Objects))] = body
			return http.StatusOK, "ok"
		},
	})
	return chat, faults.NewProxy(s, chat.URL)
}

func TestExampleAnnounceSendsOnceAlsoWhenPawlIsKilled(t *testing.T) {
	s := alone(t)
	chat, proxy := newChat(s)
	const hook = "webhook-secret-1234"
	env.secrets.Add(hook)
	s.connection("chat", map[string]string{"url": proxy.URL + "/hooks/" + hook})
	s.Cleanup(func() { s.Delete(secret("chat")) })
	s.example("announce.yaml", "announce")
	announced := func(c *v1alpha1.Cluster) { c.Labels["example.com/announce"] = "true" }
	c := s.Cluster("a", noRepo, announced)
	run := runForCluster("announce", c)
	s.eventually(func(t *assert.CollectT) { require.Len(t, chat.Snapshot(), 1) })
	assert.Equal(t, "Cluster "+c.Name+" of "+s.Tenant+" is ready", chat.Snapshot()["0"]["text"])
	s.Patch(c, `{"spec": {"displayName": "Renamed"}}`)
	s.awaitReady(c, run)
	s.must("pawl", "replay", "automationrun/"+run.Name)

	// The step's timeout is how long a request that is under way may still land.
	s.must(
		"kubectl",
		"patch",
		"automation",
		"announce",
		"--type=json",
		"-p",
		`[{"op": "add", "path": "/spec/steps/0/timeout", "value": "5s"}]`,
	)
	s.awaitReady(&v1alpha1.Automation{ObjectMeta: metav1.ObjectMeta{Name: "announce"}})
	gate := faults.NewGate(t)
	proxy.Once(http.MethodPost, "/hooks", gate.After)
	run = runForCluster("announce", s.Cluster("b", noRepo, announced))
	gate.AwaitRequest()
	s.kill(stack.Pawl)
	s.revive()
	s.awaitMessage(run, "ReplyLost", "may have arrived")
	s.must("pawl", "confirm", "automationrun/"+run.Name)
	s.awaitReady(run)
	assert.Len(t, chat.Snapshot(), 2)
}

func TestLoopFollowsAListAndRepairsEachItem(t *testing.T) {
	w := newWorkshop(parallel(t))
	called := make(chan string, 100)
	defer w.serveActivity(func(request steps.CallRequest) (any, error) {
		called <- fmt.Sprint(request.Input.(map[string]any)["team"], request.Outputs)
		return map[string]any{"ok": true}, nil
	})()
	w.automate(`
- {name: teams, lookup: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {team: "true"}}}}
- name: notes
  forEach: steps.teams.objects
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${item.metadata.name}-note"}, data: {text: "${item.data.text}"}}
- name: own
  forEach: steps.teams.objects.map(o, o.metadata.name)
  activity: {name: Own, undo: Own, taskQueue: HOME, input: {team: "${item}"}}`)
	teams := make([]*corev1.ConfigMap, 25)
	for i := range teams {
		teams[i] = w.configMap(fmt.Sprint("team-", i))
		teams[i].Labels, teams[i].Data = map[string]string{"team": "true"}, map[string]string{"text": "one"}
	}
	for _, team := range teams[1:] {
		w.Create(team)
	}
	_, run := w.subject("a", "")
	w.awaitReady(run)
	require.Len(t, called, 24)
	assert.Less(t, len(run.Status.Watched), 10)

	w.Create(teams[0])
	w.awaitText("team-0-note", "one")
	w.Patch(teams[1], `{"data": {"text": "two"}}`)
	w.awaitText("team-1-note", "two")
	w.awaitReady(run)
	w.Patch(w.configMap("team-24-note"), `{"data": {"text": "edited"}}`)
	w.awaitText("team-24-note", "one")
	w.Patch(teams[2], `{"metadata": {"labels": null}}`)
	w.awaitGone(w.configMap("team-2-note"))
	w.eventually(func(t *assert.CollectT) { require.Len(t, called, 26) })
	w.deleteAndWait(w.automation)
	assert.Len(t, called, 50)
	assert.NotContains(t, w.must("kubectl", "get", "configmaps", "-n", w.home), "-note")
}

func TestFailingItemsHoldUpNoOtherCall(t *testing.T) {
	w := newWorkshop(parallel(t))
	called := make(chan string, 1000)
	defer w.serveActivity(func(request steps.CallRequest) (any, error) {
		if name := request.Input.(map[string]any)["name"].(string); name == "good" {
			called <- name
			return map[string]any{}, nil
		}
		return nil, temporal.NewNonRetryableApplicationError("that will not do", "Bad", nil)
	})()
	w.automate(`
- {name: own, forEach: "object.data.text.split('') + ['good']", activity: {name: Own, taskQueue: HOME, input: {name: "${item}"}}}`)
	_, run := w.subject("a", "abcdefghijklmnopqrstu")
	w.awaitMessage(run, "ActivityFailed", "that will not do")
	assert.Len(t, called, 1)
}

func TestScheduleRunsAStepForEachSlotAndNeedsNoObject(t *testing.T) {
	w := newWorkshop(parallel(t))
	chat, proxy := newChat(w.scene)
	w.connection(w.home+"-chat", map[string]string{"url": proxy.URL + "/hooks/abc"})
	w.apply(automationOf(`schedule: {cron: "* * * * *", timeZone: Asia/Kathmandu}`, `
- {name: report, once: tick, http: {connectionRef: {name: HOME-chat}, send: {body: {slot: "${tick}"}}}}`))
	run := runOf(w.home, v1alpha1.MatchedObject{Group: "pawl.dev", Kind: object.Automation.Name, Name: w.home})
	w.awaitReady(run)
	w.must("pawl", "replay", "automationrun/"+run.Name)
	require.EventuallyWithT(t, func(t *assert.CollectT) { require.GreaterOrEqual(t, len(chat.Snapshot()), 2) },
		patience+time.Minute, time.Second)
	w.deleteAndWait(w.automation)
	var before time.Time
	for i := range len(chat.Snapshot()) {
		slot, err := time.Parse(time.RFC3339, chat.Snapshot()[fmt.Sprint(i)]["slot"].(string))
		require.NoError(t, err)
		assert.Zero(t, slot.Second())
		assert.True(t, slot.After(before), "a slot has run twice")
		before = slot
	}
}

func TestSecretsAreEncodedIntoAnArgoCDClusterSecret(t *testing.T) {
	w := newWorkshop(parallel(t))
	ca, token := certs.CA("cluster", time.Now().AddDate(1, 0, 0)).PEM, `to"ken`+strings.Repeat("7", 20)
	env.secrets.Add(token)
	w.Create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: w.home,
			Name:      "access",
		},
		StringData: map[string]string{"token": token, "ca.crt": ca},
	})
	w.automate(`
- {name: access, wait: {apiVersion: v1, kind: Secret, name: access}}
- name: argo
  apply:
    apiVersion: v1
    kind: Secret
    metadata: {name: argo}
    stringData:
      config: |
        ${json.encode({'bearerToken': steps.access.secrets.token,
          'tlsClientConfig': {'caData': base64.encode(steps.access.secrets['ca.crt'])}})}`)
	_, run := w.subject("a", "")
	w.awaitReady(run)
	made := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.home, Name: "argo"}}
	require.True(t, w.Exists(made))
	var config struct {
		BearerToken     string
		TLSClientConfig struct{ CAData []byte }
	}
	require.NoError(t, json.Unmarshal(made.Data["config"], &config))
	assert.Equal(t, []string{token, ca}, []string{config.BearerToken, string(config.TLSClientConfig.CAData)})
}

func TestPlanWarnsOfAMistakeInAStepThatHasHappened(t *testing.T) {
	w := newWorkshop(parallel(t))
	_, run := w.subject("a", "one")
	const note = `
- name: note
  once: object.metadata.name
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: "${object.data.text}"}}`
	w.automate(note)
	w.awaitReady(run)
	mistyped := automationOf(forSubjects, strings.Replace(note, "data.text", "data.txt", 1))
	shown := w.command(w.filled(mistyped), "pawl", "plan", "-f", "-")
	assert.Regexp(t, "may fail at the next value of `once`: .*txt", shown.stdout)
}
