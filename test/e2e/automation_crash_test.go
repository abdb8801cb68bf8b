package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/automations"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

// everyWrite has one step of each type that writes to an outside system, in a row. GIT names the Secret of the git host.
const everyWrite = heartbeatStep + `
- name: password
  after: [beat]
  onDelete: Delete
  vaultSecret: {path: "HOME/${object.metadata.name}", generate: [password], data: {text: "text ${object.data.text}"}}
- name: repo
  after: [password]
  onDelete: Delete
  gitRepo: {apiSecretRef: {name: GIT}, path: catalogs, repoName: "HOME-${object.metadata.name}"}
- name: file
  gitFile: {apiSecretRef: {name: GIT}, repo: "${steps.repo.repo}", path: docs/note.txt, content: "${object.data.text}\n"}
- name: login
  after: [file]
  apply: {apiVersion: v1, kind: Secret, metadata: {name: "${object.metadata.name}-login"}, stringData: {password: "${steps.password.secrets.password}"}}` + noteStep + `
  after: [login]`

func TestAutomationKilledAfterEachWriteMakesNothingTwiceAndLeavesNothing(t *testing.T) {
	w := newWorkshop(alone(t))
	gitProxy, vaultProxy := faults.NewProxy(t, env.GiteaURL()), faults.NewProxy(t, env.VaultURL())
	pawl := stack.PawlProcess{Env: []string{"VAULT_ADDR=" + vaultProxy.URL}}
	w.restartPawl(pawl)
	// The write has landed, and Pawl dies before it hears of that.
	type write struct {
		proxy        *faults.Proxy
		method, path string
	}
	crash := func() {
		require.NoError(t, env.Kill(stack.Pawl))
		require.NoError(t, env.StartPawl(w.Ctx, configured(pawl)))
	}
	killAfterEach := func(start func(), writes ...write) {
		var gates []*faults.Gate
		for _, write := range writes {
			gates = append(gates, faults.NewGate(t))
			write.proxy.Once(write.method, write.path, gates[len(gates)-1].After)
		}
		start()
		for _, gate := range gates {
			gate.AwaitRequest()
			crash()
		}
	}
	subject, run := w.subject("a", "one")
	steps := strings.ReplaceAll(everyWrite, "GIT", w.Credentials("proxy", map[string]string{"endpoint": gitProxy.URL}))
	webhook, applying := faults.HoldWrites(t, w.home,
		&metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.home}})
	webhook.Webhooks[0].ObjectSelector = &metav1.LabelSelector{
		MatchLabels: map[string]string{v1alpha1.LabelManaged: object.ManagedAsApplied},
	}
	w.Create(webhook)
	defer w.Delete(webhook)
	var calls atomic.Int32
	calling := faults.NewGate(t)
	defer w.serveActivity(func(automations.CallRequest) (any, error) {
		calling.Before(nil, func(http.ResponseWriter) { calls.Add(1) })
		return nil, nil
	})()

	killAfterEach(func() {
		w.automate(steps, "\n- {name: own, after: [note], activity: {name: Own, undo: Own, taskQueue: HOME}}")
	},
		write{
			w.proxy,
			http.MethodPost,
			"/heartbeats",
		},
		write{vaultProxy, http.MethodPut, w.home}, write{gitProxy, http.MethodPost, "/orgs/"},
		write{gitProxy, http.MethodPost, "/contents"})
	for _, gate := range []*faults.Gate{applying, calling} {
		gate.AwaitRequest()
		crash()
		gate.Open()
	}
	w.awaitReady(run)
	assert.EqualValues(t, 1, calls.Load())
	stored := w.Stored(w.home + "/a")
	assert.Equal(t, 1, stored.VersionMetadata.Version)
	assert.Equal(t, stored.Data["password"],
		w.must("kubectl", "get", "secret/a-login", "-n", w.home, "-o", "go-template={{.data.password | base64decode}}"))
	assert.Equal(t, 1, strings.Count(fmt.Sprint(w.proxy.Writes()), "POST"))
	assert.Equal(t, 2, strings.Count(fmt.Sprint(gitProxy.Writes()), "POST"), "one repo and one commit")

	// The object goes while Pawl is down.
	w.Patch(w.configMap("a-note"), `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	require.NoError(t, env.Kill(stack.Pawl))
	w.Delete(subject)
	require.NoError(t, env.StartPawl(w.Ctx, configured(pawl)))
	w.await(run, "WaitingForDeletion")
	crash()
	killAfterEach(func() { w.Patch(w.configMap("a-note"), `{"metadata": {"finalizers": null}}`) },
		write{
			gitProxy,
			http.MethodPost,
			"/contents",
		},
		write{gitProxy, http.MethodDelete, "/repos/"}, write{vaultProxy, http.MethodDelete, w.home},
		write{w.proxy, http.MethodDelete, "/heartbeats"})
	w.awaitGone(run)
	assert.EqualValues(t, 2, calls.Load())
	assert.Empty(t, w.api.Snapshot())
	assert.Nil(t, w.Repo(w.home+"-a"))
	assert.Nil(t, w.Stored(w.home+"/a"))
	assert.Empty(t,
		w.must("kubectl", "get", "secrets,configmaps", "-n", w.home, "-l", "pawl.dev/managed-as", "-o", "name"))
	w.requireNoTrace(run.Name)
}

func TestAutomationDoesExactlyWhatItsPlanSays(t *testing.T) {
	w := newWorkshop(parallel(t))
	subject, run := w.subject("a", "one")
	steps := strings.ReplaceAll(everyWrite, "GIT", stack.GiteaSecret)
	planned := func(manifest string, args ...string) (changes []string) {
		writes := len(w.proxy.Writes())
		o := w.command(w.filled(manifest), "pawl", append([]string{"plan", "-o", "json"}, args...)...)
		var p plan.Plan
		require.NoError(t, json.Unmarshal([]byte(o.stdout), &p), o.stderr)
		for _, section := range p.Sections {
			for _, s := range section.Steps {
				for _, c := range s.Changes {
					if section.Object.Name == run.Name {
						changes = append(changes,
							step.Change{Action: c.Action, What: c.What, Detail: c.Detail}.String())
					}
				}
			}
		}
		require.Equal(t, min(len(changes), 1), o.code, o.stdout)
		require.Len(t, w.proxy.Writes(), writes)
		return changes
	}
	happens := func(changes []string, count int) {
		require.Len(t, changes, count)
		w.eventually(func(t *assert.CollectT) {
			requireReason(t, w.scene, run, "Succeeded")
			require.ElementsMatch(t, changes, run.Status.LastRun.Changes)
		})
		w.awaitReady(w.automation)
		assert.Empty(t, planned("", "automation/"+w.home))
	}

	changes := planned(automationOf(forSubjects, steps), "-f", "-")
	assert.Nil(t, w.Repo(w.home+"-a"))
	assert.Nil(t, w.Stored(w.home+"/a"))
	assert.False(t, w.Exists(w.configMap("a-note")))
	w.automate(steps)
	happens(changes, 6)
	env.secrets.Add(w.Stored(w.home + "/a").Data["password"].(string))

	const edited = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: HOME, labels: {subject: HOME}}, data: {text: two}}"
	shown := w.command(w.filled(edited), "pawl", "plan", "-f", "-").stdout
	assert.Regexp(t, `- +one\n.*\+ +two\n`, shown)
	assert.NoError(t, env.secrets.LeaksIn(map[string][]byte{"plan": []byte(shown)}))
	changes = planned(edited, "-f", "-")
	w.Patch(subject, `{"data": {"text": "two"}}`)
	happens(changes, 4)

	shorter := strings.TrimSuffix(steps, noteStep+"\n  after: [login]")
	changes = planned(automationOf(forSubjects, shorter), "-f", "-")
	w.automate(shorter)
	happens(changes, 1)

	changes = planned("", "--delete", "automation/"+w.home)
	require.Len(t, changes, 5)
	w.deleteAndWait(w.automation)
	// The event lacks the change of a step that a signal interrupted. The log has every one.
	assert.Subset(t, changes,
		strings.Split(strings.TrimPrefix(w.AwaitEvent(run, "Deleted").Message, "Torn down: "), ", "))
	log, err := os.ReadFile(env.LogFile(stack.Pawl))
	require.NoError(t, err)
	var logged []string
	for _, match := range regexp.MustCompile(`change="(.*)" object=automationrun/`+run.Name+` `).FindAllSubmatch(log, -1) {
		logged = append(logged, string(match[1]))
	}
	require.GreaterOrEqual(t, len(logged), len(changes))
	assert.Equal(t, changes, logged[len(logged)-len(changes):])
}
