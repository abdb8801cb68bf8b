// Package resolve chooses the bundles that meet all requests for operators together, and explains what it cannot meet.
// It does no I/O. docs/reference/resolution.md states the rules.
package resolve

import (
	"context"
	"time"

	"pawl.dev/pawl/internal/operators/catalog"
)

// Resolver solves problems. Problem and Result survive JSON, so a resolver could run in another process.
type Resolver interface {
	// Resolve fails only if ctx ends or the problem is malformed, as when two requests have one name.
	// A request that cannot be met is part of the result.
	Resolve(ctx context.Context, problem Problem) (Result, error)
}

// Problem is all that an answer depends on. The order of its lists means nothing.
type Problem struct {
	Catalogs []Source  `json:"catalogs"`
	Requests []Request `json:"requests"`
	// Installed has at most one bundle of a package, as earlier results gave them, dependencies included.
	Installed []Bundle `json:"installed,omitempty"`
}

// Source is a catalog under its name.
type Source struct {
	Name string `json:"name"`
	// Priority decides between catalogs. The higher wins.
	Priority int32 `json:"priority,omitempty"`
	// Content is nil for a catalog that exists but cannot be read. What was installed from it then moves to no other.
	Content *catalog.Catalog `json:"content"`
}

// Request asks for a package.
type Request struct {
	// Name is the Operator's.
	Name    string `json:"name"`
	Package string `json:"package"`
	// Version is a version or a range, in the dialect of Masterminds/semver. Empty allows any, pre-releases too.
	Version string `json:"version,omitempty"`
	// Channel is empty for any channel, the default channel first.
	Channel string `json:"channel,omitempty"`
	// IgnoreUpgradeEdges allows any version to follow the installed one, a lower one too.
	IgnoreUpgradeEdges bool `json:"ignoreUpgradeEdges,omitempty"`
	// Created decides between requests that exclude each other: the older wins, and then the first by name.
	Created time.Time `json:"created,omitzero"`
	// NeverMet says that nothing was ever installed for this request. If the request fails, it does not keep an
	// installed bundle of its package: that bundle is there for other requests.
	NeverMet bool `json:"neverMet,omitempty"`
	// Vanished says that the Operator is gone without a teardown, and that the request only keeps what it had.
	Vanished bool `json:"vanished,omitempty"`
}

// Bundle is a bundle with the name of the catalog that it came from.
type Bundle struct {
	Catalog string `json:"catalog"`
	catalog.Bundle
}

// Result says what should be installed. A bundle moves one upgrade edge at a time, so resolve again after an upgrade.
type Result struct {
	// Outcomes has an entry for each request, the oldest first.
	Outcomes []Outcome `json:"outcomes"`
	// Bundles has the bundles of all outcomes: each package once, in install order.
	Bundles []Selection `json:"bundles"`
}

// Outcome is the answer to one request.
type Outcome struct {
	// Request is the request's name.
	Request string `json:"request"`
	Package string `json:"package"`
	// Failure is empty if the request is met.
	Failure Failure `json:"failure,omitempty"`
	// Message explains a failure, in words that stay the same while the cause does.
	Message string `json:"message,omitempty"`
	// Bundles are the package's bundle and all that it depends on, in install order, so the package's own is last.
	// For a failed request they are what it keeps, if anything.
	Bundles []Selection `json:"bundles,omitempty"`
	// Deprecations concern those bundles, their packages, and the request's channel.
	Deprecations []Deprecation `json:"deprecations,omitempty"`
}

// Failure is the kind of reason why a request is not met.
type Failure string

const (
	// Invalid is a range that does not parse.
	Invalid Failure = "Invalid"
	// NotFound means that no bundle has the package, channel and version, or that no upgrade edge leads to one.
	NotFound Failure = "NotFound"
	// Unsatisfiable means that dependencies cannot be met, even with no other request.
	Unsatisfiable Failure = "Unsatisfiable"
	// Conflict means that an older request, or what is installed, stands in the way.
	Conflict Failure = "Conflict"
	// SearchLimit means that the search was given up.
	SearchLimit Failure = "SearchLimit"
)

// Selection is a bundle that should be installed.
type Selection struct {
	Bundle
	// DependsOn names the packages that meet its dependencies. They come before it, unless they depend on it in turn.
	DependsOn []string `json:"dependsOn,omitempty"`
	// Note says why the newest version was not chosen, and if the bundle is outside the default channel.
	Note string `json:"note,omitempty"`
}

// Deprecation is a catalog's warning.
type Deprecation struct {
	// Kind is "package", "channel" or "bundle".
	Kind    string `json:"kind"`
	Package string `json:"package"`
	// Name is the package's, the channel's or the bundle's.
	Name    string `json:"name"`
	Message string `json:"message"`
}
