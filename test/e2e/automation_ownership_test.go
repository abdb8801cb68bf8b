package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

// fileStep writes into the repo HOME.
const fileStep = `
- name: file
  gitFile:
    apiSecretRef: {name: ` + stack.GiteaSecret + `}
    repo: ` + stack.GiteaOrg + `/HOME
    path: alerts.yml
    content: "route: all\nteam: ${object.metadata.name}\n"`

func (w *workshop) forClusters() string {
	return "for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, selector: {matchLabels: {scene: " + w.Tenant + "}}}"
}

func (w *workshop) makeRepo() {
	options := gitea.CreateRepoOption{Name: w.home, Private: true, AutoInit: true}
	_, _, err := w.Gitea().CreateOrgRepo(stack.GiteaOrg, options)
	require.NoError(w, err)
}

// alerts returns the content of fileStep's file, or "".
func (w *workshop) alerts() string {
	content, response, err := w.Gitea().GetFile(stack.GiteaOrg, w.home, "", "alerts.yml")
	if response != nil && response.StatusCode == http.StatusNotFound {
		return ""
	}
	require.NoError(w, err)
	return string(content)
}

func TestTwoRunsNeverShareAFileASecretOrAResource(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.makeRepo()
	const secret = `
- name: secret
  onDelete: Delete
  vaultSecret: {path: HOME/shared, data: {by: "${object.metadata.name}"}}`
	shared := strings.ReplaceAll(heartbeatStep, "${object.metadata.name}", "shared")
	first, firstRun := w.subject("a", "one")
	w.automate(fileStep+adopts, secret+adopts, shared+adopts)
	w.awaitReady(firstRun)
	kept := func() []any {
		return []any{w.alerts(), w.Stored(w.home + "/shared").Data["by"], w.api.Snapshot()["shared"]["description"]}
	}

	second, secondRun := w.subject("b", "two")
	message := w.await(secondRun, "Conflict")
	assert.Equal(t, 3, strings.Count(message, "automationrun/"+firstRun.Name), message)
	w.Delete(second)
	w.awaitGone(secondRun)
	assert.Equal(t, []any{"route: all\nteam: a\n", "a", "one"}, kept())

	// The next in line goes on by itself once the first has let go.
	_, third := w.subject("c", "three")
	w.await(third, "Conflict")
	w.Delete(first)
	w.awaitGone(firstRun)
	w.awaitReady(third)
	assert.Equal(t, []any{"route: all\nteam: c\n", "c", "three"}, kept())
}

func TestPlanAndApprovalCountTheLinesThatPawlDidNotWrite(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.makeRepo()
	const hook = "https://hooks.example.com/T0/B0/a-path-that-is-a-secret"
	env.secrets.Add(hook)
	theirs := base64.StdEncoding.EncodeToString([]byte("route: all\nslack:\n- " + hook + "\n"))
	_, _, err := w.Gitea().CreateFile(stack.GiteaOrg, w.home, "alerts.yml", gitea.CreateFileOptions{Content: theirs})
	require.NoError(t, err)
	_, run := w.subject("a", "one")
	steps := "\n- {name: signoff, approval: {}}" + fileStep + adopts + "\n  after: [signoff]"
	planOf := func(steps string) string {
		return w.command(w.filled(automationOf(forSubjects, steps)), "pawl", "plan", "-f", "-").stdout
	}

	planned := planOf(steps)
	w.automate(steps)
	for _, shown := range []string{planned, w.awaitRequest(run, "team: a").Diff} {
		assert.Regexp(t, `- *\(2 lines that Pawl did not write\)`, shown)
		assert.NotContains(t, shown, "hooks.example.com")
	}
	w.must("pawl", "approve", "automationrun/"+run.Name, "--yes")
	w.awaitReady(run, w.automation)
	edited := strings.Replace(steps, "route: all", "route: none", 1)
	assert.Regexp(t, `- *route: all`, planOf(edited), "its own lines are shown")
}

func TestClusterThatComesBackGetsWhatWasRetainedAndAStrangerNone(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.makeRepo()
	const retain = "\n  onDelete: Retain"
	const repoStep = `
- name: repo
  gitRepo: {apiSecretRef: {name: ` + stack.GiteaSecret + `}, path: catalogs, repoName: HOME-own}`
	const noteInHome = `
- name: note
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: HOME}}`
	beat := strings.Replace(heartbeatStep, "${object.data.text}", "text", 1)
	w.apply(automationOf(w.forClusters(), passwordStep, repoStep, fileStep+retain, beat+retain, noteInHome+retain))
	c := w.Cluster("c", noRepo)
	run := runForCluster(w.home, c)
	w.awaitReady(c, run)
	made := func() []any {
		version := w.Stored(w.home + "/" + c.Name).VersionMetadata.Version
		return []any{version, w.Repo(w.home + "-own").ID, w.uidOf("cm/note", "-n", w.home), w.proxy.Writes()}
	}
	before := made()

	// The restore of a protected Cluster replaces it, and its run stays.
	first := run.UID
	w.must("kubectl", "annotate", id(c), "pawl.dev/protected-delete=true")
	w.Delete(c)
	w.await(run, "WaitingForObjectToGo")
	w.must("pawl", "restore", id(c))
	w.awaitReady(c, run)
	assert.Equal(t, first, run.UID)
	w.must("kubectl", "annotate", id(c), "pawl.dev/protected-delete-")

	w.deleteAndWait(c)
	w.awaitGone(run)
	w.requireNoTrace(run.Name)
	w.must("pawl", "restore", id(c))
	w.awaitNextRun(run)
	assert.Equal(t, before, made())

	w.awaitReady(c)
	w.deleteAndWait(c)
	w.awaitGone(run)
	other := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: w.Uniq("other")}}
	w.Create(other)
	w.Cluster("c", noRepo, func(c *v1alpha1.Cluster) { c.Spec.TenantRef.Name = other.Name })
	w.await(run, "Conflict")
	require.Len(t, run.Status.Steps, 5)
	for _, s := range run.Status.Steps {
		assert.Contains(t, s.Message, "is not ours", s.Name)
	}
	assert.Equal(t, before, made())
}

func TestRunThatLosesItsSecretStillUndoesOrSaysWhatItCannot(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.makeRepo()
	subject, run := w.subject("a", "one")
	w.automate(heartbeatStep, noteStep, fileStep, passwordStep+"\n  onDelete: Delete")
	w.awaitReady(run, w.automation)
	state, writes := secret("pawl-steps."+run.Name), w.proxy.Writes()

	w.Delete(state)
	w.AwaitEvent(run, "RecordRebuilt")
	w.awaitReady(run)
	assert.Len(t, run.Status.Made, 4)
	assert.Equal(t, writes, w.proxy.Writes())

	// This time the object goes before the steps can run again.
	w.Patch(run, `{"spec": {"suspend": true}}`)
	w.await(run, "Suspended")
	w.Delete(state)
	w.Delete(subject)
	w.Patch(run, `{"spec": {"suspend": false}}`)
	w.awaitMessage(run, "RecordLost", "/heartbeats/a cannot be undone")
	assert.False(t, w.Exists(w.configMap("a-note")))
	assert.Empty(t, w.alerts())
	assert.Nil(t, w.Stored(w.home+"/a"))
	w.must("pawl", "confirm", "automationrun/"+run.Name)
	w.awaitGone(run)
	assert.Len(t, w.api.Snapshot(), 1)
	assert.NotContains(t, w.AwaitEvent(run, "Deleted").Message, "heartbeats")
	assert.Contains(t, w.must("kubectl", "get", "events", "-A", "--field-selector=involvedObject.name="+run.Name),
		"/heartbeats/a was not undone")
}

func TestRunThatLosesItsSecretAndItsListStallsAsRecordLost(t *testing.T) {
	w := newWorkshop(parallel(t))
	subject, run := w.subject("a", "one")
	w.automate(noteStep)
	w.awaitReady(run)
	w.Patch(run, `{"spec": {"suspend": true}}`)
	w.await(run, "Suspended")
	w.must("kubectl", "patch", "configmap", "pawl-record.automationrun."+run.Name, "-n", namespace, "--type=json",
		`-p=[{"op": "replace", "path": "/data", "value": {"steps": "\"a Secret\""}}]`)
	w.Delete(secret("pawl-steps." + run.Name))
	w.Delete(subject)
	w.Patch(run, `{"spec": {"suspend": false}}`)
	w.awaitMessage(run, "RecordLost", "Pawl cannot tell what the steps have made")
	w.must("pawl", "confirm", "automationrun/"+run.Name)
	w.awaitGone(run)
	assert.True(t, w.Exists(w.configMap("a-note")))
}

func TestRunGoesOnAfterItsClusterAndTenantAreRestored(t *testing.T) {
	w := newWorkshop(parallel(t))
	c, tenant := w.Cluster("c"), &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: w.Tenant}}
	w.awaitReady(c)
	w.apply(automationOf(w.forClusters(), strings.Replace(fileStep, "/HOME", "/${object.metadata.name}", 1),
		strings.Replace(passwordStep, "HOME/${object.metadata.name}", vaultPath(c, "backup"), 1)))
	run := runForCluster(w.home, c)
	w.awaitReady(run)
	w.Delete(tenant)
	w.Delete(c)
	w.awaitGone(tenant)
	w.awaitGone(run)
	require.True(t, w.Repo(c.Name).Archived)
	require.NotNil(t, w.Stored(vaultPath(c, "backup")).Data, "the Cluster's teardown spares it")

	w.must("pawl", "restore", "tenant/"+w.Tenant)
	w.must("pawl", "restore", id(c))
	w.awaitNextRun(run)
	w.awaitReady(c)
	assert.Equal(t, 1, w.Stored(vaultPath(c, "backup")).VersionMetadata.Version)
	assert.ElementsMatch(t, []v1alpha1.UndoPolicy{v1alpha1.UndoDelete, v1alpha1.UndoRetain},
		[]v1alpha1.UndoPolicy{run.Status.Made[0].OnDelete, run.Status.Made[1].OnDelete})
}

func TestRunThatVanishesLosesItsRightsAndNamesTheRest(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.must("kubectl", "create", "rolebinding", "admin", "-n", w.home, "--clusterrole=admin",
		fmt.Sprintf("--serviceaccount=%s:%s", namespace, w.home))
	subject, run := w.subject("a", "one")
	w.automate(noteStep, `
- name: rights
  apply:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: readers}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
    subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: readers}]`)
	w.awaitReady(run)
	w.Patch(run, `{"metadata": {"annotations": {%q: "true"}}}`, v1alpha1.AnnotationProtectedDelete)
	w.Delete(subject)
	w.await(run, "DeletionProtected")
	w.Patch(run, `{"metadata": {"finalizers": null}}`)
	assert.Contains(t, w.AwaitEvent(run, "LeftBehind").Message, "which leaves ConfigMap "+w.home+"/a-note.")
	assert.Empty(t, w.uidOf("rolebinding/readers", "-n", w.home))

	w.subject("a", "two")
	w.awaitText("a-note", "two")
}
