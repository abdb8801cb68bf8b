package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
)

const gatedSteps = `
- name: password
  vaultSecret: {path: "HOME/${object.metadata.name}", generate: [password]}
- name: signoff
  approval: {message: "For ${object.metadata.name}"}
- name: login
  after: [signoff]
  apply: {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "${steps.password.secrets.password}"}}` + noteStep + `
  after: [signoff]`

// awaitRequest returns the request for approval once its plan says something.
func (w *workshop) awaitRequest(run *v1alpha1.AutomationRun, says string) v1alpha1.ApprovalRequest {
	w.Helper()
	w.eventually(func(t *assert.CollectT) {
		requireReason(t, w.scene, run, "WaitingForApproval")
		require.Contains(t, run.Status.Approvals["signoff"].Diff, says)
	})
	return run.Status.Approvals["signoff"]
}

func TestApprovalIsBoundToItsPlanAndGivesNoOtherRight(t *testing.T) {
	w := newWorkshop(parallel(t))
	subject, run := w.subject("a", "one")
	w.automate(gatedSteps)
	first := w.awaitRequest(run, "text: one")
	assert.Contains(t, first.Diff, "password: (hidden)")
	w.awaitReady(w.automation)

	approver, as := w.Uniq("approver"), "--as="+w.Uniq("approver")
	answer := func(verb string, flags ...string) outcome {
		return w.tryPawl(append([]string{verb, "configmap/a", "-n", w.home, as}, flags...)...)
	}
	w.apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: HOME}
rules:
- {apiGroups: [pawl.dev], resources: [automationruns, approvals], verbs: [list, create]}
- {apiGroups: [pawl.dev], resources: [automations], verbs: [approve], resourceNames: [another]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: HOME}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: HOME}
subjects: [{kind: User, name: %s}]`, approver))
	w.eventually(func(t *assert.CollectT) {
		require.Contains(t, answer("approve", "--yes").stderr, "takes the verb approve")
	})
	w.must("kubectl", "delete", "clusterrolebinding", w.home)
	w.must("kubectl", "create", "clusterrolebinding", w.home, "--clusterrole=pawl:approver", "--user="+approver)
	for _, right := range []string{"patch automationruns", "delete automationruns", "patch automationruns --subresource=status", "patch automations", "get secrets -A", "patch configmaps -A"} {
		assert.Equal(t, "no\n", w.command("", "kubectl", strings.Fields("auth can-i "+right+" "+as)...).stdout, right)
	}
	forged := fmt.Sprintf(
		`{apiVersion: pawl.dev/v1alpha1, kind: Approval, metadata: {name: %[1]s.%[2]s}, spec: {automation: HOME, run: %[1]s, plan: "%[2]s", decision: Approved, by: boss}}`,
		run.Name,
		first.Plan,
	)
	assert.Contains(t, w.command(w.filled(forged), "kubectl", "create", "-f", "-", as).stderr,
		"spec.by must be your own name")

	unasked := answer("approve")
	assert.Contains(t, unasked.stdout, "For a\n")
	assert.Contains(t, unasked.stderr, "add --plan "+first.Plan)
	require.Zero(t, answer("reject", "--yes", "-m", "not today").code)
	w.awaitMessage(run, "Rejected", approver+" rejected the plan: not today")

	// An answer to an earlier plan counts for nothing, even when that plan comes back.
	w.Patch(subject, `{"data": {"text": "two"}}`)
	w.awaitRequest(run, "text: two")
	assert.Contains(t, answer("approve", "--plan", first.Plan).stderr, "the plan is no longer "+first.Plan)
	w.Patch(subject, `{"data": {"text": "one"}}`)
	again := w.awaitRequest(run, "text: one")
	assert.NotEqual(t, first.Plan, again.Plan)
	assert.False(t, w.Exists(w.configMap("a-note")))

	require.Zero(t, answer("approve", "--plan", again.Plan).code)
	w.awaitReady(run)
	assert.Empty(t, run.Status.Approvals)
	assert.Contains(t, run.Status.LastRun.Changes, "updated plan "+again.Plan+" (approved by "+approver+")")

	// Drift is mended under the approval that there is. Another result needs another.
	w.Delete(w.configMap("a-note"))
	w.awaitText("a-note", "one")
	w.Patch(subject, `{"data": {"text": "three"}}`)
	assert.Regexp(t, `- +text: one\n.*\+ +text: three`, w.awaitRequest(run, "three").Diff)
	w.awaitText("a-note", "one")

	w.automate(strings.Replace(gatedSteps, "approval: {", "approval: {timeout: 1s, ", 1))
	w.await(run, "ApprovalTimedOut")
	assert.Contains(t, answer("approve", "--yes").stderr, "the request expired")
	w.deleteAndWait(w.automation)
	w.requireNoTrace(w.home)
	assert.Contains(t, w.must("kubectl", "get", "approvals", "-o", "name"), run.Name)
}
