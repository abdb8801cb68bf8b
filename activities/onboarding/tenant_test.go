package onboarding_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/onboarding"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// stalledCopies reads a Tenant whose copies have stalled for a reason.
type stalledCopies string

func (reason stalledCopies) Read(context.Context, step.Target) (v1alpha1.Object, error) {
	t := &v1alpha1.Tenant{}
	t.Status.Replication.Conditions = []metav1.Condition{
		{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: string(reason)},
		{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue},
	}
	return t, nil
}

func TestAHoldThatWasLiftedIsNotRepeated(t *testing.T) {
	await := func(reason stalledCopies) (step.Result, error) {
		return (&onboarding.Activities{Systems: &onboarding.Systems{Reader: reason}}).AwaitTenantCopies(t.Context(),
			step.Input{})
	}
	for _, hold := range []object.Hold{object.Cancelled, object.Suspended, object.Protected, object.TeardownHeld} {
		result, err := await(stalledCopies(hold))
		assert.NoError(t, err, hold)
		assert.NotNil(t, result.Waiting, hold)
	}
	_, err := await("Conflict")
	assert.True(t, step.HasReason(err, "Conflict"))
}
