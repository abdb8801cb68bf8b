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

func TestAnswersAreClassified(t *testing.T) {
	type classified struct {
		class      step.Class
		refused    bool
		retryAfter time.Duration
	}
	for _, c := range []struct {
		code       int
		retryAfter string
		want       classified
	}{
		{http.StatusOK, "", classified{step.ClassTransient, false, 0}},
		{http.StatusFound, "", classified{step.ClassPermanent, true, 0}},
		{http.StatusUnauthorized, "", classified{step.ClassPermanent, true, 0}},
		{http.StatusTooManyRequests, "30", classified{step.ClassTransient, true, 30 * time.Second}},
		{http.StatusTooManyRequests, "-1", classified{step.ClassTransient, true, 0}},
		{http.StatusServiceUnavailable, "Fri, 01 Jan 2100 00:00:00 GMT", classified{step.ClassTransient, false, time.Hour}},
		{http.StatusGatewayTimeout, "soon", classified{step.ClassTransient, false, 0}},
	} {
		var failure *step.Failure
		response := &http.Response{StatusCode: c.code, Header: http.Header{"Retry-After": {c.retryAfter}}}
		require.ErrorAs(t, API[any]{}.classifyError(errors.New("failed"), "read", response, ""), &failure)
		assert.Equal(t, c.want, classified{failure.Class, failure.Refused, failure.RetryAfter}, c.code)
	}
}
