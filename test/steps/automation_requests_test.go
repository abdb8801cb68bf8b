package steps

import (
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/worker"
)

func TestNewRunWritesItsInventoryOnceForAnObjectAndReadsNoCopy(t *testing.T) {
	a := newEditor(t)
	a.automate(`{name: password, vaultSecret: {path: TENANT/a, generate: [password]}}`,
		`{name: login, apply: {apiVersion: v1, kind: Secret, metadata: {name: login},
			stringData: {password: "${steps.password.secrets.password}"}}}`)
	var mu sync.Mutex
	requests := map[string]int{}
	config := rest.CopyConfig(env.asWorker)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			prefix, _, _ := strings.Cut(path.Base(r.URL.Path), ".")
			mu.Lock()
			requests[r.Method+" "+prefix]++
			mu.Unlock()
			return next.RoundTrip(r)
		})
	})
	var err error
	a.activities, err = worker.NewActivities(config, workerSettings())
	require.NoError(t, err)
	a.awaitReady(a.run)

	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, 3, requests["PUT pawl-steps"], "two claims, and the password for the next step")
	assert.Equal(t, 4, requests["PUT pawl-record"], "two claims, and the intent and outcome of the write to Vault")
	assert.Zero(t, requests["GET pawl-secrets"])
}

func TestNewOwnerKeepsTheValuesOfACopyThatIsThere(t *testing.T) {
	k := newKeeping(t)
	k.Step.Target.New = true
	wanted := v1alpha1.VaultSecret{
		Path:     "db",
		Generate: map[string]v1alpha1.GeneratedType{"password": v1alpha1.GeneratedPassword},
	}
	k.sync(wanted)
	first := k.data("db", 1)

	// This is what a crash leaves behind just after the create of the copy.
	k.forget()
	require.NoError(t, env.vault.KVv2(k.Settings.VaultMount).DeleteMetadata(k.Ctx, k.at("db")))
	k.sync(wanted)
	assert.Equal(t, first, k.data("db", 1))
}

func TestObjectWhoseCreateIsRefusedIsNotListedAsMade(t *testing.T) {
	for name, loop := range map[string]string{"step": "", "loop": `forEach: "[1]", `} {
		t.Run(name, func(t *testing.T) {
			a := newEditor(t)
			made := func() (steps []string) {
				for _, thing := range a.run.Status.Made {
					steps = append(steps, thing.Step)
				}
				return steps
			}
			a.edit("text", "not a label")
			a.automate(`{name: good, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: good}}}`,
				`{name: bad, `+loop+`apply: {apiVersion: v1, kind: ConfigMap,
					metadata: {name: bad, labels: {text: "${object.data.text}"}}}}`)
			for range 2 {
				a.await(a.run, "KubernetesRefused")
				assert.Equal(t, []string{"good"}, made())
			}
			a.edit("text", "label")
			a.awaitReady(a.run)
			assert.Equal(t, []string{"bad", "good"}, made())
			a.requireSilence()

			t.Log("a refused update leaves the object listed")
			a.edit("text", "not a label")
			a.await(a.run, "KubernetesRefused")
			assert.Equal(t, []string{"bad", "good"}, made())
		})
	}
}
