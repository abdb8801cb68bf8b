// Package cluster works out what a Cluster's spec asks for. Defaults are applied here, never written back.
package cluster

import (
	"cmp"
	"path"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
)

// VaultFolder returns the folder that holds all of the Cluster's secrets, within the mount.
func VaultFolder(c *v1alpha1.Cluster) string { return path.Join(c.Spec.TenantRef.Name, c.Name) }

// VaultTokenSecret is the secret in that folder which holds the token. It is named for the cluster's agent.
const VaultTokenSecret = "steward"

// TokenKey is the key of a token, in Vault and in Secrets.
const TokenKey = "token"

// Adopts reports whether the Cluster takes over an account or a Vault secret that already exists.
func Adopts(c *v1alpha1.Cluster) bool { return c.Spec.CreationPolicy == v1alpha1.CreationPolicyAdopt }

// DeletionPolicy returns what becomes of the Cluster's Vault folder.
func DeletionPolicy(c *v1alpha1.Cluster) v1alpha1.DeletionPolicy {
	return cmp.Or(c.Spec.DeletionPolicy, v1alpha1.DeletionPolicyArchive)
}

// RepoTemplate returns the template of the Cluster's repo with every default filled in,
// or nil if Pawl manages no repo for it.
func RepoTemplate(c *v1alpha1.Cluster, systemNamespace string) *v1alpha1.GitRepoTemplate {
	if !c.Spec.GitRepoTemplate.Managed() {
		return nil
	}
	template := c.Spec.GitRepoTemplate.DeepCopy()
	template.DisplayName = cmp.Or(template.DisplayName, c.Spec.DisplayName)
	template.DeletionPolicy = cmp.Or(template.DeletionPolicy, DeletionPolicy(c))
	template.CreationPolicy = cmp.Or(template.CreationPolicy, c.Spec.CreationPolicy, v1alpha1.CreationPolicyCreate)
	template.APISecretRef = cmp.Or(template.APISecretRef, &v1alpha1.NamespacedReference{})
	template.APISecretRef.Namespace = cmp.Or(template.APISecretRef.Namespace, systemNamespace)
	return template
}

// Tenant returns the name of the Cluster's Tenant.
func Tenant(c *v1alpha1.Cluster) object.Ref { return object.Tenant.Ref("", c.Spec.TenantRef.Name) }

// Inputs returns the other objects that the Cluster's steps read.
func Inputs(c *v1alpha1.Cluster, systemNamespace string) []object.Ref {
	var inputs []object.Ref
	if !object.Deleting(c) {
		inputs = append(inputs, Tenant(c))
	}
	if template := RepoTemplate(c, systemNamespace); template != nil {
		inputs = append(inputs, object.Ref{Kind: "Secret", Namespace: template.APISecretRef.Namespace, Name: template.APISecretRef.Name})
	}
	return inputs
}
