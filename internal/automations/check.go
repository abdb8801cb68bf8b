package automations

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
)

const (
	longestRequest  = 2 * time.Minute
	longestActivity = 24 * time.Hour
	longestInterval = 10 * time.Minute
)

var (
	plainName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)
	kindName  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
	// The connection and the request decide about these.
	reservedHeaders = []string{"Host", "Authorization", "Content-Length", "Transfer-Encoding", "Connection"}
)

// IsPlain reports whether a name can be a key of a secret, or a folder in Vault.
func IsPlain(name string) bool { return plainName.MatchString(name) && name != "." && name != ".." }

// checkKind wants it written out, so that it is known beforehand whether a secret would land in a Secret.
func (s *Step) checkKind(action any) error {
	if s.Type == "" {
		return invalid(s.Place(""), "it says nothing to do")
	}
	if s.Type != Apply && (s.Type != Wait || s.Wait.Duration != "") {
		return nil
	}
	apiVersion, _ := fieldOf(action, "apiVersion").(string)
	kind, _ := fieldOf(action, "kind").(string)
	version, err := schema.ParseGroupVersion(apiVersion)
	switch {
	case err != nil || version.Version == "" || strings.Contains(apiVersion, "${") || !kindName.MatchString(kind):
		return invalid(s.Place(string(s.Type)), "it needs an apiVersion and a kind, written out with no expression")
	case s.Type == Apply && fieldOf(action, "metadata.name") == nil:
		return invalid(s.Place("apply.metadata.name"), "it is missing, and only a fixed name is safe to repeat")
	}
	s.Kind = version.WithKind(kind)
	return nil
}

func (s *Step) checkTimes() error {
	check := func(field string, written v1alpha1.StepDuration, longest time.Duration) error {
		if duration := Duration(written); written != "" && duration <= 0 {
			return invalid(s.Place(field), "it must be a time above zero, such as 30s")
		} else if longest > 0 && duration > longest {
			return invalid(s.Place(field), "it is over the limit of %s", longest)
		}
		return nil
	}
	longest := longestRequest
	if s.Waits() {
		longest = 0
	} else if s.Type == Activity {
		longest = longestActivity
	}
	return cmp.Or(
		check("timeout", s.Timeout, longest),
		check("retry.interval", cmp.Or(s.Retry, &v1alpha1.StepRetry{}).Interval, longestInterval),
		check("wait.duration", cmp.Or(s.Wait, &v1alpha1.WaitStep{}).Duration, 0),
		check("approval.timeout", cmp.Or(s.Approval, &v1alpha1.ApprovalStep{}).Timeout, 0),
	)
}

func (s *Step) checkVault() error {
	if s.Type != VaultSecret {
		return nil
	}
	keys := s.secretNames()
	for i, key := range keys {
		if !IsPlain(key) {
			return invalid(s.Place("vaultSecret"), "%.60q cannot be a key: use up to 128 letters, digits, '_', '-' and '.'", key)
		}
		if slices.Contains(keys[:i], key) {
			return invalid(s.Place("vaultSecret"), "the key %q is both in generate and in data", key)
		}
	}
	return nil
}

func (s *Step) checkHTTP() error {
	if s.Type != HTTP {
		return nil
	}
	for _, name := range []string{"look", "create", "update", "delete"} {
		request, method := s.Request(name)
		if request == nil {
			continue
		}
		field := "http." + name
		switch {
		case !strings.HasPrefix(request.Path, "/") || strings.HasPrefix(request.Path, "//"):
			return invalid(s.Place(field+".path"), "it must begin with one '/': the connection has the rest of the URL")
		case name == "look" && method != http.MethodGet && method != http.MethodPost:
			return invalid(s.Place(field+".method"), "a look also runs in a plan, and must change nothing: use GET, or POST for a search")
		case name == "update" && request.Body == nil:
			return invalid(s.Place(field+".body"), "it is missing, and tells when an update is due")
		}
		for _, header := range slices.Sorted(maps.Keys(request.Headers)) {
			if !plainName.MatchString(header) || slices.Contains(reservedHeaders, http.CanonicalHeaderKey(header)) {
				return invalid(s.Place(field+".headers"), "a step cannot set %.60q", header)
			}
		}
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(s.HTTP.Outputs)), s.secretNames()) {
		if !IsPlain(name) {
			return invalid(s.Place("http"), "%.60q cannot name an output: use up to 128 letters, digits, '_', '-' and '.'", name)
		}
	}
	return nil
}

func (s *Step) checkUndo() error {
	switch {
	case s.Type == HTTP && s.HTTP.Create != nil && s.HTTP.Delete == nil && s.OnDelete != v1alpha1.UndoRetain:
		return invalid(s.Place("http"), "it has no delete to undo its create: add one, or set onDelete to Retain")
	case s.Type == Activity && s.Activity.Undo == "" && s.OnDelete == v1alpha1.UndoDelete:
		return invalid(s.Place("activity.undo"), "it is missing, and onDelete is Delete")
	}
	return nil
}
