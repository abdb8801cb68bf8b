package step_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/internal/core/step"
)

func TestAPermanentFailureStallsNothingThatARetryMayFix(t *testing.T) {
	stall, other := step.Permanent("A", "first"), step.Permanent("B", "second")
	outage, unclassified := step.Transient("C", "down"), errors.New("unclassified")
	assert.NoError(t, step.FirstToRetry(nil, nil))
	assert.Same(t, stall, step.FirstToRetry(nil, stall, other, nil))
	assert.Same(t, outage, step.FirstToRetry(stall, nil, outage, unclassified))
	assert.Same(t, unclassified, step.FirstToRetry(stall, unclassified, outage))
}
