package onboarding

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// renderer turns a string of a template into its value. The field is a path of JSON names.
type renderer func(field, text string) (string, error)

// fill gives the empty fields of own the values of defaults: structs field by field, maps key by key, lists whole. It
// renders only the strings that it takes. It modifies defaults and shares memory with it, so pass a copy.
func fill(field string, own, defaults reflect.Value, render renderer) error {
	switch {
	case defaults.IsZero():
	case own.Kind() == reflect.Struct:
		for i := range own.NumField() {
			if err := fill(fieldOf(field, own, i), own.Field(i), defaults.Field(i), render); err != nil {
				return err
			}
		}
	case own.IsZero():
		own.Set(defaults)
		return renderAll(field, own, render)
	case own.Kind() == reflect.Pointer && own.Elem().Kind() == reflect.Struct && !isAtomic(own.Elem().Type()):
		return fill(field, own.Elem(), defaults.Elem(), render)
	case own.Kind() == reflect.Map:
		for _, key := range sortedKeys(defaults) {
			if !own.MapIndex(key).IsValid() {
				if err := renderEntry(field, own, key, defaults.MapIndex(key), render); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// isAtomic reports whether a struct must not be merged. Two merged selectors would make one that nobody wrote.
func isAtomic(t reflect.Type) bool { return t.Name() == "LabelSelector" }

func renderAll(field string, value reflect.Value, render renderer) (err error) {
	switch value.Kind() {
	case reflect.String:
		var text string
		text, err = render(field, value.String())
		value.SetString(text)
	case reflect.Pointer:
		if !value.IsNil() {
			err = renderAll(field, value.Elem(), render)
		}
	case reflect.Struct:
		for i := 0; i < value.NumField() && err == nil; i++ {
			err = renderAll(fieldOf(field, value, i), value.Field(i), render)
		}
	case reflect.Slice:
		for i := 0; i < value.Len() && err == nil && value.Type().Elem().Kind() != reflect.Uint8; i++ {
			err = renderAll(fmt.Sprintf("%s[%d]", field, i), value.Index(i), render)
		}
	case reflect.Map:
		for _, key := range sortedKeys(value) {
			if err := renderEntry(field, value, key, value.MapIndex(key), render); err != nil {
				return err
			}
		}
	}
	return err
}

func renderEntry(field string, entries, key, value reflect.Value, render renderer) error {
	entry := reflect.New(value.Type()).Elem()
	entry.Set(value)
	err := renderAll(field+"."+key.String(), entry, render)
	entries.SetMapIndex(key, entry)
	return err
}

func fieldOf(parent string, value reflect.Value, i int) string {
	name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
	return strings.Trim(parent+"."+name, ".")
}

// sortedKeys fixes the order, so that the same input always gives the same error.
func sortedKeys(entries reflect.Value) []reflect.Value {
	byName := func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }
	return slices.SortedFunc(entries.Seq(), byName)
}
