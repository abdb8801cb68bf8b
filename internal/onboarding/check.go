package onboarding

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

var (
	groupPath = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$`)
	repoName  = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,100}$`)
)

// CheckRepo repeats the rules of the schema, which cannot see what a template gives.
func (s Subject) CheckRepo() error {
	r := s.Repo
	invalid := func(field, value, rule string) error {
		return step.Permanent("InvalidSpec", "%s.%s is %q, with any template applied: %s", s.RepoField, field, text.Line(value, 120), rule)
	}
	switch {
	case r.APISecretRef.Name == "" || r.Path == "" || r.RepoName == "":
		return step.Permanent("InvalidSpec", "%s: a managed repo needs apiSecretRef, path and repoName, here or in a template: add what is missing, or set repoType to unmanaged", s.RepoField)
	case len(r.Path) > 255 || !groupPath.MatchString(r.Path):
		return invalid("path", r.Path, "use up to 255 letters, digits, '_', '-' and '.', with '/' only between groups")
	case !repoName.MatchString(r.RepoName) || r.RepoName == "." || strings.Contains(r.RepoName, "..") || strings.HasSuffix(r.RepoName, ".git"):
		return invalid("repoName", r.RepoName, "use only up to 100 letters, digits, '_', '-' and single dots, and leave out the ending .git")
	}
	secrets := map[string]string{"apiSecretRef.name": r.APISecretRef.Name}
	if s.TokenSecret() != "" {
		secrets["accessToken.secretRef"] = s.TokenSecret()
	}
	for key := range r.GeneratedDeployKeys {
		secrets["generatedDeployKeys."+key] = s.KeySecret(key)
	}
	for _, variable := range r.CIVariables {
		if variable.ValueFrom != nil {
			secrets["ciVariables."+variable.Name+".valueFrom"] = variable.ValueFrom.SecretKeyRef.Name
		}
	}
	for _, field := range slices.Sorted(maps.Keys(secrets)) {
		if len(validation.IsDNS1123Subdomain(secrets[field])) > 0 {
			return invalid(field, secrets[field], "that names a Secret, so use only lower-case letters, digits, '-' and '.'")
		}
	}
	return nil
}
