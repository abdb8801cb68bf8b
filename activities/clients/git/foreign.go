package git

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"pawl.dev/pawl/internal/core/step"
)

// renamedPath is where the hosts redirect to from the old name of a repo or an organisation.
var renamedPath = regexp.MustCompile(`/api/v\d/(repos|repositories|projects|orgs)/|^/repositories/`)

// foreignAnswer describes an answer that a gateway has given in the host's place. It returns "" for the host's own,
// and for an outage or a rate limit, which mean the same whoever reports them.
func foreignAnswer(response *http.Response, errorBody []byte) string {
	code, contentType := response.StatusCode, response.Header.Get("Content-Type")
	var own bool
	switch {
	case code == http.StatusOK:
		own = strings.Contains(contentType, "json") || contentType == "application/x-git-receive-pack-result"
	case code < http.StatusMultipleChoices:
		own = response.Request.Method != http.MethodGet && !strings.Contains(contentType, "html")
	case code < http.StatusBadRequest:
		// The same path on another server means that the endpoint has moved.
		to, err := url.Parse(response.Header.Get("Location"))
		if err == nil && (renamedPath.MatchString(to.Path) || strings.HasSuffix(to.Path, response.Request.URL.Path)) {
			return ""
		}
		return "a redirect out of the API, as to a sign-in page"
	case code >= http.StatusInternalServerError, code == http.StatusRequestTimeout, isRateLimit(response, ""):
		own = true
	default:
		own = json.Valid(errorBody) || (code == http.StatusUnauthorized && len(errorBody) == 0)
	}
	if own {
		return ""
	}
	return fmt.Sprintf("status %d without JSON", code)
}

// Foreign returns the failure for an answer that lacks what the host's own would have.
func (a API[C]) Foreign() error { return a.foreign("JSON of another shape") }

func (a API[C]) foreign(answer string) error {
	return step.Transient("GitHostUnavailable", "what answers at %s is not %s's API (%s): check that %[2]s runs, that "+
		"no gateway is in the way, and the endpoint and type in %[4]s",
		a.Credentials.Endpoint, a.Product, answer, a.Credentials.Secret)
}
