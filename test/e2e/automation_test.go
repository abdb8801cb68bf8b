package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/fakes/rest"
	"pawl.dev/pawl/test/faults"
)

func TestAutomationFollowsWhatItReadsAndUndoesInReverse(t *testing.T) {
	w := newWorkshop(parallel(t))
	subject, run := w.subject("a", "one")
	const last = `
- name: last
  after: [note]
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: last, finalizers: [example.com/hold]}, data: {text: "${steps.beat.outputs.unit}"}}`
	w.automate(heartbeatStep, noteStep, last)
	w.awaitReady(run, w.automation)
	w.awaitText("last", "minutes")
	assert.Equal(t, "one", w.api.Snapshot()["a"]["description"])
	assert.Equal(t, &v1alpha1.AutomationRunCounts{Total: 1, Done: 1}, w.automation.Status.Runs)
	assert.Regexp(t, `Done +beat\n +`+w.home+` /heartbeats/a\n`, w.must("pawl", "describe", "cm/a", "-n", w.home))

	// What it does not read starts no run, and a replay writes nothing.
	settled := w.awaitRun("automationrun/"+run.Name, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	w.Patch(subject, `{"metadata": {"labels": {"unread": "x"}}, "data": {"unread": "x"}}`)
	w.Patch(w.configMap("a-note"), `{"data": {"theirs": "x"}}`)
	w.letTriggerCatchUp()
	assert.Equal(t, settled, w.latestRun("automationrun/"+run.Name).GetExecution().GetRunId())
	requests, version := len(
		w.proxy.Writes(),
	), w.must("kubectl", "get", "cm/a-note", "-n", w.home, "-o=jsonpath={.metadata.resourceVersion}")
	w.must("pawl", "replay", "automationrun/"+run.Name)
	assert.Len(t, w.proxy.Writes(), requests)
	assert.Equal(t, version,
		w.must("kubectl", "get", "cm/a-note", "-n", w.home, "-o=jsonpath={.metadata.resourceVersion}"))

	const text = "two: {a: b}\n${object}\"'"
	w.Patch(subject, `{"data": {"text": %q}}`, text)
	w.awaitText("a-note", text)
	w.Patch(w.configMap("a-note"), `{"data": {"text": "drift"}}`)
	w.awaitText("a-note", text)
	w.Delete(w.configMap("a-note"))
	w.awaitText("a-note", text)

	// Neither a new name for a step nor a new look for the same thing makes anything anew.
	note := w.configMap("a-note")
	require.True(t, w.Exists(note))
	renamed := []string{
		strings.Replace(heartbeatStep, "select: reply.data", "select: reply.data, query: {v: '2'}", 1),
		strings.Replace(noteStep, "name: note", "name: memo", 1),
	}
	w.automate(append(renamed, strings.Replace(last, "[note]", "[memo]", 1))...)
	w.awaitReady(w.automation, run)
	assert.Equal(t, string(note.UID),
		w.must("kubectl", "get", "cm/a-note", "-n", w.home, "-o=jsonpath={.metadata.uid}"))
	assert.Len(t, run.Status.Made, 3)
	assert.Equal(t, 1, strings.Count(fmt.Sprint(w.proxy.Writes()), "POST"))
	assert.NotContains(t, fmt.Sprint(w.proxy.Writes()), "DELETE")

	// What came before the last thing stays until that is gone.
	w.Patch(subject, `{"metadata": {"labels": {"subject": null}}}`)
	w.await(run, "WaitingForDeletion")
	assert.True(t, w.Exists(note))
	assert.Len(t, w.api.Snapshot(), 1)
	w.Patch(w.configMap("last"), `{"metadata": {"finalizers": null}}`)
	w.awaitGone(run)
	assert.False(t, w.Exists(note))
	assert.Empty(t, w.api.Snapshot())
	w.requireNoTrace(run.Name)
}

func TestAutomationUndoesStepsThatGoAndThingsThatMove(t *testing.T) {
	w := newWorkshop(parallel(t))
	subject, run := w.subject("a", "first")
	const named = `
- name: named
  when: object.data.text != 'none'
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${object.data.text}"}, data: {text: here}}
- name: kept
  onDelete: Retain
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {text: here}}
- name: password
  vaultSecret: {path: HOME/password, generate: [password]}`
	w.automate(named, heartbeatStep)
	w.awaitReady(run)
	w.Patch(subject, `{"data": {"text": "second"}}`)
	w.awaitGone(w.configMap("first"))
	assert.True(t, w.Exists(w.configMap("second")))
	w.Patch(subject, `{"data": {"text": "none"}}`)
	w.awaitGone(w.configMap("second"))

	w.automate(named)
	w.eventually(func(t *assert.CollectT) { require.Empty(t, w.api.Snapshot()) })

	// An expression that fails is no loss of match.
	w.apply(automationOf(
		`for: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {subject: HOME}}, when: "object.data.text != ''"}`,
		named,
		heartbeatStep,
	))
	w.awaitReady(w.automation)
	w.Patch(subject, `{"data": null}`)
	assert.Contains(t, w.await(run, "ExpressionFailed"), "spec.for.when: no such key: data")
	w.awaitMessage(w.automation, "RunsFailing", run.Name)
	assert.Len(t, w.api.Snapshot(), 1)

	w.deleteAndWait(w.automation)
	assert.Empty(t, w.api.Snapshot())
	assert.True(t, w.Exists(w.configMap("kept")))
	assert.Equal(t, 1, w.Stored(w.home+"/password").VersionMetadata.Version)
	w.requireNoTrace(w.home)
}

func TestAutomationTouchesOnlyWhatIsItsOwnAndAllowed(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.Create(w.configMap("a-note"))
	w.api.Tamper(func() { w.api.Objects["a"] = rest.Object{"name": "a", "intervalUnit": "days"} })
	subject, run := w.subject("a", "one")
	const elsewhere = `
- name: elsewhere
  retry: {attempts: 2, interval: 10ms}
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: HOME, namespace: default}}`
	w.automate(heartbeatStep, noteStep, elsewhere)
	message := w.await(run, "Conflict")
	assert.Contains(t, message, "Set spec.steps[beat].creationPolicy to Adopt")
	assert.Contains(t, message, "Set spec.steps[note].creationPolicy to Adopt")
	assert.Contains(t, message, "system:serviceaccount:pawl-system:"+w.home+" may not read ConfigMap default/"+w.home)
	assert.Contains(t, message, "the last of 2 attempts")
	assert.Empty(t, w.proxy.Writes())

	w.automate(heartbeatStep+adopts, noteStep+adopts)
	w.awaitText("a-note", "one")
	w.awaitReady(w.automation)
	w.Delete(subject)
	w.awaitGone(run)
	assert.True(t, w.Exists(w.configMap("a-note")), "what was adopted is retained")
	assert.Equal(t, "one", w.api.Snapshot()["a"]["description"])
}

func TestAutomationHTTPStaysAtItsConnection(t *testing.T) {
	w := newWorkshop(parallel(t))
	bystander := faults.NewProxy(t, w.api.URL)
	subject, run := w.subject("a", "../../admin")
	w.automate(`
- name: look
  http:
    connectionRef: {name: HOME}
    look: {path: "/heartbeats/${object.data.text}"}`)
	assert.Contains(t, w.await(run, "ExpressionFailed"), "spec.steps[look].http.look.path")
	assert.Empty(t, w.proxy.Requests())

	w.proxy.Always(http.MethodGet, "/moved",
		faults.Answer(http.StatusFound, "", "Location", bystander.URL+"/v2/heartbeats/x"))
	w.proxy.Always(http.MethodGet, "/large", faults.Answer(http.StatusOK, strings.Repeat("x", 1<<20+1)))
	w.proxy.Always(http.MethodGet, "/echo", faults.Answer(http.StatusBadRequest, "bad key "+w.api.Key))
	for text, reason := range map[string]string{"moved": "APIRedirected", "large": "TooLarge", "echo": "APIRefused", "a/b?c#d": "WaitingForObject"} {
		w.Patch(subject, `{"data": {"text": %q}}`, text)
		assert.NotContains(t, w.await(run, reason), w.api.Key)
	}
	assert.Contains(t, w.proxy.Requests(), "GET /v2/heartbeats/a/b?c#d", "it is all one segment")
	assert.Empty(t, bystander.Requests())
}

func TestBadAutomationIsRefusedWithItsPlaceAndTheLastGoodOneStays(t *testing.T) {
	w := newWorkshop(parallel(t))
	subject, run := w.subject("a", "one")
	w.automate(noteStep)
	w.awaitReady(run, w.automation)
	for _, bad := range []struct{ reason, message, manifest string }{
		{"InvalidSpec", `spec.steps[note].apply.data.text: object has no field "dtaa"`, automationOf(forSubjects, strings.Replace(noteStep, "object.data", "object.dtaa", 1))},
		{"InvalidSpec", "note needs note", automationOf(forSubjects, noteStep+"\n  after: [note]")},
		{"WaitingForKind", "spec.for: Kubernetes does not serve the kind Configmap", automationOf(strings.Replace(forSubjects, "ConfigMap", "Configmap", 1), noteStep)},
		{"InvalidSpec", "that is Pawl's own", automationOf(forSubjects, "\n- {name: own, activity: {name: ReleaseObject, taskQueue: pawl}}")},
	} {
		w.apply(bad.manifest)
		w.awaitMessage(w.automation, bad.reason, bad.message)
	}
	w.Patch(subject, `{"data": {"text": "two"}}`)
	w.awaitText("a-note", "two")
	w.subject("b", "new")
	w.awaitText("b-note", "new")

	w.Patch(subject, `{"data": {"text": %q}}`, strings.Repeat("x", 300<<10))
	w.awaitMessage(run, "TooLarge", "spec.steps[note].apply: its expressions give more than the limit of 256 KiB")
	w.Patch(subject, `{"data": {"text": %q}}`, strings.Repeat("x", 600<<10))
	w.awaitMessage(run, "TooLarge", "is over the limit of 512 KiB")

	var many []string
	for i := range 31 {
		many = append(many, fmt.Sprintf("\n- {name: s%d, wait: {duration: 1s}}", i))
	}
	for complaint, steps := range map[string][]string{"at most 30 items": many, "set exactly one of": {noteStep + "\n  approval: {}"}, "must be a time such as": {noteStep + "\n  timeout: soon"}} {
		assert.Contains(t,
			w.command(w.filled(automationOf(forSubjects, steps...)), "kubectl", "apply", "-f", "-").stderr, complaint)
	}
}

func TestEditOfAutomationRollsOutAFewAtATimeAndPauses(t *testing.T) {
	w := newWorkshop(parallel(t))
	var runs []*v1alpha1.AutomationRun
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		_, run := w.subject(name, "one")
		runs = append(runs, run)
	}
	const head = forSubjects + "\nrollout: {maxInFlight: 2}"
	w.apply(automationOf(head, noteStep))
	w.awaitReady(w.automation)
	good := w.automation.Status.Revision

	w.proxy.Always(http.MethodPost, "/heartbeats", faults.Answer(http.StatusBadRequest, "no"))
	w.apply(automationOf(head, noteStep, heartbeatStep))
	assert.Contains(t, w.await(w.automation, "RolloutPaused"), "after 2 of 5 objects")
	spared := slices.DeleteFunc(slices.Clone(runs),
		func(run *v1alpha1.AutomationRun) bool { return !w.Exists(run) || run.Spec.Revision != good })
	require.Len(t, spared, 3)

	// Those that it has not reached go on with the revision that they have.
	name := spared[0].Spec.Object.Name
	w.Patch(w.configMap(name), `{"data": {"text": "two"}}`)
	w.awaitText(name+"-note", "two")
	assert.NotContains(t, w.proxy.Requests(), "GET /v2/heartbeats/"+name)

	w.proxy.Heal()
	w.apply(automationOf(head, noteStep, strings.Replace(heartbeatStep, "interval: 10", "interval: 5", 1)))
	w.awaitReady(w.automation)
	assert.Len(t, w.api.Snapshot(), 5)
	assert.Equal(t, 1,
		strings.Count(w.must("kubectl", "get", "secrets", "-n", namespace, "-o", "name"),
			"pawl-automation."+w.home+"."))
}

func TestKindThatIsNoLongerServedIsNoDeletion(t *testing.T) {
	w := newWorkshop(parallel(t))
	group := w.home + ".example.com"
	const gadget = "{apiVersion: HOME.example.com/v1, kind: Gadget, metadata: {name: a, namespace: HOME}, data: {text: one}}"
	w.apply(automationOf("for: {apiVersion: HOME.example.com/v1, kind: Gadget}", heartbeatStep))
	w.await(w.automation, "WaitingForKind")
	w.installKind(group, "v1", "Gadget", "gadgets")
	w.apply(gadget)
	run := runOf(w.home, v1alpha1.MatchedObject{Group: group, Kind: "Gadget", Namespace: w.home, Name: "a"})
	w.awaitReady(run)

	w.must("kubectl", "delete", "crd", "gadgets."+group)
	w.tryPawl("replay", "automationrun/"+run.Name, "--timeout=1ms")
	w.await(run, "WaitingForKind")
	w.installKind(group, "v1", "Gadget", "gadgets")
	w.awaitMessage(run, "ObjectMissing", "went with its CRD")
	assert.Len(t, w.api.Snapshot(), 1)

	w.apply(gadget)
	w.awaitReady(run)
	w.must("kubectl", "delete", "gadgets."+group, "a", "-n", w.home)
	w.awaitGone(run)
	assert.Equal(t, []string{"POST /v2/heartbeats", "PATCH /v2/heartbeats/a", "DELETE /v2/heartbeats/a"},
		w.proxy.Writes())
}

// installKind stands in for another project's CRD. Its objects may hold anything.
func (s *scene) installKind(group, version, kind, plural string) {
	s.Helper()
	o := s.command(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  names: {kind: %[3]s, plural: %[4]s}
  scope: Namespaced
  versions:
  - {name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, group, version, kind, plural),
		"kubectl", "apply", "-f", "-")
	require.Zero(s, o.code, o.stderr)
	s.eventually(func(t *assert.CollectT) {
		require.Zero(t, s.command("", "kubectl", "get", plural+"."+group).code)
	})
}
