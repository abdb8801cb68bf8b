package synapse

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
)

// settingNames has the top-level settings that DefaultImage reads. A test compares them with Synapse's source.
//
//go:embed setting_names.txt
var settingNames string

// checkNames refuses a setting that Synapse would ignore without a word.
func (c *Config) checkNames(settings *yamldoc.Node) error {
	known := strings.Fields(settingNames)
	for name, value := range settings.Entries() {
		if slices.Contains(known, name) {
			continue
		}
		name = text.Line(name, 80)
		if meant := nearest(name, known); meant != "" {
			return value.Errorf("Synapse has no setting %q: did you mean %s?", name, meant)
		}
		// Another version may have settings that Pawl has not heard of.
		if c.spec.Image == "" || c.spec.Image == DefaultImage {
			return value.Errorf("Synapse has no setting %q: remove it, or check its indentation", name)
		}
	}
	return nil
}

// nearest returns the known name of which name is a likely misspelling, or "".
func nearest(name string, known []string) (meant string) {
	letters := strings.NewReplacer("_", "", "-", "").Replace
	name = letters(strings.ToLower(name))
	// Short names are close to each other by chance.
	least := min(3, 1+len(name)/5)
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(name, letters(candidate)); distance < least {
			meant, least = candidate, distance
		}
	}
	return meant
}
