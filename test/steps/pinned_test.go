package steps

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fixture"
)

func TestPinnedPassKeepsItsSpecUntilTheObjectIsDeleted(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("pinned", fixture.NoRepo, func(c *v1alpha1.Cluster) { c.Spec.DisplayName = "first" })
	s.awaitReady(c)
	target := step.Target{Ref: s.ref(c), UID: c.UID, Generation: c.Generation, ReadAt: c.ResourceVersion + ".test"}
	s.Set(c, "displayName: second")
	reader := s.activities.Lifecycle.Reader

	_, err := reader.Read(s.Ctx, target)
	assert.Equal(t, step.Superseded(), err)
	target.Pinned = true
	read, err := reader.Read(s.Ctx, target)
	require.NoError(t, err)
	assert.Equal(t, "first", read.(*v1alpha1.Cluster).Spec.DisplayName)

	s.Delete(c)
	_, err = reader.Read(s.Ctx, target)
	assert.Equal(t, step.Superseded(), err)
}
