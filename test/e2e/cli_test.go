package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/sdk/v1"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

// description is the part of `describe -o json` that scripts rely on.
type description struct {
	Ready, Reason string
	Run           struct {
		RunID, Status, Reason, URL string
		Passes                     int
		NextPass                   time.Time
		Steps                      []describedStep
	}
}

type describedStep struct {
	Summary, State, LastError string
	Attempts                  int
	DurationSeconds           float64
	Changes                   []string
}

func (d description) step(summary string) describedStep {
	for _, step := range d.Run.Steps {
		if step.Summary == summary {
			return step
		}
	}
	return describedStep{}
}

func (s *scene) describe(args ...string) (d description) {
	s.Helper()
	require.NoError(s, json.Unmarshal([]byte(s.must("pawl", append([]string{"describe", "-o=json"}, args...)...)), &d))
	return d
}

func (s *scene) get(url string) (int, string) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Ctx, http.MethodGet, url, nil)
	require.NoError(s, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	return response.StatusCode, string(body)
}

// stuck returns a Cluster whose git host fails until the proxy is healed.
func (s *scene) stuck() (*v1alpha1.Cluster, *faults.Proxy) {
	proxy, viaProxy := s.GiteaProxy()
	proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusServiceUnavailable, "<html>maintenance</html>"))
	c := s.Cluster("c", viaProxy)
	s.await(c, "GitHostUnavailable")
	return c, proxy
}

func TestDescribeShowsEachStep(t *testing.T) {
	s := parallel(t)
	c, proxy := s.stuck()
	repo := "Create repo catalogs/" + c.Name
	s.eventually(func(t *assert.CollectT) {
		d := s.describe(id(c))
		require.Equal(t, "Running", d.Run.Status)
		require.Equal(t, "Retrying", d.step(repo).State)
		require.GreaterOrEqual(t, d.step(repo).Attempts, 3)
		require.Contains(t, d.step(repo).LastError, "answers 503 (Service Unavailable)")
		require.Equal(t, "Done", d.step("Store the token in Vault at kv/"+vaultPath(c, "steward")).State)

		// The link opens the tab on which the UI shows the answer to this query.
		require.True(t, strings.HasSuffix(d.Run.URL, "/user-metadata"), d.Run.URL)
		answer, err := env.temporal.QueryWorkflow(s.Ctx, id(c), d.Run.RunID, "__temporal_workflow_metadata")
		require.NoError(t, err)
		var shown sdk.WorkflowMetadata
		require.NoError(t, answer.Get(&shown))
		require.Regexp(t, `^\*\*(Retrying|Running)\*\* \S+ `+repo+`: .*answers 503`, shown.GetCurrentDetails())
	})
	timedOut := s.tryPawl("describe", id(c), "--watch", "--timeout=3s")
	assert.Equal(t, 5, timedOut.code)

	proxy.Heal()
	assert.Regexp(t, `(?s)Done +\S+ +\d+ +`+repo+`\n +created repo.*Ready: +True`,
		s.must("pawl", "describe", "Clusters", c.Name, "-w"))
	d := s.describe(id(c))
	assert.Positive(t, d.step(repo).DurationSeconds)
	assert.True(t,
		strings.HasPrefix(d.Run.URL,
			env.TemporalUI()+"/namespaces/default/workflows/cluster%2F"+c.Name+"/"+d.Run.RunID),
		d.Run.URL)

	s.deleteAndWait(c)
	s.awaitRun(id(c), enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	gone := s.tryPawl("describe", id(c))
	assert.Equal(t, 4, gone.code)
	assert.Contains(t, gone.stdout, "Archive repo catalogs/"+c.Name)
	assert.Equal(t, d.Run.Steps, s.describe(id(c), "--run", d.Run.RunID).Run.Steps)
}

func TestRunCarriesWhatTheUIShows(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c")
	recorded, err := historyOf(s.Ctx, id(c), s.settle(c))
	require.NoError(t, err)

	var summaries []string
	for _, event := range recorded.GetEvents() {
		summary := strings.Trim(string(event.GetUserMetadata().GetSummary().GetData()), `"`)
		switch event.GetEventType() {
		case enums.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED,
			enums.EVENT_TYPE_MARKER_RECORDED,
			enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
			assert.NotEmpty(t, summary, "event %d", event.GetEventId())
			summaries = append(summaries, summary)
		default:
		}
	}
	assert.Subset(t, summaries,
		[]string{"Cluster " + c.Name + ": it is new", "Create repo catalogs/" + c.Name, "Wait for Tenant " + s.Tenant})
	s.eventually(func(t *assert.CollectT) {
		found, err := allRuns(
			s.Ctx,
			"WorkflowType = 'Cluster' AND PawlKind = 'Cluster' AND PawlName = '"+c.Name+"' AND PawlTenant = '"+s.Tenant+"'",
		)
		require.NoError(t, err)
		require.NotEmpty(t, found)
	})
}

func TestRunsListsAndFilters(t *testing.T) {
	s := parallel(t)
	good, bad := s.Cluster("good", noRepo), s.Cluster("bad", withSecret("absent"))
	s.settle(good)
	list := func(args ...string) map[string]bool {
		var listed struct{ Items []struct{ WorkflowID string } }
		require.NoError(t,
			yaml.Unmarshal([]byte(s.must("pawl", append([]string{"runs", "-o", "yaml"}, args...)...)), &listed))
		ids := map[string]bool{}
		for _, item := range listed.Items {
			ids[item.WorkflowID] = true
		}
		return ids
	}
	s.eventually(func(t *assert.CollectT) {
		require.Equal(t,
			map[string]bool{
				id(good):                        true,
				id(bad):                         true,
				"tenant/" + s.Tenant:            true,
				"tenantreplication/" + s.Tenant: true,
			},
			list("--tenant", s.Tenant, "--since", "1h"))
		require.Equal(t, map[string]bool{id(bad): true}, list("--tenant", s.Tenant, "--status", "failed"))
	})
	assert.Equal(t, map[string]bool{id(good): true, id(bad): true}, list("clusters", "--tenant", s.Tenant))
	assert.Equal(t, map[string]bool{id(good): true}, list(id(good)))
	assert.Len(t, list("--limit", "1"), 1)
	assert.Empty(t, list("--tenant", s.Tenant, "--status", "cancelled"))
	assert.Regexp(t, id(good)+` +`+s.Tenant+` +Completed .* it is new`, s.must("pawl", "runs", id(good)))
}

func TestCancelHoldsUntilSomethingEndsIt(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*scene, *v1alpha1.Cluster){
		"replay": func(s *scene, c *v1alpha1.Cluster) {
			assert.Contains(s, s.must("pawl", "replay", id(c)), "created repo catalogs/"+c.Name)
		},
		"new spec": func(s *scene, c *v1alpha1.Cluster) {
			s.Patch(c, `{"spec": {"displayName": "new"}}`)
			s.awaitReady(c)
		},
		"deletion": func(s *scene, c *v1alpha1.Cluster) { s.deleteAndWait(c) },
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			c, proxy := s.stuck()
			assert.Equal(t, id(c)+" cancelled\n", s.must("pawl", "cancel", id(c)))
			assert.Equal(t, "False Cancelled",
				s.must("kubectl", "get", id(c),
					`-o=jsonpath={range .status.conditions[?(@.type=="Ready")]}{.status} {.reason}{end}`))
			cancelled := s.awaitRun(id(c), enums.WORKFLOW_EXECUTION_STATUS_CANCELED)

			stopped := s.describe(id(c)).step("Create repo catalogs/" + c.Name)
			assert.Equal(t, "Interrupted", stopped.State)
			assert.Contains(t, stopped.LastError, "503")

			proxy.Heal()
			s.Patch(secret(c.Spec.GitRepoTemplate.APISecretRef.Name), `{"stringData": {"hostKeys": "changed"}}`)
			s.letTriggerCatchUp()
			assert.Equal(t, cancelled, s.latestRun(id(c)).GetExecution().GetRunId())
			assert.Nil(t, s.Repo(c.Name))
			end(s, c)
		})
	}
}

func TestCancellingInTemporalHoldsToo(t *testing.T) {
	s := parallel(t)
	c, _ := s.stuck()
	s.must("temporal", "workflow", "cancel", "--workflow-id", id(c))
	s.await(c, "Cancelled")
	s.letTriggerCatchUp()
	s.awaitRun(id(c), enums.WORKFLOW_EXECUTION_STATUS_CANCELED)
}

func TestReplayExitsWithTheOutcome(t *testing.T) {
	s := parallel(t)
	good, bad := s.Cluster("good"), s.Cluster("bad", withSecret("absent"))
	first := s.settle(good)
	lastRun := good.Status.LastRun.DeepCopy()

	var d description
	require.NoError(t, json.Unmarshal([]byte(s.must("pawl", "replay", id(good), "-o", "json")), &d))
	assert.NotEqual(t, first, d.Run.RunID)
	assert.Equal(t, "a replay was requested", d.Run.Reason)
	assert.Equal(t, "Completed", d.Run.Status)
	s.awaitReady(good)
	assert.Equal(t, lastRun, good.Status.LastRun, "a run that changes nothing is not the last run")

	failed := s.tryPawl("replay", id(bad))
	assert.Equal(t, 1, failed.code)
	assert.Contains(t, failed.stdout, "Secret pawl-system/absent does not exist")
	for _, command := range []string{"replay", "cancel", "describe"} {
		assert.Equal(t, 4, s.tryPawl(command, "cluster/absent").code, command)
	}
}

func TestCompletionOffersObjects(t *testing.T) {
	s := parallel(t)
	assert.Contains(t, s.must("pawl", "__complete", "describe", "tenant/t"), "tenant/"+s.Tenant+"\n")
	assert.Contains(t, s.must("pawl", "__complete", "runs", "--tenant", ""), s.Tenant+"\n")
}

func TestInstallIsSafeToRepeat(t *testing.T) {
	s := parallel(t)
	for line := range strings.Lines(s.must("pawl", "install")) {
		assert.True(t, strings.HasSuffix(line, " unchanged\n"), line)
	}

	fresh := "--temporal-namespace=" + s.Uniq("fresh")
	assert.Contains(t, s.tryPawl("runs", fresh).stderr, "run `pawl install`")
	assert.Contains(t, s.must("pawl", "install", fresh), "temporal search attribute PawlTenant created")
	assert.Contains(t, s.tryPawl("runs", fresh).stderr, "No runs found")
	retention := func() string {
		return s.must("temporal", "operator", "namespace", "describe", "--namespace", s.Uniq("fresh"), "-o=json")
	}
	assert.Contains(t, retention(), `"2592000s"`, "that is 30 days")
	s.must("pawl", "install", fresh, "--retention=48h")
	s.must("pawl", "install", fresh)
	assert.Contains(t, retention(), `"172800s"`, "an existing namespace keeps its retention")
	code, _ := s.get(env.PawlURL(stack.PawlProcess{}) + "/healthz")
	assert.Equal(t, http.StatusOK, code)
}

func TestRunWhoseGroupIsSwitchedOffSaysSo(t *testing.T) {
	s := alone(t)
	c := s.Cluster("c", noRepo, func(c *v1alpha1.Cluster) { c.Spec.TenantRef.Name = "absent" })
	s.await(c, "WaitingForTenant")
	s.restartPawl(stack.PawlProcess{Env: []string{"PAWL_GROUPS=trust"}})
	require.NoError(t,
		env.temporal.SignalWorkflow(s.Ctx, id(c), "", run.SignalWake, run.Wake{Reason: "its timer would take a while"}))
	s.awaitRun(id(c), enums.WORKFLOW_EXECUTION_STATUS_FAILED)
	assert.Equal(t, "the group onboarding is off, so nothing is done",
		s.describe(id(c)).step("Read Cluster "+c.Name).LastError)
	requireReason(t, s, c, "WaitingForTenant")
}
