package settings

import (
	"fmt"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/text"
)

const hashLength = 8

type flagValue struct {
	flag  string
	value any
}

// shared lists the settings that decide what a run makes or removes. Add to the end only: during an upgrade, two
// versions of Pawl compare their digests.
func (s Settings) shared() []flagValue {
	sorted := func(names []string) []string { return slices.Sorted(slices.Values(names)) }
	return []flagValue{
		{"--groups", s.Groups},
		{"--system-namespace", s.SystemNamespace},
		{"--secret-namespaces", s.CredentialNamespaces()},
		{"--protect-by-default", s.ProtectByDefault},
		{"VAULT_ADDR", s.VaultAddress},
		{"--vault-mount", s.VaultMount},
		{"--anyuid-namespaces", sorted(s.AnyUIDNamespaces)},
		{"--default-deletion-policy", s.DeletionPolicy},
		{"--default-creation-policy", s.CreationPolicy},
		{"--default-global-git-repo-url", s.GlobalGitRepoURL},
		{"--commodore-api-url", s.CommodoreAPIURL},
		{"--tenant-label", s.TenantLabel},
		{"--protected-namespaces", sorted(s.ProtectedNamespaces)},
		{"--trust-namespace", s.TrustNamespace()},
		{"--filter-expired-certificates", s.Trust.FilterExpired},
		{"--filter-non-ca-certs", s.Trust.FilterNonCA},
	}
}

// Digest has a hash for each setting on which the trigger and the workers must agree.
func (s Settings) Digest() string {
	var digest strings.Builder
	for _, setting := range s.shared() {
		digest.WriteString(text.Hash(fmt.Sprint(setting.value))[:hashLength])
	}
	return digest.String()
}

// Differences returns the flags whose values are not those in another process's Digest.
// A setting that only one of the two knows is no difference.
func (s Settings) Differences(digest string) (flags []string) {
	own := s.Digest()
	for i, setting := range s.shared() {
		from, to := i*hashLength, (i+1)*hashLength
		if to <= len(digest) && digest[from:to] != own[from:to] {
			flags = append(flags, setting.flag)
		}
	}
	return flags
}
