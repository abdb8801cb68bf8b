package onboarding

import (
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// VaultTokenSecret is the secret in the Cluster's folder which holds the token. It is named for the cluster's agent.
const VaultTokenSecret = "steward"

// TenantRef returns the name of the Cluster's Tenant.
func TenantRef(c *v1alpha1.Cluster) object.Ref { return object.Tenant.Ref("", c.Spec.TenantRef.Name) }
