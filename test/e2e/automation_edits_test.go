package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/fakes/rest"
	"pawl.dev/pawl/test/faults"
)

func TestAutomationNeverDeletesWhatItAdoptedOrRetained(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.Create(w.configMap("a-note"))
	subject, run := w.subject("a", "one")
	const labelsItself = `
- name: label
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${object.metadata.name}", labels: {seen: "yes"}}}`
	w.automate(noteStep+adopts, labelsItself+adopts)
	w.awaitReady(run, w.automation)
	first := run.UID
	w.must("pawl", "replay", "automationrun/"+run.Name)
	require.True(t, w.Exists(run) && w.Exists(subject))
	assert.Equal(t, first, run.UID, "an object that its own run has adopted goes on matching")
	assert.Equal(t, "yes", subject.Labels["seen"])

	// The next run finds its own mark on them.
	w.Delete(run)
	w.eventually(func(t *assert.CollectT) {
		requireReason(t, w.scene, run, "Succeeded")
		require.NotEqual(t, first, run.UID)
	})
	w.deleteAndWait(w.automation)
	require.True(t, w.Exists(w.configMap("a-note")) && w.Exists(subject))

	// Another may adopt what a run has left behind, and nothing that one still keeps.
	_, heir := w.subject("b", "two")
	w.Patch(subject, `{"metadata": {"labels": {"subject": null}}}`)
	w.automate(strings.Replace(noteStep, "${object.metadata.name}", "a", 1) + adopts)
	w.awaitReady(heir)
	w.awaitText("a-note", "two")
	_, rival := w.subject("c", "three")
	w.awaitMessage(rival, "Conflict", "belongs to automationrun/"+heir.Name)
}

func TestAutomationKnowsItsHTTPThingThroughEdits(t *testing.T) {
	w := newWorkshop(parallel(t))
	_, run := w.subject("a", "one")
	const password = "\n- {name: password, vaultSecret: {path: HOME/a, generate: [password]}}"
	withBody := func(more string) string {
		return strings.Replace(heartbeatStep, `body: {description: "${object.data.text}"`,
			`body: {description: "${object.data.text}"`+more, 1)
	}
	w.automate(password, withBody(`, owner: "${steps.password.secrets.password}"`))
	w.awaitReady(run, w.automation)
	secret := w.api.Snapshot()["a"]["owner"].(string)

	// The API still has the secret when the field gets a plain value, or leaves the body.
	for _, more := range []string{", owner: nobody", ""} {
		shown := w.command(
			w.filled(automationOf(forSubjects, password, withBody(more))),
			"pawl",
			"plan",
			"-f",
			"-",
		).stdout
		assert.Regexp(t, `- +owner: \(hidden\)`, shown)
		assert.NotContains(t, shown, secret)
	}
	updates := strings.Count(fmt.Sprint(w.proxy.Writes()), "PATCH")
	w.automate(heartbeatStep)
	w.awaitReady(w.automation, run)
	assert.Equal(t, updates+1, strings.Count(fmt.Sprint(w.proxy.Writes()), "PATCH"),
		"a body that has lost a field is sent")

	// Under other paths it may be the same thing, and here it is.
	moved := strings.ReplaceAll(heartbeatStep, `path: "/heartbeats/`, `query: {v: "3"}, path: "/heartbeats/`)
	w.automate(moved)
	w.await(run, "Conflict")
	w.automate(moved + adopts + "\n  onDelete: Delete")
	w.awaitReady(w.automation, run)
	w.automate(moved)
	w.awaitReady(w.automation, run)
	assert.NotContains(t, fmt.Sprint(w.proxy.Writes()), "DELETE")

	// At another URL, the same name is a stranger's.
	elsewhere := faults.NewProxy(t, w.api.URL)
	connection := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: w.home}}
	w.Patch(connection, `{"stringData": {"url": "%s/v2/"}}`, elsewhere.URL)
	w.awaitMessage(run, "ConnectionPinned", "set spec.steps[beat].creationPolicy to Adopt")
	assert.Empty(t, elsewhere.Requests())
}

func TestAutomationTellsThingsApartByTheBodyOfTheirDelete(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.api.Tamper(func() { w.api.Objects["theirs"] = rest.Object{"name": "theirs"} })
	subject, run := w.subject("a", "ours")
	w.automate(`
- name: beat
  onDelete: Retain
  http:
    connectionRef: {name: HOME}
    look: {path: "/heartbeats/${object.data.text}", select: reply.data}
    create: {path: /heartbeats, body: {name: "${object.data.text}", interval: 1, intervalUnit: days}}
    delete: {method: POST, path: /delete, body: {name: "${found.name}"}}`)
	w.awaitReady(run)
	w.Patch(subject, `{"data": {"text": "theirs"}}`)
	w.awaitMessage(run, "Conflict", "/heartbeats/theirs exists and is not ours")
}

func TestRunThatAnEditHasNotReachedLosesNothingToIt(t *testing.T) {
	w := newWorkshop(parallel(t))
	_, first := w.subject("a", "one")
	last, lastRun := w.subject("b", "one")
	const paced, held = "\nrollout: {maxInFlight: 1}", "\n- {name: held, wait: {apiVersion: v1, kind: ConfigMap, name: go}}"
	matching := func(texts string) string {
		return `for: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {subject: HOME}}, when: "object.data.text in [` + texts + `]"}` + paced
	}
	w.apply(automationOf(matching("'one'"), noteStep))
	w.awaitReady(first, lastRun, w.automation)
	uid := lastRun.UID

	w.apply(automationOf(matching("'one', 'two'"), noteStep+"\n  onDelete: Retain", held))
	w.awaitMessage(w.automation, "RollingOut", "automationrun/"+first.Name+" holds a place while it waits")
	w.Patch(last, `{"data": {"text": "two"}}`)
	w.awaitMessage(lastRun, "WaitingForObject", "an edit that may match it is on its way")

	w.apply(automationOf(matching("'one', 'two'"), heartbeatStep))
	w.awaitReady(w.automation, lastRun)
	assert.Equal(t, uid, lastRun.UID)
	assert.True(t, w.Exists(w.configMap("b-note")), "it never saw the Retain")

	// A wider spec.for brings its objects in at the same pace, and stops at a failure.
	for _, name := range []string{"c", "d", "e"} {
		w.subject(name, "three")
	}
	w.proxy.Always(http.MethodPost, "/heartbeats", faults.Answer(http.StatusBadRequest, "no"))
	w.apply(automationOf(matching("'one', 'two', 'three'"), heartbeatStep))
	w.awaitMessage(w.automation, "RolloutPaused", "after 3 of 5 objects")
	assert.Equal(t, &v1alpha1.AutomationRunCounts{Total: 3, Done: 2, Failing: 1}, w.automation.Status.Runs)
}

func TestPlanNamesAMissingRightThatAnEarlierStepMightBring(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.subject("a", "one")
	shown := w.command(w.filled(automationOf(forSubjects, noteStep, `
- name: elsewhere
  after: [note]
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: HOME, namespace: default}}`)), "pawl", "plan", "-f", "-")
	assert.Contains(t, shown.stdout, "create ConfigMap default/"+w.home)
	assert.Regexp(t, `may fail, unless an earlier step fixes this: \S+ may not read ConfigMap default/`, shown.stdout)
}

func TestApprovalIsAskedForStepsThatNeedWhatAnEarlierOneBrings(t *testing.T) {
	w := newWorkshop(parallel(t))
	_, run := w.subject("a", "one")
	w.must("kubectl", "create", "rolebinding", w.home, "-n", namespace, "--clusterrole=edit",
		"--serviceaccount="+namespace+":"+w.home)
	w.automate(`
- {name: signoff, approval: {}}
- name: connection
  after: [signoff]
  apply: {apiVersion: v1, kind: Secret, metadata: {name: later-HOME, namespace: pawl-system}, stringData: {url: "`+w.proxy.URL+`/v2"}}`,
		strings.Replace(heartbeatStep, "{name: HOME}", "{name: later-HOME}", 1)+"\n  after: [connection]")
	w.awaitRequest(run, "create what step beat (http) keeps")

	// It does not take what it has only planned for drift.
	planned := slices.DeleteFunc(run.Status.Watched,
		func(watched v1alpha1.WatchedObject) bool { return watched.Name != "later-"+w.home })
	require.NotEmpty(t, planned)
	for _, watched := range planned {
		assert.Empty(t, watched.Digest)
	}
}
