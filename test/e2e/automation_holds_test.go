package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

const (
	// volumeStep needs the note. Its claim is never bound, so it goes as soon as it is deleted.
	volumeStep = `
- name: volume
  after: [note]
  apply:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: "${object.data.text}"}
    spec: {accessModes: [ReadWriteOnce], storageClassName: none, resources: {requests: {storage: 1Gi}}}`

	passwordStep = `
- name: password
  vaultSecret: {path: "HOME/${object.metadata.name}", generate: [password]}`
)

// uidOf returns "" for an object that is gone or being deleted.
func (s *scene) uidOf(args ...string) string {
	s.Helper()
	const uid = "-o=go-template={{if not .metadata.deletionTimestamp}}{{.metadata.uid}}{{end}}"
	return s.must("kubectl", append([]string{"get", "--ignore-not-found", uid}, args...)...)
}

func (w *workshop) volume(name string) string { return w.uidOf("pvc", name, "-n", w.home) }

// awaitNextRun waits until another run has taken the place of the one that was last read, and is Ready.
func (s *scene) awaitNextRun(run *v1alpha1.AutomationRun) {
	s.Helper()
	last := run.UID
	s.eventually(func(t *assert.CollectT) {
		*run = v1alpha1.AutomationRun{ObjectMeta: metav1.ObjectMeta{Name: run.Name}}
		requireReason(t, s, run, "Succeeded")
		require.NotEqual(t, last, run.UID)
	})
}

func TestUndoThatWouldDestroyDataIsHeldUntilConfirmed(t *testing.T) {
	w := newWorkshop(parallel(t))
	subject, run := w.subject("a", "one")
	w.automate(heartbeatStep, noteStep, volumeStep)
	w.awaitReady(run, w.automation)
	one := w.volume("one")

	// The step names another claim, and then the first again. A confirmation covers only what was held.
	w.Patch(subject, `{"data": {"text": "two"}}`)
	w.awaitMessage(run, "DeletionHeld", "PersistentVolumeClaim "+w.home+"/one")
	w.Patch(subject, `{"data": {"text": "one"}}`)
	w.awaitMessage(run, "DeletionHeld", "PersistentVolumeClaim "+w.home+"/two")
	w.must("pawl", "confirm", "automationrun/"+run.Name)
	w.awaitReady(run)
	assert.Equal(t, []string{one, ""}, []string{w.volume("one"), w.volume("two")})

	w.automate(heartbeatStep, noteStep)
	w.awaitMessage(w.automation, "RunsHeld", run.Name)
	assert.Equal(t, &v1alpha1.AutomationRunCounts{Total: 1, Held: 1}, w.automation.Status.Runs)
	w.automate(heartbeatStep, noteStep, volumeStep)
	w.awaitReady(w.automation, run)

	// A run that is deleted by hand undoes the rest, and hands the claim to the next.
	w.Delete(run)
	w.awaitNextRun(run)
	assert.Equal(t, one, w.volume("one"))
	assert.Contains(t, w.proxy.Writes(), "DELETE /v2/heartbeats/a")

	w.Patch(subject, `{"data": {"text": "two"}}`)
	w.await(run, "DeletionHeld")
	planned := w.tryPawl("plan", "--delete", "automation/"+w.home).stdout
	assert.Contains(t, planned, "deleting PersistentVolumeClaim "+w.home+"/one can destroy data")
	w.Delete(subject)
	w.awaitMessage(run, "DeletionHeld", "That also covers PersistentVolumeClaim")
	assert.Empty(t, w.api.Snapshot(), "what is no data goes at once")
	assert.True(t, w.Exists(w.configMap("a-note")), "unless the claim needs it")
	assert.Equal(t, one, w.volume("one"))
	w.must("pawl", "confirm", "automationrun/"+run.Name)
	w.awaitGone(run)
	assert.Empty(t, w.volume("one")+w.volume("two"))
	assert.False(t, w.Exists(w.configMap("a-note")))
}

func TestReplacingAnAutomationByForceLeavesAllAsBefore(t *testing.T) {
	w := newWorkshop(parallel(t))
	subject, run := w.subject("a", "one")
	w.automate(passwordStep, noteStep)
	w.awaitReady(run, w.automation)
	password := w.Stored(w.home + "/a").Data["password"]

	// A run with nothing to hold ends, and the next takes the password back from its archive.
	w.deleteAndWait(w.automation)
	planned := w.command(w.filled(automationOf(forSubjects, passwordStep, noteStep)), "pawl", "plan", "-f", "-")
	assert.Equal(t, 1, planned.code, planned.stdout)
	assert.NotContains(t, planned.stdout, "Vault secret")
	w.automate(passwordStep, noteStep, volumeStep)
	w.awaitNextRun(run)
	volume := w.volume("one")

	manifest := w.filled(automationOf(forSubjects, passwordStep, noteStep, volumeStep))
	replaced := w.command(manifest, "kubectl", "replace", "--force", "--timeout=2m", "-f", "-")
	require.Zero(t, replaced.code, replaced.stderr)
	w.awaitNextRun(run)
	w.awaitReady(w.automation)
	assert.Equal(t, volume, w.volume("one"))
	stored := w.Stored(w.home + "/a")
	assert.Equal(t, password, stored.Data["password"], "it has the same password")
	assert.Equal(t, 1, stored.VersionMetadata.Version)

	// Writing Delete ends a hold.
	w.Patch(subject, `{"metadata": {"labels": null}}`)
	w.await(run, "DeletionHeld")
	w.automate(passwordStep, noteStep, volumeStep+"\n  onDelete: Delete")
	w.awaitGone(run)
	assert.Empty(t, w.volume("one"))
}

func TestProtectionHoldsEveryUndoEvenAfterTheObjectIsDeleted(t *testing.T) {
	w := newWorkshop(parallel(t))
	subject, run := w.subject("a", "one")
	const protect = `{"metadata": {"annotations": {"pawl.dev/protected-delete": "%t"}}}`
	w.Patch(subject, protect, true)
	w.automate(heartbeatStep, noteStep)
	w.awaitReady(run, w.automation)
	w.automate(noteStep)
	w.await(run, "DeletionProtected")
	assert.Len(t, w.api.Snapshot(), 1)
	w.Patch(subject, protect, false)
	w.awaitReady(run)
	assert.Empty(t, w.api.Snapshot())

	w.Patch(subject, protect, true)
	w.must("pawl", "replay", "automationrun/"+run.Name)
	w.Delete(subject)
	w.awaitMessage(run, "DeletionProtected", "was deleted while protected")
	w.deleteAndWait(w.automation)
	assert.True(t, w.Exists(w.configMap("a-note")))
	w.must("pawl", "confirm", "automationrun/"+run.Name)
	w.awaitGone(run)
	assert.False(t, w.Exists(w.configMap("a-note")))
}

func TestRestoredAutomationGetsBackTheRunsThatTheLimitHeld(t *testing.T) {
	w := newWorkshop(withRoomForTwoTeardowns(t))
	w.automate(noteStep)
	var runs []*v1alpha1.AutomationRun
	for _, name := range []string{"a", "b", "c"} {
		_, run := w.subject(name, name)
		w.awaitReady(run)
		runs = append(runs, run)
	}
	w.Delete(w.automation)
	notes := func() []string {
		return strings.Fields(w.must("kubectl", "get", "configmaps", "-n", w.home, "-l", v1alpha1.LabelManaged,
			"-o=jsonpath={..metadata.uid}"))
	}
	w.eventually(func(t *assert.CollectT) {
		require.Equal(t, "TeardownHeld",
			w.must("kubectl", "get", "automationruns", "-l", v1alpha1.LabelAutomation+"="+w.home,
				`-o=jsonpath={..conditions[?(@.type=="Ready")].reason}`))
	})
	spared := notes()
	require.Len(t, spared, 1)

	w.must("pawl", "restore", "automation/"+w.home)
	for _, run := range runs {
		w.awaitNextRun(run)
	}
	assert.Contains(t, notes(), spared[0])
	w.must("kubectl", "annotate", "automation/"+w.home, "--overwrite", "pawl.dev/teardown=confirmed")
}
