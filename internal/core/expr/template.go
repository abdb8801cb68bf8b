package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Template returns a new value for the scope. It fails with an *Error.
// A field or an item whose expression gives null or an empty optional is left out.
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
	return func(scope *Scope) (any, error) {
		filled := make([]any, 0, len(items))
		for i, item := range items {
			value, err := item(scope)
			if err != nil {
				return nil, err
			}
			if value != nil || list[i] == nil {
				filled = append(filled, value)
			}
		}
		return filled, nil
	}, nil
}

func (e *Env) compileMap(place string, entries map[string]any) (_ Template, err error) {
	keys, values := make([]text, len(entries)), make([]Template, len(entries))
	written := slices.Sorted(maps.Keys(entries))
	for i, key := range written {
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
			if filled[key] == nil && entries[written[i]] != nil {
				delete(filled, key)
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

// text is a string as literal pieces, with an expression between each two.
type text struct {
	literals    []string
	expressions []expression
}

func (e *Env) compileText(s string) (t text, err error) {
	var sources []string
	if t.literals, sources, err = split(s); err != nil {
		return t, err
	}
	t.expressions = make([]expression, len(sources))
	for i, source := range sources {
		if t.expressions[i], err = e.compile(source); err != nil {
			return t, err
		}
	}
	return t, nil
}

func split(s string) (literals, sources []string, err error) {
	var literal strings.Builder
	for {
		before, after, found := strings.Cut(s, "${")
		literal.WriteString(before)
		switch {
		case !found:
			return append(literals, literal.String()), sources, nil
		case strings.HasSuffix(before, "$"):
			literal.WriteString("{")
			s = after
			continue
		}
		end := closingBrace(after)
		if end < 0 && len(after) > maxLength {
			return nil, nil, fmt.Errorf("a ${ is not closed within %d characters, the limit of an expression. "+
				"For a literal ${ write $${", maxLength)
		}
		if end < 0 {
			return nil, nil, errors.New("a ${ is never closed. For a literal ${ write $${")
		}
		literals, sources = append(literals, literal.String()), append(sources, after[:end])
		literal.Reset()
		s = after[end+1:]
	}
}

// IsLone reports whether a text is nothing but one expression.
func IsLone(s string) bool {
	literals, _, _ := split(s)
	return isLone(literals)
}

func isLone(literals []string) bool { return len(literals) == 2 && literals[0]+literals[1] == "" }

// closingBrace returns where an expression ends, past the braces of its own maps and strings, or -1.
func closingBrace(s string) int {
	var depth int
	var quote byte
	for i := 0; i < min(len(s), maxLength); i++ {
		switch c := s[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		}
	}
	return -1
}

// fill keeps the type of an expression that is the whole string.
func (t text) fill(scope *Scope) (any, error) {
	if !isLone(t.literals) {
		return t.join(scope)
	}
	value, err := scope.evaluate(t.expressions[0])
	if value == nil || scope.AsText == nil {
		return value, err
	}
	return scope.piece(value, true)
}

func (t text) join(scope *Scope) (string, error) {
	var joined strings.Builder
	for i, e := range t.expressions {
		value, err := scope.evaluate(e)
		if err != nil {
			return "", err
		}
		piece, err := scope.piece(value, isLone(t.literals))
		if err != nil {
			return "", err
		}
		joined.WriteString(t.literals[i] + piece)
	}
	return joined.String() + t.literals[len(t.expressions)], nil
}

func (s *Scope) piece(value any, lone bool) (string, error) {
	switch value.(type) {
	case nil:
		return "", errors.New("a value that is missing or null cannot be part of a text: " +
			"give it a default, as in a.?b.orValue('')")
	case []any, map[string]any:
		return "", errors.New("only a string, a number or a boolean can be part of a text")
	}
	if s.AsText == nil {
		return fmt.Sprint(value), nil
	}
	return s.AsText(fmt.Sprint(value), lone)
}
