package olm

import (
	"fmt"
	"math"
	"slices"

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

// allowance is how many more bytes a bundle may grow to, with its anchors expanded.
type allowance int

// documents returns those of a file that are not empty.
func (left *allowance) documents(name string, file []byte) ([]value, error) {
	name = text.Line(name, 200)
	content, err := text.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	parsed, err := yamldoc.Decode(content, math.MaxInt)
	if err != nil {
		// JSON has escapes that the YAML library lacks.
		var data any
		if kjson.Unmarshal([]byte(content), &data) == nil && *left >= allowance(len(content)) {
			*left -= allowance(len(content))
			return []value{{file: name, node: &yaml.Node{Line: 1}, data: data}}, nil
		}
		return nil, fmt.Errorf("%s: %w", name, yamldoc.Locate(content, err))
	}
	var documents []value
	for _, document := range parsed {
		root := document.Content[0]
		data, err := left.convert(root, 0)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if data != nil {
			documents = append(documents, value{file: name, node: root, data: data})
		}
	}
	return documents, nil
}

// convert returns a node as JSON's values.
func (left *allowance) convert(node *yaml.Node, depth int) (any, error) {
	if *left -= allowance(valueSize + len(node.Value)); *left < 0 {
		return nil, fmt.Errorf("line %d: with its anchors expanded, the bundle passes the limit of %d MiB", node.Line, MaxSize>>20)
	}
	if depth > maxDepth {
		return nil, fmt.Errorf("line %d: it is nested more than %d deep, or an anchor holds itself", node.Line, maxDepth)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return left.convert(node.Alias, depth+1)
	case yaml.MappingNode:
		return left.convertMap(node, depth)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = left.convert(item, depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	return scalar(node)
}

func (left *allowance) convertMap(node *yaml.Node, depth int) (any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a key must be text: if a value begins with { and is text, put it in quotes", key.Line)
		}
		*left -= allowance(len(key.Value))
		converted, err := left.convert(pair[1], depth+1)
		if err != nil {
			return nil, err
		}
		if key.Tag != "!!merge" {
			fields[key.Value] = converted
			continue
		}
		sources, isList := converted.([]any)
		if !isList {
			sources = []any{converted}
		}
		for _, source := range sources {
			merged, isMap := source.(map[string]any)
			if !isMap {
				return nil, fmt.Errorf("line %d: << takes a map, or a list of maps", key.Line)
			}
			for name, field := range merged {
				if _, set := fields[name]; !set {
					fields[name] = field
				}
			}
		}
	}
	return fields, nil
}

func scalar(node *yaml.Node) (any, error) {
	if truth, ok := booleans[node.Value]; ok && node.Style == 0 {
		return truth, nil
	}
	if tag := node.ShortTag(); tag == "!!str" || tag == "!!timestamp" {
		return node.Value, nil
	}
	var decoded any
	if node.Decode(&decoded) != nil {
		return nil, fmt.Errorf("line %d: the value does not fit its tag", node.Line)
	}
	switch number := decoded.(type) {
	case int:
		return int64(number), nil
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, fmt.Errorf("line %d: JSON has no such number: put it in quotes", node.Line)
		}
		if number == math.Trunc(number) && math.Abs(number) < 1<<53 {
			return int64(number), nil
		}
	}
	return decoded, nil
}
