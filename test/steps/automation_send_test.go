package steps

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/test/fakes/rest"
	"pawl.dev/pawl/test/faults"
)

const sendStep = `{name: tell, once: object.data.text, http: {connectionRef: {name: TENANT-ids},
  send: {path: /things, body: {text: "${object.data.text} ${object.data.note}"}}}}`

// newNumbering gives the Automation the connection TENANT-ids, to a fake API that numbers what it is sent.
// That takes JSON or a form, and answers 400 for a number that it does not know.
func newNumbering(t *testing.T) *automated {
	a, last := newEditor(t), 0
	a.api = &rest.Server{}
	a.api.Serve(t, map[string]rest.Handler{
		"POST /things": func(_ http.ResponseWriter, r *http.Request, body rest.Object) (int, any) {
			if body == nil {
				body = rest.Object{"text": r.PostFormValue("text"), "every": r.PostFormValue("every")}
			}
			last++
			body["id"], a.api.Objects[fmt.Sprint(last)] = last, body
			return http.StatusCreated, body
		},
		"/things/{id}": func(_ http.ResponseWriter, r *http.Request, body rest.Object) (int, any) {
			thing := a.api.Objects[r.PathValue("id")]
			switch {
			case thing == nil:
				return http.StatusBadRequest, rest.Object{"error": "unknown"}
			case r.Method == http.MethodDelete:
				delete(a.api.Objects, r.PathValue("id"))
			case r.Method == http.MethodPut:
				thing["text"] = body["text"]
			}
			return http.StatusOK, thing
		},
	})
	a.proxy = faults.NewProxy(t, a.api.URL)
	connection := secret(a.Tenant + "-ids")
	connection.StringData = map[string]string{"url": a.proxy.URL}
	a.Create(connection)
	return a
}

func (a *automated) texts() map[string]any {
	texts := map[string]any{}
	for id, thing := range a.api.Snapshot() {
		texts[id] = thing["text"]
	}
	return texts
}

func TestSendHappensOnceWhateverElseChanges(t *testing.T) {
	a := newNumbering(t)
	conditional := strings.Replace(sendStep, "once:", `when: "object.data.note != 'off'", once:`, 1)
	a.automate(conditional)
	a.awaitReady(a.run)
	a.requireSilence()
	for _, change := range []func(){
		func() { a.edit("note", "off") },
		func() { a.edit("note", "on again") },
		func() { a.replay(false) },
		func() { a.automate(strings.Replace(conditional, "name: tell", "name: renamed", 1)) },
		func() { a.Delete(secret(automations.StateRef(namespace, a.run.Name).Name)) },
		func() {
			a.Patch(a.subject, `{"metadata": {"labels": null}}`)
			a.deleteAndWait(a.run)
			a.Patch(a.subject, `{"metadata": {"labels": {"of": %q}}}`, a.Tenant)
			a.startRun()
		},
	} {
		change()
		a.awaitReady(a.run)
		require.Equal(t, map[string]any{"1": "one first"}, a.texts())
	}
	a.edit("text", "two")
	a.awaitReady(a.run)
	assert.Equal(t, map[string]any{"1": "one first", "2": "two on again"}, a.texts())

	t.Log("another step with the same once is no rename")
	a.automate(strings.NewReplacer("name: tell", "name: page", "${object.data.note}", "paged").Replace(sendStep))
	a.awaitReady(a.run)
	assert.Equal(t, "two paged", a.texts()["3"])
}

func TestSendWithALostReplyAsksAPerson(t *testing.T) {
	a := newNumbering(t)
	a.automate(sendStep)
	a.proxy.Once(http.MethodPost, "/things", faults.Answer(http.StatusTooManyRequests, "{}"))
	a.awaitReady(a.run)
	for i, confirm := range []bool{true, false} {
		a.proxy.Once(http.MethodPost, "/things", faults.LoseReply)
		a.edit("text", fmt.Sprint("lost ", i))
		for range 2 {
			a.awaitMessage(a.run, "ReplyLost", "may have arrived")
		}
		require.Len(t, a.texts(), 2+i)
		a.replay(confirm)
		a.awaitReady(a.run)
	}
	assert.Equal(
		t,
		map[string]any{"1": "one first", "2": "lost 0 first", "3": "lost 1 first", "4": "lost 1 first"},
		a.texts(),
	)
}

func TestSendTakesAFormAConnectionForEachItemAndGivesItsReply(t *testing.T) {
	a := newNumbering(t)
	a.edit("text", "a&b=c d")
	a.automate(
		`{name: tell, forEach: "['ids']", http: {connectionRef: {name: "TENANT-${item}"}, outputs: {id: "${reply.id}"},
  send: {path: /things, headers: {Content-Type: application/x-www-form-urlencoded}, body: "text=${object.data.text}&every=5"}}}`,
		`{name: note, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {id: "${string(steps.tell[0].outputs.id)}"}}}`,
	)
	a.awaitReady(a.run)
	a.requireSilence()
	assert.Equal(t, map[string]rest.Object{"1": {"id": 1, "text": "a&b=c d", "every": "5"}}, a.api.Snapshot())
	a.edit("text", "without once, a new request is sent")
	a.awaitReady(a.run)
	assert.Equal(t, "2", a.data("note")["id"])
}

const byIDStep = `{name: thing, http: {connectionRef: {name: TENANT-ids},
  look: {path: "/things/${created.id}", notFoundWhen: "code == 400 && reply.error == 'unknown'"},
  create: {path: /things, body: {text: "${object.data.note}"}},
  update: {path: "/things/${created.id}", body: {text: "${object.data.note}"}}, delete: {path: "/things/${created.id}"}}}`

func TestResourceIsFoundByTheIDOfItsCreate(t *testing.T) {
	a := newNumbering(t)
	a.automate(
		strings.Replace(byIDStep, "look: {path: \"/things/${created.id}", "look: {path: \"/things/${created.di}", 1),
	)
	a.awaitMessage(a.run, "ExpressionFailed", "no such key: di")
	a.automate(byIDStep)
	a.edit("note", "second")
	a.awaitReady(a.run)
	assert.Equal(t, map[string]any{"1": "second"}, a.texts())
	a.requireSilence()

	t.Log("a lost reply stalls")
	a.api.Tamper(func() { clear(a.api.Objects) })
	a.proxy.Once(http.MethodPost, "/things", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		forward(httptest.NewRecorder())
		w.WriteHeader(http.StatusInternalServerError)
	})
	for range 2 {
		a.awaitMessage(a.run, "ReplyLost", "the reply with its id was lost")
	}
	assert.Equal(t, map[string]any{"2": "second"}, a.texts())
	a.replay(false)
	a.awaitReady(a.run)
	a.undo()
	assert.Equal(t, map[string]any{"2": "second"}, a.texts())
}

func TestLoopOverHTTPKeepsAResourceForEachItem(t *testing.T) {
	a := newNumbering(t)
	a.edit("text", "a,b,c")
	looping := strings.Replace(byIDStep, "http:", `forEach: "object.data.text.split(',')", http:`, 1)
	a.automate(strings.ReplaceAll(looping, "object.data.note", "item"))
	a.awaitReady(a.run)
	a.requireSilence()
	a.edit("text", "d,c,a")
	a.awaitReady(a.run)
	assert.Equal(t, map[string]any{"1": "a", "3": "c", "4": "d"}, a.texts())
	a.undo()
	assert.Empty(t, a.texts())
}

func TestPlanHidesAnEncodedSecret(t *testing.T) {
	a := newNumbering(t)
	const password = "correct horse battery"
	env.secrets.Add(password, base64.StdEncoding.EncodeToString([]byte("me:"+password)))
	a.Create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: a.Tenant,
			Name:      "login",
		},
		StringData: map[string]string{"password": password},
	})
	a.automate(`{name: login, lookup: {apiVersion: v1, kind: Secret, name: login}}`, `{name: signoff, approval: {}}`,
		`{name: tell, after: [signoff], http: {connectionRef: {name: TENANT-ids},
  send: {path: /things, body: {text: "${base64.encode('me:' + steps.login.secrets.password)}"}}}}`)
	request := a.request()
	assert.Contains(t, request.Diff, "text: "+plan.Hidden)
	assert.Empty(t, a.texts())
	a.approve(request)
	a.awaitReady(a.run)
	assert.Equal(t, map[string]any{"1": "bWU6Y29ycmVjdCBob3JzZSBiYXR0ZXJ5"}, a.texts())
}
