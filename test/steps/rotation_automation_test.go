package steps

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/test/faults"
)

const (
	rotatingStep = `{name: db, vaultSecret: {path: TENANT/db, generate: [password], rotateEvery: 30d}`
	loginStep    = `{name: login, retry: {attempts: 1}, http: {
  connectionRef: {name: TENANT}, look: {path: /thing}, delete: {path: /thing}, create: {path: /thing, body: {}},
  update: {path: /thing, body: {password: "${steps.db.secrets.password}", at: "at ${steps.db.rotatedAt}",
    previous: "${steps.db.secrets['password.previous']}"}}}`
	signoffStep = `{name: signoff, approval: {}}`
)

// requireFollowed checks that the API has what Vault holds at the version, and returns the API's time of rotation.
func (a *automated) requireFollowed(version int) (at any) {
	a.Helper()
	stored := a.RequireStored(a.Tenant+"/db", version)
	env.secrets.Add(stored["password"].(string))
	a.api.Tamper(func() {
		thing := a.api.Objects["thing"]
		assert.Equal(a, []any{stored["password"], stored["password.previous"]},
			[]any{thing["password"], thing["previous"]})
		at = thing["at"]
	})
	return at
}

// approveOpenRequest waits for a request whose plan stays the same from pass to pass, and returns that plan.
func (a *automated) approveOpenRequest() string {
	a.Helper()
	a.await(a.run, automations.ReasonAwaitsApproval)
	request := a.run.Status.Approvals["signoff"]
	a.await(a.run, automations.ReasonAwaitsApproval)
	require.Equal(a, request.Plan, a.run.Status.Approvals["signoff"].Plan)
	a.Create(&v1alpha1.Approval{
		ObjectMeta: metav1.ObjectMeta{Name: automations.ApprovalName(a.run.Name, request.Plan)},
		Spec: v1alpha1.ApprovalSpec{
			Automation: a.Tenant, Run: a.run.Name, Plan: request.Plan, Decision: v1alpha1.Approved, By: a.whoAmI(),
		},
	})
	return request.Diff
}

func (a *automated) whoAmI() string {
	return a.kubectl("auth", "whoami", "-o", "jsonpath={.status.userInfo.username}")
}

func TestStepsFollowARotationAndTheNextWaitsForThem(t *testing.T) {
	a := newAutomated(parallel(t))
	a.automate(rotatingStep+"}", loginStep+"}")
	a.awaitReady(a.run)
	assert.Equal(t, "at ", a.requireFollowed(1))
	require.NotNil(t, a.run.Status.RenewAt)

	a.proxy.Always(http.MethodPut, "/thing", faults.Answer(http.StatusBadRequest, "{}"))
	a.proxy.Always(http.MethodPatch, "/thing", faults.Answer(http.StatusBadRequest, "{}"))
	for range 2 {
		a.AgeSecrets(a.ref(a.run), 31*day)
		a.await(a.run, "APIRefused")
		a.RequireStored(a.Tenant+"/db", 2)
	}
	a.proxy.Heal()
	assert.Contains(t, a.await(a.run, "Succeeded"), "is put off, as step login had yet to follow")
	first := a.requireFollowed(2)
	assert.Regexp(t, `^at \d{4}-.*Z$`, first)
	a.awaitReady(a.run)
	assert.NotEqual(t, first, a.requireFollowed(3))
	a.requireSilence()
}

func TestRotationBehindAnApprovalIsAskedForBeforeVaultChanges(t *testing.T) {
	a := newAutomated(parallel(t))
	a.automate(signoffStep, rotatingStep+", after: [signoff]}", loginStep+", after: [signoff]}")
	a.approveOpenRequest()
	a.awaitReady(a.run)
	for version := 1; version < 3; version++ {
		a.AgeSecrets(a.ref(a.run), 31*day)
		assert.Contains(t, a.approveOpenRequest(), "new password")
		a.requireFollowed(version)
		a.awaitReady(a.run)
		a.requireFollowed(version + 1)
	}
	a.requireSilence()
}

func TestUserBehindAnApprovalKeepsAValueThatIsStillReadable(t *testing.T) {
	a := newAutomated(parallel(t))
	a.automate(rotatingStep+"}", signoffStep, loginStep+", after: [signoff]}")
	a.approveOpenRequest()
	a.awaitReady(a.run)
	first := a.RequireStored(a.Tenant+"/db", 1)
	for range 2 {
		a.AgeSecrets(a.ref(a.run), 31*day)
		a.await(a.run, automations.ReasonAwaitsApproval)
		assert.Equal(t, first["password"], a.RequireStored(a.Tenant+"/db", 2)["password.previous"])
	}
	a.approveOpenRequest()
	a.awaitReady(a.run)
	a.requireFollowed(2)
}

func TestEachItemOfALoopIsRotatedOnItsOwn(t *testing.T) {
	a := newAutomated(parallel(t))
	a.automate(signoffStep,
		`{name: db, after: [signoff], forEach: "['a', 'b']",
  vaultSecret: {path: "TENANT/${item}", generate: [password], rotateEvery: 30d}}`,
		`{name: users, after: [signoff], forEach: steps.db, vaultSecret: {path: "TENANT/user-${item.item}",
  data: {now: "${item.secrets.password}", before: "${item.secrets['password.previous']}"}}}`)
	requireVersions := func(versions map[string]int) {
		t.Helper()
		for name, version := range versions {
			stored := a.RequireStored(a.Tenant+"/"+name, version)
			require.Equal(t, map[string]any{"now": stored["password"], "before": stored["password.previous"]},
				a.RequireStored(a.Tenant+"/user-"+name, version))
		}
	}
	a.approveOpenRequest()
	a.awaitReady(a.run)
	a.AgeSecrets(a.ref(a.run), 20*day)
	secrets.Requests{a.Tenant + "/b": {At: time.Now()}}.Annotate(a.run)
	require.NoError(t, env.kube.Update(a.Ctx, a.run))
	a.approveOpenRequest()
	requireVersions(map[string]int{"a": 1, "b": 1})
	a.awaitReady(a.run)
	requireVersions(map[string]int{"a": 1, "b": 2})

	a.AgeSecrets(a.ref(a.run), 20*day)
	a.approveOpenRequest()
	a.awaitReady(a.run)
	requireVersions(map[string]int{"a": 2, "b": 2})
	a.requireSilence()
}
