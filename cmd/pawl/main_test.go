package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/failure/v1"
	"go.temporal.io/api/workflow/v1"
	"golang.org/x/text/encoding/unicode"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
)

// pawl runs a command line with no cluster configured, and returns its exit code and all that it printed.
func pawl(t *testing.T, args ...string) (int, string) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var out strings.Builder
	return execute(t.Context(), append([]string{"pawl"}, args...), &out, &out), out.String()
}

func TestWrongCommandLinesSayWhatIsWrong(t *testing.T) {
	for line, says := range map[string]string{
		"descibe":                             "Did you mean this?",
		"completion bsh":                      "unknown command",
		"describe cluster/a --context absent": "read the kubeconfig",
		"describe":                            "name one object as KIND/NAME",
		"describe c-prod":                     "write KIND/NAME",
		"describe cluster/a cluster/b":        "name one object",
		"describe cluster/a --run 12":         "a whole run ID",
		"cancel pod/x":                        `unknown kind "pod"`,
		"history cluster/a --limit -1":        "--limit cannot be negative",
		"runs -o xml":                         "use one of json, yaml, wide",
		"runs --status broken":                "use one of cancelled, completed",
		"runs --tenant x'OR'1":                "cannot be the name of a Tenant",
		"runs --since 7d":                     "use a duration in h, m or s",
		"runs --temporal-address http://x":    "write HOST:PORT",
		"replay -f x.json":                    "go with --verify",
		"replay --verify -f absent.json":      "no such file",
		"replay --verify -f main.go":          "main.go is not a history",
		"confirm --held --selector= --yes":    "--selector is empty",
		"release --held --namespace= --yes":   "--namespace is empty",
		"cancel --all --namespace= --yes":     "--namespace is empty",
		"release --held clusters -n a --server=http://127.0.0.1:0": "leave out -n",
		"release namespace/a --server=http://127.0.0.1:0":          "is no object",
		"rotate cluster/a --secret a/b":                            "--secret takes no object",
		"rotate cluster/a --adopted":                               "--adopted goes with --secret",
		"rotate --secret=":                                         "--secret is empty",
		"run --resync 1ms":                                         "use at least 1s",
		"install --retention 1h":                                   "at least 24h",
		"run --vault-mount ../sys":                                 "name the path of a KV version 2 engine",
		"run --groups matrix,bundles":                              `"bundles" is no group`,
		"install --system-namespace A_B":                           "cannot be a namespace",
	} {
		code, output := pawl(t, strings.Fields(line)...)
		assert.Equal(t, exitUsage, code, line)
		assert.Contains(t, output, says, line)
	}
}

func TestWrongSettingNamesItsVariable(t *testing.T) {
	t.Setenv("PAWL_RESYNC", "daily")
	code, output := pawl(t, "run")
	assert.Equal(t, exitUsage, code)
	assert.Contains(t, output, `PAWL_RESYNC is "daily"`)

	code, output = pawl(t, "run", "--resync=1h")
	assert.Equal(t, exitError, code, "the flag wins")
	assert.Contains(t, output, "no Kubernetes cluster is configured: set KUBECONFIG")
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range newRootCommand(&globals{}).Commands() {
		assert.Contains(t, cmd.Example, "pawl "+cmd.Name())
	}
}

func TestVerifyTellsAHistoryThatNoLongerFits(t *testing.T) {
	recorded, err := os.ReadFile("../../workflows/testdata/histories/001/cluster-created.json")
	require.NoError(t, err)
	verify := func(content []byte) (int, string) {
		file := filepath.Join(t.TempDir(), "history.json")
		require.NoError(t, os.WriteFile(file, content, 0o600))
		return pawl(t, "replay", "--verify", "-f", file)
	}
	inUTF16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(recorded)
	require.NoError(t, err)
	for _, content := range [][]byte{recorded, append([]byte("\uFEFF"), recorded...), inUTF16} {
		code, output := verify(content)
		assert.Zero(t, code)
		assert.Contains(t, output, "1 of 1 histories replay")
	}

	code, output := verify(bytes.ReplaceAll(recorded, []byte("EnsureRepo"), []byte("AnotherStep")))
	assert.Equal(t, exitNo, code)
	assert.Contains(t, output, "nondeterministic")
}

func TestTheLinkOpensOnWhatBlocksTheRun(t *testing.T) {
	now := time.Now()
	const history, checklist, pending = "history?sort=ascending", "user-metadata", "pending-activities"
	slow := run.Step{State: run.StepRunning, ActivityID: "1.1", Started: now.Add(-time.Minute)}
	quick := run.Step{State: run.StepRunning, ActivityID: "1.1", Started: now}
	retrying := run.Step{State: run.StepRetrying, LastError: "down"}
	recovered := run.Step{State: run.StepDone, LastError: "down"}
	slowAgain := slow
	slowAgain.LastError = "down"
	failing := []*workflow.PendingActivityInfo{
		{ActivityId: "1.1", Attempt: 2, LastFailure: &failure.Failure{Message: "down"}},
	}
	for name, c := range map[string]struct {
		run     describedRun
		steps   []run.Step
		pending []*workflow.PendingActivityInfo
		tab     string
	}{
		"it backs off":                  {steps: []run.Step{retrying}, tab: checklist},
		"it waits":                      {steps: []run.Step{{State: run.StepWaiting, Note: "no Tenant"}}, tab: checklist},
		"a step is only slow":           {steps: []run.Step{slow}, tab: checklist},
		"only Temporal has the error":   {steps: []run.Step{recovered, slow}, pending: failing, tab: pending},
		"the retries are about to end":  {steps: []run.Step{quick}, pending: failing, tab: checklist},
		"an earlier pass had the error": {steps: []run.Step{slowAgain}, pending: failing, tab: checklist},
		"it has failed":                 {run: describedRun{runSummary: runSummary{Closed: now}}, steps: []run.Step{retrying}, tab: history},
		"no worker answers":             {run: describedRun{Incomplete: "no worker"}, tab: history},
	} {
		for _, step := range c.steps {
			c.run.Steps = append(c.run.Steps, describeStep(step, c.pending, now))
		}
		assert.Equal(t, c.tab, c.run.tab(c.steps), name)
	}
}

func TestDescription(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	temporal := temporalClient{address: "localhost:7233", namespace: "default"}
	d := description{
		Ref:     object.Cluster.Ref("", "c"),
		Exists:  true,
		Ready:   "False",
		Reason:  "GitHostUnavailable",
		Message: "Create repo org/c: down",
		Run: &describedRun{
			runSummary: runSummary{
				Status:  "Running",
				Reason:  "it is new",
				Started: now.Add(-5 * time.Minute),
				Seconds: 300,
			},
			URL:      temporal.link("", runSummary{WorkflowID: "cluster/c", RunID: "id"}, checklistTab),
			NextPass: now.Add(20 * time.Second),
			Steps: []describedStep{
				{
					Summary:  "Sync the ServiceAccount",
					State:    run.StepDone,
					Seconds:  0.012,
					Attempts: 1,
					Changes:  []string{"created ServiceAccount ns/c"},
				},
				{Summary: "Create repo org/c", State: run.StepRetrying, Seconds: 1.26, Attempts: 9, LastError: "down"},
				{Summary: "Store the token in Vault", State: run.StepSkipped, Note: "no Vault is configured"},
			},
		},
	}
	assert.Equal(t, `Object:        cluster/c
Ready:         False (GitHostUnavailable)
Message:       Create repo org/c: down
Run:           Running, started 5m ago because it is new (5m)
Next pass:     in 20.0s, or as soon as something changes
Temporal UI:   http://localhost:8233/namespaces/default/workflows/cluster%2Fc/id/user-metadata

STATE        DURATION  ATTEMPTS  STEP
Done         12ms      1         Sync the ServiceAccount
                                   created ServiceAccount ns/c
Retrying     1.3s      9         Create repo org/c
                                   last error: down
Skipped      -         -         Store the token in Vault
                                   no Vault is configured
`, d.text(now))
}
