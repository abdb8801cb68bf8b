package settings

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDifferencesNameTheFlagsThatDecideWhatARunDoes(t *testing.T) {
	trigger, worker := Default(), Default()
	trigger.ProtectedNamespaces, worker.ProtectedNamespaces = []string{"a", "b"}, []string{"b", "a"}
	worker.MaxSteps, worker.VaultAuth.Method = 20, VaultByAppRole
	assert.Empty(t, worker.Differences(trigger.Digest()))

	trigger.VaultAddress, trigger.TenantLabel = "https://vault.example.com", "team"
	assert.Equal(t, []string{"VAULT_ADDR", "--tenant-label"}, worker.Differences(trigger.Digest()))
	assert.Empty(t, worker.Differences(""), "a released trigger sends no digest")
}
