package e2e

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	steps "pawl.dev/pawl/activities/automations"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/test/fakes/heartbeats"
	"pawl.dev/pawl/test/faults"
)

// workshop is a scene with a namespace, an account that may edit it, and a connection to a fake of Opsgenie. All three are named HOME.
// Its Automation is for the ConfigMaps there that have the label "subject".
type workshop struct {
	*scene
	home       string
	automation *v1alpha1.Automation
	api        *heartbeats.Server
	proxy      *faults.Proxy
}

const (
	forSubjects = `for: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {subject: HOME}}}`
	adopts      = "\n  creationPolicy: Adopt"

	heartbeatStep = `
- name: beat
  timeout: 3s
  http:
    connectionRef: {name: HOME}
    look: {path: "/heartbeats/${object.metadata.name}", select: reply.data}
    create: {path: /heartbeats, body: {name: "${object.metadata.name}", interval: 10, intervalUnit: minutes}}
    update: {method: PATCH, path: "/heartbeats/${object.metadata.name}", body: {description: "${object.data.text}"}}
    delete: {path: "/heartbeats/${object.metadata.name}"}
    outputs: {unit: "${found.intervalUnit}"}`

	noteStep = `
- name: note
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${object.metadata.name}-note"}, data: {text: "${object.data.text}"}}`
)

func newWorkshop(s *scene) *workshop {
	w := &workshop{scene: s, home: s.Uniq("shop"), api: heartbeats.NewOpsgenie(s)}
	w.automation, w.proxy = &v1alpha1.Automation{
		ObjectMeta: metav1.ObjectMeta{Name: w.home},
	}, faults.NewProxy(s, w.api.URL)
	env.secrets.Add(w.api.Key)
	w.apply(fmt.Sprintf(`
{apiVersion: v1, kind: Namespace, metadata: {name: HOME}}
---
{apiVersion: v1, kind: Secret, metadata: {name: HOME, namespace: pawl-system}, stringData: {url: "%s/v2/", header: Authorization, value: "GenieKey %s\n"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: automation, namespace: HOME}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: HOME, namespace: pawl-system}]`, w.proxy.URL, w.api.Key))
	// The proxy and the fake outlast this, as cleanups run in reverse.
	s.Cleanup(func() {
		w.proxy.Heal()
		if !s.Failed() {
			require.NoError(s, client.IgnoreNotFound(env.kube.Delete(s.Ctx, w.automation)))
			s.awaitGone(w.automation)
		}
	})
	return w
}

func (w *workshop) filled(text string) string {
	return "---\n" + strings.ReplaceAll(text, "HOME", w.home)
}

func (w *workshop) apply(manifests string) {
	w.Helper()
	o := w.command(w.filled(manifests), "kubectl", "apply", "-f", "-")
	require.Zero(w, o.code, o.stderr)
}

// automationOf returns the manifest of the workshop's Automation. Its head holds the fields of the spec beside the steps.
func automationOf(head string, steps ...string) string {
	spec := strings.ReplaceAll("\nserviceAccountName: HOME\n"+head+"\nsteps:"+strings.Join(steps, ""), "\n", "\n  ")
	return "apiVersion: pawl.dev/v1alpha1\nkind: Automation\nmetadata: {name: HOME}\nspec:" + spec + "\n"
}

func (w *workshop) automate(steps ...string) {
	w.Helper()
	w.apply(automationOf(forSubjects, steps...))
}

func (w *workshop) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.home, Name: name}}
}

// subject creates an object for the Automation, and returns it with the run that it gets.
func (w *workshop) subject(name, text string) (*corev1.ConfigMap, *v1alpha1.AutomationRun) {
	w.Helper()
	subject := w.configMap(name)
	subject.Labels, subject.Data = map[string]string{"subject": w.home}, map[string]string{"text": text}
	w.Create(subject)
	return subject, runOf(w.home, v1alpha1.MatchedObject{Kind: "ConfigMap", Namespace: w.home, Name: name})
}

func runOf(name string, matched v1alpha1.MatchedObject) *v1alpha1.AutomationRun {
	return &v1alpha1.AutomationRun{ObjectMeta: metav1.ObjectMeta{Name: automations.RunName(name, matched)}}
}

func (w *workshop) awaitText(name, text string) {
	w.Helper()
	w.eventually(func(t *assert.CollectT) {
		made := w.configMap(name)
		require.NoError(t, env.kube.Get(w.Ctx, client.ObjectKeyFromObject(made), made))
		require.Equal(t, text, made.Data["text"])
	})
}

// serveActivity runs a team's activity named Own on the task queue HOME, until the returned function is called.
func (w *workshop) serveActivity(own func(steps.CallRequest) (any, error)) (stop func()) {
	theirs := worker.New(env.temporal, w.home, worker.Options{})
	theirs.RegisterActivityWithOptions(own, activity.RegisterOptions{Name: "Own"})
	require.NoError(w, theirs.Start())
	return theirs.Stop
}

// requireNoTrace checks that Pawl keeps nothing for a run or an Automation that is gone, but its archive.
func (s *scene) requireNoTrace(name string) {
	s.Helper()
	assert.NotRegexp(s, `\.`+name+`\b`, s.must("kubectl", "get", "secrets,configmaps,automationruns", "-n", namespace,
		"-l", "pawl.dev/managed-as!=archive", "-o", "name"))
}
