package catalog

import (
	"encoding/json"
	"strings"
)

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

// Constraint is a dependency in the form of olm.constraint, with one of its tests set. A single bundle has to pass the whole of it.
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
