// Package catalog reads OLM's file-based catalogs, and keeps only what resolving and installing need.
package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/blang/semver/v4"
)

// Catalog is safe for concurrent use. Nothing that its methods return may be changed. A nil Catalog has no packages.
type Catalog struct {
	packages  map[string]*Package
	sorted    []*Package
	providers map[GVK][]string
	warnings  []string

	digestOnce sync.Once
	digest     string
}

// Package has all versions of one operator.
type Package struct {
	Name           string
	DefaultChannel string
	// Channels are sorted by name.
	Channels []*Channel
	// Bundles are sorted with the newest first. Each is in a channel.
	Bundles []*Listing
	// Deprecation is the catalog's message, and empty unless the package is deprecated.
	Deprecation string
}

// Channel returns the channel of that name, or nil.
func (p *Package) Channel(name string) *Channel {
	byName := func(c *Channel, name string) int { return cmp.Compare(c.Name, name) }
	if i, found := slices.BinarySearchFunc(p.Channels, name, byName); found {
		return p.Channels[i]
	}
	return nil
}

// Channel is a stream of upgrades.
type Channel struct {
	Name        string
	Deprecation string
}

// Listing is a bundle with what its catalog says about it.
type Listing struct {
	Bundle
	Semver      semver.Version
	Deprecation string
	// Entries has an entry for each channel that the bundle is in, sorted by channel.
	Entries []Entry
}

// Compare orders listings of one package from the oldest to the newest.
func (l *Listing) Compare(other *Listing) int {
	if order := l.Semver.Compare(other.Semver); order != 0 {
		return order
	}
	return cmp.Or(compareBuilds(l.Release, other.Release), compareBuilds(l.Version, other.Version))
}

// Entry is a bundle's place in a channel.
type Entry struct {
	Channel   string
	Replaces  string
	Skips     []string
	SkipRange string
}

// Follows tells whether the entry is an upgrade of a bundle. A skipRange that does not parse is no edge.
func (e Entry) Follows(name string, version semver.Version) bool {
	if name != "" && (e.Replaces == name || slices.Contains(e.Skips, name)) {
		return true
	}
	if e.SkipRange == "" {
		return false
	}
	contains, err := ParseRange(e.SkipRange)
	return err == nil && contains(version)
}

// empty stands in for a nil Catalog.
var empty = &Catalog{}

// Package returns the package of that name, or nil.
func (c *Catalog) Package(name string) *Package { return cmp.Or(c, empty).packages[name] }

// Packages returns all packages, sorted by name.
func (c *Catalog) Packages() iter.Seq[*Package] { return slices.Values(cmp.Or(c, empty).sorted) }

// Providers returns the names of the packages that provide an API in some version, sorted.
func (c *Catalog) Providers(gvk GVK) []string { return cmp.Or(c, empty).providers[gvk] }

// Size counts the packages and the bundles.
func (c *Catalog) Size() (packages, bundles int) {
	for p := range c.Packages() {
		packages++
		bundles += len(p.Bundles)
	}
	return packages, bundles
}

// Warnings says what was left out, and why.
func (c *Catalog) Warnings() []string { return cmp.Or(c, empty).warnings }

// Bundle is one version of an operator. It refers to nothing else, so it can be stored, and outlive its catalog.
type Bundle struct {
	Package string `json:"package"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Release tells builds of one version apart.
	Release  string `json:"release,omitempty"`
	Image    string `json:"image"`
	Provides []GVK  `json:"provides,omitempty"`
	// Requires has an entry for each dependency, of whichever type.
	Requires []Constraint `json:"requires,omitempty"`
	// Properties are the other small properties, which CEL rules can ask for.
	Properties []Property `json:"properties,omitempty"`
}

// GVK names an API.
type GVK struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}

func (g GVK) String() string { return strings.TrimPrefix(g.Group+"/"+g.Version+" "+g.Kind, "/") }

// Property is an entry in a bundle's list of properties.
type Property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// Constraint is a dependency in the form of olm.constraint, with one test set. A single bundle must pass all of it.
type Constraint struct {
	FailureMessage string        `json:"failureMessage,omitempty"`
	Package        *PackageRange `json:"package,omitempty"`
	GVK            *GVK          `json:"gvk,omitempty"`
	CEL            *Rule         `json:"cel,omitempty"`
	All            *Compound     `json:"all,omitempty"`
	Any            *Compound     `json:"any,omitempty"`
	Not            *Compound     `json:"not,omitempty"`
}

// PackageRange asks for some versions of a package, in the dialect of ParseRange.
type PackageRange struct {
	PackageName  string `json:"packageName"`
	VersionRange string `json:"versionRange"`
}

// Rule is a CEL expression over a bundle's properties.
type Rule struct {
	Rule string `json:"rule"`
}

// Compound holds the operands of all, any and not.
type Compound struct {
	Constraints []Constraint `json:"constraints"`
}

// ParseRange reads a range in the dialect of catalogs, which is that of blang/semver.
func ParseRange(s string) (semver.Range, error) {
	// The library accepts an empty alternative, or a word of one letter, and then panics when the range is used.
	var ranges []semver.Range
	for alternative := range strings.SplitSeq(s, "||") {
		contains, err := semver.ParseRange(strings.TrimSpace(alternative))
		if err != nil || contains == nil {
			return nil, fmt.Errorf("%.80q is not a range such as \">=1.2.0 <2.0.0\"", s)
		}
		ranges = append(ranges, contains)
	}
	return func(version semver.Version) bool {
		return slices.ContainsFunc(ranges, func(contains semver.Range) bool { return contains(version) })
	}, nil
}

// compareBuilds orders what semantic versioning leaves unordered, so that build 10 comes after build 9.
func compareBuilds(a, b string) int {
	separator := func(r rune) bool { return r == '.' || r == '+' || r == '-' }
	byPart := func(a, b string) int { return cmp.Compare(padded(a), padded(b)) }
	as, bs := strings.FieldsFunc(a, separator), strings.FieldsFunc(b, separator)
	return cmp.Or(slices.CompareFunc(as, bs, byPart), cmp.Compare(a, b))
}

func padded(part string) string {
	if number, err := strconv.ParseUint(part, 10, 64); err == nil {
		return fmt.Sprintf("%020d", number)
	}
	return part
}
