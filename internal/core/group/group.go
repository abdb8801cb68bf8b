// Package group names the features of Pawl, each of which can be switched off.
package group

import (
	"fmt"
	"slices"
	"strings"
)

// Name is the name of a group, as in --groups.
type Name string

// The groups.
const (
	Onboarding  Name = "onboarding"
	Replication Name = "replication"
	Trust       Name = "trust"
	Matrix      Name = "matrix"
	Automations Name = "automations"
	Operators   Name = "operators"
)

// Set holds groups in the order of All. It implements pflag.Value.
type Set []Name

// All returns every group.
func All() Set { return Set{Onboarding, Replication, Trust, Matrix, Automations, Operators} }

// Has reports whether the set has any of the groups.
func (s Set) Has(names ...Name) bool {
	return slices.ContainsFunc(names, func(name Name) bool { return slices.Contains(s, name) })
}

// Join lists the groups.
func (s Set) Join(separator string) string {
	words := make([]string, len(s))
	for i, name := range s {
		words[i] = string(name)
	}
	return strings.Join(words, separator)
}

func (s Set) String() string { return s.Join(",") }

// Type names the value in a flag's help.
func (Set) Type() string { return "names" }

// Set parses a comma-separated list of names.
func (s *Set) Set(text string) error {
	var named Set
	for word := range strings.SplitSeq(text, ",") {
		name := Name(strings.ToLower(strings.TrimSpace(word)))
		if !All().Has(name) {
			return fmt.Errorf("%q is no group: name one or more of %s", name, All().Join(", "))
		}
		named = append(named, name)
	}
	*s = slices.DeleteFunc(All(), func(name Name) bool { return !named.Has(name) })
	return nil
}
