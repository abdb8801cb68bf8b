package olm

import (
	"fmt"
	"math"

	"go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"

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
