// Package cluster holds what is particular to a Cluster: its bootstrap token, and where its own token goes in Vault.
package cluster

import (
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/onboard"
)

// VaultTokenSecret is the secret in the Cluster's folder which holds the token. It is named for the cluster's agent.
const VaultTokenSecret = "steward"

// TokenKey is the key of the token there, and of the bootstrap token in its Secret.
const TokenKey = onboard.TokenKey

// Tenant returns the name of the Cluster's Tenant.
func Tenant(c *v1alpha1.Cluster) object.Ref { return object.Tenant.Ref("", c.Spec.TenantRef.Name) }
