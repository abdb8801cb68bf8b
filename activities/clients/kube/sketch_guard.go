package kube

import (
	"errors"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errWriteInPlan = errors.New("a step tried to write during a plan")

// dryDeleteKey marks the context of a DELETE that is a dry run.
type dryDeleteKey struct{}

// planGuard is the last defence against a step that forgets its dry run.
type planGuard struct{ http.RoundTripper }

func (g planGuard) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Context().Value(dryDeleteKey{}) != nil {
		// The body says so already, but an audit log shows only the URL.
		r = r.Clone(r.Context())
		query := r.URL.Query()
		query.Set("dryRun", metav1.DryRunAll)
		r.URL.RawQuery = query.Encode()
		return g.RoundTripper.RoundTrip(r)
	}
	// The API server ignores the query of a DELETE that has a body.
	harmless := r.Method == http.MethodGet || r.Method != http.MethodDelete && r.URL.Query().Get("dryRun") == metav1.DryRunAll ||
		strings.Contains(r.URL.Path, "/apis/authorization.k8s.io/")
	if SketchIn(r.Context()) != nil && !harmless {
		return nil, errWriteInPlan
	}
	return g.RoundTripper.RoundTrip(r)
}

// WrappedRoundTripper lets client-go reach the transport below.
func (g planGuard) WrappedRoundTripper() http.RoundTripper { return g.RoundTripper }
