package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

// awaitHistory waits until the history has each event in this order, as "AUTOMATION|BY|the start of the message".
func (s *scene) awaitHistory(object string, events ...string) (all string) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		var past struct {
			Items []struct {
				Automation string
				Events     []struct{ By, Message string }
			}
		}
		o := s.tryPawl(append([]string{"history", "-o=json"}, strings.Fields(object)...)...)
		require.NoError(t, json.Unmarshal([]byte(o.stdout), &past), o.stderr)
		all = ""
		for _, r := range past.Items {
			for _, e := range r.Events {
				all += fmt.Sprintf("\n%s|%s|%s", r.Automation, e.By, e.Message)
			}
		}
		rest := all
		for _, event := range events {
			var found bool
			_, rest, found = strings.Cut(rest, "\n"+event)
			require.True(t, found, "%s is not next in:%s", event, all)
		}
	})
	return all
}

func TestHistoryTellsWhoChangedWhatAndWhatFollowed(t *testing.T) {
	w := newWorkshop(alone(t))
	c := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: w.home + "-c"}}
	id, changed, hidden := "cluster/"+c.Name, "changed Cluster "+c.Name, w.Uniq("never-shown")
	applyAs := func(manager, fields string) {
		manifest := w.filled(w.Expand("{apiVersion: pawl.dev/v1alpha1, " + fields + "}"))
		o := w.command(manifest, "kubectl", "apply", "--server-side", "--field-manager="+manager, "-f", "-")
		require.Zero(t, o.code, o.stderr)
	}
	apply := func(facts string) {
		applyAs("gitops", `kind: Cluster, metadata: {name: HOME-c, labels: {subject: HOME}},
  spec: {tenantRef: {name: TENANT}, facts: {`+facts+`}}`)
	}
	patch := func(manager, target, patch string) {
		w.must("kubectl", append(strings.Fields(target), "--type=merge", "--field-manager="+manager, "-p", patch)...)
	}
	// managedFields counts in seconds, so it does not show the order of two writes within one.
	nextSecond := func() {
		now := time.Now().Unix()
		w.eventually(func(t *assert.CollectT) { require.Greater(t, time.Now().Unix(), now) })
	}
	apply("env: " + hidden + ", tier: a, zone: b")
	w.apply(
		automationOf(`for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, selector: {matchLabels: {subject: HOME}}}`, `
- name: signoff
  approval: {}
- name: note
  after: [signoff]
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: HOME}, data: {text: "${object.spec.facts.env}"}}`),
	)
	run := runOf(w.home, v1alpha1.MatchedObject{Group: "pawl.dev", Kind: "Cluster", Name: c.Name})
	w.awaitRequest(run, "ConfigMap")
	w.must("pawl", "approve", id, "--yes")
	w.awaitReady(c, run)
	automation := w.home + "|"
	w.awaitHistory(id, "|gitops|created Cluster", "||created ServiceAccount", "||ended as Ready")
	w.awaitHistory(id, automation+"admin|approved plan", automation+"|created ConfigMap", automation+"|ended as Ready")

	// Drift and a changed input have their writers.
	patch("meddler", "patch configmap note -n "+w.home, `{"data": {"text": "other"}}`)
	w.awaitHistory(id, automation+"meddler|changed ConfigMap "+w.home+"/note", automation+"|updated ConfigMap")
	applyAs("owner", `kind: Tenant, metadata: {name: TENANT}, spec: {clusterTemplate: {facts: {team: a}}}`)
	w.awaitHistory(
		id,
		"|owner|changed Tenant "+w.Tenant+": set spec.clusterTemplate.facts.team",
		"||woken because what it inherits",
	)

	// Edits that wait for one run keep their managers. A patch that only removes a field is nobody's.
	w.must("pawl", "pause")
	w.Cleanup(func() { w.tryPawl("resume") })
	patch("alice", "patch "+id, `{"spec": {"displayName": "`+hidden+`", "facts": {"tier": null}}}`)
	patch("bob", "patch "+id, `{"spec": {"displayName": "b"}}`)
	patch("carol", "patch "+id, `{"spec": {"displayName": null}}`)
	nextSecond()
	apply("env: " + hidden)
	w.must("pawl", "resume")
	w.awaitHistory(id, "|alice|"+changed+": set spec.displayName; removed spec.facts.tier",
		"|bob|"+changed+": set spec.displayName", "||"+changed+": removed spec.displayName")
	w.awaitHistory(id, "|gitops|"+changed+": removed spec.facts.zone")
	w.awaitReady(c)

	w.kill(stack.Pawl)
	w.awaitHistory(id, "|gitops|created Cluster")
	nextSecond()
	patch("dave", "patch "+id, `{"spec": {"displayName": "d"}}`)
	w.revive()
	w.awaitHistory(id, "||"+changed+" while Pawl was not watching. Among those who wrote to it meanwhile: dave\n")

	w.deleteAndWait(c)
	w.awaitGone(run)
	w.deleteAndWait(w.automation)
	assert.False(t, w.Exists(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.home, Name: "note"}}))
	w.awaitHistory(id, "||deleted Cluster", "||ended as Gone")
	w.awaitHistory(id, automation+"admin|approved plan", automation+"|deleted ConfigMap", automation+"|ended as Gone")
	shown := w.must("pawl", "history", id, "--since", "1h")
	t.Log(shown)
	assert.Regexp(t, `alice +changed Cluster`, shown)
	assert.NotContains(t, shown+w.must("pawl", "history", id, "-o=json"), hidden)
	assert.Contains(t, w.tryPawl("history", id, "--limit", "1").stderr, "Earlier runs are left out")
	assert.Equal(t, 4, w.tryPawl("history", "cluster/never-was").code)
}
