package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Template returns a new value for the scope. It fails with an *Error.
type Template func(scope *Scope) (any, error)

// Compile checks every expression in the strings and keys of a decoded JSON value.
func (e *Env) Compile(value any) (Template, error) { return e.compileAt("", value) }

func (e *Env) compileAt(place string, value any) (Template, error) {
	switch value := value.(type) {
	case string:
		t, err := e.compileText(value)
		return func(scope *Scope) (any, error) {
			filled, err := t.fill(scope)
			return filled, at(place, err)
		}, at(place, err)
	case []any:
		return e.compileList(place, value)
	case map[string]any:
		return e.compileMap(place, value)
	}
	return func(*Scope) (any, error) { return value, nil }, nil
}

func (e *Env) compileList(place string, list []any) (_ Template, err error) {
	items := make([]Template, len(list))
	for i, item := range list {
		if items[i], err = e.compileAt(fmt.Sprintf("%s[%d]", place, i), item); err != nil {
			return nil, err
		}
	}
	return func(scope *Scope) (_ any, err error) {
		filled := make([]any, len(items))
		for i, item := range items {
			if filled[i], err = item(scope); err != nil {
				return nil, err
			}
		}
		return filled, nil
	}, nil
}

func (e *Env) compileMap(place string, entries map[string]any) (_ Template, err error) {
	keys, values := make([]text, len(entries)), make([]Template, len(entries))
	for i, key := range slices.Sorted(maps.Keys(entries)) {
		if keys[i], err = e.compileText(key); err != nil {
			return nil, at(place, err)
		}
		if values[i], err = e.compileAt(place+"."+key, entries[key]); err != nil {
			return nil, err
		}
	}
	return func(scope *Scope) (any, error) {
		filled := make(map[string]any, len(keys))
		for i, value := range values {
			key, err := keys[i].join(scope)
			if _, taken := filled[key]; err == nil && taken {
				err = fmt.Errorf("two keys become %q", key)
			}
			if err != nil {
				return nil, at(place, err)
			}
			if filled[key], err = value(scope); err != nil {
				return nil, err
			}
		}
		return filled, nil
	}, nil
}

func at(place string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Place: strings.TrimPrefix(place, "."), Cause: err}
}
