package git

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/step"
)

func TestAnswersAreSorted(t *testing.T) {
	type sorted struct {
		class      step.Class
		refused    bool
		retryAfter time.Duration
	}
	for _, c := range []struct {
		code       int
		retryAfter string
		want       sorted
	}{
		{http.StatusOK, "", sorted{step.ClassTransient, false, 0}},
		{http.StatusFound, "", sorted{step.ClassPermanent, true, 0}},
		{http.StatusUnauthorized, "", sorted{step.ClassPermanent, true, 0}},
		{http.StatusTooManyRequests, "30", sorted{step.ClassTransient, true, 30 * time.Second}},
		{http.StatusTooManyRequests, "-1", sorted{step.ClassTransient, true, 0}},
		{http.StatusServiceUnavailable, "Fri, 01 Jan 2100 00:00:00 GMT", sorted{step.ClassTransient, false, time.Hour}},
		{http.StatusGatewayTimeout, "soon", sorted{step.ClassTransient, false, 0}},
	} {
		var failure *step.Failure
		response := &http.Response{StatusCode: c.code, Header: http.Header{"Retry-After": {c.retryAfter}}}
		require.ErrorAs(t, API{}.sortError(errors.New("failed"), "read", response, ""), &failure)
		assert.Equal(t, c.want, sorted{failure.Class, failure.Refused, failure.RetryAfter}, c.code)
	}
}
