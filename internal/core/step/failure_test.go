package step_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/internal/core/step"
)

func TestAPermanentFailureStallsNothingThatARetryMayMend(t *testing.T) {
	stall, other := step.Permanent("A", "first"), step.Permanent("B", "second")
	outage, unsorted := step.Transient("C", "down"), errors.New("unsorted")
	assert.NoError(t, step.FirstToRetry(nil, nil))
	assert.Same(t, stall, step.FirstToRetry(nil, stall, other, nil))
	assert.Same(t, outage, step.FirstToRetry(stall, nil, outage, unsorted))
	assert.Same(t, unsorted, step.FirstToRetry(stall, unsorted, outage))
}
