package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/text"
)

// addSettingsFlags adds the settings that must be the same for the trigger and the workers.
func addSettingsFlags(cmd *cobra.Command, s *settings.Settings) {
	addAccessFlags(cmd, s)
	flags := cmd.Flags()
	flags.BoolVar(&s.ProtectByDefault, "protect-by-default", false,
		"Hold back the teardown of objects that have no protected-delete annotation")
	flags.IntVar(&s.TeardownLimit, "teardown-limit", s.TeardownLimit,
		"How many teardowns of one kind may start within the window. More wait for pawl confirm; 0 for no limit")
	flags.Var(durationFlag{&s.TeardownWindow}, "teardown-window", "The window of --teardown-limit")
	addArchiveRetentionFlag(flags, s)
	flags.Var(durationFlag{&s.Resync}, "resync", "How often to check git and Vault for drift; 0 for never")
	flags.StringSliceVar(&s.AnyUIDNamespaces, "anyuid-namespaces", nil,
		"Namespaces in which a Synapse and its bridges may use OpenShift's anyuid")
	flags.StringVar(&s.ServiceProxy, "service-proxy", "",
		"HTTP proxy through which a worker outside the cluster reaches a Synapse's Service")
	flags.StringVar((*string)(&s.DeletionPolicy), "default-deletion-policy", string(s.DeletionPolicy),
		"For the Clusters, Tenants and GitRepos that have none")
	flags.StringVar((*string)(&s.CreationPolicy), "default-creation-policy", string(s.CreationPolicy),
		"For the Clusters, Tenants and GitRepos that have none")
	flags.StringVar(&s.GlobalGitRepoURL, "default-global-git-repo-url", "", "For Tenants with no globalGitRepoURL")
	flags.StringVar(&s.CommodoreAPIURL, "commodore-api-url", s.CommodoreAPIURL, "A pipeline's COMMODORE_API_URL")
	addTenantLabelFlag(flags, s)
	flags.StringSliceVar(&s.ProtectedNamespaces, "protected-namespaces", nil, "More namespaces that no Tenant may own")
	flags.StringVar(&s.Trust.Namespace, "trust-namespace", "",
		"Namespace of Bundle sources, in place of the system namespace")
	flags.StringVar(&s.Trust.DefaultPackage, "default-package-location", "",
		"File with the public roots for useDefaultCAs, in place of the system's")
	flags.BoolVar(&s.Trust.FilterExpired, "filter-expired-certificates", false,
		"Leave expired certificates out of a Bundle, unless the Bundle says otherwise")
	flags.BoolVar(&s.Trust.FilterNonCA, "filter-non-ca-certs", false,
		"Leave non-CA certificates out of a Bundle, unless the Bundle says otherwise")
	flags.Var(durationFlag{&s.ApprovalRetention}, "approval-retention", "How long an Approval outlives its run")
	flags.IntVar(&s.MaxSteps, "max-steps", s.MaxSteps, "The most steps a worker runs at once from each task queue")
}

// addAccessFlags adds the settings that say which systems and namespaces Pawl uses, and how it signs in.
func addAccessFlags(cmd *cobra.Command, s *settings.Settings) {
	flags := cmd.Flags()
	addSystemNamespaceFlag(flags, s)
	addGroupsFlag(cmd, s)
	flags.StringSliceVar(&s.SecretNamespaces, "secret-namespaces", nil, "Other namespaces an apiSecretRef may name")
	flags.StringSliceVar(&s.OwnSecrets, "own-secrets", nil,
		"Secrets with Pawl's own credentials, as NAMESPACE/NAME, which no object may have copied")
	flags.StringVar(&s.TaskQueue, "task-queue", s.TaskQueue, "Temporal's task queue")
	flags.StringVar(&s.VaultMount, "vault-mount", s.VaultMount, "Path of Vault's KV version 2 engine")
	addVaultAuthFlags(cmd, &s.VaultAuth)
	flags.VisitAll(fromEnvironment)
}

func addSystemNamespaceFlag(flags *pflag.FlagSet, s *settings.Settings) {
	flags.StringVar(&s.SystemNamespace, "system-namespace", s.SystemNamespace,
		"Namespace of credentials, records and the Clusters' accounts")
	fromEnvironment(flags.Lookup("system-namespace"))
}

func addTenantLabelFlag(flags *pflag.FlagSet, s *settings.Settings) {
	flags.StringVar(&s.TenantLabel, "tenant-label", s.TenantLabel, "Label of a namespace that names its Tenant")
	fromEnvironment(flags.Lookup("tenant-label"))
}

func addArchiveRetentionFlag(flags *pflag.FlagSet, s *settings.Settings) {
	flags.Var(durationFlag{&s.ArchiveRetention}, "archive-retention", "How long a deleted object can be restored")
	fromEnvironment(flags.Lookup("archive-retention"))
}

func addGroupsFlag(cmd *cobra.Command, s *settings.Settings) {
	cmd.Flags().Var(&s.Groups, "groups", "The groups of automations that are switched on")
	fromEnvironment(cmd.Flags().Lookup("groups"))
	completeFlag(cmd, "groups", strings.Split(group.All().String(), ",")...)
}

// completeSettings adds the settings that have no flag, and validates them all.
func completeSettings(s *settings.Settings) error {
	s.VaultAddress = strings.TrimRight(text.Trim(os.Getenv("VAULT_ADDR")), "/")
	s.VaultMount = strings.Trim(s.VaultMount, "/")
	return usageError(s.Validate())
}

// addVaultAuthFlags takes every secret as a file, because anyone on the machine can read a command line.
func addVaultAuthFlags(cmd *cobra.Command, auth *settings.VaultAuth) {
	flags := cmd.Flags()
	flags.StringVar(&auth.Method, "vault-auth", settings.VaultByToken, "Vault sign-in: token, kubernetes, approle")
	completeFlag(cmd, "vault-auth", settings.VaultByToken, settings.VaultByKubernetes, settings.VaultByAppRole)
	flags.StringVar(&auth.Path, "vault-auth-path", "", "Where Vault's auth method is mounted, if not at its name")
	flags.StringVar(&auth.TokenFile, "vault-token-file", "", "File with a Vault token, in place of VAULT_TOKEN")
	flags.StringVar(&auth.Role, "vault-role", "", "Vault's role, for Kubernetes sign-in")
	flags.StringVar(&auth.JWTFile, "vault-jwt-file", "",
		"File with a ServiceAccount token, in place of the pod's, for Kubernetes sign-in")
	flags.StringVar(&auth.RoleID, "vault-role-id", "", "Role ID, for AppRole sign-in")
	flags.StringVar(&auth.SecretIDFile, "vault-secret-id-file", "", "File with the secret ID, for AppRole sign-in")
	fromEnvironment(flags.Lookup("vault-auth-path"))

	// Lieutenant's variable comes first, so that Pawl's own wins.
	variables := flags.Lookup("vault-auth-path").Annotations
	variables[environmentAnnotation] = append([]string{"VAULT_AUTH_PATH"}, variables[environmentAnnotation]...)
}
