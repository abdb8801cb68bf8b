package e2e

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

const backupSecret = "secrets: [{path: backup, generate: {password: Password}}]\n"

// requireStored checks that a secret can be read at the version, and returns its data.
func (s *scene) requireStored(path string, version int) map[string]any {
	s.Helper()
	stored := s.stored(path)
	require.NotNil(s, stored, path)
	require.NotNil(s, stored.Data, path)
	require.Equal(s, version, stored.VersionMetadata.Version, path)
	return stored.Data
}

// hiddenVersions returns those of a secret that are soft-deleted.
func (s *scene) hiddenVersions(path string) (hidden []int) {
	s.Helper()
	versions, err := env.vault.KVv2("kv").GetVersionsAsList(s.ctx, path)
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
	require.NoError(s, env.kube.List(s.ctx, &archives, client.InNamespace(namespace), archived))
	for _, part := range archives.Items {
		if object.OwnerOf(&part) == id(c) {
			s.delete(&part)
		}
	}
}

func TestNamesakeUndeletesExactlyWhatTheTeardownHid(t *testing.T) {
	e := withNamespaces(parallel(t))
	c := e.member("c", `{creationPolicy: Adopt,
  secrets: [{path: backup, generate: {password: Password}}, {path: old, generate: {password: Password}}]}`)
	e.settle(c)
	backup, old, theirs := vaultPath(c, "backup"), vaultPath(c, "old"), vaultPath(c, "deep/theirs")
	kept, former := e.requireStored(backup, 1), e.requireStored(old, 1)
	kept["theirs"] = "stays"
	e.store(backup, kept)
	e.store(backup, kept)
	e.store(theirs, map[string]any{"key": "value"})
	require.NoError(t, env.vault.KVv2("kv").DeleteVersions(e.ctx, backup, []int{1}))
	e.deleteAndWait(c)
	require.Equal(t, []int{1, 2, 3}, e.hiddenVersions(backup))
	require.Equal(t, []int{1}, e.hiddenVersions(theirs))

	c = e.member("c", backupSecret)
	e.settle(c)
	assert.Equal(t, kept, e.requireStored(backup, 3))
	assert.Equal(t, []int{1}, e.hiddenVersions(backup), "what a person deleted stays deleted")
	assert.Equal(t, former, e.requireStored(old, 1))
	e.requireStored(theirs, 1)
	e.requireTokenInVault(c, 1)

	t.Log("so does one that names no secret, and its own Retain keeps the claims")
	e.deleteAndWait(c)
	c = e.member("c", `deletionPolicy: Retain`)
	e.settle(c)
	assert.Equal(t, kept, e.requireStored(backup, 3))
	e.deleteAndWait(c)
	e.requireStored(old, 1)

	t.Log("a secret that someone has written anew in between is theirs")
	require.NoError(t, env.vault.KVv2("kv").DeleteMetadata(e.ctx, old))
	e.store(old, map[string]any{"password": "theirs"})
	c = e.member("c", backupSecret+`deletionPolicy: Delete`)
	e.settle(c)
	assert.Equal(t, kept, e.requireStored(backup, 3))
	e.deleteAndWait(c)
	assert.Nil(t, e.stored(backup))
	e.requireStored(old, 1)

	t.Log("after Delete a namesake starts afresh")
	c = e.member("c", backupSecret)
	e.settle(c)
	assert.NotEqual(t, kept["password"], e.requireStored(backup, 1)["password"])
}

func TestArchivedSecretWithNoClaimIsNeverWrittenOver(t *testing.T) {
	e := withNamespaces(parallel(t))
	c := e.member("c", backupSecret)
	e.settle(c)
	backup, steward := vaultPath(c, "backup"), vaultPath(c, "steward")
	archived := e.requireStored(backup, 1)
	e.deleteAndWait(c)
	e.loseArchiveOf(c)

	c = e.member("c", backupSecret+`deletionPolicy: Delete`)
	e.awaitMessage(c, "Conflict", "exists, archived, and is not ours. Set creationPolicy to Adopt to undelete it")
	e.deleteAndWait(c)
	for _, path := range []string{backup, steward} {
		assert.Equal(t, 1, e.stored(path).VersionMetadata.Version, path)
		assert.Equal(t, []int{1}, e.hiddenVersions(path), path)
	}

	c = e.member("c", backupSecret+`creationPolicy: Adopt`)
	e.settle(c)
	assert.Equal(t, archived, e.requireStored(backup, 1))
	e.requireTokenInVault(c, 2)
	assert.Empty(t, e.hiddenVersions(steward))
}

func TestClusterTeardownLeavesSecretsThatAreNotItsOwn(t *testing.T) {
	for _, policy := range []string{"Archive", "Delete"} {
		t.Run(policy, func(t *testing.T) {
			e := withNamespaces(parallel(t))
			c := e.member("c", backupSecret+"deletionPolicy: "+policy)
			e.settle(c)
			theirs := []string{vaultPath(c, "contested"), vaultPath(c, "deep/theirs")}
			for _, path := range theirs {
				e.store(path, map[string]any{"password": "theirs"})
			}
			e.set(c, `secrets: [{path: contested, generate: {password: Password}}]`)
			e.await(c, "Conflict")
			e.deleteAndWait(c)

			for _, path := range theirs {
				e.requireStored(path, 1)
			}
			for _, name := range []string{"backup", "steward"} {
				stored := e.stored(vaultPath(c, name))
				assert.Equal(t, policy == "Delete", stored == nil, name)
				assert.True(t, stored == nil || stored.Data == nil, name)
			}
			warning := e.awaitEvent(c, "VaultSecretsLeft")
			assert.Equal(t, corev1.EventTypeWarning, warning.Type)
			assert.Regexp(t, ": contested, deep/theirs$", warning.Message)
		})
	}
}

func TestSecretOfARunIsNeitherAdoptedNorTornDownByOthers(t *testing.T) {
	e := withNamespaces(parallel(t))
	w := newWorkshop(e.scene)
	c := e.member("c", `{creationPolicy: Adopt, deletionPolicy: Delete}`)
	e.settle(c)
	w.automate(`
- name: password
  creationPolicy: Adopt
  vaultSecret: {path: "` + vaultPath(c, "${object.data.text}") + `", generate: [password]}`)
	_, holder := w.subject("a", "held")
	leaving, retainer := w.subject("b", "retained")
	w.awaitReady(holder, retainer)
	_, rival := w.subject("c", "held")
	w.awaitMessage(rival, "Conflict", "belongs to automationrun/"+holder.Name)
	_, intruder := w.subject("d", "steward")
	w.awaitMessage(intruder, "Conflict", "belongs to "+id(c))
	e.set(c, `secrets: [{path: held, generate: {password: Password}}]`)
	e.awaitMessage(c, "Conflict", "belongs to automationrun/"+holder.Name)

	w.delete(leaving)
	w.awaitGone(retainer)
	e.store(vaultPath(c, "theirs"), map[string]any{"key": "value"})
	e.deleteAndWait(c)
	assert.Nil(t, e.stored(vaultPath(c, "theirs")), "the rest of an adopted folder goes")
	e.requireStored(vaultPath(c, "held"), 1)
	e.requireStored(vaultPath(c, "retained"), 1)
	assert.Contains(t, e.awaitEvent(c, "VaultSecretsLeft").Message,
		"held (of automationrun/"+holder.Name+"), retained (of automationrun/"+retainer.Name+")")
}

func TestVaultThatWentBackwardsOverwritesNoCopy(t *testing.T) {
	e := withNamespaces(alone(t))
	w := newWorkshop(e.scene)
	w.automate(`
- {name: password, vaultSecret: {path: HOME/a, generate: [password]}}`)
	_, run := w.subject("a", "any")
	c := e.member("c", backupSecret)
	e.awaitReady(c, run)
	backup, ofRun := vaultPath(c, "backup"), w.home+"/a"
	older := e.requireStored(ofRun, 1)["password"]
	snapshot := t.TempDir()
	require.NoError(t, env.SaveVault(snapshot))
	owners := map[string]string{backup: id(c), ofRun: "automationrun/" + run.Name}
	for path, owner := range owners {
		e.store(path, map[string]any{"password": "the newer one"})
		e.must("pawl", "replay", owner)
	}

	require.NoError(t, env.RestoreVault(e.ctx, snapshot))
	// A later write gives the lost version's number out again.
	e.must("vault", "kv", "patch", "-mount=kv", backup, "theirs=stays")
	for _, owner := range owners {
		assert.NotZero(t, e.tryPawl("replay", owner).code)
	}
	e.awaitMessage(c, "VaultWentBack", "`vault kv patch -mount=kv -remove-data=password "+backup+"`")
	e.awaitMessage(run, "VaultWentBack", "`pawl confirm automationrun/"+run.Name+"`")

	e.must("vault", "kv", "patch", "-mount=kv", "-remove-data=password", backup)
	e.must("pawl", "replay", id(c))
	assert.Equal(t, map[string]any{"password": "the newer one", "theirs": "stays"}, e.requireStored(backup, 4))

	e.must("pawl", "confirm", owners[ofRun])
	e.awaitReady(run)
	assert.Equal(t, older, e.requireStored(ofRun, 1)["password"])
	require.NoError(t, env.vault.KVv2("kv").DeleteMetadata(e.ctx, ofRun))
	e.must("pawl", "replay", owners[ofRun])
	assert.Equal(t, older, e.requireStored(ofRun, 1)["password"], "the copy has followed")
}

func TestCopiedKeysLeaveVaultWithTheSpec(t *testing.T) {
	e := withNamespaces(parallel(t))
	source := secret(e.ns("source"))
	source.StringData = map[string]string{"id": "an id", "key": "a key"}
	e.create(source)
	c := e.member("c", `secrets: [{path: dns, generate: {password: Password}, fromSecret: {name: TENANT-source}}]`)
	e.settle(c)
	dns := vaultPath(c, "dns")
	data := e.requireStored(dns, 1)
	data["theirs"] = "stays"
	e.store(dns, data)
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
		e.set(c, "secrets: "+edit.secrets)
		e.awaitReady(c)
		assert.Equal(t, edit.want, e.requireStored(dns, 3+i), edit.secrets)
	}
}

// A record is JSON that outlives releases, so this one is spelled out.
func TestClaimOverAnEarlierArchiveStillSparesIt(t *testing.T) {
	e := withNamespaces(parallel(t))
	c := e.member("c", `deletionPolicy: Delete`)
	e.settle(c)
	claim, err := json.Marshal(map[string]any{
		"vault": env.VaultURL(), "mount": "kv", "folder": e.tenant + "/" + c.Name, "overArchive": true,
	})
	require.NoError(t, err)
	e.patch(recordOf(c), `{"data": {"vault": %q}}`, claim)
	e.must("pawl", "replay", id(c))
	e.deleteAndWait(c)
	assert.Equal(t, []int{1}, e.hiddenVersions(vaultPath(c, "steward")))
}
