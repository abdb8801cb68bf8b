package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSecretOfARunIsNeitherAdoptedNorTornDownByOthers(t *testing.T) {
	e := withNamespaces(parallel(t))
	w := newWorkshop(e.scene)
	c := e.Member("c", `{creationPolicy: Adopt, deletionPolicy: Delete}`)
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
	e.Set(c, `secrets: [{path: held, generate: {password: Password}}]`)
	e.awaitMessage(c, "Conflict", "belongs to automationrun/"+holder.Name)

	w.Delete(leaving)
	w.awaitGone(retainer)
	e.Store(vaultPath(c, "theirs"), map[string]any{"key": "value"})
	e.deleteAndWait(c)
	assert.Nil(t, e.Stored(vaultPath(c, "theirs")), "the rest of an adopted folder goes")
	e.RequireStored(vaultPath(c, "held"), 1)
	e.RequireStored(vaultPath(c, "retained"), 1)
	assert.Contains(t, e.AwaitEvent(c, "VaultSecretsLeft").Message,
		"held (of automationrun/"+holder.Name+"), retained (of automationrun/"+retainer.Name+")")
}

func TestVaultThatWentBackwardsOverwritesNoCopy(t *testing.T) {
	e := withNamespaces(alone(t))
	w := newWorkshop(e.scene)
	w.automate(`
- {name: password, vaultSecret: {path: HOME/a, generate: [password]}}`)
	_, run := w.subject("a", "any")
	c := e.Member("c", backupSecret)
	e.awaitReady(c, run)
	backup, ofRun := vaultPath(c, "backup"), w.home+"/a"
	older := e.RequireStored(ofRun, 1)["password"]
	snapshot := t.TempDir()
	require.NoError(t, env.SaveVault(snapshot))
	owners := map[string]string{backup: id(c), ofRun: "automationrun/" + run.Name}
	for path, owner := range owners {
		e.Store(path, map[string]any{"password": "the newer one"})
		e.must("pawl", "replay", owner)
	}

	require.NoError(t, env.RestoreVault(e.Ctx, snapshot))
	// A later write gives the lost version's number out again.
	e.must("vault", "kv", "patch", "-mount=kv", backup, "theirs=stays")
	for _, owner := range owners {
		assert.NotZero(t, e.tryPawl("replay", owner).code)
	}
	e.awaitMessage(c, "VaultWentBack", "`vault kv patch -mount=kv -remove-data=password "+backup+"`")
	e.awaitMessage(run, "VaultWentBack", "`pawl confirm automationrun/"+run.Name+"`")

	e.must("vault", "kv", "patch", "-mount=kv", "-remove-data=password", backup)
	e.must("pawl", "replay", id(c))
	assert.Equal(t, map[string]any{"password": "the newer one", "theirs": "stays"}, e.RequireStored(backup, 4))

	e.must("pawl", "confirm", owners[ofRun])
	e.awaitReady(run)
	assert.Equal(t, older, e.RequireStored(ofRun, 1)["password"])
	require.NoError(t, env.vault.KVv2("kv").DeleteMetadata(e.Ctx, ofRun))
	e.must("pawl", "replay", owners[ofRun])
	assert.Equal(t, older, e.RequireStored(ofRun, 1)["password"], "the copy has followed")
}
