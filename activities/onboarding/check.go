package onboarding

import (
	"fmt"
	"maps"
	"slices"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/internal/onboarding"
)

// CheckContents returns the faults that the steps would find in a subject's secrets and in what its repo is to hold.
// It calls nothing. Each error begins with its field.
func CheckContents(s onboarding.Subject) []error {
	errs := secrets.Check(s.Ref, s.Secrets)
	if s.Repo == nil {
		return errs
	}
	var checker git.Checker
	add := func(field string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s.%s: %w", s.RepoField, field, err))
		}
	}
	for _, title := range slices.Sorted(maps.Keys(s.Repo.DeployKeys)) {
		add("deployKeys."+title, checker.Key(git.DeployKey{Title: title, Key: lineOf(s.Repo.DeployKeys[title])}))
	}
	for _, file := range filesOf(s.Repo.TemplateFiles) {
		add("templateFiles."+file.Path, checker.File(file))
	}
	for i, v := range s.Repo.CIVariables {
		add(fmt.Sprintf("ciVariables[%d]", i), checker.Variable(git.Variable{Name: v.Name, Value: v.Value}))
	}
	return errs
}
