package steps

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations/notify"
)

const (
	jobStep = `{name: migrate, apply: {apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {template: {spec: {
  restartPolicy: Never, containers: [{name: main, image: "app:${object.data.text}"}]}}}}}`
	completed = `"completionTime": "2026-01-01T00:01:00Z",
  "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]`
	failed = `"conditions": [{"type": "FailureTarget", "status": "True"},
  {"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded", "message": "it crashed"}]`
)

// endJob does the Job controller's part.
func (a *automated) endJob(status string) {
	a.kubectl("patch", "job", "migrate", "-n", a.Tenant, "--subresource=status", "--type=merge",
		"-p", `{"status": {"startTime": "2026-01-01T00:00:00Z", `+status+`}}`)
}

func (a *automated) job(path string) string {
	return a.kubectl("get", "job", "migrate", "-n", a.Tenant, "--ignore-not-found", "-o=jsonpath={"+path+"}")
}

func TestJobIsAwaitedAndReplacedOnceItHasEnded(t *testing.T) {
	a := newEditor(t)
	a.automate(jobStep)
	a.awaitMessage(a.run, "WaitingForObject", "/migrate has not completed")
	a.edit("text", "two")
	a.awaitMessage(a.run, "WaitingForObject", "is replaced once it has ended")
	assert.Equal(t, "app:one", a.job("..image"))
	a.endJob(completed)
	a.awaitMessage(a.run, "WaitingForObject", "has not completed")
	assert.Equal(t, "app:two", a.job("..image"))
	a.endJob(failed)
	a.awaitMessage(a.run, "JobFailed", "BackoffLimitExceeded: it crashed")
	a.edit("text", "three")
	a.await(a.run, "WaitingForObject")
	a.endJob(completed)
	a.awaitReady(a.run)
	a.requireSilence()
}

func TestJobIsStuckOnlyWhileNoPodOfItRuns(t *testing.T) {
	a := newEditor(t)
	const running, starting = `"active": 1, "ready": 1`, `"active": 1, "ready": 0`
	reported := func(message string) []notify.Trouble {
		a.awaitMessage(a.run, "WaitingForObject", message)
		return notify.TroublesOf(a.run, a.ref(a.run))
	}
	a.automate(jobStep)
	reported("has not completed")
	a.endJob(starting) // As with an image that cannot be pulled.
	troubles := reported("has not completed")
	require.Len(t, troubles, 1)
	assert.Equal(t, v1alpha1.EventStuck, troubles[0].Event)

	watched := a.run.Status.Watched
	a.endJob(running)
	assert.Empty(t, reported("has not completed"))
	assert.NotEqual(t, watched, a.run.Status.Watched, "the trigger would not see the pod start or stop")
	a.edit("text", "two")
	assert.Empty(t, reported("is replaced once it has ended"))

	t.Log("the moment between a pod's end and the Job's does not count from the start of the run")
	began := troubles[0].Since
	a.eventually(func(t *assert.CollectT) { require.Greater(t, time.Now().Unix(), began.Unix()) })
	a.endJob(starting)
	troubles = reported("is replaced once it has ended")
	require.Len(t, troubles, 1)
	assert.True(t, troubles[0].Since.After(began))
	assert.Equal(t, troubles, reported("is replaced once it has ended"))

	t.Log("a timeout ends the wait for a Job that runs")
	a.endJob(running)
	a.automate(strings.Replace(jobStep, "apply:", "timeout: 2h, apply:", 1))
	troubles = reported("is replaced once it has ended")
	require.Len(t, troubles, 1)
	assert.WithinDuration(t, time.Now().Add(2*time.Hour), troubles[0].Since, time.Hour)
}

func TestJobRunsOnceForEachValue(t *testing.T) {
	a := newEditor(t)
	once := strings.NewReplacer("apply:", "once: object.data.note, apply:", "spec: {template", "spec: {ttlSecondsAfterFinished: 0, template").
		Replace(jobStep)
	a.automate(once)
	a.await(a.run, "WaitingForObject")
	first := a.job(".metadata.uid")
	a.edit("text", "two")
	a.awaitMessage(a.run, "WaitingForObject", "has not completed")
	a.endJob(completed)
	a.awaitReady(a.run)
	a.automate(strings.Replace(once, "name: migrate", "name: renamed", 1))
	a.replay(false)
	a.awaitReady(a.run)
	assert.Equal(t, first, a.job(".metadata.uid"))
	a.requireSilence()

	a.edit("note", "second")
	a.await(a.run, "WaitingForObject")
	require.NotEqual(t, first, a.job(".metadata.uid"))
	a.endJob(failed)
	a.await(a.run, "JobFailed")
	a.kubectl("delete", "job", "migrate", "-n", a.Tenant) // As its TTL would.
	a.awaitMessage(a.run, "JobVanished", "was not seen to complete")
	a.replay(false)
	a.await(a.run, "WaitingForObject")
	a.endJob(completed)
	a.awaitReady(a.run)
	a.kubectl("delete", "job", "migrate", "-n", a.Tenant)
	a.awaitReady(a.run)
	assert.Empty(t, a.job(".metadata.uid"), "a TTL starts nothing again")

	t.Log("another step with the same once is no rename")
	a.automate(strings.ReplaceAll(once, "migrate", "seed"))
	a.awaitMessage(a.run, "WaitingForObject", "/seed has not completed")
}

func TestImmutableFieldIsNamedAndFailWhenStalls(t *testing.T) {
	a := newEditor(t)
	a.automate(strings.Replace(jobStep, "apply:", `failWhen: "self.status.failed > 2", apply:`, 1))
	a.await(a.run, "WaitingForObject")
	a.endJob(`"failed": 3`)
	a.awaitMessage(a.run, "StepFailed", "/migrate has failed: it meets failWhen (self.status.failed > 2)")

	t.Log("a Job that was there first is never replaced")
	a.kubectl("create", "job", "theirs", "-n", a.Tenant, "--image=app:zero")
	a.automate(
		strings.NewReplacer("{name: migrate}", "{name: theirs}", "apply:", "creationPolicy: Adopt, apply:").
			Replace(jobStep),
	)
	message := a.await(a.run, "KubernetesRefused")
	assert.Contains(t, message, "spec.template: field is immutable")
	assert.Less(t, len(message), 400)
}

func TestFailureIsNotFrozenByOnce(t *testing.T) {
	a := newEditor(t)
	a.automate(
		`{name: extra, once: "1", failWhen: self.object == null, lookup: {apiVersion: v1, kind: ConfigMap, name: extra}}`,
	)
	a.await(a.run, "StepFailed")
	a.kubectl("create", "configmap", "extra", "-n", a.Tenant)
	a.awaitReady(a.run)
}
