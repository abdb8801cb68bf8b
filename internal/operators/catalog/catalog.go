// Package catalog reads OLM's file-based catalogs, and keeps only what resolving and installing need.
package catalog

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/blang/semver/v4"
)

// Catalog is safe for concurrent use. Nothing that its methods return may be changed. A nil Catalog has no packages.
type Catalog struct {
	packages  map[string]*Package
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
	if i, found := slices.BinarySearchFunc(p.Channels, name, func(c *Channel, name string) int { return cmp.Compare(c.Name, name) }); found {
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
	// Entries has one for each channel that the bundle is in, sorted by channel.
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

// Package returns the package of that name, or nil.
func (c *Catalog) Package(name string) *Package {
	if c == nil {
		return nil
	}
	return c.packages[name]
}

// Packages returns all packages, sorted by name.
func (c *Catalog) Packages() iter.Seq[*Package] {
	return func(yield func(*Package) bool) {
		if c == nil {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(c.packages)) {
			if !yield(c.packages[name]) {
				return
			}
		}
	}
}

// Providers returns the names of the packages that provide an API in some version, sorted.
func (c *Catalog) Providers(gvk GVK) []string {
	if c == nil {
		return nil
	}
	return c.providers[gvk]
}

// Size counts the packages and the bundles.
func (c *Catalog) Size() (packages, bundles int) {
	for p := range c.Packages() {
		packages++
		bundles += len(p.Bundles)
	}
	return packages, bundles
}

// Warnings says what was left out, and why.
func (c *Catalog) Warnings() []string {
	if c == nil {
		return nil
	}
	return c.warnings
}
