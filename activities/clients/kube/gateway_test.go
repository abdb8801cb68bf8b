package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/internal/core/step"
)

func TestPageOfAGatewayIsNoDeletion(t *testing.T) {
	for _, code := range []int{http.StatusOK, http.StatusNotFound} {
		gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			fmt.Fprint(w, "<html><body>Sign in</body></html>")
		}))
		t.Cleanup(gateway.Close)
		c, err := New(&rest.Config{Host: gateway.URL})
		require.NoError(t, err)
		actor, err := c.As("")
		require.NoError(t, err)
		_, readErr := actor.Read(t.Context(), Namespaces, "", "a")
		for _, err := range []error{readErr, actor.Delete(t.Context(), Namespaces, "", "a", "uid")} {
			require.ErrorContains(t, err, "a gateway or a login page has answered")
			assert.False(t, step.IsPermanent(err))
		}
	}
}
