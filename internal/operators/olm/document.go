package olm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
)

const (
	maxDepth = 256
	// Each value counts for this many bytes beside its text, which also bounds their number.
	valueSize = 16
)

// booleans are those of YAML 1.1, which kubectl reads.
var booleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// newWalker returns the walker for all files of one bundle.
func newWalker() *yamldoc.Walker {
	cost := func(v yamldoc.Value) int {
		if v.IsKey {
			return len(v.Value)
		}
		return valueSize + len(v.Value)
	}
	return &yamldoc.Walker{
		Room: MaxSize, Cost: cost, MaxDepth: maxDepth, Keys: yamldoc.LastKeyWins,
		TooLarge: fmt.Sprintf("with its anchors expanded, the bundle passes the limit of %d MiB", MaxSize>>20),
	}
}

// readDocuments returns the documents of a file that are not empty.
func readDocuments(walker *yamldoc.Walker, name string, file []byte) ([]value, error) {
	name = text.Line(name, 200)
	content, err := text.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	parsed, err := yamldoc.Decode(content, math.MaxInt)
	if err != nil {
		// JSON has escapes that the YAML library lacks.
		var data any
		if kjson.Unmarshal([]byte(content), &data) == nil && walker.Room >= len(content) {
			walker.Room -= len(content)
			return []value{{file: name, node: &yaml.Node{Line: 1}, data: data}}, nil
		}
		return nil, fmt.Errorf("%s: %w", name, yamldoc.Locate(content, err))
	}
	var documents []value
	for _, document := range parsed {
		root := document.Content[0]
		data := jsonValue(walker.Root(root))
		if err := walker.Err(); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if data != nil {
			documents = append(documents, value{file: name, node: root, data: data})
		}
	}
	return documents, nil
}

// jsonValue returns v in the types of decoded JSON, with the meaning that kubectl gives it.
func jsonValue(v yamldoc.Value) any {
	switch v.Kind {
	case yaml.MappingNode:
		fields := make(map[string]any, len(v.Content)/2)
		for key, field := range v.Entries() {
			fields[key.Value] = jsonValue(field)
		}
		return fields
	case yaml.SequenceNode:
		items := make([]any, 0, len(v.Content))
		for item := range v.Items() {
			items = append(items, jsonValue(item))
		}
		return items
	}
	return jsonScalar(v)
}

func jsonScalar(v yamldoc.Value) any {
	if truth, ok := booleans[v.Value]; ok && v.Style == 0 {
		return truth
	}
	if tag := v.ShortTag(); tag == "!!str" || tag == "!!timestamp" {
		return v.Value
	}
	var decoded any
	if v.Decode(&decoded) != nil {
		v.Fail("the value does not fit its tag")
	}
	switch number := decoded.(type) {
	case int:
		return int64(number)
	case uint64:
		return float64(number)
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			v.Fail("JSON has no such number: put it in quotes")
		}
		if number == math.Trunc(number) && math.Abs(number) < 1<<53 {
			return int64(number)
		}
	}
	return decoded
}

// value is a part of a document, with its file, path and line.
type value struct {
	file, path string
	// node gives the line. For an absent value it is the node of the nearest enclosing value.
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
	if err := object.CheckValues(v.data, into); err != nil {
		return v.errorf("%v", err)
	}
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

// search finds the value of that JSON type at the path that encoding/json reports. Such a path leaves out indexes and
// map keys, and includes the names of embedded structs.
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
