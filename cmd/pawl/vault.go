package main

import (
	"github.com/spf13/cobra"

	"pawl.dev/pawl/internal/core/settings"
)

// addVaultAuthFlags takes every secret as a file, because anyone on the machine can read a command line.
func addVaultAuthFlags(cmd *cobra.Command, auth *settings.VaultAuth) {
	flags := cmd.Flags()
	flags.StringVar(&auth.Method, "vault-auth", settings.VaultByToken, "How a worker signs in to Vault: token, kubernetes, approle")
	methods := []string{settings.VaultByToken, settings.VaultByKubernetes, settings.VaultByAppRole}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("vault-auth", cobra.FixedCompletions(methods, cobra.ShellCompDirectiveNoFileComp)))
	flags.StringVar(&auth.Path, "vault-auth-path", "", "Where Vault's auth method is mounted, if not at its name")
	flags.StringVar(&auth.TokenFile, "vault-token-file", "", "File with a Vault token, in place of VAULT_TOKEN")
	flags.StringVar(&auth.Role, "vault-role", "", "Vault's role, for Kubernetes sign-in")
	flags.StringVar(&auth.JWTFile, "vault-jwt-file", "", "File with a ServiceAccount token, in place of the pod's, for Kubernetes sign-in")
	flags.StringVar(&auth.RoleID, "vault-role-id", "", "Role ID, for AppRole sign-in")
	flags.StringVar(&auth.SecretIDFile, "vault-secret-id-file", "", "File with the secret ID, for AppRole sign-in")
	fromEnvironment(flags, "vault-auth", "vault-auth-path", "vault-token-file", "vault-role", "vault-jwt-file", "vault-role-id", "vault-secret-id-file")

	// Lieutenant's variable comes first, so that Pawl's own wins.
	variables := flags.Lookup("vault-auth-path").Annotations
	variables[environmentAnnotation] = append([]string{"VAULT_AUTH_PATH"}, variables[environmentAnnotation]...)
}
