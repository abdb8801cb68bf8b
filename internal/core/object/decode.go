package object

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// BadValue is a quantity, duration or time that cannot be decoded. It never repeats the value, which may be a secret.
type BadValue struct {
	Field, Rule string
}

func (b *BadValue) Error() string { return b.Field + " must be " + b.Rule }

// Decode fills a typed object from decoded JSON, and leaves out each value that CheckValues refuses. A schema accepts
// values that Go's types do not, and one such value must not hide its object or break a list.
func Decode(content map[string]any, into any) error {
	if CheckValues(content, into) != nil {
		content = runtime.DeepCopyJSON(content)
		badValues(content, reflect.TypeOf(into), true)
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(content, into)
}

// CheckValues returns a *BadValue if decoded JSON has one for the type of example.
func CheckValues(content, example any) error {
	bad := badValues(content, reflect.TypeOf(example), false)
	if len(bad) == 0 {
		return nil
	}
	first := slices.MinFunc(bad, func(a, b BadValue) int { return cmp.Compare(a.Field, b.Field) })
	first.Field = strings.TrimPrefix(first.Field, ".")
	return &first
}

// CheckManifest is CheckValues for an object of a built-in kind, which the API server would decode without a bound.
func CheckManifest(obj *unstructured.Unstructured) error {
	if example, err := scheme.Scheme.New(obj.GroupVersionKind()); err == nil {
		return CheckValues(obj.Object, example)
	}
	return nil
}

var quantityType = reflect.TypeFor[resource.Quantity]()

var valueRules = map[reflect.Type]string{
	quantityType:                       "a quantity such as 500m or 2Gi, with an exponent of at most two digits",
	reflect.TypeFor[metav1.Duration](): "a duration such as 30s or 1h30m",
	reflect.TypeFor[metav1.Time]():     "a time such as 2030-01-31T12:00:00Z",
}

// The time that it takes to parse or compare a quantity grows with its digits, and with the value of its exponent.
var hugeQuantity = regexp.MustCompile(`[eE][+-]?0*[1-9][0-9]{2}|[0-9]{41}`)

func isDecodable(value any, as reflect.Type) bool {
	if written, isText := value.(string); isText && as == quantityType && hugeQuantity.MatchString(written) {
		return false
	}
	encoded, err := json.Marshal(value)
	return err == nil && json.Unmarshal(encoded, reflect.New(as).Interface()) == nil
}

// badValues walks a value beside its type. With drop, it removes what it finds from the maps that hold it.
func badValues(value any, t reflect.Type, drop bool) (bad []BadValue) {
	if t == nil || value == nil {
		return nil
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if rule, isChecked := valueRules[t]; isChecked {
		if isDecodable(value, t) {
			return nil
		}
		return []BadValue{{Rule: rule}}
	}
	switch value := value.(type) {
	case []any:
		for i := 0; t.Kind() == reflect.Slice && i < len(value); i++ {
			for _, b := range badValues(value[i], t.Elem(), drop) {
				bad = append(bad, BadValue{fmt.Sprintf("[%d]%s", i, b.Field), b.Rule})
			}
		}
	case map[string]any:
		for key, entry := range value {
			for _, b := range badValues(entry, typeAt(t, key), drop) {
				if drop && b.Field == "" {
					delete(value, key)
				}
				bad = append(bad, BadValue{"." + key + b.Field, b.Rule})
			}
		}
	}
	return bad
}

// typeAt returns the type of a map's entry or of a struct's field, or nil.
func typeAt(t reflect.Type, key string) reflect.Type {
	switch t.Kind() {
	case reflect.Map:
		return t.Elem()
	case reflect.Struct:
		fields := FieldsOf(t)
		if exact, found := fields[key]; found {
			return exact
		}
		for name, field := range fields {
			if strings.EqualFold(name, key) { // As encoding/json matches them.
				return field
			}
		}
	}
	return nil
}

var structFields sync.Map

// FieldsOf returns the types of a struct's fields by their names in JSON.
func FieldsOf(t reflect.Type) map[string]reflect.Type {
	if known, ok := structFields.Load(t); ok {
		return known.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct {
			maps.Copy(fields, FieldsOf(field.Type))
		} else if field.IsExported() {
			fields[cmp.Or(name, field.Name)] = field.Type
		}
	}
	structFields.Store(t, fields)
	return fields
}

// HasQuantities reports whether a type of Pawl's API can hold a quantity. Any other decodes quickly, or fails quickly.
func HasQuantities(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return HasQuantities(t.Elem())
	case reflect.Struct:
		return t == quantityType || slices.ContainsFunc(slices.Collect(maps.Values(FieldsOf(t))), HasQuantities)
	}
	return false
}
