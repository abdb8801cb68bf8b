package e2e

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	steps "pawl.dev/pawl/activities/automations"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/stack"
)

// keepPatching has another controller patch an object ten times a second. COUNT in the patch counts the rounds.
func (s *scene) keepPatching(obj client.Object, patch string) (stop func()) {
	obj = obj.DeepCopyObject().(client.Object)
	ctx, cancel := context.WithCancel(s.Ctx)
	var running sync.WaitGroup
	var round int
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			round++
			body := []byte(strings.ReplaceAll(patch, "COUNT", strconv.Itoa(round)))
			// A patch that fails only makes the test wait for the next.
			_ = env.kube.Patch(ctx, obj, client.RawPatch(types.MergePatchType, body), client.FieldOwner("rival"))
		}, 100*time.Millisecond)
	})
	stop = func() { cancel(); running.Wait() }
	s.Cleanup(stop)
	return stop
}

func TestInputThatNeverStopsChangingReachesTheLastStep(t *testing.T) {
	w := newWorkshop(parallel(t))
	subject, r := w.subject("busy", "0")
	// The first step ends only once its input is out of date.
	defer w.serveActivity(func(request steps.CallRequest) (any, error) {
		given := request.Input.(map[string]any)["text"]
		return map[string]any{"text": given}, wait.PollUntilContextCancel(w.Ctx, 20*time.Millisecond, true,
			func(ctx context.Context) (bool, error) {
				now := w.configMap("busy")
				err := env.kube.Get(ctx, client.ObjectKeyFromObject(now), now)
				return now.Data["text"] != given || given == "0" || given == "last", err
			})
	})()
	w.automate(`
- name: slow
  activity: {name: Own, taskQueue: HOME, input: {text: "${object.data.text}"}}
- name: note
  after: [slow]
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: "${object.data.text}"}}`)
	w.awaitText("note", "0")

	stop := w.keepPatching(subject, `{"data": {"text": "COUNT"}}`)
	reached := map[string]bool{}
	w.eventually(func(t *assert.CollectT) {
		note := w.configMap("note")
		require.True(t, w.Exists(note))
		reached[note.Data["text"]] = true
		require.Greater(t, len(reached), 3)
	})
	stop()
	w.Patch(subject, `{"data": {"text": "last"}}`)
	w.awaitText("note", "last")
	w.awaitReady(r)
}

func TestSpecThatNeverStopsChangingStillGetsItsSteps(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("busy")
	s.keepPatching(c, `{"spec": {"displayName": "COUNT"}}`)
	s.eventually(func(t *assert.CollectT) {
		require.True(t, s.Exists(c))
		require.NotEmpty(t, c.Status.Conditions)
		require.Equal(t, run.ReasonSucceeded, c.Status.Conditions[0].Reason)
		require.Greater(t, c.Status.ObservedGeneration, int64(20))
	})
}

func TestAutomationsThatFeedEachOtherSaySo(t *testing.T) {
	w := newWorkshop(parallel(t))
	feeds := func(from, to string) string {
		return fmt.Sprintf(`
- name: read
  wait: {apiVersion: v1, kind: ConfigMap, name: %s}
- name: write
  creationPolicy: Adopt
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {count: "${string(int(steps.read.object.data.count) + 1)}"}}`,
			from, to)
	}
	seed := w.configMap("ping")
	seed.Data = map[string]string{"count": "0"}
	w.Create(seed)
	_, first := w.subject("subject", "")
	partner := &v1alpha1.Automation{}
	partner.Name = w.home + "-partner"
	second := runOf(partner.Name, v1alpha1.MatchedObject{Kind: "ConfigMap", Namespace: w.home, Name: "subject"})
	w.automate(feeds("ping", "pong"))
	w.apply(
		strings.Replace(automationOf(forSubjects, feeds("pong", "ping")), "{name: HOME}", "{name: HOME-partner}", 1),
	)

	w.awaitMessage(first, run.ReasonKeepsChanging, "ConfigMap "+w.home+"/ping was created or changed")
	w.awaitMessage(second, run.ReasonKeepsChanging, "ConfigMap "+w.home+"/pong was created or changed")
	w.awaitMessage(partner, run.ReasonKeepsChanging, "It keeps changing")
	w.deleteAndWait(partner)
	w.must("pawl", "replay", "automationrun", first.Name)
	w.awaitReady(first)
}

func TestRepairThatKeepsRepeatingNamesTheObjectAndTheWriter(t *testing.T) {
	e := withNamespaces(parallel(t))
	w := newWorkshop(e.scene)
	e.Namespace("one")
	e.Set(
		e.owner,
		`additionalResources: {items: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller}, imagePullSecrets: [{name: ours}]}]}`,
	)
	_, r := w.subject("subject", "ours")
	w.automate(noteStep)
	c := e.Cluster("c", noRepo)
	e.awaitReady(e.owner, r, c)
	role := c.Status.Watched[0]
	require.Equal(t, "ClusterRole", role.Kind)

	fights := []struct {
		owner   v1alpha1.Object
		damaged client.Object
		patch   string
	}{
		{
			e.owner,
			&corev1.ServiceAccount{ObjectMeta: e.In("one", "puller")},
			`{"imagePullSecrets": [{"name": "ours"}, {"name": "theirs"}]}`,
		},
		{r, w.configMap("subject-note"), `{"data": {"text": "theirs"}}`},
		{
			c,
			&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: role.Name}},
			`{"rules": [{"nonResourceURLs": ["/version"], "verbs": ["get"]}]}`,
		},
	}
	var stops []func()
	for _, f := range fights {
		stops = append(stops, e.keepPatching(f.damaged, f.patch))
	}
	for i, f := range fights {
		e.awaitMessage(
			f.owner,
			run.ReasonRepairRepeats,
			f.damaged.GetName()+` again and again, because "rival" keeps changing it`,
		)
		stops[i]()
	}
	e.awaitReady(e.owner, r, c)
	w.awaitText("subject-note", "ours")
}

func TestRepairThatEveryResyncMakesIsReportedButFollowingAnAPIIsNot(t *testing.T) {
	s := alone(t)
	s.restartPawl(stack.PawlProcess{Args: []string{"--resync=1s"}})
	w := newWorkshop(s)
	_, r := w.subject("a", "ours")
	w.automate(heartbeatStep)
	w.awaitReady(r)
	describe := func(text string) { w.api.Tamper(func() { w.api.Objects["a"]["description"] = text }) }
	var answered string
	w.eventually(func(t *assert.CollectT) {
		require.True(t, w.Exists(r) && r.Status.LastRun != nil)
		if r.Status.LastRun.RunID != answered {
			answered = r.Status.LastRun.RunID
			describe(answered)
		}
		require.Equal(t, run.ReasonRepairRepeats, status.Ready(r.Status.RunStatus).Reason)
	})
	w.awaitMessage(r, run.ReasonRepairRepeats, "the same repair: updated "+w.home+" /heartbeats/a.")
	w.must("pawl", "replay", "automationrun/"+r.Name)
	w.awaitReady(r)

	w.automate(strings.Replace(noteStep, "object.data.text", "steps.beat.outputs.text", 1), `
- name: beat
  http:
    connectionRef: {name: HOME}
    look: {path: "/heartbeats/${object.metadata.name}", select: reply.data}
    create: {path: /heartbeats, body: {name: "${object.metadata.name}", interval: 10, intervalUnit: minutes}}
    delete: {path: "/heartbeats/${object.metadata.name}"}
    outputs: {text: "${found.description}"}`)
	w.awaitText("a-note", "ours")
	for round := range 4 {
		w.awaitRun("automationrun/"+r.Name, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
		describe(strconv.Itoa(round))
		w.awaitText("a-note", strconv.Itoa(round))
	}
	w.awaitRun("automationrun/"+r.Name, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	w.awaitReady(r)
	assert.Empty(t, r.Status.LastRun.EarlierRepairs)
}
