package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"
)

const (
	typePackage         = "olm.package"
	typeGVK             = "olm.gvk"
	typePackageRequired = "olm.package.required"
	typeGVKRequired     = "olm.gvk.required"
	typeConstraint      = "olm.constraint"

	maxProperties      = 10_000
	maxPropertyBytes   = 4 << 10
	maxConstraintBytes = 64 << 10
	maxConstraintDepth = 16
)

// identity is the value of the property olm.package.
type identity struct {
	PackageName string `json:"packageName"`
	Version     word   `json:"version"`
	Release     word   `json:"release,omitempty"`
}

// gvkCache lets the versions of a package use one copy of the APIs that they provide, and saves decoding each again.
type gvkCache struct {
	gvks map[string]GVK
	last []GVK
}

func (s *gvkCache) gvk(value []byte) (GVK, error) {
	gvk, known := s.gvks[string(value)]
	if known {
		return gvk, nil
	}
	if err := json.Unmarshal(value, &gvk); err != nil {
		return gvk, err
	}
	if gvk.Version == "" || gvk.Kind == "" {
		return gvk, errors.New("it needs a version and a kind")
	}
	s.gvks[string(value)] = gvk
	return gvk, nil
}

func (s *gvkCache) readBundle(o object) (*Listing, error) {
	if len(o.Properties) > maxProperties {
		return nil, fmt.Errorf("it has more than the limit of %d properties", maxProperties)
	}
	l := &Listing{Bundle: Bundle{Package: o.Package, Name: string(o.Name), Image: o.Image}}
	for _, property := range o.Properties {
		if err := s.readProperty(l, property); err != nil {
			return nil, fmt.Errorf("its property %s is wrong: %s", property.Type, describeError(err))
		}
	}
	if l.Version == "" {
		return nil, errors.New("it has no property olm.package, which gives the version")
	}
	slices.SortFunc(l.Provides, func(a, b GVK) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Version, b.Version))
	})
	l.Provides = slices.Compact(l.Provides)
	if !slices.Equal(l.Provides, s.last) {
		s.last = slices.Clone(l.Provides)
	}
	l.Provides = slices.Clip(s.last)
	return l, nil
}

func (s *gvkCache) readProperty(l *Listing, property Property) error {
	value := property.Value
	if value == nil {
		value = []byte("null")
	}
	switch property.Type {
	case typePackage:
		return l.readIdentity(value)
	case typeGVK:
		gvk, err := s.gvk(value)
		l.Provides = append(l.Provides, gvk)
		return err
	case typeGVKRequired:
		gvk, err := s.gvk(value)
		l.Requires = append(l.Requires, Constraint{GVK: &gvk})
		return err
	case typePackageRequired:
		var required PackageRange
		if err := json.Unmarshal(value, &required); err != nil {
			return err
		}
		return l.require(Constraint{Package: &required})
	case typeConstraint:
		var constraint Constraint
		if len(value) > maxConstraintBytes {
			return fmt.Errorf("it is larger than the limit of %d KiB", maxConstraintBytes>>10)
		} else if err := json.Unmarshal(value, &constraint); err != nil {
			return err
		}
		return l.require(constraint)
	case "olm.bundle.object", "olm.csv.metadata", "":
	default:
		if kept := canonical(value); kept != nil {
			l.Properties = append(l.Properties, Property{Type: property.Type, Value: kept})
		}
	}
	return nil
}

// canonical returns a value in one spelling, or nil if it is too large to keep.
func canonical(value []byte) []byte {
	var decoded any
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	if len(value) > 16*maxPropertyBytes || decoder.Decode(&decoded) != nil {
		return nil
	}
	if encoded, err := json.Marshal(decoded); err == nil && len(encoded) <= maxPropertyBytes {
		return encoded
	}
	return nil
}

func (l *Listing) readIdentity(value []byte) (err error) {
	var id identity
	if err := json.Unmarshal(value, &id); err != nil {
		return err
	}
	switch {
	case l.Version != "":
		return errors.New("a bundle has only one")
	case id.PackageName != l.Package:
		return fmt.Errorf("it names the package %q, but the bundle is in %q", id.PackageName, l.Package)
	}
	l.Version, l.Release = string(id.Version), string(id.Release)
	if l.Semver, err = semver.Parse(l.Version); err != nil || len(l.Version) > maxName {
		return fmt.Errorf("%q is not a version such as 1.2.0", l.Version)
	}
	return nil
}

func (b *Bundle) require(c Constraint) error {
	b.Requires = append(b.Requires, c)
	return c.check(0)
}

// check refuses a constraint without exactly one test. The resolver explains a range or rule that does not parse.
func (c Constraint) check(depth int) error {
	tests := 0
	for _, set := range []bool{c.Package != nil, c.GVK != nil, c.CEL != nil, c.All != nil, c.Any != nil, c.Not != nil} {
		if set {
			tests++
		}
	}
	switch {
	case tests != 1:
		return errors.New("it needs exactly one of package, gvk, cel, all, any and not")
	case depth > maxConstraintDepth:
		return fmt.Errorf("it is nested more than %d deep", maxConstraintDepth)
	case c.Package != nil && !isName(c.Package.PackageName):
		return errors.New("it needs a packageName")
	case c.GVK != nil && (c.GVK.Version == "" || c.GVK.Kind == ""):
		return errors.New("it needs a version and a kind")
	}
	for _, operand := range c.Operands() {
		if err := operand.check(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

// Operands returns the constraints within all, any or not.
func (c Constraint) Operands() []Constraint {
	if compound := cmp.Or(c.All, c.Any, c.Not); compound != nil {
		return compound.Constraints
	}
	return nil
}

// AllProperties returns the bundle as the list of properties that a catalog would give it.
func (b *Bundle) AllProperties() []Property {
	var all []Property
	add := func(kind string, value any) {
		encoded, _ := json.Marshal(value) // These types hold only strings.
		all = append(all, Property{Type: kind, Value: encoded})
	}
	add(typePackage, identity{b.Package, word(b.Version), word(b.Release)})
	for _, gvk := range b.Provides {
		add(typeGVK, gvk)
	}
	for _, c := range b.Requires {
		switch {
		case c.FailureMessage == "" && c.Package != nil:
			add(typePackageRequired, c.Package)
		case c.FailureMessage == "" && c.GVK != nil:
			add(typeGVKRequired, c.GVK)
		default:
			add(typeConstraint, c)
		}
	}
	return append(all, b.Properties...)
}
