package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLivenessFailsOnlyWhileTheTriggerHangs(t *testing.T) {
	for cause, code := range map[error]int{nil: http.StatusOK, errors.New("stuck"): http.StatusServiceUnavailable} {
		h, answer := health{hangs: func() error { return cause }}, httptest.NewRecorder()
		h.alive(answer, nil)
		assert.Equal(t, code, answer.Code)
	}
}
