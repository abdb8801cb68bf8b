package steps

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/rest"
	"pawl.dev/pawl/test/faults"
)

// automated is an Automation with one run, for the ConfigMap subject. TENANT names the Automation, its account, the
// ConfigMap's namespace, and a connection to an API that keeps one thing.
type automated struct {
	*scene
	automation *v1alpha1.Automation
	subject    *corev1.ConfigMap
	run        *v1alpha1.AutomationRun
	api        *rest.Server
	proxy      *faults.Proxy
	// store is how the API keeps a field that it is sent. Set it with storeWith.
	store func(thing rest.Object, field string, value any)
	// absence is the body of the API's 404.
	absence any
}

const thingStep = `{name: thing, retry: {attempts: 1}, http: {
  connectionRef: {name: TENANT}, look: {path: /thing}, delete: {path: /thing},
  create: {path: /thing, body: {name: My Thing, size: 10, text: "${object.data.text}"}},
  update: {path: /thing, body: {text: "${object.data.text}", note: "${object.data.note}"}}}}`

func storeAsSent(thing rest.Object, field string, value any) { thing[field] = value }

func ignoring(ignored string, fallback any) func(rest.Object, string, any) {
	return func(thing rest.Object, field string, value any) {
		if field != ignored {
			thing[field] = value
		} else if thing[field] == nil && fallback != nil {
			thing[field] = fallback
		}
	}
}

func newAutomated(s *scene) *automated {
	a := &automated{scene: s, api: &rest.Server{}, store: storeAsSent, absence: rest.Object{"message": "no such thing"}}
	a.api.Serve(s, map[string]rest.Handler{"/thing": a.serveThing})
	a.proxy = faults.NewProxy(s, a.api.URL)
	connection := secret(s.Tenant)
	connection.StringData = map[string]string{"url": a.proxy.URL}
	s.Create(connection)
	s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}})
	a.subject = &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Tenant, Name: "subject", Labels: map[string]string{"of": s.Tenant}},
		Data:       map[string]string{"text": "one", "note": "first"},
	}
	s.Create(a.subject)
	return a
}

func (a *automated) serveThing(_ http.ResponseWriter, r *http.Request, body rest.Object) (int, any) {
	if r.Method == http.MethodPost {
		a.api.Objects["thing"] = rest.Object{}
	}
	thing := a.api.Objects["thing"]
	if thing == nil {
		return http.StatusNotFound, a.absence
	}
	for field, value := range body {
		a.store(thing, field, value)
	}
	if r.Method == http.MethodDelete {
		delete(a.api.Objects, "thing")
	}
	return http.StatusOK, thing
}

func (a *automated) storeWith(store func(rest.Object, string, any)) {
	a.api.Tamper(func() { a.store = store })
}

// automate sets the steps, and does the trigger's part: it gives the run the new revision.
func (a *automated) automate(steps ...string) {
	a.Helper()
	spec := `{for: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {of: TENANT}}},
  serviceAccountName: TENANT, steps: [` + strings.Join(steps, ", ") + `]}`
	if a.automation == nil {
		a.automation = &v1alpha1.Automation{ObjectMeta: metav1.ObjectMeta{Name: a.Tenant}}
		a.createWith(a.automation, spec)
	} else {
		a.Set(a.automation, spec)
	}
	outcome := a.pass(a.ref(a.automation))
	require.True(a, a.Exists(a.automation))
	require.NotEmpty(a, a.automation.Status.Revision, outcome.Message)
	if a.run == nil {
		a.startRun()
	} else {
		a.Patch(a.run, `{"spec": {"revision": %q}}`, a.automation.Status.Revision)
	}
}

func (a *automated) startRun() {
	matched := v1alpha1.MatchedObject{Kind: "ConfigMap", Namespace: a.Tenant, Name: a.subject.Name}
	a.run = automations.NewRun(a.Tenant, a.automation.Status.Revision, matched)
	a.Create(a.run)
}

func (a *automated) edit(field, value string) { a.Patch(a.subject, `{"data": {%q: %q}}`, field, value) }

// requireSilence checks that another pass writes nothing, to the API or to the run's state.
func (a *automated) requireSilence() {
	a.Helper()
	state := secret(automations.StateRef(namespace, a.run.Name).Name)
	require.True(a, a.Exists(state))
	writes, version := a.proxy.Writes(), state.ResourceVersion
	a.awaitReady(a.run)
	require.True(a, a.Exists(state))
	require.Equal(a, writes, a.proxy.Writes())
	require.Equal(a, version, state.ResourceVersion)
}

func TestHTTPUpdateThatMovesNothingFailsAndIsSentAgain(t *testing.T) {
	a := newAutomated(parallel(t))
	a.automate(thingStep)
	a.awaitReady(a.run)

	a.storeWith(ignoring("text", nil))
	a.edit("text", "two")
	a.edit("note", "second")
	for range 2 {
		writes := len(a.proxy.Writes())
		a.awaitMessage(
			a.run,
			"WriteIgnored",
			"accepted the update, but GET /thing does not show what was sent for text:",
		)
		assert.Greater(t, len(a.proxy.Writes()), writes)
	}
	a.storeWith(storeAsSent)
	a.awaitReady(a.run)
	assert.Equal(t, "two", a.api.Snapshot()["thing"]["text"])
	a.requireSilence()

	t.Log("a field that the API used to show is not one that it hides")
	a.storeWith(ignoring("note", nil))
	a.api.Tamper(func() { delete(a.api.Objects["thing"], "note") })
	a.awaitMessage(a.run, "WriteIgnored", "for note:")
}

func TestHTTPCreateThatDropsAFieldFailsUntilThatIsUnchecked(t *testing.T) {
	a := newAutomated(parallel(t))
	a.storeWith(ignoring("size", 5))
	a.automate(thingStep)
	for range 2 {
		a.awaitMessage(
			a.run,
			"WriteIgnored",
			"accepted the create, but GET /thing does not show what was sent for size:",
		)
	}
	a.automate(strings.Replace(thingStep, "look:", "unchecked: [size], look:", 1))
	a.awaitReady(a.run)
	assert.Equal(t, []string{"POST /thing", "PUT /thing"}, a.proxy.Writes())
}

func TestHTTPFieldThatTheAPIRewritesOrHidesIsNoFailure(t *testing.T) {
	a := newAutomated(parallel(t))
	a.storeWith(func(thing rest.Object, field string, value any) {
		switch field {
		case "name":
			thing[field] = "things/my-thing"
		case "size":
			thing[field] = fmt.Sprint(value)
		case "text":
			thing[field] = map[any]string{"one": "ONE", "two": "#2"}[value]
		}
	})
	a.automate(strings.ReplaceAll(thingStep, "note:", "adminPassword:"))
	a.awaitMessage(a.run, "Succeeded", "Step thing cannot check adminPassword, which the API does not show")
	a.requireSilence()
	for _, edit := range [][2]string{{"text", "two"}, {"note", "second"}} {
		a.edit(edit[0], edit[1])
		a.awaitReady(a.run)
		a.requireSilence()
	}
	assert.Equal(t, []string{"POST /thing", "PUT /thing", "PUT /thing", "PUT /thing"}, a.proxy.Writes())
}

func TestHTTPFieldThatTheAPINeverShowsFailsUntilItIsCorrectedOrUnchecked(t *testing.T) {
	a := newAutomated(parallel(t))
	a.storeWith(func(thing rest.Object, field string, value any) {
		if field != "size" && field != "ntoe" {
			thing[field] = value
		}
	})
	a.automate(strings.Replace(thingStep, "note:", "ntoe:", 1))
	for range 2 {
		a.awaitMessage(a.run, "FieldsNotShown", "GET /thing shows nothing for ntoe, size:")
	}
	assert.Equal(t, []string{"POST /thing", "PUT /thing"}, a.proxy.Writes())
	a.automate(thingStep)
	a.awaitMessage(a.run, "FieldsNotShown", "shows nothing for size:")
	a.automate(strings.Replace(thingStep, "look:", "unchecked: [size], look:", 1))
	assert.Equal(t, "Up to date", a.await(a.run, "Succeeded"))
	assert.Equal(t, "first", a.api.Snapshot()["thing"]["note"])
	a.requireSilence()
}

func TestHTTPFieldThatIsCorrectedWithoutAnUpdateIsNotReadyUntilItIsSent(t *testing.T) {
	a := newAutomated(parallel(t))
	a.storeWith(ignoring("ntoe", nil))
	const corrected = `{name: thing, retry: {attempts: 1}, http: {connectionRef: {name: TENANT}, look: {path: /thing},
  create: {path: /thing, body: {name: My Thing, note: a}}, delete: {path: /thing}}}`
	a.automate(strings.Replace(corrected, "note:", "ntoe:", 1))
	a.awaitMessage(a.run, "FieldsNotShown", "ntoe")
	a.automate(corrected)
	for range 2 {
		a.awaitMessage(a.run, "WriteIgnored", "was created without note: add ")
	}
	a.api.Tamper(func() { delete(a.api.Objects, "thing") })
	a.awaitReady(a.run)
	assert.Equal(t, "a", a.api.Snapshot()["thing"]["note"])
	a.requireSilence()
}

func TestHTTPUpdateAfterWhichNothingIsFoundIsNotReady(t *testing.T) {
	a := newAutomated(parallel(t))
	a.automate(thingStep)
	a.awaitReady(a.run)
	a.storeWith(func(rest.Object, string, any) { delete(a.api.Objects, "thing") })
	a.edit("text", "two")
	for range 2 {
		a.awaitMessage(a.run, "WaitingForObject", "does not find what was written yet")
	}
	assert.Equal(t, []string{"POST /thing", "PUT /thing", "PUT /thing"}, a.proxy.Writes())
}

func page(code int) faults.Fault {
	return faults.Answer(code, "<html><body>Sign in</body></html>", "Content-Type", "text/html")
}

func TestHTTPStepTakesNoGatewayForItsAPI(t *testing.T) {
	a := newAutomated(parallel(t))
	a.automate(thingStep)
	meet := func(method string, fault faults.Fault) {
		t.Helper()
		a.proxy.Always(method, "/thing", fault)
		a.awaitMessage(a.run, "UnexpectedAnswer", "which is not the API's own answer")
		a.proxy.Heal()
	}
	meet(http.MethodGet, page(http.StatusOK))
	meet(http.MethodGet, page(http.StatusNotFound))
	assert.Empty(t, a.proxy.Writes())
	meet(http.MethodPost, page(http.StatusNotFound))
	a.awaitReady(a.run)
	a.edit("text", "two")
	meet(http.MethodPut, page(http.StatusOK))

	a.Delete(a.subject)
	a.Delete(a.run)
	meet(http.MethodGet, page(http.StatusNotFound))
	meet(http.MethodGet, faults.Answer(http.StatusNotFound, "404 page not found"))
	meet(http.MethodDelete, page(http.StatusOK))
	require.NotEmpty(t, a.api.Snapshot())
	a.deleteAndWait(a.run)
	assert.Empty(t, a.api.Snapshot())
}

// adoptThing gives the run a thing whose absence it has never seen.
func (a *automated) adoptThing() {
	a.api.Tamper(func() { a.api.Objects["thing"] = rest.Object{"text": "one", "note": "first"} })
	a.automate(strings.Replace(thingStep, "http:", "creationPolicy: Adopt, onDelete: Delete, http:", 1))
	a.awaitReady(a.run)
}

func TestAdoptedHTTPResourceOutlastsAGatewaysPlain404(t *testing.T) {
	a := newAutomated(parallel(t))
	a.adoptThing()
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		a.proxy.Always(method, "/thing", faults.Answer(http.StatusNotFound, "404 page not found"))
	}
	a.awaitMessage(a.run, "UnexpectedAnswer", "POST /thing")
	a.Delete(a.subject)
	a.Delete(a.run)
	a.awaitMessage(a.run, "UnexpectedAnswer", "GET /thing")
	a.proxy.Heal()
	a.deleteAndWait(a.run)
	assert.Empty(t, a.api.Snapshot())
}

func TestAdoptedHTTPResourceIsRepairedAndDeletedAtAnAPIWhose404IsNoJSON(t *testing.T) {
	for name, vanishes := range map[string]bool{"repaired": true, "deleted": false} {
		t.Run(name, func(t *testing.T) {
			a := newAutomated(parallel(t))
			a.api.Tamper(func() { a.absence = nil })
			a.adoptThing()
			if vanishes {
				a.api.Tamper(func() { delete(a.api.Objects, "thing") })
				a.awaitReady(a.run)
				assert.NotEmpty(t, a.api.Snapshot())
			}
			a.Delete(a.subject)
			a.deleteAndWait(a.run)
			assert.Empty(t, a.api.Snapshot())
		})
	}
}

func TestUndoOfAnAdoptedHTTPResourceOutlastsALostReply(t *testing.T) {
	a := newAutomated(parallel(t))
	a.api.Tamper(func() { a.absence = nil })
	a.adoptThing()
	a.proxy.Once(http.MethodDelete, "/thing", faults.LoseReply)
	a.Delete(a.subject)
	a.Delete(a.run)
	a.awaitMessage(a.run, "APIUnavailable", "got no answer")
	a.deleteAndWait(a.run)
	assert.Empty(t, a.api.Snapshot())
}

func TestGitAndVaultStepsTakeNoGatewayForTheirAPI(t *testing.T) {
	for name, steps := range map[string]string{
		"gitRepo":     `gitRepo: {apiSecretRef: {name: GIT}, path: catalogs, repoName: TENANT-own}`,
		"gitFile":     `gitFile: {apiSecretRef: {name: GIT}, repo: catalogs/TENANT, path: a, content: a}`,
		"vaultSecret": `vaultSecret: {path: TENANT/a, generate: [password]}`,
	} {
		t.Run(name, func(t *testing.T) {
			a := newAutomated(parallel(t))
			proxy := faults.NewProxy(t, env.GiteaURL())
			if name == "vaultSecret" {
				proxy = faults.NewProxy(t, env.VaultURL())
				a.reconfigure(func(s *settings.Settings) { s.VaultAddress = proxy.URL })
			}
			a.StrangersRepo(a.Tenant)
			steps := strings.Replace(steps, "GIT", a.Credentials("git", map[string]string{"endpoint": proxy.URL}), 1)
			a.automate(`{name: it, onDelete: Delete, ` + steps + `}`)
			meetPages := func() {
				for _, code := range []int{http.StatusOK, http.StatusNotFound} {
					proxy.Always(http.MethodGet, "/", page(code))
					outcome := a.pass(a.ref(a.run))
					assert.True(t, outcome.State.Unfinished(), "%+v", outcome)
					assert.Regexp(t, "gateway|proxy|own answer|not Vault's API", outcome.Message)
					proxy.Heal()
				}
			}
			meetPages()
			a.awaitReady(a.run)
			a.Delete(a.subject)
			a.Delete(a.run)
			meetPages()
			a.deleteAndWait(a.run)
		})
	}
}

func TestCommitThatChangesNothingFails(t *testing.T) {
	a := newAutomated(parallel(t))
	proxy := faults.NewProxy(t, env.GiteaURL())
	a.StrangersRepo(a.Tenant)
	a.automate(
		`{name: file, retry: {attempts: 1}, gitFile: {repo: catalogs/TENANT, path: a, content: "${object.data.text}",
  apiSecretRef: {name: ` + a.Credentials("git", map[string]string{"endpoint": proxy.URL}) + `}}}`,
	)
	a.awaitReady(a.run)
	proxy.Always(http.MethodPost, "/contents",
		faults.Answer(http.StatusCreated, `{"commit": {"sha": "1"}}`, "Content-Type", "application/json"))
	a.edit("text", "two")
	a.awaitMessage(a.run, "WriteIgnored", "file a in repo catalogs/"+a.Tenant)
	a.Delete(a.subject)
	a.Delete(a.run)
	a.awaitMessage(a.run, "WriteIgnored", "file a in repo catalogs/"+a.Tenant)
}

func TestRunTellsWhenItsWaitsEnd(t *testing.T) {
	const signoff, pause = `{name: signoff, approval: {timeout: 72h}}`, `{name: pause, wait: {duration: 10h}}`
	const missing = `{name: missing, wait: {apiVersion: v1, kind: ConfigMap, name: missing}`
	a := newAutomated(parallel(t))
	a.allow("get")
	for _, c := range []struct {
		steps []string
		hours int
	}{
		{[]string{signoff}, 72},
		{[]string{signoff, pause}, 10},
		{[]string{`{name: signoff, approval: {}}`, pause}, 10},
		{[]string{signoff, pause, missing + `, timeout: 2h}`}, 2},
		{[]string{signoff, pause, missing + `}`}, 0},
		{[]string{signoff, `{name: broken, when: object.data.missing, wait: {duration: 1s}}`}, 0},
	} {
		a.automate(c.steps...)
		a.pass(a.ref(a.run))
		require.True(t, a.Exists(a.run))
		require.True(t, status.Unfinished(a.run.Status.RunStatus))
		if c.hours == 0 {
			assert.Nil(t, a.run.Status.WaitingUntil)
			continue
		}
		require.NotNil(t, a.run.Status.WaitingUntil, status.Ready(a.run.Status.RunStatus).Message)
		left := a.run.Status.WaitingUntil.Sub(a.run.CreationTimestamp.Time)
		assert.Equal(t, c.hours, int(left.Round(time.Hour).Hours()))
		version := a.run.ResourceVersion
		a.pass(a.ref(a.run))
		require.True(t, a.Exists(a.run))
		assert.Equal(t, version, a.run.ResourceVersion, "the end does not move")
	}
}

func TestApprovalWithoutATimeoutIsNeverOverdue(t *testing.T) {
	a := newAutomated(parallel(t))
	a.automate(`{name: signoff, approval: {}}`)
	a.request()
	require.NotNil(t, a.run.Status.WaitingUntil)
	assert.True(t, a.run.Status.WaitingUntil.Time.Equal(step.Never))
}

// allow gives the Automation's account a right on ConfigMaps.
func (a *automated) allow(verb string) {
	a.kubectl("create", "role", verb, "-n", a.Tenant, "--verb="+verb, "--resource=configmaps")
	a.kubectl("create", "rolebinding", verb, "-n", a.Tenant, "--role="+verb, "--serviceaccount="+namespace+":"+a.Tenant)
}

func (a *automated) request() v1alpha1.ApprovalRequest {
	a.Helper()
	a.await(a.run, "WaitingForApproval")
	return a.run.Status.Approvals["signoff"]
}

func TestApproverLearnsOfAMissingRightForAStepWithUnknownValues(t *testing.T) {
	a := newAutomated(parallel(t))
	a.allow("get")
	a.allow("patch")
	a.automate(`{name: signoff, approval: {}}`,
		strings.Replace(thingStep, "http: {", `after: [signoff], http: {outputs: {size: "${string(found.size)}"},`, 1),
		`{name: note, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: note},
  data: {size: "${steps.thing.outputs.size}"}}}`)
	first := a.request()
	assert.Regexp(t, `^! note \(apply\) may fail, .* may not create ConfigMap `+a.Tenant+`/note`, first.Diff)
	assert.Contains(t, first.Diff, "size: (known after apply)")

	a.allow("create")
	a.eventually(func(t *assert.CollectT) { require.NotContains(t, a.request().Diff, "may fail") })
	assert.Equal(t, first.Plan, a.request().Plan)
}

func TestAPIServerNamesAStepThatComesTwice(t *testing.T) {
	const twice = `{name: pause, wait: {duration: 1s}}`
	err := parallel(t).tryCreate("Automation", "a", `for: {apiVersion: v1, kind: Pod}, steps: [`+twice+`, `+twice+`]`)
	assert.ErrorContains(t, err, `spec.steps[1]: Duplicate value: {"name":"pause"}`)
}
