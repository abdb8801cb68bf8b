package steps

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/fixture"
)

// hiddenVersions returns those of a secret that are soft-deleted.
func (s *scene) hiddenVersions(path string) (hidden []int) {
	s.Helper()
	versions, err := env.vault.KVv2("kv").GetVersionsAsList(s.Ctx, path)
	require.NoError(s, err)
	for _, version := range versions {
		if !version.DeletionTime.IsZero() {
			hidden = append(hidden, version.Version)
		}
	}
	return hidden
}

// loseArchiveOf deletes what the expiry of a Cluster's archive would.
func (s *scene) loseArchiveOf(c *v1alpha1.Cluster) {
	s.Helper()
	var archives corev1.SecretList
	archived := client.MatchingLabels{v1alpha1.LabelManaged: object.ManagedAsArchive}
	require.NoError(s, env.kube.List(s.Ctx, &archives, client.InNamespace(namespace), archived))
	for _, part := range archives.Items {
		if object.OwnerOf(&part) == id(c) {
			s.Delete(&part)
		}
	}
}

func TestNamesakeUndeletesExactlyWhatTheTeardownHid(t *testing.T) {
	s := parallel(t)
	c := s.Member("c", `{creationPolicy: Adopt,
  secrets: [{path: backup, generate: {password: Password}}, {path: old, generate: {password: Password}}]}`)
	s.awaitReady(c)
	backup, old, theirs := vaultPath(c, "backup"), vaultPath(c, "old"), vaultPath(c, "deep/theirs")
	kept, former := s.RequireStored(backup, 1), s.RequireStored(old, 1)
	kept["theirs"] = "stays"
	s.Store(backup, kept)
	s.Store(backup, kept)
	s.Store(theirs, map[string]any{"key": "value"})
	require.NoError(t, env.vault.KVv2("kv").DeleteVersions(s.Ctx, backup, []int{1}))
	s.deleteAndWait(c)
	require.Equal(t, []int{1, 2, 3}, s.hiddenVersions(backup))
	require.Equal(t, []int{1}, s.hiddenVersions(theirs))

	c = s.Member("c", backupSecret)
	s.awaitReady(c)
	assert.Equal(t, kept, s.RequireStored(backup, 3))
	assert.Equal(t, []int{1}, s.hiddenVersions(backup), "what a person deleted stays deleted")
	assert.Equal(t, former, s.RequireStored(old, 1))
	s.RequireStored(theirs, 1)
	s.RequireTokenInVault(c, 1)

	t.Log("so does one that names no secret, and its own Retain keeps the claims")
	s.deleteAndWait(c)
	c = s.Member("c", `deletionPolicy: Retain`)
	s.awaitReady(c)
	assert.Equal(t, kept, s.RequireStored(backup, 3))
	s.deleteAndWait(c)
	s.RequireStored(old, 1)

	t.Log("a secret that someone has written anew in between is theirs")
	require.NoError(t, env.vault.KVv2("kv").DeleteMetadata(s.Ctx, old))
	s.Store(old, map[string]any{"password": "theirs"})
	c = s.Member("c", backupSecret+`deletionPolicy: Delete`)
	s.awaitReady(c)
	assert.Equal(t, kept, s.RequireStored(backup, 3))
	s.deleteAndWait(c)
	assert.Nil(t, s.Stored(backup))
	s.RequireStored(old, 1)

	t.Log("after Delete a namesake starts afresh")
	c = s.Member("c", backupSecret)
	s.awaitReady(c)
	assert.NotEqual(t, kept["password"], s.RequireStored(backup, 1)["password"])
}

func TestArchivedSecretWithNoClaimIsNeverWrittenOver(t *testing.T) {
	s := parallel(t)
	c := s.Member("c", backupSecret)
	s.awaitReady(c)
	backup, steward := vaultPath(c, "backup"), vaultPath(c, "steward")
	archived := s.RequireStored(backup, 1)
	s.deleteAndWait(c)
	s.loseArchiveOf(c)

	c = s.Member("c", backupSecret+`deletionPolicy: Delete`)
	s.awaitMessage(c, "Conflict", "exists, archived, and is not ours. Set creationPolicy to Adopt to undelete it")
	s.deleteAndWait(c)
	for _, path := range []string{backup, steward} {
		assert.Equal(t, 1, s.Stored(path).VersionMetadata.Version, path)
		assert.Equal(t, []int{1}, s.hiddenVersions(path), path)
	}

	c = s.Member("c", backupSecret+`creationPolicy: Adopt`)
	s.awaitReady(c)
	assert.Equal(t, archived, s.RequireStored(backup, 1))
	s.RequireTokenInVault(c, 2)
	assert.Empty(t, s.hiddenVersions(steward))
}

func TestClusterTeardownLeavesSecretsThatAreNotItsOwn(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"Archive", "Delete"} {
		t.Run(policy, func(t *testing.T) {
			s := parallel(t)
			c := s.Member("c", backupSecret+"deletionPolicy: "+policy)
			s.awaitReady(c)
			theirs := []string{vaultPath(c, "contested"), vaultPath(c, "deep/theirs")}
			for _, path := range theirs {
				s.Store(path, map[string]any{"password": "theirs"})
			}
			s.Set(c, `secrets: [{path: contested, generate: {password: Password}}]`)
			s.await(c, "Conflict")
			s.deleteAndWait(c)

			for _, path := range theirs {
				s.RequireStored(path, 1)
			}
			for _, name := range []string{"backup", "steward"} {
				stored := s.Stored(vaultPath(c, name))
				assert.Equal(t, policy == "Delete", stored == nil, name)
				assert.True(t, stored == nil || stored.Data == nil, name)
			}
			warning := s.AwaitEvent(c, "VaultSecretsLeft")
			assert.Equal(t, corev1.EventTypeWarning, warning.Type)
			assert.Regexp(t, ": contested, deep/theirs$", warning.Message)
		})
	}
}

func TestCopiedKeysLeaveVaultWithTheSpec(t *testing.T) {
	s := parallel(t)
	source := secret(s.NS("source"))
	source.StringData = map[string]string{"id": "an id", "key": "a key"}
	s.Create(source)
	c := s.Member("c", `secrets: [{path: dns, generate: {password: Password}, fromSecret: {name: TENANT-source}}]`)
	s.awaitReady(c)
	dns := vaultPath(c, "dns")
	data := s.RequireStored(dns, 1)
	data["theirs"] = "stays"
	s.Store(dns, data)
	lasting := map[string]any{"password": data["password"], "theirs": "stays"}
	withID := map[string]any{"password": data["password"], "theirs": "stays", "id": "an id"}

	for i, edit := range []struct {
		secrets string
		want    map[string]any
	}{
		{`[{path: dns, fromSecret: {name: TENANT-source, keys: [id]}}]`, withID},
		{`[{path: dns, generate: {password: Password}}]`, lasting},
		{`[{path: dns, fromSecret: {name: TENANT-source, keys: [id]}}]`, withID},
		{`null`, lasting},
	} {
		s.Set(c, "secrets: "+edit.secrets)
		s.awaitReady(c)
		assert.Equal(t, edit.want, s.RequireStored(dns, 3+i), edit.secrets)
	}
}

// A record is JSON that outlives releases, so this one is spelled out.
func TestClaimOverAnEarlierArchiveStillSparesIt(t *testing.T) {
	s := parallel(t)
	c := s.Member("c", `deletionPolicy: Delete`)
	s.awaitReady(c)
	claim, err := json.Marshal(map[string]any{
		"vault": env.VaultURL(), "mount": "kv", "folder": s.Tenant + "/" + c.Name, "overArchive": true,
	})
	require.NoError(t, err)
	s.Patch(fixture.RecordOf(c), `{"data": {"vault": %q}}`, claim)
	s.awaitReady(c)
	s.deleteAndWait(c)
	assert.Equal(t, []int{1}, s.hiddenVersions(vaultPath(c, "steward")))
}

// A proxy gives the same Vault another address, where a secret with another value can only be a stranger's.
func TestClaimHoldsInOneVaultOnly(t *testing.T) {
	s := parallel(t)
	same, other := s.Cluster("same", noRepo, deleting), s.Cluster("other", noRepo, deleting)
	s.awaitReady(same)
	s.awaitReady(other)
	s.Store(vaultPath(other, "steward"), map[string]any{"token": "theirs"})
	s.reconfigure(func(chosen *settings.Settings) { chosen.VaultAddress = faults.NewProxy(t, env.VaultURL()).URL })

	s.awaitReady(same)
	s.await(other, "Conflict")
	s.Delete(other)
	assert.Contains(t, s.await(other, "VaultPinned"), "set spec.deletionPolicy to Retain")
	assert.Equal(t, "theirs", s.Stored(vaultPath(other, "steward")).Data["token"])
	s.RequireTokenInVault(same, 1)
	s.deleteAndWait(same)
	assert.Nil(t, s.Stored(vaultPath(same, "steward")))
}
