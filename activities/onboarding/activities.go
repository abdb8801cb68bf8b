// Package onboarding holds the steps that Clusters, Tenants and GitRepos share: the repo and what is in it,
// the ServiceAccount, and further secrets in Vault.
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
	entryKeys      = "deploy-keys"
	entryGenerated = "generated-keys"
	entryFiles     = "files"
	entryVariables = "variables"
	entryTokens    = "access-tokens"
	entryToken     = "access-token-secret"

	entryArchivedFiles = "archived-files"
	entrySubjects      = "added-subjects"

	// prefixRetainedFile, with a file's name, is a mark in a Tenant's record that the file's Cluster went under Retain.
	prefixRetainedFile = "retained-file."
)

// The quick steps of a pass share what its first has worked out, as they share its read.
const (
	sharedFor      = 2 * time.Second
	sharedSubjects = 256
)

// Systems is what the steps of all three kinds work with.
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
	s.subjects = cache.NewLRUExpireCache(sharedSubjects)
	return &s
}

// Activities are registered under their method names, which histories record.
type Activities struct{ Systems *Systems }

// With runs a step on the object that it is for.
func (y *Systems) With(ctx context.Context, in step.Input, do func(Subject) (step.Result, error)) (step.Result, error) {
	s, err := y.subject(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	return do(s)
}
