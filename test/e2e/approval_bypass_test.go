package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/test/stack"
)

const (
	signoffStep = "\n- {name: signoff, approval: {}}"
	releaseStep = "\n- {name: release, after: [signoff], wait: {apiVersion: v1, kind: ConfigMap, name: release}}"
	deployStep  = `
- name: deploy
  apply:
    {apiVersion: v1, kind: ConfigMap, metadata: {name: deployed}, data: {text: "${steps.release.object.data.image}"}}`
)

func (w *workshop) approve(run *v1alpha1.AutomationRun, says string) {
	w.Helper()
	w.must("pawl", "approve", "automationrun/"+run.Name, "--plan", w.awaitRequest(run, says).Plan)
}

func (w *workshop) publish(image string) {
	w.Helper()
	w.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: release, namespace: HOME},
  data: {image: "` + image + `"}}`)
}

func TestApprovalCoversOnlyWhatItsPlanFound(t *testing.T) {
	w := newWorkshop(parallel(t))
	_, run := w.subject("a", "one")
	w.automate(signoffStep, releaseStep, deployStep)

	t.Log("what was missing at the time is not approved")
	w.approve(run, "text: (known after apply)")
	w.await(run, "WaitingForObject")
	w.publish("app:1.0")
	w.awaitRequest(run, "text: app:1.0")
	require.False(t, w.Exists(w.configMap("deployed")))
	w.approve(run, "text: app:1.0")
	w.awaitText("deployed", "app:1.0")
	w.awaitReady(run)

	t.Log("nor is a later edit")
	w.publish("app:2.0")
	w.awaitRequest(run, "text: app:2.0")
	w.awaitText("deployed", "app:1.0")
	w.publish("app:1.0")
	w.awaitReady(run)

	t.Log("an approval that was stored without its findings counts, and covers no more")
	state := secret("pawl-steps." + run.Name)
	require.True(t, w.Exists(state))
	var memo map[string]any
	require.NoError(t, json.Unmarshal(state.Data["step.signoff"], &memo))
	require.Contains(t, memo, "found")
	delete(memo, "found")
	stored, err := json.Marshal(memo)
	require.NoError(t, err)
	w.Patch(state, `{"stringData": {"step.signoff": %q}}`, stored)
	w.publish("app:3.0")
	w.awaitRequest(run, "text: app:3.0")

	t.Log("an edit of the Automation frees no step by the way")
	w.automate(signoffStep, releaseStep,
		strings.Replace(deployStep, "${steps.release.object.data.image}", "app:4.0", 1))
	w.awaitMessage(w.automation, "InvalidSpec", "spec.steps[deploy].after: this edit would let the step run without")
	w.awaitText("deployed", "app:1.0")
}

func TestOneApprovalCoversWhatTheApprovedStepsBringAbout(t *testing.T) {
	w := newWorkshop(parallel(t))
	_, run := w.subject("a", "one")
	w.automate(signoffStep, `
- {name: password, after: [signoff], vaultSecret: {path: HOME/a, generate: [password]}}
- name: login
  apply: {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: "${steps.password.secrets.password}"}}
- name: second
  apply: {apiVersion: v1, kind: Secret, metadata: {name: second}, stringData: {a: "${steps.login.secrets.a}"}}
- name: uid
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: uid}, data: {text: "${steps.login.object.metadata.uid}"}}`,
		strings.Replace(releaseStep, "[signoff]", "[login]", 1), deployStep)
	w.approve(run, "create Secret "+w.home+"/second")
	w.await(run, "WaitingForObject")
	w.publish("app:1.0")
	w.awaitText("deployed", "app:1.0")
	w.awaitReady(run)

	w.publish("app:2.0")
	w.awaitRequest(run, "text: app:2.0")
	w.awaitText("deployed", "app:1.0")
}

func TestFirstAnswerStandsAndOutlivesItsRun(t *testing.T) {
	w := newWorkshop(parallel(t))
	subject, run := w.subject("a", "one")
	w.automate(signoffStep, noteStep+"\n  after: [signoff]")
	runID, first, second := "automationrun/"+run.Name, w.Uniq("first"), w.Uniq("second")
	w.must("kubectl", "create", "clusterrolebinding", w.home, "--clusterrole=pawl:approver",
		"--user="+first, "--user="+second)
	nextAnswer := func() *v1alpha1.Approval {
		return &v1alpha1.Approval{
			ObjectMeta: byName(automations.ApprovalName(run.Name, w.awaitRequest(run, "one").Plan)),
		}
	}
	rejection := nextAnswer()
	w.must("pawl", "reject", runID, "--yes", "-m", "not today", "--as="+first)

	overruled := w.tryPawl("approve", runID, "--yes", "--as="+second)
	assert.Equal(t, 1, overruled.code)
	assert.Contains(t, overruled.stderr, "Rejected by "+first+": not today")
	remove := func() string {
		return w.command("", "kubectl", "delete", "approval/"+rejection.Name, "--as="+second).stderr
	}
	assert.Contains(t, remove(), `cannot delete resource "approvals"`)
	w.must("kubectl", "create", "clusterrole", w.home, "--verb=delete", "--resource=approvals.pawl.dev")
	w.must("kubectl", "create", "clusterrolebinding", w.home+"-more", "--clusterrole="+w.home, "--user="+second)
	w.eventually(func(t *assert.CollectT) {
		require.Contains(t, remove(), "takes the right to delete its AutomationRun")
	})
	w.awaitMessage(run, "Rejected", first+" rejected the plan: not today")
	require.False(t, w.Exists(w.configMap("a-note")))

	replayed := w.tryPawl("replay", runID)
	assert.Equal(t, 1, replayed.code)
	assert.Contains(t, replayed.stderr, "is not ready (WaitingForApproval)")
	approval := nextAnswer()
	w.approve(run, "one")
	w.awaitText("a-note", "one")

	w.Patch(subject, `{"metadata": {"labels": {"subject": null}}}`)
	w.awaitGone(run)
	require.True(t, w.Exists(rejection) && w.Exists(approval))

	t.Log("a kept answer approves no later run")
	w.Patch(subject, `{"metadata": {"labels": {"subject": %q}}}`, w.home)
	w.awaitRequest(run, "one")
	assert.False(t, w.Exists(w.configMap("a-note")))

	t.Log("nor does one whose run lost its finalizer in the middle of its undo")
	w.approve(run, "one")
	w.awaitText("a-note", "one")
	note := w.configMap("a-note")
	w.Patch(note, `{"metadata": {"finalizers": ["example.com/slow"]}}`)
	w.Patch(subject, `{"metadata": {"labels": {"subject": null}}}`)
	w.eventually(func(t *assert.CollectT) { require.True(t, w.Exists(note) && note.DeletionTimestamp != nil) })
	w.Patch(run, `{"metadata": {"finalizers": null}}`)
	w.Patch(note, `{"metadata": {"finalizers": null}}`)
	w.Patch(subject, `{"metadata": {"labels": {"subject": %q}}}`, w.home)
	w.awaitRequest(run, "one")
	assert.False(t, w.Exists(w.configMap("a-note")))
}

func TestRestoredClusterIsAskedForNoApprovalUnlessSomethingWouldChange(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.apply(automationOf(w.forClusters(), signoffStep, `
- name: store
  after: [signoff]
  vaultSecret: {path: "HOME/${object.metadata.name}", generate: [password], data: {env: "${object.spec.facts.env}"}}`))
	c := w.Cluster("c", noRepo, withFact("env", "test"))
	run := runForCluster(w.home, c)
	w.approve(run, "Vault secret")
	w.awaitReady(c, run)

	w.deleteAndWait(c)
	w.awaitGone(run)
	w.must("pawl", "restore", id(c))
	w.awaitNextRun(run)

	w.awaitReady(c)
	w.deleteAndWait(c)
	w.awaitGone(run)
	w.Cluster("c", noRepo, withFact("env", "prod"))
	w.awaitRequest(run, "Vault secret")
	assert.Equal(t, "test", w.Stored(w.home + "/" + c.Name).Data["env"])
}

func TestAnswersExpireOnceTheirRunHasBeenGoneForLong(t *testing.T) {
	w := newWorkshop(alone(t))
	_, run := w.subject("a", "one")
	w.automate(signoffStep)
	w.awaitRequest(run, "No changes")
	user := w.must("kubectl", "auth", "whoami", "-o=jsonpath={.status.userInfo.username}")
	answer := func(run, plan string, daysAgo int) *v1alpha1.Approval {
		a := &v1alpha1.Approval{
			ObjectMeta: byName(automations.ApprovalName(run, plan)),
			Spec: v1alpha1.ApprovalSpec{
				Automation: w.home, Run: run, Plan: plan, Decision: v1alpha1.Rejected, By: user,
			},
		}
		if daysAgo > 0 {
			ended := time.Now().AddDate(0, 0, -daysAgo).Format(time.RFC3339)
			a.Annotations = map[string]string{v1alpha1.AnnotationRunEnded: ended}
		}
		w.Create(a)
		return a
	}
	// A sweep goes through them by name.
	recent, unnoted, inUse := answer(w.home, "a", 89), answer(w.home, "b", 0), answer(run.Name, "c", 91)
	expired := answer(w.home, "d", 91)
	w.restartPawl(stack.PawlProcess{})
	w.awaitGone(expired)
	require.True(t, w.Exists(recent) && w.Exists(unnoted) && w.Exists(inUse))
	assert.Contains(t, unnoted.Annotations, v1alpha1.AnnotationRunEnded)
}

const forHeirs = `for: {apiVersion: pawl.dev/v1alpha1, kind: %s, selector: {matchLabels: {scene: %s}}, when: "%s"}`

func heirNote(value string) string {
	return `
- name: note
  after: [signoff]
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: HOME}, data: {text: "${` + value + `}"}}`
}

func TestAutomationSeesWhatAClusterInherits(t *testing.T) {
	w := newWorkshop(parallel(t))
	tenant, c := &v1alpha1.Tenant{ObjectMeta: byName(w.Tenant)}, w.Cluster("heir", noRepo)
	run := runOf(w.home, v1alpha1.MatchedObject{Group: v1alpha1.GroupVersion.Group, Kind: "Cluster", Name: c.Name})
	inherit := func(facts string) { w.Patch(tenant, `{"spec": {"clusterTemplate": {"facts": {%s}}}}`, facts) }
	w.apply(automationOf(fmt.Sprintf(forHeirs, "Cluster", w.Tenant, "object.spec.?facts.?cloud.orValue('') == 'aws'"),
		"\n- {name: signoff, when: \"object.spec.facts.?env.orValue('') == 'prod'\", approval: {}}",
		heirNote("object.spec.facts.zone")))
	w.awaitReady(w.automation, c)
	require.False(t, w.Exists(run))

	const facts = `"cloud": "aws", "env": "prod", "zone": "{{ .Name }}-a"`
	edit := `{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: %s}, spec: {clusterTemplate: {facts: {%s}}}}`
	planned := w.command("---\n"+fmt.Sprintf(edit, w.Tenant, facts), "pawl", "plan", "-f", "-")
	assert.Contains(t, planned.stdout, "text: "+c.Name+"-a", planned.stderr)
	assert.Contains(t, planned.stdout, "it needs an approval")

	inherit(facts)
	w.awaitRequest(run, "text: "+c.Name+"-a")
	require.False(t, w.Exists(w.configMap("note")))
	w.approve(run, "text: "+c.Name+"-a")
	w.awaitText("note", c.Name+"-a")
	w.awaitReady(run)
	inherit(`"zone": "b"`)
	w.approve(run, "text: b")
	w.awaitText("note", "b")
	uids := w.uidsOf(run, w.configMap("note"))

	t.Log("without its template the Cluster loses nothing")
	inherit(`"zone": "{{ .Absent }}"`)
	w.await(run, "InvalidTemplate")
	w.loseTenant()
	w.await(run, "WaitingForTenant")
	w.eventually(func(t *assert.CollectT) {
		require.True(t, w.Exists(w.automation))
		require.Equal(t, &v1alpha1.AutomationRunCounts{Total: 1, Waiting: 1, Undecided: 1}, w.automation.Status.Runs)
	})
	assert.Equal(t, uids, w.uidsOf(run, w.configMap("note")))

	w.apply(fmt.Sprintf(edit, w.Tenant, "cloud: gcp"))
	w.awaitGone(run)
	w.awaitGone(w.configMap("note"))
}

func TestAutomationSeesWhatATenantInherits(t *testing.T) {
	w := newWorkshop(alone(t))
	w.Patch(&v1alpha1.Tenant{ObjectMeta: byName(w.Tenant)}, `{"metadata": {"labels": {"scene": %q}}}`, w.Tenant)
	w.apply(automationOf(fmt.Sprintf(forHeirs, "Tenant", w.Tenant, "object.?spec.?gitRepoRevision.hasValue()"),
		"\n- {name: signoff, when: 'false', approval: {}}", heirNote("object.spec.gitRepoRevision")))
	w.awaitReady(w.automation)
	template := &v1alpha1.TenantTemplate{ObjectMeta: byName(v1alpha1.DefaultTenantTemplate)}
	template.Spec.GitRepoRevision = "v1"
	w.Create(template)
	t.Cleanup(func() { w.must("kubectl", "delete", "tenanttemplates.pawl.dev/default", "--ignore-not-found") })
	w.awaitText("note", "v1")
	w.Patch(template, `{"spec": {"gitRepoRevision": "v2"}}`)
	w.awaitText("note", "v2")
}

func TestBytesOfASecretReachAnotherAndNoPlaceForText(t *testing.T) {
	w := newWorkshop(parallel(t))
	_, run := w.subject("a", "one")
	source := &corev1.Secret{ObjectMeta: w.configMap("source").ObjectMeta}
	source.Data = map[string][]byte{"key": []byte("\xfe\xed\xfe\xed\x00\x80\xff\x01")}
	w.Create(source)
	w.automate(`
- {name: source, wait: {apiVersion: v1, kind: Secret, name: source}}
- name: copy
  apply:
    apiVersion: v1
    kind: Secret
    metadata: {name: copy}
    stringData: {alone: "${steps.source.secrets.key}", within: "<${steps.source.secrets.key}>"}
- {name: store, vaultSecret: {path: HOME/a, data: {key: "${steps.copy.secrets.alone}"}}}`)
	awaitCopy := func(value string) {
		w.eventually(func(t *assert.CollectT) {
			copied := &corev1.Secret{ObjectMeta: w.configMap("copy").ObjectMeta}
			require.True(t, w.Exists(copied))
			require.Equal(t, map[string][]byte{"alone": []byte(value), "within": []byte("<" + value + ">")},
				copied.Data)
		})
	}
	awaitCopy(string(source.Data["key"]))
	w.awaitMessage(run, "ExpressionFailed", "spec.steps[store].vaultSecret: steps.copy.secrets.alone is not UTF-8")
	assert.Nil(t, w.Stored(w.home+"/a"))

	w.Patch(source, `{"data": {"key": "/w=="}}`)
	awaitCopy("\xff")
	w.Patch(source, `{"stringData": {"key": "text"}}`)
	w.awaitReady(run)
	assert.Equal(t, "text", w.Stored(w.home + "/a").Data["key"])
}

func TestPlanHidesWhatOthersWroteHoweverItLooks(t *testing.T) {
	w := newWorkshop(parallel(t))
	hook, other := "https://hooks.example.test/"+w.Uniq("T0/B0/"), w.Uniq("harmless-looking-")
	env.secrets.Add(hook, other)
	// In a ConfigMap, the search for leaks at the end would find the values.
	w.apply(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: theirs, namespace: HOME,
  annotations: {notify: "%s", other: %s}}, spec: {type: ExternalName, externalName: a.example.test}}`, hook, other))
	_, run := w.subject("a", "one")
	w.automate(heartbeatStep, signoffStep, `
- name: theirs
  after: [signoff]
  apply: {apiVersion: v1, kind: Service, metadata: {name: theirs, annotations: {notify: ours}}}`+adopts)
	request := w.awaitRequest(run, "notify: ours")
	assert.Regexp(t, `- +notify: \(hidden\)`, request.Diff)

	byHand, err := http.NewRequestWithContext(w.Ctx, http.MethodPatch, w.api.URL+"/v2/heartbeats/a",
		strings.NewReader(`{"description": "`+hook+`"}`))
	require.NoError(t, err)
	byHand.Header = http.Header{"Authorization": {"GenieKey " + w.api.Key}, "Content-Type": {"application/json"}}
	reply, err := http.DefaultClient.Do(byHand)
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	drift := w.tryPawl("plan", "automationrun/"+run.Name, "-o", "json").stdout
	assert.Contains(t, drift, "description: (hidden)")

	copies := w.command(w.filled(fmt.Sprintf(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: HOME, namespace: pawl-system}, data: {notify: "%s"}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: HOME-new, labels: {pawl.dev/tenant: %[2]s}}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: %[2]s},
  spec: {additionalResources: {copyFrom: [{kind: ConfigMap, name: HOME}]}}}`, hook, w.Tenant)),
		"pawl", "plan", "-f", "-")
	assert.Contains(t, copies.stdout, "create ConfigMap "+w.home+"-new/"+w.home, copies.stderr)
	shown := request.Diff + copies.stdout + drift
	assert.NoError(t, env.secrets.LeaksIn(map[string][]byte{"plan": []byte(shown)}))
}
