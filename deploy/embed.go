// Package deploy holds the manifests that `pawl install` applies.
package deploy

import "embed"

// Manifests holds the generated CRDs, the admission policies, and the roles for users.
//
//go:embed crds/*.yaml policies/*.yaml roles/*.yaml
var Manifests embed.FS
