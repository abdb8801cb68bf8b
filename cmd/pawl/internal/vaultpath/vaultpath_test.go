package vaultpath

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/internal/core/object"
)

func kept(mount, path string) Secret {
	return Secret{
		Recorded: secrets.Recorded{Mount: mount, Path: path, Generates: true},
		Owner:    object.Cluster.Ref("", "c"),
	}
}

func TestPathIsFoundWithOrWithoutItsMount(t *testing.T) {
	all := []Secret{kept("kv", "t/c/db"), kept("teams/old", "t/c/db"), kept("kv", "kv/t/c/db"), kept("kv", "t/c/api")}
	for written, want := range map[string][]Secret{
		"t/c/api": all[3:], "/kv/t/c/api/": all[3:], "teams/old/t/c/db": all[1:2], "t/c/db": all[:2],
		"kv/t/c/db": all[:1], "kv/kv/t/c/db": all[2:3], "c/api": {}, "/": {},
	} {
		assert.Equal(t, want, Find(all, written), written)
	}
}

func TestWrongPathGetsTheNearestFirst(t *testing.T) {
	all := []Secret{kept("kv", "t-acme/c-dev/api"), kept("kv", "t-acme/c-prod/backup"), kept("kv", "other/registry")}
	for _, written := range []string{
		"t-acme/c-prod/bakcup", "backup", "t-acme/c-prod", "kv/data/t-acme/c-prod/backup", "t-acme/c-prod/backup/password",
	} {
		message := Missing(all, written)
		assert.Contains(t, message, "The nearest are:\n  kv/t-acme/c-prod/backup (cluster/c)", written)
		assert.NotContains(t, message, "registry", written)
	}
	assert.Contains(t, Missing(all, "zzz"), "write the whole path")
	assert.Contains(t, Missing(nil, "zzz"), "nor any other")
	assert.Less(t, len(Missing(all, strings.Repeat("z", 1<<20))), 1000)
}
