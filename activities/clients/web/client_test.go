package web

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSignInNamesACertificateThatIsNotTrusted(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	c, err := parse("url", server.URL, "tokenURL", server.URL, "clientID", "a", "clientSecret", "hunter2")
	require.NoError(t, err)
	_, err = new(Client).Send(t.Context(), c, Request{Method: http.MethodGet, Path: "/"})
	assert.ErrorContains(t, err, "certificate signed by unknown authority")
}
