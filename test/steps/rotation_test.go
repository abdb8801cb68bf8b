package steps

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
)

const day = 24 * time.Hour

func rotatingAt(path string) v1alpha1.VaultSecret {
	wanted := generatedAt(path)
	wanted.RotateEvery = "30d"
	return wanted
}

func (k *keeping) age(by time.Duration) { k.AgeSecrets(k.Step.Target.Ref, by) }

func (k *keeping) request(path string, adopted bool) {
	k.Requests = secrets.Requests{k.at(path): {At: time.Now().UTC(), Adopted: adopted}}
}

func (k *keeping) result(wanted ...v1alpha1.VaultSecret) step.Result {
	k.Helper()
	result, err := k.Sync(k.Ctx, wanted)
	require.NoError(k, err)
	return result
}

// requireRotated checks that the version follows the earlier data by exactly one rotation, and returns it.
func (k *keeping) requireRotated(path string, version int, earlier map[string]any) map[string]any {
	k.Helper()
	now := k.data(path, version)
	require.Equal(k, earlier["password"], now["password.previous"])
	require.NotEqual(k, earlier["password"], now["password"])
	require.Regexp(k, "^[A-Za-z0-9]{32}$", now["password"])
	return now
}

// snapshot returns a function that restores the copy, and one that restores the record's claims.
func (k *keeping) snapshot() (restoreCopy, restoreClaims func()) {
	saved, claims := k.copy(), ""
	require.True(k, k.Exists(saved))
	k.EditClaims(k.Step.Target.Ref, func(entry string) string { claims = entry; return entry })
	saved.ResourceVersion = ""
	return func() { require.NoError(k, env.kube.Update(k.Ctx, saved.DeepCopy())) },
		func() { k.EditClaims(k.Step.Target.Ref, func(string) string { return claims }) }
}

func TestRotationRenewsEachTypeOnceHoweverLateAndNothingElse(t *testing.T) {
	k := newKeeping(t)
	wanted := rotatingAt("db")
	wanted.Generate["api"], wanted.Generate["ssh"] = v1alpha1.GeneratedToken, v1alpha1.GeneratedSSHKey
	wanted.FromSecret = takenAt("", k.source(map[string]string{"user": "copied"}).Name).FromSecret
	k.sync(wanted, generatedAt("fixed"))
	first := k.data("db", 1)
	assert.Equal(t, first["password"], first["password.previous"])
	first["theirs"] = "stays"
	k.Store(k.at("db"), first)
	due := k.result(wanted).RenewAt
	k.age(29 * day)
	assert.Empty(t, k.sync(wanted))
	assert.Equal(t, due.Add(-29*day), k.result(wanted).RenewAt)

	k.age(400 * day)
	before := k.versions()
	readOnly, cancel := step.ReadOnly(k.Ctx)
	defer cancel()
	_, _ = k.Sync(readOnly, []v1alpha1.VaultSecret{wanted})
	assert.Equal(t, step.ErrReadOnly, context.Cause(readOnly))
	assert.Equal(t, before, k.versions())

	assert.Contains(t, k.sync(wanted, generatedAt("fixed")),
		"updated Vault secret kv/"+k.at("db")+" (rotation 1: new api, password, ssh, ssh.pub)")
	second := k.requireRotated("db", 3, first)
	for _, key := range []string{"api", "ssh", "ssh.pub"} {
		assert.NotEqual(t, first[key], second[key], key)
		assert.Equal(t, first[key], second[key+".previous"], key)
	}
	assert.Regexp(t, "^p[A-Z2-7]{52}$", second["api"])
	assert.Equal(t, keyring.SSHPublicKey(second["ssh"].(string)), second["ssh.pub"])
	assert.Equal(t, []any{"copied", "stays"}, []any{second["user"], second["theirs"]})
	assert.Len(t, k.data("fixed", 1), 1)
	assert.False(t, k.result(wanted).RenewAt.Before(due), "the next period is a whole one")

	k.destroy("db")
	k.sync(wanted)
	delete(second, "theirs")
	assert.Equal(t, second, k.data("db", 1))
	k.Delete(k.copy())
	assert.Len(t, k.sync(wanted), 1, "only the copy is written")

	wanted.RotateEvery = ""
	k.age(400 * day)
	assert.Empty(t, k.sync(wanted))
	assert.Zero(t, k.result(wanted).RenewAt)
	wanted.RotateEvery = "720h"
	assert.Empty(t, k.sync(wanted), "the clock starts again")
}

func TestRequestRotatesOneSecretOnce(t *testing.T) {
	k := newKeeping(t)
	wanted := []v1alpha1.VaultSecret{generatedAt("a"), generatedAt("b")}
	k.request("a", false)
	old := k.Requests
	k.sync(wanted...)
	first := k.data("a", 1)
	assert.Len(t, first, 1, "a new value answers a request")
	k.request("a", false)
	k.sync(wanted...)
	second := k.requireRotated("a", 2, first)
	k.request("a", false)
	k.sync(wanted...)
	k.requireRotated("a", 3, second)
	k.Requests = old
	assert.Empty(t, k.sync(wanted...))
	k.data("b", 1)
}

func TestRotationSurvivesACrashAtEachWrite(t *testing.T) {
	for _, name := range []string{"clock", "request"} {
		t.Run(name, func(t *testing.T) {
			k := newKeeping(t)
			toKubernetes := faults.NewKubernetesProxy(t, env.asWorker)
			direct := k.Kube
			defer func() { k.Kube = direct }() // The cleanup outlasts the proxy.
			var err error
			k.Kube, err = kube.New(&rest.Config{Host: toKubernetes.URL, QPS: -1})
			require.NoError(t, err)
			// The last write that is left reaches its server, and the process hears of nothing after that.
			var left atomic.Int32
			left.Store(1000)
			crash := func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
				switch remaining := left.Add(-1); {
				case remaining == 0:
					faults.LoseReply(w, forward)
				case remaining < 0:
					panic(http.ErrAbortHandler)
				}
				forward(w)
			}
			for _, method := range []string{http.MethodPut, http.MethodPost, http.MethodPatch} {
				toKubernetes.Always(method, "/", crash)
				k.proxy.Always(method, "/kv/data/", crash)
			}
			wanted := rotatingAt("db")
			k.sync(wanted)
			data, writes := k.data("db", 1), 0
			for crashed := true; crashed; {
				writes++
				if name == "clock" {
					k.age(31 * day)
				} else {
					k.request("db", false)
				}
				left.Store(int32(writes))
				_, _ = k.Sync(k.Ctx, []v1alpha1.VaultSecret{wanted})
				crashed = left.Swap(1000) <= 0
				decided := k.copy()
				require.True(t, k.Exists(decided))
				k.sync(wanted)
				data = k.requireRotated("db", 1+writes, data)
				assert.Contains(t, fmt.Sprintf("%s", decided.Data), data["password"], "write %d", writes)
			}
			assert.Greater(t, writes, 4, "the copy, the intent, Vault and the record")
		})
	}
}

func TestRotationThatVaultRefusesForLongHappensOnce(t *testing.T) {
	k := newKeeping(t)
	wanted := []v1alpha1.VaultSecret{rotatingAt("db")}
	k.sync(wanted...)
	first := k.data("db", 1)
	k.proxy.Always(http.MethodPut, "/db", faults.Answer(http.StatusTooManyRequests, ""))
	for range 2 {
		k.age(31 * day)
		_, err := k.Sync(k.Ctx, wanted)
		require.Error(t, err)
		k.request("db", false)
	}
	k.proxy.Heal()
	k.age(31 * day)
	k.sync(wanted...)
	k.requireRotated("db", 2, first)
}

func TestSlowAttemptOverwritesNoLaterRotation(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		t.Run(method, func(t *testing.T) {
			k := newKeeping(t)
			wanted := []v1alpha1.VaultSecret{rotatingAt("db")}
			k.sync(wanted...)
			k.request("db", false)
			gate, ended, slow := faults.NewGate(t), make(chan struct{}), k.Keeper
			k.proxy.Once(method, "/kv/data/", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
				if method == http.MethodPut {
					gate.Before(w, forward)
					return
				}
				// The read is answered with what Vault held before the rotations.
				answer := httptest.NewRecorder()
				forward(answer)
				gate.Before(w, func(w http.ResponseWriter) {
					maps.Copy(w.Header(), answer.Header())
					_, _ = answer.Body.WriteTo(w)
				})
			})
			go func() {
				defer close(ended)
				_, _ = slow.Sync(k.Ctx, wanted)
			}()
			gate.AwaitRequest()
			k.sync(wanted...)
			k.request("db", false)
			k.sync(wanted...)
			latest, before := k.data("db", 3), k.versions()
			gate.Open()
			<-ended
			assert.Equal(t, before[:4], k.versions()[:4], method)
			assert.Equal(t, latest, k.data("db", 3))
		})
	}
}

func TestOlderStateNeverOverwritesARotatedValue(t *testing.T) {
	k := newKeeping(t)
	wanted := rotatingAt("db")
	k.sync(wanted)
	first := k.data("db", 1)
	k.age(31 * day)
	restoreCopy, restoreClaims := k.snapshot()
	k.sync(wanted)
	second := k.requireRotated("db", 2, first)

	t.Log("Kubernetes is restored to when the rotation was due")
	restoreCopy()
	restoreClaims()
	assert.Len(t, k.sync(wanted), 1, "only the copy is written")
	assert.Equal(t, second, k.data("db", 2))

	t.Log("Vault goes back")
	k.destroy("db")
	k.Store(k.at("db"), first)
	k.request("db", false)
	owner := k.Draft("kept", noRepo)
	owner.Name = k.Step.Target.Name
	k.Create(owner)
	assert.Contains(t, k.stalls("VaultWentBack", wanted), "-remove-data=password ")
	k.Requests = nil
	k.Store(k.at("db"), map[string]any{"theirs": "stays"})
	k.sync(wanted)
	assert.Equal(t, second["password"], k.data("db", 3)["password"])

	t.Log("only an old copy is left")
	restoreCopy()
	k.destroy("db")
	assert.Contains(t, k.stalls("DataLost", wanted), "from before the last rotation")
	assert.Nil(t, k.Stored(k.at("db")))
	k.Delete(owner)
}

func TestAdoptedValueIsRotatedOnlyWhenHandedOver(t *testing.T) {
	k := newKeeping(t)
	k.Store(k.at("db"), map[string]any{"password": "their-password"})
	wanted := rotatingAt("db")
	wanted.Generate["api"] = v1alpha1.GeneratedToken
	k.Adopt = true
	k.sync(wanted)
	k.Adopt = false
	first := k.data("db", 2)
	k.age(31 * day)
	k.sync(wanted)
	k.request("db", false)
	k.sync(wanted)
	assert.Equal(t, "their-password", k.data("db", 4)["password"])
	assert.NotEqual(t, first["api"], k.data("db", 4)["api"])
	assert.Contains(t, fmt.Sprint(k.result(wanted).Notes), "`pawl rotate --secret "+k.at("db")+" --adopted`")

	k.request("db", true)
	k.sync(wanted)
	handedOver := k.requireRotated("db", 5, first)
	assert.Empty(t, k.result(wanted).Notes)
	k.age(31 * day)
	k.sync(wanted)
	k.requireRotated("db", 6, handedOver)
}

func TestRotationLeavesSomeoneElsesPreviousKeyAlone(t *testing.T) {
	k := newKeeping(t)
	k.sync(generatedAt("db"))
	data := k.data("db", 1)
	data["password.previous"] = "theirs"
	k.Store(k.at("db"), data)
	assert.Empty(t, k.sync(generatedAt("db")))
	assert.Contains(t, k.stalls("Conflict", rotatingAt("db")), `someone else wrote the key "password.previous"`)
	k.request("db", false)
	k.stalls("Conflict", generatedAt("db"))
	assert.Equal(t, data, k.data("db", 2))

	both := generatedAt("both")
	both.Generate["password.previous"] = v1alpha1.GeneratedToken
	k.sync(both)
	both.RotateEvery = "1d"
	assert.Contains(t, k.stalls("InvalidSpec", both), "rename one")
}

func TestSecretFromBeforeRotationsStaysSilentAndGetsAWholePeriod(t *testing.T) {
	for _, adopts := range []bool{false, true} {
		t.Run(fmt.Sprint("adopts=", adopts), func(t *testing.T) {
			k := newKeeping(t)
			k.Adopt = adopts
			k.sync(generatedAt("db"))
			first, copied := k.data("db", 1), k.copy()
			// Earlier versions stored just these fields, and one key in the copy.
			k.EditClaims(k.Step.Target.Ref, func(entry string) string {
				entry = regexp.MustCompile(`,"rotation":\{[^}]*\}`).ReplaceAllString(entry, "")
				require.Regexp(t, `^\{"db":\{"vault":"[^"]+","mount":"kv","folder":"[^"]+","secret":"db",`+
					`"createdAt":"[^"]+","seen":\{[^}]+\},"generated":\["password"\]\}\}$`, entry)
				return entry
			})
			require.True(t, k.Exists(copied))
			require.Len(t, copied.Data, 1)
			before := k.versions()
			assert.Empty(t, k.sync(generatedAt("db")))
			assert.Equal(t, before, k.versions())

			added := time.Now().Truncate(time.Second)
			k.sync(rotatingAt("db"))
			assert.Equal(t, first["password"], k.data("db", 2)["password"])
			result := k.result(rotatingAt("db"))
			k.age(31 * day)
			k.sync(rotatingAt("db"))
			if adopts {
				assert.Contains(t, fmt.Sprint(result.Notes), "leaves the adopted password")
				k.data("db", 2)
			} else {
				assert.False(t, result.RenewAt.Before(added.Add(30*day)))
				k.requireRotated("db", 3, first)
			}
		})
	}
}

func TestRestoredClusterKeepsItsRotatedValues(t *testing.T) {
	s := parallel(t)
	const spec = `{secrets: [{path: db, generate: {password: Password}, rotateEvery: 30d}]}`
	c := s.Member("c", spec)
	s.awaitReady(c)
	path := vaultPath(c, "db")
	require.NotNil(t, c.Status.RenewAt)
	secrets.Requests{path: {At: time.Now()}}.Annotate(c)
	requests := c.Annotations[v1alpha1.AnnotationRotateSecrets]
	require.NoError(t, env.kube.Update(s.Ctx, c))
	s.awaitReady(c)
	rotated := s.RequireStored(path, 2)
	require.Empty(t, s.check(s.ref(c)))

	s.Set(c, `{suspend: true}`)
	s.AgeSecrets(s.ref(c), 31*day)
	s.await(c, "Suspended")
	s.RequireStored(path, 2)
	s.Delete(c)
	s.Set(c, `{suspend: false}`)
	s.deleteAndWait(c)

	c = s.Member("c", spec)
	s.Patch(c, `{"metadata": {"annotations": {%q: %q}}}`, v1alpha1.AnnotationRotateSecrets, requests)
	s.awaitReady(c, c)
	assert.Equal(t, rotated, s.RequireStored(path, 2))
	s.AgeSecrets(s.ref(c), day)
	assert.NotEmpty(t, s.check(s.ref(c)))
	s.RequireStored(path, 2)
	s.awaitReady(c)
	assert.Equal(t, rotated["password"], s.RequireStored(path, 3)["password.previous"])
}

func TestTenantRotatesItsSecrets(t *testing.T) {
	s := parallel(t)
	const spec = `{secrets: [{path: db, generate: {password: Password}, rotateEvery: 30d},
  {path: fixed, generate: {password: Password}}]}`
	tenant, path := s.owner, s.Tenant+"/db"
	s.Set(tenant, spec)
	s.awaitReady(tenant)
	first := s.RequireStored(path, 1)
	require.NotNil(t, tenant.Status.RenewAt, "nothing would start the run that rotates")
	assert.WithinDuration(t, time.Now().Add(30*day), tenant.Status.RenewAt.Time, 4*day)

	s.AgeSecrets(s.ref(tenant), 20*day)
	s.awaitReady(tenant)
	s.RequireStored(path, 1)
	assert.WithinDuration(t, time.Now().Add(10*day), tenant.Status.RenewAt.Time, 4*day)

	s.AgeSecrets(s.ref(tenant), 100*day)
	s.awaitReady(tenant, tenant)
	second := s.RequireStored(path, 2)
	assert.NotEqual(t, first["password"], second["password"])
	assert.Equal(t, first["password"], second["password.previous"])
	assert.True(t, tenant.Status.RenewAt.After(time.Now()))

	secrets.Requests{path: {At: time.Now()}}.Annotate(tenant)
	require.NoError(t, env.kube.Update(s.Ctx, tenant))
	s.awaitReady(tenant, tenant)
	assert.Equal(t, second["password"], s.RequireStored(path, 3)["password.previous"])
	s.RequireStored(s.Tenant+"/fixed", 1)
}

func TestSchemaChecksRotateEvery(t *testing.T) {
	s := parallel(t)
	for _, period := range []string{"30d", "720h", "1h30m", "60s", "59s", "0d", "30", "1w", "1.5h", "10000d", "1d1h"} {
		_, refused := keyring.ParsePeriod(period)
		for kind, spec := range map[string]string{
			"Tenant":     `secrets: [{path: a, generate: {a: Token}, rotateEvery: %q}]`,
			"Automation": `for: {apiVersion: v1, kind: Pod}, steps: [{name: a, vaultSecret: {path: a, generate: [a], rotateEvery: %q}}]`,
		} {
			if err := s.tryCreate(kind, "a", fmt.Sprintf(spec, period)); refused != nil {
				assert.ErrorContains(t, err, "must be a time of at least 1m", period)
			} else {
				assert.NoError(t, err, period)
			}
		}
	}
	assert.ErrorContains(t, s.tryCreate("Tenant", "a", `secrets: [{path: a, fromSecret: {name: a}, rotateEvery: 1d}]`),
		"rotateEvery goes with generate")
}
