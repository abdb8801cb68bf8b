package steps

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/test/stack"
)

const eachStep = `{name: each, forEach: "object.data.text.split(',')",
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "item-${item}", labels: {item: TENANT}}, data: {a: b}}}`

// newEditor is newAutomated with an account that may edit the namespace.
func newEditor(t *testing.T) *automated {
	a := newAutomated(parallel(t))
	a.kubectl("create", "role", "edit", "-n", a.Tenant, "--verb=*", "--resource=configmaps,secrets,jobs")
	a.kubectl(
		"create",
		"rolebinding",
		"edit",
		"-n",
		a.Tenant,
		"--role=edit",
		"--serviceaccount="+namespace+":"+a.Tenant,
	)
	return a
}

// items returns the version of each ConfigMap that eachStep has made, by its item.
func (a *automated) items() map[string]string {
	var list corev1.ConfigMapList
	require.NoError(a, env.kube.List(a.Ctx, &list, client.InNamespace(a.Tenant), client.HasLabels{"item"}))
	versions := map[string]string{}
	for _, made := range list.Items {
		versions[strings.TrimPrefix(made.Name, "item-")] = made.ResourceVersion
	}
	return versions
}

func (a *automated) data(name string) map[string]string {
	made := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a.Tenant, Name: name}}
	require.True(a, a.Exists(made), name)
	return made.Data
}

// replay does what `pawl replay` does, and with confirm what `pawl confirm` does.
func (a *automated) replay(confirm bool) {
	require.True(a, a.Exists(a.run))
	if confirm {
		require.NotEmpty(a, a.run.Status.Held)
		object.Confirm(a.run, a.run.Status.Held)
	}
	object.RequestReplay(a.run, a.run.ResourceVersion)
	require.NoError(a, env.kube.Update(a.Ctx, a.run))
}

func (a *automated) undo() {
	a.Delete(a.subject)
	a.deleteAndWait(a.run)
}

func numbers(count int) string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(sequence(count)), " ", ","), "[]")
}

func sequence(count int) (all []int) {
	for i := range count {
		all = append(all, i)
	}
	return all
}

func TestItemIsKnownByWhatItMakes(t *testing.T) {
	a := newEditor(t)
	a.edit("text", "eu,us,eu,ap")
	a.automate(eachStep, `{name: list, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: list},
  data: {names: "${steps.each.map(r, r.item + '=' + r.object.metadata.name).join(' ')}"}}}`)
	a.awaitReady(a.run)
	before := a.items()
	assert.Equal(t, "eu=item-eu us=item-us ap=item-ap", a.data("list")["names"])
	a.requireSilence()

	a.edit("text", "sa,ap,eu")
	a.awaitReady(a.run)
	after := a.items()
	assert.Equal(t, map[string]string{"sa": after["sa"], "ap": before["ap"], "eu": before["eu"]}, after)

	t.Log("a list that fails undoes nothing, and a bad item holds up no other")
	a.Patch(a.subject, `{"data": {"text": null}}`)
	a.awaitMessage(a.run, "ExpressionFailed", "spec.steps[each].forEach: no such key: text")
	a.edit("text", "Bad Name,af")
	a.awaitMessage(a.run, "KubernetesRefused", `item "Bad Name": `)
	assert.Len(t, a.items(), 4)

	a.edit("text", "sa,ap,eu")
	a.automate(strings.Replace(eachStep, "name: each", "name: renamed", 1))
	a.awaitReady(a.run)
	assert.Equal(t, after, a.items())
	a.automate(strings.Replace(eachStep, "item-${item}", "item-sa", 1))
	a.awaitMessage(a.run, "Conflict", `item "ap": item "sa" keeps ConfigMap `+a.Tenant+"/item-sa too")
	a.undo()
	assert.Empty(t, a.items())
}

func TestItemMovesBetweenLoopsAndConditionsPickItems(t *testing.T) {
	a := newEditor(t)
	a.Create(
		&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: a.Tenant, Name: "big"},
			Data:       map[string]string{"is": "a"},
		},
	)
	sized := func(name, operator string) string {
		step := strings.Replace(
			eachStep,
			"name: each",
			`name: `+name+`, when: "item `+operator+` steps.big.object.data.is"`,
			1,
		)
		return strings.Replace(step, "a: b", "size: "+name, 1)
	}
	a.edit("text", "a,b")
	a.automate(
		`{name: big, lookup: {apiVersion: v1, kind: ConfigMap, name: big}}`,
		sized("large", "=="),
		sized("small", "!="),
	)
	a.awaitReady(a.run)
	assert.Equal(t, "large small", a.data("item-a")["size"]+" "+a.data("item-b")["size"])
	a.kubectl("patch", "configmap", "big", "-n", a.Tenant, "-p", `{"data": {"is": "b"}}`)
	a.awaitReady(a.run)
	assert.Equal(t, "small large", a.data("item-a")["size"]+" "+a.data("item-b")["size"])
}

func TestLongListKeepsTheStatusSmallAndItsShrinkingIsHeld(t *testing.T) {
	a := newEditor(t)
	a.reconfigure(func(s *settings.Settings) { s.TeardownLimit = 20 })
	a.edit("text", numbers(130))
	a.automate(eachStep)
	a.awaitReady(a.run)
	require.Len(t, a.items(), 130)
	status, err := json.Marshal(a.run.Status)
	require.NoError(t, err)
	assert.Less(t, len(status), 4000)
	assert.Equal(t, "125 more", a.run.Status.Made[5].What)
	a.requireSilence()

	for range 2 { // A confirmation does not cover the same mistake again.
		a.edit("text", numbers(109))
		a.awaitMessage(a.run, "DeletionHeld", "the list of step each has lost 21 items")
		require.Len(t, a.items(), 130)
		a.replay(true)
		a.awaitReady(a.run)
		require.Len(t, a.items(), 109)
		a.edit("text", numbers(130))
		a.awaitReady(a.run)
	}
	a.edit("text", numbers(1001))
	a.awaitMessage(a.run, "TooLarge", "1001 items, which is over the limit of 1000")
	a.undo()
	assert.Empty(t, a.items())
}

func TestListsThatHalveShareTheLimitOnTeardowns(t *testing.T) {
	a := newEditor(t)
	a.reconfigure(func(s *settings.Settings) { s.TeardownLimit = 2 })
	a.automate(eachStep)
	for _, list := range []string{"a,b,c", "a", "d,e,a", "d", "f,g,d"} {
		a.edit("text", list)
		a.awaitReady(a.run)
	}
	a.edit("text", "f")
	a.awaitMessage(a.run, "DeletionHeld", "has lost 2 items")
	a.edit("text", "f,g,d")
	a.awaitReady(a.run)
	assert.Len(t, a.items(), 3)
}

func TestLoopHandsEachItemsSecretToTheNextAndAnApprovalShowsAllItems(t *testing.T) {
	a := newEditor(t)
	a.edit("text", "eu,us")
	a.automate(
		`{name: signoff, approval: {}}`,
		`{name: passwords, after: [signoff], forEach: "object.data.text.split(',')", onDelete: Delete,
  vaultSecret: {path: "TENANT/${item}", generate: [password]}}`,
		`{name: secrets, forEach: steps.passwords, apply: {apiVersion: v1, kind: Secret, metadata: {name: "${item.item}"},
  stringData: {config: "${json.encode({'auth': base64.encode('me:' + item.secrets.password)})}", password: "${item.secrets.password}"}}}`,
		`{name: note, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: note},
  data: {all: "${json.encode(steps.secrets.map(r, r.item))}"}}}`,
	)
	request := a.request()
	for _, region := range []string{"eu", "us"} {
		assert.Contains(t, request.Diff, "Secret "+a.Tenant+"/"+region)
	}
	a.approve(request)
	a.awaitReady(a.run)
	for _, region := range []string{"eu", "us"} {
		made := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: a.Tenant, Name: region}}
		require.True(t, a.Exists(made))
		assert.Equal(t, a.Stored(a.Tenant + "/" + region).Data["password"], string(made.Data["password"]))
		assert.Regexp(t, `^\{"auth":"bWU6[\w+/=]+"\}$`, string(made.Data["config"]))
	}
	assert.JSONEq(t, `["eu", "us"]`, a.data("note")["all"])
	a.requireSilence()
	a.edit("text", "eu,us,ap")
	assert.NotContains(t, a.request().Diff, a.Tenant+"/eu")
}

func TestApprovalCoversTheSecretsOfALoopBeforeIt(t *testing.T) {
	a := newEditor(t)
	a.kubectl("create", "secret", "generic", "one", "-n", a.Tenant, "--from-literal=key=first value")
	a.automate(`{name: sources, forEach: "[object.data.text]", wait: {apiVersion: v1, kind: Secret, name: "${item}"}}`,
		`{name: signoff, approval: {}}`,
		`{name: copies, after: [signoff], forEach: steps.sources,
  apply: {apiVersion: v1, kind: Secret, metadata: {name: "${item.item}-copy"}, stringData: {key: "${item.secrets.key}"}}}`)
	a.approve(a.request())
	a.awaitReady(a.run)
	a.kubectl("patch", "secret", "one", "-n", a.Tenant, "-p", `{"stringData": {"key": "second value"}}`)
	assert.Contains(t, a.request().Diff, "one-copy")
}

func (a *automated) approve(request v1alpha1.ApprovalRequest) {
	a.Create(&v1alpha1.Approval{
		ObjectMeta: metav1.ObjectMeta{Name: automations.ApprovalName(a.run.Name, request.Plan)},
		Spec: v1alpha1.ApprovalSpec{
			Automation: a.Tenant, Run: a.run.Name, Plan: request.Plan, Decision: v1alpha1.Approved, By: stack.AdminUser,
		},
	})
}

func TestLookupNeverBlocksAndAnEmptyOptionalLeavesItsFieldOut(t *testing.T) {
	a := newEditor(t)
	a.automate(
		`{name: extra, lookup: {apiVersion: v1, kind: ConfigMap, name: extra}, failWhen: "self.object.data.problem"}`,
		`{name: all, lookup: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {team: "${object.data.text}"}}}}`,
		`{name: note, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {
  restoreFrom: "${steps.extra.?object.?data.?snapshot}", missing: "${string(steps.extra.object == null)}",
  team: "${steps.all.objects.map(o, o.metadata.name).join(',')}"}}}`,
	)
	a.awaitReady(a.run)
	assert.Equal(t, map[string]string{"missing": "true", "team": ""}, a.data("note"))
	a.Create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: a.Tenant, Name: "extra", Labels: map[string]string{"team": "one"}},
		Data:       map[string]string{"snapshot": "s1"},
	})
	a.awaitReady(a.run)
	assert.Equal(t, map[string]string{"missing": "false", "team": "extra", "restoreFrom": "s1"}, a.data("note"))
	a.requireSilence()
	a.kubectl("patch", "configmap", "extra", "-n", a.Tenant, "-p", `{"data": {"problem": "the disk is full"}}`)
	a.awaitMessage(a.run, "StepFailed", "step extra has failed: the disk is full")
}

func TestOnlyAStepThatRunsNeedsItsKind(t *testing.T) {
	a := newEditor(t)
	a.automate(`{name: monitor, when: "object.data.text == 'monitored'",
  apply: {apiVersion: absent.example.com/v1, kind: Monitor, metadata: {name: m}}}`)
	a.awaitReady(a.run)
	a.edit("text", "monitored")
	a.awaitMessage(a.run, "WaitingForKind", "does not serve the kind Monitor")
}
