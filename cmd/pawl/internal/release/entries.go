package release

import (
	"encoding/json"
	"path"
	"strings"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/activities/onboarding"
	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/internal/automations"
)

// outsideThings reads an object's record.
func outsideThings(entries map[string]string) (things []string) {
	read := func(key string, entry any) bool {
		value, exists := entries[key]
		if exists && json.Unmarshal([]byte(value), entry) != nil {
			things = append(things, damaged(key))
			return false
		}
		return exists
	}
	var repo git.Claim
	if read(onboarding.EntryRepo, &repo) && repo.Name != "" {
		things = append(things, "repo "+repo.String()+" at "+repo.Endpoint+", with its keys, tokens and variables")
	}
	var folder vault.Claim
	if read(onboarding.EntryVault, &folder) && folder.Folder != "" {
		things = append(things, "whatever Vault still holds under "+path.Join(folder.Mount, folder.Folder))
	}
	var claims map[string]vault.Claim
	if read(secrets.RecordEntry, &claims) {
		for name, claim := range claims {
			things = append(things, "Vault secret "+path.Join(claim.Mount, claim.Folder, name))
		}
	}
	return things
}

// madeThings reads the state of an AutomationRun.
func madeThings(state map[string][]byte) (things []string) {
	for key, value := range state {
		if !strings.HasPrefix(key, automations.MadePrefix) {
			continue
		}
		var made struct{ What string }
		if json.Unmarshal(value, &made) != nil {
			made.What = damaged(key)
		}
		things = append(things, made.What)
	}
	return things
}

func damaged(key string) string {
	return "whatever the damaged key " + key + " of its record stood for"
}
