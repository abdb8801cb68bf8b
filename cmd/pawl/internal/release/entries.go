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

// listedInRecord names what an object's record says that Pawl has made outside Kubernetes.
func listedInRecord(entries map[string]string) (listed []string) {
	read := func(key string, entry any) bool {
		value, exists := entries[key]
		if exists && json.Unmarshal([]byte(value), entry) != nil {
			listed = append(listed, damaged(key))
			return false
		}
		return exists
	}
	var repo git.Claim
	if read(onboarding.EntryRepo, &repo) && repo.Name != "" {
		listed = append(listed, "repo "+repo.String()+" at "+repo.Endpoint+", with its keys, tokens and variables")
	}
	var folder vault.Claim
	if read(onboarding.EntryVault, &folder) && folder.Folder != "" {
		listed = append(listed, "whatever Vault still holds under "+path.Join(folder.Mount, folder.Folder))
	}
	var claims map[string]vault.Claim
	if read(secrets.RecordEntry, &claims) {
		for name, claim := range claims {
			listed = append(listed, "Vault secret "+path.Join(claim.Mount, claim.Folder, name))
		}
	}
	return listed
}

// listedInState names what the state of an AutomationRun says that its steps have made.
func listedInState(state map[string][]byte) (listed []string) {
	for key, value := range state {
		if !strings.HasPrefix(key, automations.MadePrefix) {
			continue
		}
		var made struct{ What string }
		if json.Unmarshal(value, &made) != nil {
			made.What = damaged(key)
		}
		listed = append(listed, made.What)
	}
	return listed
}

func damaged(key string) string {
	return "whatever the damaged key " + key + " of its record stood for"
}
