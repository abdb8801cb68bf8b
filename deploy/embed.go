// Package deploy holds the manifests that `pawl install` applies.
package deploy

import "embed"

// Manifests holds the generated CRDs and the admission policies.
//
//go:embed crds/*.yaml policies/*.yaml
var Manifests embed.FS
