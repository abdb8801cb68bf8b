package catalog

import (
	"strings"

	"pawl.dev/pawl/internal/operators/catalog"
)

// listing shows a catalog to someone who reads a plan: a line for each bundle, with its channels.
func listing(content *catalog.Catalog) string {
	var lines strings.Builder
	for pkg := range content.Packages() {
		for _, bundle := range pkg.Bundles {
			var channels []string
			for _, entry := range bundle.Entries {
				channels = append(channels, entry.Channel)
			}
			lines.WriteString(pkg.Name + " " + bundle.Version + " (" + strings.Join(channels, ", ") + ")\n")
		}
	}
	return lines.String()
}
