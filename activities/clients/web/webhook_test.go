package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/object"
)

func webhookAt(url string) (Webhook, error) {
	return ParseWebhook(object.Ref{Kind: "Secret", Namespace: "n", Name: "hook"}, map[string][]byte{"url": []byte(url)})
}

func TestWebhookIsCalledAsWrittenHoweverItWasSaved(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte(r.URL.RequestURI()))
	}))
	defer server.Close()
	for _, c := range []struct{ written, below, want string }{
		{"URL", "", "/"},
		{"\ufeffURL/a%2Fb/?k=x%3D&z=1\r\n", "", "/a%2Fb/?k=x%3D&z=1"},
		{"URL/matrix/", "/_matrix/x", "/matrix/_matrix/x"},
	} {
		hook, err := webhookAt(strings.Replace(c.written, "URL", server.URL, 1))
		require.NoError(t, err)
		reply, err := new(Client).Call(t.Context(), hook, Request{Method: http.MethodPost, Path: c.below})
		require.NoError(t, err)
		assert.Equal(t, c.want, reply.Body)
	}
}

func TestNoErrorShowsAWebhooksURL(t *testing.T) {
	for _, written := range []string{
		"", "s3cret", "https://u:s3cret@h/", "https://h/s3cret#a", "https://h/?s3cret=1&s3cret=2", "https://h/../s3cret",
		"https://h/s3cret\nhttps://h/b", "https://h/?s3cret=%zz",
	} {
		_, err := webhookAt(written)
		require.ErrorContains(t, err, `the key "url" of Secret n/hook`, written)
		assert.NotContains(t, err.Error(), "s3cret")
	}

	answering := func(code int, start string) *httptest.Server {
		return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(code)
			_, _ = w.Write([]byte(start + r.URL.String()))
		}))
	}
	for says, server := range map[string]*httptest.Server{
		"answers 400 Bad Request": answering(http.StatusBadRequest, ""),
		"answers 302 Found":       answering(http.StatusFound, ""),
		"answers 503":             answering(http.StatusServiceUnavailable, ""),
		"such as a web page":      answering(http.StatusOK, "<html>"),
		"is not trusted":          httptest.NewTLSServer(http.NotFoundHandler()),
		"gives no answer":         httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })),
	} {
		hook, err := webhookAt(server.URL + "/s3cret?key=s3cret")
		require.NoError(t, err)
		_, err = new(Client).Call(t.Context(), hook, Request{Method: http.MethodPost})
		server.Close()
		require.ErrorContains(t, err, says)
		assert.NotRegexp(t, `s3cret|127\.0`, err.Error())
	}
}
