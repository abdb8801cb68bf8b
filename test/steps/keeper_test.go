package steps

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
)

// keeping calls a Keeper directly, for an owner that is only a name.
type keeping struct {
	*scene
	secrets.Keeper
	proxy *faults.Proxy
}

func newKeeping(t *testing.T) *keeping {
	s := parallel(t)
	k := &keeping{
		scene:  s,
		Keeper: secrets.Keeper{Settings: settings.Default(), Folder: s.Tenant + "/" + s.Uniq("kept")},
	}
	k.Kube = env.activities.Lifecycle.Kube
	k.Step.Target.Ref = object.Cluster.Ref("", s.Uniq("kept"))
	k.moveVault()
	t.Cleanup(k.forget)
	return k
}

// moveVault gives the same Vault another address.
func (k *keeping) moveVault() {
	k.proxy = faults.NewProxy(k, env.VaultURL())
	var err error
	k.Vault, err = vault.New(k.proxy.URL,
		settings.VaultAuth{TokenFile: k.SwapCredential(filepath.Join(k.TempDir(), "token"), env.vaultToken)})
	require.NoError(k, err)
}

// forget deletes the record, as the end of a teardown does.
func (k *keeping) forget() {
	require.NoError(k, kube.Record{Client: k.Kube, Namespace: namespace, Step: k.Step}.Delete(k.Ctx))
}

func (k *keeping) copy() *corev1.Secret { return secret("pawl-secrets.cluster." + k.Step.Target.Name) }

// versions returns the resource versions of the copy and the record, and the writes to Vault.
func (k *keeping) versions() []any {
	copied, record := k.copy(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "pawl-record.cluster." + k.Step.Target.Name},
	}
	return []any{k.Exists(copied), copied.ResourceVersion, k.Exists(record), record.ResourceVersion, k.proxy.Writes()}
}

// foretold does something first as a dry run, then for real, and then again. It returns the changes as sentences.
func (k *keeping) foretold(do func(context.Context, secrets.Keeper) (step.Result, error)) (changes []string) {
	k.Helper()
	dry, before := k.Keeper, k.versions()
	dry.Step.DryRun = true
	planned, err := recorded(do(kube.WithOverlay(k.Ctx, kube.NewOverlay()), dry))
	require.NoError(k, err)
	require.Equal(k, before, k.versions(), "a dry run writes nothing")

	done, err := recorded(do(k.Ctx, k.Keeper))
	require.NoError(k, err)
	require.Nil(k, done.Waiting)
	require.Equal(k, fmt.Sprint(planned.Changes), fmt.Sprint(done.Changes))

	before = k.versions()
	again, err := recorded(do(k.Ctx, k.Keeper))
	require.NoError(k, err)
	require.Empty(k, again.Changes)
	require.Equal(k, done.Watched, again.Watched)
	require.Equal(k, before, k.versions(), "converged means silent")
	for _, change := range done.Changes {
		changes = append(changes, change.String())
	}
	return changes
}

func (k *keeping) Sync(ctx context.Context, wanted []v1alpha1.VaultSecret) (step.Result, error) {
	return recorded(k.Keeper.Sync(ctx, wanted))
}

func (k *keeping) Retire(ctx context.Context, policy v1alpha1.DeletionPolicy) (step.Result, error) {
	return recorded(k.Keeper.Retire(ctx, policy))
}

func (k *keeping) sync(wanted ...v1alpha1.VaultSecret) []string {
	k.Helper()
	return k.foretold(func(ctx context.Context, keeper secrets.Keeper) (step.Result, error) {
		return keeper.Sync(ctx, wanted)
	})
}

func (k *keeping) retire(policy v1alpha1.DeletionPolicy) []string {
	k.Helper()
	return k.foretold(func(ctx context.Context, keeper secrets.Keeper) (step.Result, error) {
		return keeper.Retire(ctx, policy)
	})
}

// stalls returns the message of a Sync that fails for good.
func (k *keeping) stalls(reason string, wanted ...v1alpha1.VaultSecret) string {
	k.Helper()
	_, err := k.Sync(k.Ctx, wanted)
	var failure *step.Failure
	require.ErrorAs(k, err, &failure)
	require.Equal(k, []any{step.ClassPermanent, reason}, []any{failure.Class, failure.Reason}, failure.Message)
	return failure.Message
}

func (k *keeping) inUse() bool {
	k.Helper()
	listed, err := k.Listed(k.Ctx)
	require.NoError(k, err)
	return len(listed) > 0 || k.Exists(k.copy())
}

func (k *keeping) at(path string) string { return k.Folder + "/" + path }

// data returns a secret that has to be at the version. No value that Pawl generated may turn up anywhere else.
func (k *keeping) data(path string, version int) map[string]any {
	k.Helper()
	stored := k.Stored(k.at(path))
	require.NotNil(k, stored, path)
	require.Equal(k, version, stored.VersionMetadata.Version, path)
	for _, value := range stored.Data {
		if text, _ := value.(string); len(text) >= 32 {
			env.secrets.Add(text)
		}
	}
	return stored.Data
}

func (k *keeping) destroy(path string) {
	require.NoError(k, env.vault.KVv2("kv").DeleteMetadata(k.Ctx, k.at(path)))
}

func (k *keeping) source(data map[string]string) *corev1.Secret {
	source := secret(k.Uniq("source"))
	source.StringData = data
	k.Create(source)
	return source
}

func generatedAt(path string) v1alpha1.VaultSecret {
	return v1alpha1.VaultSecret{
		Path:     path,
		Generate: map[string]v1alpha1.GeneratedType{"password": v1alpha1.GeneratedPassword},
	}
}

func takenAt(path, source string, keys ...string) v1alpha1.VaultSecret {
	return v1alpha1.VaultSecret{
		Path: path,
		FromSecret: &v1alpha1.VaultSecretSource{
			NamespacedReference: v1alpha1.NamespacedReference{Name: source},
			Keys:                keys,
		},
	}
}

func TestKeeperGeneratesOnce(t *testing.T) {
	k := newKeeping(t)
	assert.False(t, k.inUse())
	backup := generatedAt("apps/backup")
	backup.Generate["api"], backup.Generate["ssh"] = v1alpha1.GeneratedToken, v1alpha1.GeneratedSSHKey
	assert.Equal(t,
		[]string{"created Secret " + namespace + "/" + k.copy().Name, "created Vault secret kv/" + k.at("apps/backup")},
		k.sync(backup))
	first := k.data("apps/backup", 1)
	assert.Regexp(t, "^[A-Za-z0-9]{32}$", first["password"])
	assert.Regexp(t, "^p[A-Z2-7]{52}$", first["api"])
	assert.Regexp(t, "^ssh-ed25519 ", first["ssh.pub"])
	assert.Equal(t, keyring.SSHPublicKey(first["ssh"].(string)), first["ssh.pub"])

	require.NoError(t, env.vault.KVv2("kv").Delete(k.Ctx, k.at("apps/backup")))
	k.sync(backup)
	assert.Equal(t, first, k.data("apps/backup", 2))

	k.Delete(k.copy())
	assert.Len(t, k.sync(backup), 1, "only the copy is written")
	assert.Empty(t, k.sync(generatedAt("apps/backup")))
	assert.Empty(t, k.sync())
	assert.True(t, k.inUse())
	k.destroy("apps/backup")
	k.sync(backup)
	assert.Equal(t, first, k.data("apps/backup", 1))

	k.destroy("apps/backup")
	k.Delete(k.copy())
	assert.Contains(t, k.stalls("DataLost", backup), "put a new value in Vault")
	assert.Nil(t, k.Stored(k.at("apps/backup")))
	assert.False(t, k.Exists(k.copy()))
	k.Store(k.at("apps/backup"), map[string]any{"password": "new", "api": "new", "ssh": first["ssh"]})
	k.sync(backup)
	assert.Equal(t, first["ssh.pub"], k.data("apps/backup", 2)["ssh.pub"])
}

func TestKeeperLetsVaultWinAndOtherKeysSurvive(t *testing.T) {
	k := newKeeping(t)
	wanted := generatedAt("db")
	wanted.Generate["ssh"] = v1alpha1.GeneratedSSHKey
	k.sync(wanted)
	private, public := keyring.SSHKey(false)
	k.Store(k.at("db"),
		map[string]any{
			"password": "by hand",
			"ssh":      private,
			"ssh.pub":  k.data("db", 1)["ssh.pub"],
			"theirs":   []any{true},
		})
	k.sync(wanted)
	assert.Equal(t, map[string]any{"password": "by hand", "ssh": private, "ssh.pub": public, "theirs": []any{true}},
		k.data("db", 3))
	k.destroy("db")
	k.sync(wanted)
	assert.Equal(t, map[string]any{"password": "by hand", "ssh": private, "ssh.pub": public}, k.data("db", 1))

	wanted.Generate["password"] = v1alpha1.GeneratedSSHKey
	assert.Contains(t, k.stalls("UnusableValue", wanted), `the key "password" of Vault secret`)
}

func TestKeeperSurvivesEveryFateOfAWrite(t *testing.T) {
	k := newKeeping(t)
	for path, fault := range map[string]faults.Fault{
		"lost":    faults.LoseReply,
		"refused": faults.Answer(http.StatusTooManyRequests, ""),
		"failed":  faults.Answer(http.StatusBadGateway, ""),
	} {
		k.proxy.Once(http.MethodPut, "/"+path, fault)
		_, err := k.Sync(k.Ctx, []v1alpha1.VaultSecret{generatedAt(path)})
		require.Error(t, err)
		before, after := k.copy(), k.copy()
		require.True(t, k.Exists(before))
		k.sync(generatedAt(path))
		require.True(t, k.Exists(after))
		assert.Equal(t, before.Data, after.Data)
		assert.Contains(t, fmt.Sprintf("%s", before.Data), k.data(path, 1)["password"])
	}

	gate, ended := faults.NewGate(t), make(chan struct{})
	k.proxy.Once(http.MethodPut, "/overtaken", gate.Before)
	go func() {
		defer close(ended)
		_, _ = k.Sync(k.Ctx, []v1alpha1.VaultSecret{generatedAt("overtaken")})
	}()
	gate.AwaitRequest()
	k.sync(generatedAt("overtaken"))
	gate.Open()
	<-ended
	k.data("overtaken", 1)
	assert.Len(t, k.retire(v1alpha1.DeletionPolicyDelete), 5, "every claim stands")
}

func TestKeeperFollowsASecret(t *testing.T) {
	k := newKeeping(t)
	source := k.source(map[string]string{"user": " <ü>\n", "extra": ""})
	all, listed := takenAt("all", source.Name), takenAt("listed", source.Name, "user")
	assert.Len(t, k.sync(all, listed), 2)
	assert.Equal(t, map[string]any{"user": " <ü>\n", "extra": ""}, k.data("all", 1))
	assert.Equal(t, map[string]any{"user": " <ü>\n"}, k.data("listed", 1))
	assert.False(t, k.Exists(k.copy()))

	k.Store(k.at("all"), map[string]any{"user": "by hand", "extra": "", "theirs": "stays"})
	k.Patch(source, `{"data": {"extra": null}, "stringData": {"user": "second-user"}}`)
	k.proxy.Once(http.MethodPut, "/all",
		faults.Answer(http.StatusBadGateway, `{"errors": ["cannot pass on second-user"]}`))
	_, err := k.Sync(k.Ctx, []v1alpha1.VaultSecret{all, listed})
	assert.ErrorContains(t, err, "cannot pass on [redacted]")
	assert.Equal(t, map[string]any{"user": "second-user"}, k.data("listed", 2))
	assert.Equal(t, []string{"updated Vault secret kv/" + k.at("all") + " (changed its extra, user)"},
		k.sync(all, listed))
	assert.Equal(t, map[string]any{"user": "second-user", "theirs": "stays"}, k.data("all", 3))

	k.Patch(source, `{"data": {"user": null, "binary": "/w=="}}`)
	before := k.versions()
	assert.Contains(t, k.stalls("SecretKeyNotFound", listed, all), `has no key "user"`)
	assert.Contains(t, k.stalls("UnusableValue", all, listed), `the key "binary"`)
	assert.Contains(t, k.stalls("SecretNotFound", takenAt("all", "absent"), listed), "absent does not exist: create it")
	assert.Equal(t, before, k.versions())

	k.Patch(source, `{"data": null}`)
	k.sync(takenAt("listed", source.Name), takenAt("empty", source.Name))
	assert.Empty(t, k.data("listed", 3))
	assert.Nil(t, k.Stored(k.at("empty")))
}

func TestKeeperRefusesBadEntriesAndKeepsTheRest(t *testing.T) {
	k := newKeeping(t)
	elsewhere, badKey := takenAt("a", "any"), generatedAt("a")
	both := takenAt("a", k.source(map[string]string{"password": "taken-too"}).Name)
	elsewhere.FromSecret.Namespace, both.Generate = "default", generatedAt("a").Generate
	badKey.Generate["a b"] = v1alpha1.GeneratedToken
	before := k.versions()
	for _, path := range []string{"../other", "a/./b", "/a", "a/", "a b", "a?b", "a%2Fb", "a\n", "steward"} {
		k.stalls("InvalidSpec", generatedAt(path))
	}
	assert.Contains(t, k.stalls("InvalidSpec", elsewhere), "--secret-namespaces")
	assert.Contains(t, k.stalls("InvalidSpec", both), "both generates")
	assert.Contains(t, k.stalls("InvalidSpec", badKey), `the key "a b"`)
	assert.Equal(t, before, k.versions())

	assert.Contains(t, k.stalls("InvalidSpec", generatedAt(".."), generatedAt("good"), takenAt("b", "absent")),
		"In all, 2 secrets fail")
	k.data("good", 1)
	k.proxy.Once(http.MethodGet, "/good", faults.Answer(http.StatusBadGateway, ""))
	_, err := k.Sync(k.Ctx, []v1alpha1.VaultSecret{generatedAt(".."), generatedAt("good")})
	assert.True(t, step.HasReason(err, "VaultUnavailable"), "what a retry can mend comes first")
}

func TestKeeperOfATenantStaysOutOfItsClustersFolders(t *testing.T) {
	cluster := newKeeping(t)
	cluster.sync(generatedAt("backup"))
	tenant := *cluster
	tenant.Step.Target.Kind, tenant.Folder = object.Tenant.Name, cluster.Tenant
	t.Cleanup(tenant.forget)
	assert.Contains(t, tenant.stalls("InvalidSpec", generatedAt(cluster.Step.Target.Name+"/backup")),
		"use a path without '/'")

	tenant.sync(generatedAt("steward"), generatedAt(cluster.Step.Target.Name))
	assert.Len(t, tenant.retire(v1alpha1.DeletionPolicyDelete), 3)
	assert.Empty(t, cluster.sync(generatedAt("backup")))
}

func TestKeeperAdoptsOnlyWhenAsked(t *testing.T) {
	k := newKeeping(t)
	theirs := map[string]any{"password": "their-password"}
	wanted := []v1alpha1.VaultSecret{
		generatedAt("generated"),
		takenAt("taken", k.source(map[string]string{"password": "their-password"}).Name),
	}
	for _, one := range wanted {
		k.Store(k.at(one.Path), theirs)
		assert.Contains(t, k.stalls("Conflict", one), "Set spec.creationPolicy to Adopt")
	}
	assert.False(t, k.inUse())
	assert.Empty(t, k.retire(v1alpha1.DeletionPolicyDelete))

	k.Adopt = true
	assert.Contains(t, k.sync(wanted...), "updated Vault secret kv/"+k.at("taken")+" (adopted)")
	assert.Equal(t, theirs, k.data("generated", 1))
	k.Adopt = false
	assert.Empty(t, k.sync(wanted...))
	assert.Len(t, k.retire(v1alpha1.DeletionPolicyDelete), 3)
}

func TestKeeperTrustsAnotherAddressOnlyWithProof(t *testing.T) {
	k := newKeeping(t)
	source := k.source(map[string]string{"user": "first-user"})
	k.sync(generatedAt("replaced"), generatedAt("same"), takenAt("taken", source.Name))
	firstVault := k.Vault
	k.moveVault()
	k.destroy("replaced")
	k.Store(k.at("replaced"), map[string]any{"password": "their-password"})
	k.Patch(source, `{"stringData": {"user": "second-user"}}`)
	k.stalls("Conflict", generatedAt("replaced"), takenAt("taken", source.Name))
	assert.Equal(t, "second-user", k.data("taken", 2)["user"])

	result, err := k.Retire(k.Ctx, v1alpha1.DeletionPolicyDelete)
	assert.True(t, step.HasReason(err, "VaultPinned"), err)
	assert.Len(t, result.Changes, 2)
	assert.NotNil(t, k.data("replaced", 1))
	k.Vault = firstVault
	assert.Len(t, k.retire(v1alpha1.DeletionPolicyDelete), 2)
	assert.False(t, k.inUse())
}

func TestKeeperWaitsForAWriteThatMayStillLand(t *testing.T) {
	k := newKeeping(t)
	gate := faults.NewGate(t)
	k.proxy.Once(http.MethodPut, "/late", gate.Before)
	ended := make(chan struct{})
	ctx, interrupt := context.WithCancel(k.Ctx)
	go func() {
		defer close(ended)
		_, _ = k.Sync(ctx, []v1alpha1.VaultSecret{generatedAt("late")})
	}()
	gate.AwaitRequest()
	interrupt()

	result, err := k.Retire(k.Ctx, v1alpha1.DeletionPolicyDelete)
	require.NoError(t, err)
	require.NotNil(t, result.Waiting)
	assert.Equal(t, "WaitingForCall", result.Waiting.Reason)
	gate.Open()
	<-ended
	assert.Len(t, k.retire(v1alpha1.DeletionPolicyDelete), 2)
	assert.Nil(t, k.Stored(k.at("late")))
}
