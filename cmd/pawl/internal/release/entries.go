package release

import (
	"encoding/json"
	"path"
	"strings"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/vault"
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
	if read("repo", &repo) && repo.Name != "" {
		things = append(things, "repo "+repo.String()+" at "+repo.Endpoint+", with its keys, tokens and variables")
	}
	var folder vault.Claim
	if read("vault", &folder) && folder.Folder != "" {
		things = append(things, "whatever Vault still holds under "+path.Join(folder.Mount, folder.Folder))
	}
	var secrets map[string]vault.Claim
	if read("secrets", &secrets) {
		for name, claim := range secrets {
			things = append(things, "Vault secret "+path.Join(claim.Mount, claim.Folder, name))
		}
	}
	return things
}

// madeThings reads the state of an AutomationRun.
func madeThings(state map[string][]byte) (things []string) {
	for key, value := range state {
		if !strings.HasPrefix(key, "made.") {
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
