package steps

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
)

// expiring is a Cluster whose token and generated password share their secrets with someone else's key.
type expiring struct {
	*scene
	cluster *v1alpha1.Cluster
	// data has the content of each secret, by its path.
	data map[string]map[string]any
}

func newExpiring(t *testing.T, lifetime string) expiring {
	s := parallel(t)
	e := expiring{scene: s, cluster: s.Member("c", backupSecret), data: map[string]map[string]any{}}
	s.awaitReady(e.cluster)
	require.Nil(t, e.cluster.Status.RenewAt)
	for _, name := range []string{"steward", "backup"} {
		path := vaultPath(e.cluster, name)
		e.data[path] = s.RequireStored(path, 1)
		e.data[path]["theirs"] = "kept"
	}
	e.setLifetime(lifetime)
	for path, data := range e.data {
		s.Store(path, data)
	}
	return e
}

func (e expiring) setLifetime(lifetime string) {
	for path := range e.data {
		e.VaultWrite("kv/metadata/"+path, map[string]any{"delete_version_after": lifetime})
	}
}

func (e expiring) requireAllKeys(version int) {
	e.Helper()
	for path, data := range e.data {
		require.Equal(e, data, e.RequireStored(path, version))
	}
}

func (e expiring) awaitEach(condition func(path string) bool) {
	for path := range e.data {
		require.Eventually(e, func() bool { return condition(path) }, patience, glance)
	}
}

func TestVersionsAreRenewedAfterHalfOfTheirLife(t *testing.T) {
	e := newExpiring(t, "10s")
	e.setLifetime("2h")
	e.awaitEach(
		func(path string) bool { return time.Since(e.Stored(path).VersionMetadata.CreatedTime) > 5*time.Second },
	)
	e.awaitReady(e.cluster)
	e.requireAllKeys(3)
	var first time.Time
	for path := range e.data {
		if written := e.Stored(path).VersionMetadata.CreatedTime; first.IsZero() || written.Before(first) {
			first = written
		}
	}
	require.NotNil(t, e.cluster.Status.RenewAt)
	assert.Equal(t, first.Add(time.Hour).Unix(), e.cluster.Status.RenewAt.Unix())

	before := e.cluster.ResourceVersion
	e.awaitReady(e.cluster)
	e.requireAllKeys(3)
	assert.Equal(t, before, e.cluster.ResourceVersion)

	t.Log("a version that a person deleted stays deleted, and a version with no expiry needs no run")
	e.setLifetime("0s")
	for path, data := range e.data {
		require.NoError(t, env.vault.KVv2("kv").Delete(e.Ctx, path))
		delete(data, "theirs")
	}
	e.awaitReady(e.cluster)
	e.requireAllKeys(4)
	assert.Nil(t, e.cluster.Status.RenewAt)
}

func TestAnExpiredVersionComesBackWithEveryKey(t *testing.T) {
	e := newExpiring(t, "1s")
	e.awaitEach(func(path string) bool { return e.Stored(path).Data == nil })
	e.setLifetime("2h")
	e.awaitReady(e.cluster)
	e.requireAllKeys(3)
	assert.NotNil(t, e.cluster.Status.RenewAt)
}

func TestVersionsThatExpireAtOnceAreNotReady(t *testing.T) {
	e := newExpiring(t, "2s")
	e.awaitEach(func(path string) bool { return e.Stored(path).Data == nil })
	e.awaitMessage(e.cluster, "VaultExpiresTooSoon", "after 2s, too soon for Pawl to renew it")
}
