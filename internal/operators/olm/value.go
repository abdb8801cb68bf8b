package olm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pawl.dev/pawl/internal/core/text"
)

// value is a part of a document, which knows where it stands.
type value struct {
	file, path string
	// node is that of the nearest enclosing value, if this one is absent.
	node *yaml.Node
	data any
}

func (v value) at(keys ...string) value {
	for _, key := range keys {
		fields, _ := v.data.(map[string]any)
		v.data, v.path = fields[key], strings.TrimPrefix(v.path+"."+key, ".")
		if v.node.Kind != yaml.MappingNode {
			continue
		}
		for pair := range slices.Chunk(v.node.Content, 2) {
			if pair[0].Value == key {
				v.node = pair[1]
			}
		}
	}
	return v
}

func (v value) items() []value {
	list, _ := v.data.([]any)
	items := make([]value, len(list))
	for i, data := range list {
		items[i] = value{v.file, fmt.Sprintf("%s[%d]", v.path, i), v.node, data}
		if v.node.Kind == yaml.SequenceNode && i < len(v.node.Content) {
			items[i].node = v.node.Content[i]
		}
	}
	return items
}

func (v value) text() string {
	s, _ := v.data.(string)
	return s
}

func (v value) errorf(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if v.path != "" {
		message = v.path + ": " + message
	}
	return fmt.Errorf("%s: line %d: %s", v.file, v.node.Line, text.Line(message, 500))
}

// decode fills a Go value. Unknown fields are dropped, as OLM drops them.
func (v value) decode(into any) error {
	encoded, err := json.Marshal(v.data)
	if err == nil {
		err = json.Unmarshal(encoded, into)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		found, _, _ := strings.Cut(mismatch.Value, " ")
		if culprit, ok := v.search(strings.Split(mismatch.Field, "."), found); ok {
			v = culprit
		}
		return v.errorf("it must be of type %s, and is of type %s", jsonType(mismatch.Type), found)
	}
	if err != nil {
		return v.errorf("%v", err)
	}
	return nil
}

// search finds the value of that JSON type at a decoder's path, which leaves out indexes and map keys and adds embedded structs.
func (v value) search(path []string, ofType string) (value, bool) {
	if len(path) == 0 && v.data != nil && jsonType(reflect.TypeOf(v.data)) == ofType {
		return v, true
	}
	inner := v.items()
	fields, _ := v.data.(map[string]any)
	switch {
	case len(path) == 0:
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			inner = append(inner, v.at(key))
		}
	case fields[path[0]] != nil:
		return v.at(path[0]).search(path[1:], ofType)
	case len(inner) == 0 && path[0] != "" && path[0][0] >= 'a':
		return v, false
	case len(inner) == 0:
		return v.search(path[1:], ofType)
	}
	for _, item := range inner {
		if found, ok := item.search(path, ofType); ok {
			return found, true
		}
	}
	return v, false
}

func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Map, reflect.Struct:
		return "object"
	case reflect.Slice:
		return "array"
	case reflect.String, reflect.Bool:
		return t.Kind().String()
	}
	return "number"
}
