package deploy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validation"

	"pawl.dev/pawl/internal/core/group"
)

// kubectl apply copies a manifest into an annotation.
func TestManifestsStayWellBelowWhatKubectlCanApply(t *testing.T) {
	manifests, err := Manifests(group.All())
	require.NoError(t, err)
	for _, manifest := range manifests {
		encoded, err := manifest.MarshalJSON()
		require.NoError(t, err)
		assert.Less(t, len(encoded), validation.TotalAnnotationSizeLimitB/3, manifest.GetName())
	}
}
