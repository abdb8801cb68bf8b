package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/resource"

	"pawl.dev/pawl/api/v1alpha1"
)

func TestSizeIsWhatTheClaimWillHave(t *testing.T) {
	for written, want := range map[string]string{"10Gi": "10Gi", "1.5Gi": "1536Mi", "1G": "1G", "1500u": "2m"} {
		size := Size(&v1alpha1.Storage{Size: new(resource.MustParse(written))})
		assert.Equal(t, want, size.String())
	}
}
