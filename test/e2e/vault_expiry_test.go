package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSecretsThatVaultDeletesOnATimerGetTheirRuns(t *testing.T) {
	e := withNamespaces(parallel(t))
	w := newWorkshop(e.scene)
	paths := []string{e.Tenant + "/" + e.Uniq("c") + "/steward", e.Tenant + "-automated/a"}
	setLifetime := func(lifetime string) {
		for _, path := range paths {
			e.VaultWrite("kv/metadata/"+path, map[string]any{"delete_version_after": lifetime})
		}
	}
	setLifetime("10s")
	c := e.Member("c", `{}`)
	w.automate(`
- name: password
  vaultSecret: {path: "` + paths[1] + `", generate: [password]}`)
	_, run := w.subject("a", "one")
	// A third version takes a run that nothing but the time can have started.
	for _, path := range paths {
		e.eventually(func(t *assert.CollectT) {
			metadata, err := env.vault.KVv2("kv").GetMetadata(e.Ctx, path)
			require.NoError(t, err)
			require.GreaterOrEqual(t, metadata.CurrentVersion, 3, path)
		})
	}
	setLifetime("0s")
	e.eventually(func(t *assert.CollectT) {
		require.True(t, e.Exists(c) && e.Exists(run))
		require.Nil(t, c.Status.RenewAt)
		require.Nil(t, run.Status.RenewAt)
	})
	e.awaitReady(c, run)
}
