// Package onboarding holds the steps of Clusters, Tenants and GitRepos: the repo and what is in it, the ServiceAccount,
// the bootstrap token, and the secrets in Vault.
package onboarding

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// The keys of a record.
const (
	EntryVault = "vault"
	EntryRepo  = "repo"

	entrySecrets   = secrets.RecordEntry
	entryPin       = "pin"
	entryBootstrap = "bootstrap-token"
	entryKeys      = "deploy-keys"
	entryGenerated = "generated-keys"
	entryFiles     = "files"
	entryVariables = "variables"
	entryTokens    = "access-tokens"
	entryToken     = "access-token-secret"

	entryArchivedFiles = "archived-files"
	entrySubjects      = "added-subjects"

	// prefixRetainedFile plus a file name is a key in a Tenant's record: the file's Cluster was deleted under Retain.
	prefixRetainedFile = "retained-file."
)

// The local activities of a pass share one read of the object, so they also share the subject built from it.
const (
	subjectTTL       = 2 * time.Second
	subjectCacheSize = 256
)

// Systems holds the clients and settings that the steps use.
type Systems struct {
	Kube   *kube.Client
	Reader kube.Reader
	Git    *git.Hosts
	// Vault is nil when none is configured.
	Vault    *vault.Client
	Settings settings.Settings

	subjects *cache.LRUExpireCache
}

// NewSystems returns s, ready for use.
func NewSystems(s Systems) *Systems {
	s.subjects = cache.NewLRUExpireCache(subjectCacheSize)
	return &s
}

// Activities are registered under their method names, which histories record.
type Activities struct{ Systems *Systems }

// withSubject runs a step on its target object.
func (a *Activities) withSubject(
	ctx context.Context, in step.Input, do func(subject) (step.Result, error),
) (step.Result, error) {
	s, err := a.Systems.loadSubject(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	return do(s)
}
