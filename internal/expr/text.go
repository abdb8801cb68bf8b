package expr

import (
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
)

// text is a string as literal pieces, with an expression between each two.
type text struct {
	literals    []string
	expressions []cel.Program
}

func (e *Env) compileText(s string) (text, error) {
	var t text
	var literal strings.Builder
	for {
		before, after, found := strings.Cut(s, "${")
		literal.WriteString(before)
		switch {
		case !found:
			t.literals = append(t.literals, literal.String())
			return t, nil
		case strings.HasSuffix(before, "$"):
			literal.WriteString("{")
			s = after
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			return t, errors.New("a ${ is never closed. For a literal ${ write $${")
		}
		compiled, err := e.compile(after[:end])
		if err != nil {
			return t, err
		}
		t.literals, t.expressions = append(t.literals, literal.String()), append(t.expressions, compiled)
		literal.Reset()
		s = after[end+1:]
	}
}

// closingBrace returns where an expression ends, past the braces of its own maps and strings, or -1.
func closingBrace(s string) int {
	var depth int
	var quote byte
	for i := 0; i < min(len(s), maxLength); i++ {
		switch c := s[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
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
	if len(t.expressions) == 1 && t.literals[0] == "" && t.literals[1] == "" {
		return scope.evaluate(t.expressions[0])
	}
	return t.join(scope)
}

func (t text) join(scope *Scope) (string, error) {
	if len(t.expressions) == 0 {
		return t.literals[0], nil
	}
	var joined strings.Builder
	for i, e := range t.expressions {
		value, err := scope.evaluate(e)
		if err != nil {
			return "", err
		}
		switch value.(type) {
		case nil, []any, map[string]any:
			return "", errors.New("only a string, a number or a boolean can be part of a text")
		}
		joined.WriteString(t.literals[i] + fmt.Sprint(value))
	}
	return joined.String() + t.literals[len(t.expressions)], nil
}
