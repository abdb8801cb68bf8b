package olm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

type props = apiextensionsv1.JSONSchemaProps

// anything is the schema that takes every value, and prunes nothing.
var anything = &props{XPreserveUnknownFields: new(true), Nullable: true}

// comparison collects the ways in which a new schema takes less than an old one.
type comparison struct {
	where   string
	reasons []string
}

// compareSchemas goes by what could be stored. If it finds nothing, no stored object needs to be read.
func compareSchemas(where string, before, after *props) []string {
	c := &comparison{where: where}
	c.compare("", before, after)
	return c.reasons
}

func (c *comparison) add(path, format string, args ...any) {
	subject := cmp.Or(strings.TrimPrefix(path, "."), "the object")
	c.reasons = append(c.reasons, fmt.Sprintf("%s, %s %s.", c.where, subject, fmt.Sprintf(format, args...)))
}

func (c *comparison) compare(path string, before, after *props) {
	if after == anything {
		return
	}
	if from, to := typeOf(before), typeOf(after); !widens(from, to) {
		c.add(path, "changes its type from %s to %s, so stored values would be invalid", from, to)
		return
	}
	if before.Nullable && !after.Nullable && typeOf(after) != "any" {
		c.add(path, "may no longer be null, so stored nulls would be dropped")
	}
	c.compareValues(path, before, after)
	c.compareLimits(path, before, after)
	c.compareRules(path, before, after)
	c.compareFields(path, before, after)
	if before.Items != nil && before.Items.Schema != nil && after.Items != nil && after.Items.Schema != nil {
		c.compare(path+"[*]", before.Items.Schema, after.Items.Schema)
	}
}

func typeOf(p *props) string {
	if p.XIntOrString {
		return "integer or string"
	}
	return cmp.Or(p.Type, "any")
}

func widens(from, to string) bool {
	return from == to || to == "any" || from == "integer" && to == "number" ||
		to == "integer or string" && (from == "integer" || from == "string")
}

// otherFields returns the schema of the fields that an object does not name, or nil if they are dropped.
func otherFields(p *props) *props {
	switch extra := p.AdditionalProperties; {
	case extra != nil && extra.Schema != nil:
		return extra.Schema
	case extra != nil && extra.Allows, p.XPreserveUnknownFields != nil && *p.XPreserveUnknownFields:
		return anything
	}
	return nil
}

func field(p *props, name string) *props {
	if named, found := p.Properties[name]; found {
		return &named
	}
	return otherFields(p)
}

// implicitFields are those of a resource that the API server keeps, whether or not the schema names them.
var implicitFields = sets.New("apiVersion", "kind", "metadata")

func (c *comparison) compareFields(path string, before, after *props) {
	for _, name := range sets.List(sets.KeySet(before.Properties).Union(sets.KeySet(after.Properties))) {
		from, to := field(before, name), field(after, name)
		implied := (path == "" || after.XEmbeddedResource) && implicitFields.Has(name)
		switch {
		case from == nil, implied && (to == nil || from == anything):
		case to == nil:
			c.add(path+"."+name, "is removed, so its stored values would be dropped")
		default:
			c.compare(path+"."+name, from, to)
		}
	}
	switch from, to := otherFields(before), otherFields(after); {
	case from != nil && to == nil:
		c.add(path, "no longer keeps fields that it does not name, so those that are stored would be dropped")
	case from != nil:
		c.compare(path+".*", from, to)
	}
	for _, name := range after.Required {
		// A default is filled in when a stored object is read.
		always := path == "" && implicitFields.Has(name)
		if !always && !slices.Contains(before.Required, name) && after.Properties[name].Default == nil {
			c.add(path+"."+name, "becomes required and has no default, so stored objects without it would be invalid")
		}
	}
}

func (c *comparison) compareValues(path string, before, after *props) {
	if allowed := enum(after); len(allowed) > 0 {
		lost := slices.DeleteFunc(enum(before), func(v string) bool { return slices.Contains(allowed, v) })
		if len(before.Enum) == 0 {
			c.add(path, "is now limited to a list of values, so other stored values would be invalid")
		} else if len(lost) > 0 {
			c.add(path, "no longer allows %s, which may be stored", strings.Join(lost, ", "))
		}
	}
	if after.Pattern != "" && after.Pattern != before.Pattern {
		c.add(path, "must match a new pattern, which stored values may not: %s", after.Pattern)
	}
	if after.Format != before.Format && !slices.Contains([]string{"", "int64", "double", "password"}, after.Format) {
		c.add(path, "must have the format %s, which stored values may not", after.Format)
	}
	if after.MultipleOf != nil && !reflect.DeepEqual(before.MultipleOf, after.MultipleOf) {
		c.add(path, "must be a multiple of %v, which stored values may not be", *after.MultipleOf)
	}
}

// enum returns the values in one spelling.
func enum(p *props) (values []string) {
	for _, item := range p.Enum {
		var decoded any
		_ = json.Unmarshal(item.Raw, &decoded) // It is empty for null.
		encoded, _ := json.Marshal(decoded)
		values = append(values, string(encoded))
	}
	return values
}

func (c *comparison) compareLimits(path string, before, after *props) {
	sizes := func(name string, minBefore, minAfter, maxBefore, maxAfter *int64) {
		tighter(c, path, "min"+name, cmp.Or(minBefore, new(int64)), minAfter, 1, false)
		tighter(c, path, "max"+name, maxBefore, maxAfter, -1, false)
	}
	sizes("Length", before.MinLength, after.MinLength, before.MaxLength, after.MaxLength)
	sizes("Items", before.MinItems, after.MinItems, before.MaxItems, after.MaxItems)
	sizes("Properties", before.MinProperties, after.MinProperties, before.MaxProperties, after.MaxProperties)
	tighter(c, path, "minimum", before.Minimum, after.Minimum, 1, after.ExclusiveMinimum && !before.ExclusiveMinimum)
	tighter(c, path, "maximum", before.Maximum, after.Maximum, -1, after.ExclusiveMaximum && !before.ExclusiveMaximum)
}

// tighter reports a limit that is new, or has moved in that direction.
func tighter[T int64 | float64](c *comparison, path, name string, before, after *T, direction int, nowExclusive bool) {
	switch {
	case after == nil:
	case before == nil:
		c.add(path, "gets a %s of %v, which stored values may break", name, *after)
	case cmp.Compare(*after, *before) == direction:
		c.add(path, "has its %s tightened from %v to %v, which stored values may break", name, *before, *after)
	case *after == *before && nowExclusive:
		c.add(path, "may no longer equal its %s of %v, which stored values may", name, *after)
	}
}

func (c *comparison) compareRules(path string, before, after *props) {
	for _, rule := range after.XValidations {
		known := slices.ContainsFunc(before.XValidations, func(old apiextensionsv1.ValidationRule) bool {
			return slices.Equal(strings.Fields(old.Rule), strings.Fields(rule.Rule))
		})
		// A rule with oldSelf judges a change, not what is stored.
		if !known && !strings.Contains(rule.Rule, "oldSelf") {
			c.add(path, "gets a rule that stored values may break: %s", rule.Rule)
		}
	}
	if from, to := uniqueBy(before), uniqueBy(after); to != nil && !implies(from, to) {
		c.add(path, "must have items that are unique in a new way, which stored lists may not")
	}
	if before.XEmbeddedResource != after.XEmbeddedResource {
		c.add(path, "changes x-kubernetes-embedded-resource, so stored values could be invalid or lose their metadata")
	}
	alternatives := func(p *props) []any {
		if p.XIntOrString && len(p.AnyOf) == 2 && p.AnyOf[0].Type != "" { // It only spells out the type.
			return []any{p.AllOf, []props(nil), p.OneOf, p.Not}
		}
		return []any{p.AllOf, p.AnyOf, p.OneOf, p.Not}
	}
	old := alternatives(before)
	for i, now := range alternatives(after) {
		if !reflect.ValueOf(now).IsNil() && !reflect.DeepEqual(now, old[i]) {
			c.add(path, "gets a new %s, which stored values may break", []string{"allOf", "anyOf", "oneOf", "not"}[i])
		}
	}
}

// uniqueBy returns the keys in which a list's items must differ. The result is empty if whole items must differ, and
// nil if items may repeat.
func uniqueBy(p *props) []string {
	if p.XListType == nil || *p.XListType == "atomic" {
		return nil
	}
	return append([]string{}, p.XListMapKeys...)
}

// implies reports whether items that differ in the keys from also differ in the keys to.
func implies(from, to []string) bool {
	if len(from) == 0 || len(to) == 0 {
		return from != nil && len(to) == 0
	}
	return !slices.ContainsFunc(from, func(key string) bool { return !slices.Contains(to, key) })
}
