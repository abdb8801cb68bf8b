package git

import (
	"fmt"
	"regexp"
	"strings"

	"pawl.dev/pawl/internal/core/step"
)

// Location is where a repo is on its host.
type Location struct {
	Path string `json:"path,omitempty"`
	Name string `json:"name,omitempty"`
}

func (l Location) String() string { return l.Path + "/" + l.Name }

// Is compares as the hosts do, without regard to case.
func (l Location) Is(other Location) bool { return strings.EqualFold(l.String(), other.String()) }

var locationPattern = regexp.MustCompile(`^(\w[\w.-]*/)+[\w.-]+$`)

// check refuses what a host would read as another URL, or store under another name.
// A template can render what the schema would not have let in.
func (l Location) check() error {
	if !locationPattern.MatchString(l.String()) || strings.Contains(l.Name, "/") || strings.Contains(l.Name, "..") ||
		l.Name == "." || strings.HasSuffix(l.Name, ".git") {
		return step.Permanent("InvalidSpec", "path %q and repoName %q do not name a repo: use only letters, digits, '_', '-' and single dots, "+
			"with '/' only between groups, and leave out the ending .git", l.Path, l.Name)
	}
	return nil
}

// CheckFlat refuses a path of several groups, for a product that has none.
func (l Location) CheckFlat(product string) error {
	if strings.Contains(l.Path, "/") {
		return Unsupported(product, "nested groups", fmt.Sprintf("the repo's path is %q, and must name one organisation or user", l.Path))
	}
	return nil
}
