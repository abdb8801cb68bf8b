package group_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
)

func TestEveryKindHasAGroup(t *testing.T) {
	for _, kind := range append([]object.Kind{object.TenantReplication, object.Namespace, object.Resolution}, object.Kinds...) {
		assert.NotEmpty(t, object.GroupsOf(kind.Name), kind.Name)
	}
}

func TestSetIsTheSameHoweverItIsWritten(t *testing.T) {
	var set group.Set
	require.NoError(t, set.Set("Matrix, onboarding,matrix"))
	assert.Equal(t, "onboarding,matrix", set.String())
	assert.True(t, object.IsServed("Tenant", set))
	assert.False(t, object.IsServed("TenantReplication", set))

	for _, wrong := range []string{"", "matrix,", "bundles"} {
		assert.ErrorContains(t, set.Set(wrong), "is no group: name one or more of onboarding, replication")
	}
	assert.Equal(t, "onboarding,matrix", set.String())
}
