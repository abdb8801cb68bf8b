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

// addSettingsFlags adds all that the trigger and the workers must have alike.
func addSettingsFlags(cmd *cobra.Command, s *settings.Settings) {
	addReachFlags(cmd, s)
	flags := cmd.Flags()
	flags.BoolVar(&s.ProtectByDefault, "protect-by-default", false, "Hold back the teardown of objects that have no protected-delete annotation")
	flags.IntVar(&s.TeardownLimit, "teardown-limit", s.TeardownLimit, "How many teardowns of one kind may start within the window before the rest wait for pawl confirm; 0 for any number")
	flags.Var(span{&s.TeardownWindow}, "teardown-window", "The window of --teardown-limit")
	addArchiveRetentionFlag(flags, s)
	flags.Var(span{&s.Resync}, "resync", "How often an unchanged object is checked for drift in git and Vault; 0 for never")
	flags.StringSliceVar(&s.AnyUIDNamespaces, "anyuid-namespaces", nil, "Namespaces in which a Synapse and its bridges may use OpenShift's anyuid")
	flags.StringVar(&s.ServiceProxy, "service-proxy", "", "HTTP proxy through which a worker outside the cluster reaches a Synapse's Service")
	flags.StringVar((*string)(&s.DeletionPolicy), "default-deletion-policy", string(s.DeletionPolicy), "For the Clusters, Tenants and GitRepos that have none")
	flags.StringVar((*string)(&s.CreationPolicy), "default-creation-policy", string(s.CreationPolicy), "For the Clusters, Tenants and GitRepos that have none")
	flags.StringVar(&s.GlobalGitRepoURL, "default-global-git-repo-url", "", "For the Tenants that have no globalGitRepoURL")
	flags.StringVar(&s.CommodoreAPIURL, "commodore-api-url", s.CommodoreAPIURL, "What a compile pipeline gets as COMMODORE_API_URL")
	flags.StringVar(&s.TenantLabel, "tenant-label", s.TenantLabel, "Label of a namespace that names its Tenant")
	flags.StringSliceVar(&s.ProtectedNamespaces, "protected-namespaces", nil, "Further namespaces that never belong to a Tenant")
	flags.StringVar(&s.Trust.Namespace, "trust-namespace", "", "Namespace of Bundle sources, in place of the system namespace")
	flags.StringVar(&s.Trust.DefaultPackage, "default-package-location", "", "File with the public roots for useDefaultCAs, in place of the system's")
	flags.BoolVar(&s.Trust.FilterExpired, "filter-expired-certificates", false, "Leave expired certificates out of the Bundles that do not say")
	flags.BoolVar(&s.Trust.FilterNonCA, "filter-non-ca-certs", false, "Leave certificates that are not a CA's out of the Bundles that do not say")
	flags.Var(span{&s.ApprovalRetention}, "approval-retention", "How long an Approval is kept once its run is gone")
	fromEnvironment(flags, "approval-retention")
	flags.IntVar(&s.MaxSteps, "max-steps", s.MaxSteps, "The most steps that a worker takes from each task queue at once")
	fromEnvironment(flags, "protect-by-default", "teardown-limit", "teardown-window", "resync", "anyuid-namespaces", "service-proxy", "max-steps",
		"default-deletion-policy", "default-creation-policy", "default-global-git-repo-url", "commodore-api-url",
		"tenant-label", "protected-namespaces", "trust-namespace", "default-package-location", "filter-expired-certificates", "filter-non-ca-certs")
}

// addReachFlags adds the settings that say what Pawl works with, and where.
func addReachFlags(cmd *cobra.Command, s *settings.Settings) {
	flags := cmd.Flags()
	addSystemNamespaceFlag(flags, s)
	addGroupsFlag(cmd, s)
	flags.StringSliceVar(&s.SecretNamespaces, "secret-namespaces", nil, "Other namespaces that an apiSecretRef may name")
	flags.StringSliceVar(&s.OwnSecrets, "own-secrets", nil,
		"Secrets with Pawl's own credentials, as NAMESPACE/NAME, which no object may have copied")
	flags.StringVar(&s.TaskQueue, "task-queue", s.TaskQueue, "Temporal's task queue")
	flags.StringVar(&s.VaultMount, "vault-mount", s.VaultMount, "Path of Vault's KV version 2 engine")
	addVaultAuthFlags(cmd, &s.VaultAuth)
	fromEnvironment(flags, "secret-namespaces", "own-secrets", "task-queue", "vault-mount")
}

func addSystemNamespaceFlag(flags *pflag.FlagSet, s *settings.Settings) {
	flags.StringVar(&s.SystemNamespace, "system-namespace", s.SystemNamespace, "Namespace of credentials, records and the Clusters' accounts")
	fromEnvironment(flags, "system-namespace")
}

func addArchiveRetentionFlag(flags *pflag.FlagSet, s *settings.Settings) {
	flags.Var(span{&s.ArchiveRetention}, "archive-retention", "How long a deleted object can be restored, as in 168h")
	fromEnvironment(flags, "archive-retention")
}

func addGroupsFlag(cmd *cobra.Command, s *settings.Settings) {
	cmd.Flags().Var(&s.Groups, "groups", "The groups of automations that are switched on")
	fromEnvironment(cmd.Flags(), "groups")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("groups", cobra.FixedCompletions(strings.Split(group.All().String(), ","), cobra.ShellCompDirectiveNoFileComp)))
}

// completeSettings adds what no flag sets, and checks the whole.
func completeSettings(s *settings.Settings) error {
	s.VaultAddress = strings.TrimRight(text.Trim(os.Getenv("VAULT_ADDR")), "/")
	s.VaultMount = strings.Trim(s.VaultMount, "/")
	if err := s.Validate(); err != nil {
		return misused(err)
	}
	return nil
}
