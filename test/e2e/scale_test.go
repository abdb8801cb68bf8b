package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
	"pawl.dev/pawl/trigger"
)

// The workers of a scaledOut have this many slots on each queue, and one git host may have a fifth of them.
const fewSlots = 20

// scaledOut is a scene with two triggers and two workers.
type scaledOut struct {
	estate
	triggers, workers []stack.PawlProcess
}

func TestScaledOut(t *testing.T) {
	s := scaledOut{estate: withNamespaces(alone(t))}
	for _, instance := range []string{"a", "b"} {
		s.triggers = append(s.triggers,
			stack.PawlProcess{
				Command:  "trigger",
				Instance: instance,
				Args:     []string{"--leader-elect", "--log-format=json"},
			})
		s.workers = append(s.workers,
			stack.PawlProcess{
				Command:  "worker",
				Instance: instance,
				Args:     []string{fmt.Sprint("--max-steps=", fewSlots), "--log-format=json"},
			})
	}
	s.restartPawl(slices.Concat(s.triggers, s.workers)...)

	s.slowHostAndRolloutDelayNothingElse()
	s.eachThingIsCountedOnce()
	s.stoppingLetsAWriteEnd()
	s.leaderHandsOver()
}

func (s scaledOut) slowHostAndRolloutDelayNothingElse() {
	proxy, viaProxy := s.GiteaProxy()
	host, rollout := faults.NewGate(s), s.holdWrites()
	proxy.Always(http.MethodGet, "/", host.Before)
	var slow []v1alpha1.Object
	for i := range 2*fewSlots + 2 {
		slow = append(slow, s.Cluster(fmt.Sprintf("slow%02d-", i), viaProxy))
	}
	// That lasts only until the first requests have timed out.
	s.eventually(func(t *assert.CollectT) {
		require.Contains(t, s.must("kubectl", "get", "clusters", "-l", "scene="+s.Tenant),
			"other objects are ahead in the queue")
	})
	s.Namespace("held", "hold", s.Tenant)
	b := s.bundle(fmt.Sprintf(`{sources: [{inLine: %q}], target: {configMap: {key: ca.pem}}}`, root("scaled").PEM))
	host.AwaitRequest()
	s.eventually(func(t *assert.CollectT) {
		require.Positive(t, s.metrics(s.workers...)[`pawl_steps_running{queue="pawl-bulk"}`])
	})

	// Each has come as far as its git step, and they are more than the workers have slots.
	for _, c := range slow {
		s.eventually(func(t *assert.CollectT) {
			require.True(t, s.Exists(c))
			require.Contains(t, status.Ready(*c.GetRunStatus()).Message, "Create repo")
		})
	}
	other := s.Cluster("other")
	s.settle(other)
	assert.Less(s, s.metrics(s.workers...)[`pawl_steps_running{queue="pawl-git"}`], float64(fewSlots),
		"the slow host has left most slots free")
	assert.Nil(s, s.Repo(slow[0].GetName()))

	rollout.Open()
	s.awaitCounts(b, 1, 1)
	host.Open()
	for _, c := range slow[4:] {
		s.Patch(c, `{"spec": {"gitRepoTemplate": null}}`) // Gitea would take a while for them all.
	}
	s.awaitReady(slow...)
}

func (s scaledOut) eachThingIsCountedOnce() {
	const failed, completed = `pawl_runs_total{kind="GitRepo",status="failed"}`, `pawl_runs_total{kind="GitRepo",status="completed"}`
	before := s.metrics(s.workers...)
	proxy := faults.NewProxy(s, env.GiteaURL())
	proxy.Once(http.MethodGet, "/", faults.Answer(http.StatusBadGateway, ""))
	proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusUnauthorized, ""))
	repo := &v1alpha1.GitRepo{}
	repo.Name = s.Uniq("counted")
	s.createWith(repo,
		fmt.Sprintf(`{apiSecretRef: {name: %s}, path: catalogs, repoName: %s}`,
			s.Credentials("counted", map[string]string{"endpoint": proxy.URL}), repo.Name))
	s.await(repo, "GitHostDenied")
	workflowID := object.GitRepo.Ref("", repo.Name).ID()
	runID := s.awaitRun(workflowID, enums.WORKFLOW_EXECUTION_STATUS_FAILED)
	for range 3 {
		_, err := env.temporal.QueryWorkflow(
			s.Ctx,
			workflowID,
			runID,
			"progress",
		) // A worker replays the run to answer.
		require.NoError(s, err)
	}
	after := s.metrics(s.workers...)
	for key, want := range map[string]float64{
		failed: 1, completed: 0, `pawl_run_duration_seconds_count{kind="GitRepo"}`: 1,
		`pawl_step_duration_seconds_count{kind="GitRepo",step="EnsureRepo"}`:                     2,
		`pawl_step_retries_total{kind="GitRepo",step="EnsureRepo"}`:                              1,
		`pawl_step_failures_total{kind="GitRepo",reason="GitHostUnavailable",step="EnsureRepo"}`: 1,
		`pawl_step_failures_total{kind="GitRepo",reason="GitHostDenied",step="EnsureRepo"}`:      1,
	} {
		assert.InDelta(s, want, after[key]-before[key], 0, key)
	}
	assert.Contains(s, s.logged(s.workers...),
		logLine{Msg: "Step failed", Object: workflowID, Run: runID, Step: "EnsureRepo"})
	assert.Contains(s, s.logged(s.triggers...), logLine{Msg: "Woke", Object: workflowID, Run: runID})

	leader, standby := s.awaitLeader()
	assert.Equal(s, []string{"pawl_build_info", "pawl_trigger_leader"}, s.metrics(standby).names())
	s.eventually(func(t *assert.CollectT) {
		stalled := strings.Count(
			s.must("kubectl", "get", "gitrepos", `-o=jsonpath={..conditions[?(@.type=="Stalled")].status}`), "True")
		require.InDelta(t, stalled, s.metrics(s.triggers...)[`pawl_objects{kind="GitRepo",state="stalled"}`], 0)
	})
	b := &v1alpha1.Bundle{}
	b.Name = s.Uniq("trust")
	require.True(s, s.Exists(b))
	assert.InDelta(s, b.Status.EarliestExpiry.Unix(),
		s.metrics(leader)[`pawl_certificate_expiry_timestamp_seconds{kind="Bundle",name="`+b.Name+`",package=""}`], 0)
	s.requireDocumented(s.metrics(append(s.workers, leader)...))
	proxy.Heal()
	s.deleteAndWait(repo)
}

func (s scaledOut) stoppingLetsAWriteEnd() {
	last := s.workers[1]
	require.NoError(s, env.Stop(s.workers[0].Name()))
	proxy := faults.NewProxy(s, env.GiteaURL())
	gate := faults.NewGate(s)
	proxy.Once(http.MethodPost, "/repos", gate.Before)
	c := s.Cluster("drained", withSecret(s.Credentials("drained", map[string]string{"endpoint": proxy.URL})))
	gate.AwaitRequest()

	stopped := make(chan error)
	go func() { stopped <- env.Stop(last.Name()) }()
	s.eventually(func(t *assert.CollectT) {
		_, body := s.get(env.PawlURL(last) + "/readyz")
		require.Equal(t, "stopping\n", body)
	})
	code, _ := s.get(env.PawlURL(last) + "/healthz")
	assert.Equal(s, http.StatusOK, code)
	gate.Open()
	require.NoError(s, <-stopped)
	assert.Contains(s, env.LogTail(last.Name()), `"msg":"Stopped"`)
	recorded, err := historyOf(s.Ctx, id(c), "")
	require.NoError(s, err)
	var ended []string
	for _, event := range recorded.GetEvents() {
		for _, result := range event.GetActivityTaskCompletedEventAttributes().GetResult().GetPayloads() {
			ended = append(ended, string(result.GetData()))
		}
	}
	assert.Contains(s, strings.Join(ended, ""), `"action":"create","what":"repo catalogs/`+c.Name,
		"the step ended before its worker did")

	require.NoError(s, env.StartPawl(s.Ctx, configured(s.workers[0])))
	s.awaitReady(c)
}

func (s scaledOut) leaderHandsOver() {
	lease := func(args ...string) string {
		return s.must("kubectl", append(args, "lease/"+trigger.LeaseName, "-n", namespace)...)
	}
	first, second := s.awaitLeader()
	require.NoError(s, env.Kill(first.Name()))
	c := s.Cluster("handed", noRepo)
	s.settle(c)
	assert.InDelta(s, 1, s.metrics(second)["pawl_trigger_leader"], 0)

	lease("patch", "--type=merge", `-p={"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}}`)
	s.eventually(func(t *assert.CollectT) { require.Zero(t, s.metrics(second)["pawl_trigger_leader"]) })
	s.Patch(c, `{"spec": {"displayName": "edited without a leader"}}`)
	lease("patch", "--type=merge", `-p={"spec": {"holderIdentity": ""}}`)
	s.awaitReady(c)
	var story []string
	for _, line := range s.logged(second) {
		if line.Msg == "The trigger is leading" || strings.Contains(line.Msg, "lost its lease") ||
			line.Object == id(c) {
			story = append(story, line.Msg)
		}
	}
	assert.Equal(s,
		[]string{
			"The trigger is leading",
			"Woke",
			"The trigger has lost its lease, and has stopped",
			"The trigger is leading",
			"Woke",
		},
		slices.Compact(story))

	require.NoError(s, env.Stop(second.Name()))
	assert.Empty(s, lease("get", "-o=jsonpath={.spec.holderIdentity}"))
	require.NoError(s, env.StartPawl(s.Ctx, configured(first)))
}

// kubernetesProxy returns a proxy in front of the API server that signs in as a user, and a kubeconfig for it.
func (s *scene) kubernetesProxy(user string) (_ *faults.Proxy, kubeconfig string) {
	config, err := env.RESTConfigOf(user)
	require.NoError(s, err)
	proxy := faults.NewKubernetesProxy(s, config)
	return proxy, faults.Kubeconfig(s, proxy.URL)
}

func TestLeaderThatCannotReachTheAPIServerStandsBy(t *testing.T) {
	s := alone(t)
	api, kubeconfig := s.kubernetesProxy(stack.TriggerUser)
	args := []string{"--leader-elect", "--log-format=json"}
	cutOff := stack.PawlProcess{
		Command:  "trigger",
		Instance: "cut-off",
		Args:     args,
		Env:      []string{"KUBECONFIG=" + kubeconfig},
	}
	other := stack.PawlProcess{Command: "trigger", Instance: "other", Args: args}
	awaitLeading := func(p stack.PawlProcess, want float64) {
		s.eventually(func(t *assert.CollectT) { require.InDelta(t, want, s.metrics(p)["pawl_trigger_leader"], 0) })
	}
	// It starts as an API server does that has yet to list its roles.
	for range 2 {
		api.Once(http.MethodGet, "/apis/pawl.dev/", faults.Answer(http.StatusForbidden, ""))
	}
	s.restartPawl(stack.PawlProcess{Command: "worker"}, cutOff)
	awaitLeading(cutOff, 1)
	require.NoError(t, env.StartPawl(s.Ctx, configured(other)))
	s.Cleanup(func() { require.NoError(t, env.Stop(other.Name())) })

	// The watches that are open go on, so it would still see what to signal.
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		api.Always(method, "/", faults.Answer(http.StatusServiceUnavailable, ""))
	}
	awaitLeading(cutOff, 0)
	c := s.Cluster("c", noRepo)
	s.settle(c)
	awaitLeading(other, 1)
	assert.False(t, slices.ContainsFunc(s.logged(cutOff), func(line logLine) bool { return line.Object == id(c) }))

	require.NoError(t, env.Stop(other.Name()))
	s.Patch(c, `{"spec": {"displayName": "edited without a leader"}}`)
	api.Heal()
	s.awaitReady(c)
	require.NoError(t, env.AwaitPawl(s.Ctx, cutOff))
}

func (s scaledOut) awaitLeader() (leader, standby stack.PawlProcess) {
	s.eventually(func(t *assert.CollectT) { require.InDelta(t, 1, s.metrics(s.triggers...)["pawl_trigger_leader"], 0) })
	leader, standby = s.triggers[0], s.triggers[1]
	if s.metrics(leader)["pawl_trigger_leader"] == 0 {
		return standby, leader
	}
	return leader, standby
}

type logLine struct{ Msg, Object, Run, Step string }

// logged returns the lines of processes that log as JSON.
func (s *scene) logged(processes ...stack.PawlProcess) (lines []logLine) {
	for _, p := range processes {
		content, err := os.ReadFile(env.LogFile(p.Name()))
		require.NoError(s, err)
		for text := range strings.Lines(string(content)) {
			if strings.HasSuffix(text, "\n") {
				lines = append(lines, logLine{})
				require.NoError(s, json.Unmarshal([]byte(text), &lines[len(lines)-1]), text)
			}
		}
	}
	return lines
}
