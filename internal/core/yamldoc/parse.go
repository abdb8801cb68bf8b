package yamldoc

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"pawl.dev/pawl/internal/core/text"
)

const (
	// MaxSize is the size in bytes of the largest file, before and after its anchors are expanded.
	MaxSize = 512 << 10
	// Each node counts for this many bytes beside its text, which also bounds their number.
	nodeSize = 16
	maxDepth = 64
)

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!timestamp", "!!map", "!!seq", "!!set", "!!omap", "!!pairs"}

// Parse reads a file that holds one map. An error names the line, and repeats none of the file, which may hold secrets.
func Parse(file []byte) (*Node, error) {
	if len(file) > MaxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", MaxSize>>10)
	}
	content, err := text.Decode(file)
	if err != nil {
		return nil, err
	}
	documents, err := Decode(content, 2)
	switch {
	case err != nil:
		return nil, Locate(content, err)
	case len(documents) == 0:
		return nil, errors.New("it is empty")
	case len(documents) > 1:
		return nil, errorAt(documents[1].Line, "a second document begins: remove the ---")
	}
	budget := expansion(MaxSize)
	root, err := budget.expand(documents[0].Content[0], 0)
	if err == nil && !root.IsMap() {
		return nil, root.Errorf("the file must be a map of `key: value` lines")
	}
	return root, err
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}

// expansion is how many more bytes a file may grow to.
type expansion int

func (left *expansion) expand(source *yaml.Node, depth int) (*Node, error) {
	if *left -= expansion(nodeSize + len(source.Value)); *left < 0 {
		return nil, errorAt(source.Line, "with its anchors expanded, the file passes the limit of %d KiB", MaxSize>>10)
	}
	if depth > maxDepth {
		return nil, errorAt(source.Line, "it is nested more than %d deep, or an anchor holds itself", maxDepth)
	}
	if source.Kind == yaml.AliasNode {
		return left.expand(source.Alias, depth+1)
	}
	node := &Node{kind: source.Kind, text: source.Value, plain: source.Style&^yaml.TaggedStyle == 0, line: source.Line}
	if source.Style&yaml.TaggedStyle != 0 {
		if node.tag = source.ShortTag(); !slices.Contains(standardTags, node.tag) {
			return nil, errorAt(source.Line, "! begins a tag that is not known: if the value is text, put it in quotes")
		}
	}
	for _, child := range source.Content {
		expanded, err := left.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		node.values = append(node.values, expanded)
	}
	if node.IsMap() {
		return node, node.pairUp()
	}
	return node, nil
}

// pairUp turns alternating keys and values into a map as PyYAML does: the last of two equal keys counts,
// and a map's own keys outrank those that << merges in.
func (n *Node) pairUp() error {
	var merged, own [][2]*Node
	hasMerged := false
	for pair := range slices.Chunk(n.values, 2) {
		key, value := pair[0], pair[1]
		if !key.is(yaml.ScalarNode) {
			return key.Errorf("a key must be text: if a value begins with { or [ and is text, put it in quotes")
		}
		if !key.plain || key.tag != "" || key.text != "<<" {
			own = append(own, [2]*Node{key, value})
			continue
		}
		if hasMerged {
			return key.Errorf("a map has a second <<, on which versions of Synapse disagree: write one, as in <<: [*first, *second]")
		}
		hasMerged = true
		sources := []*Node{value}
		if value.IsList() {
			sources = value.values
		}
		for _, source := range slices.Backward(sources) {
			if !source.IsMap() {
				return key.Errorf("<< takes a map, or a list of maps")
			}
			for i := range source.keys {
				merged = append(merged, [2]*Node{source.keys[i], source.values[i]})
			}
		}
	}
	n.values = nil
	type identity struct {
		text     string
		isString bool
	}
	places := map[identity]int{}
	for _, pair := range append(merged, own...) {
		key := identity{pair[0].text, pair[0].IsString()}
		if place, seen := places[key]; seen {
			n.values[place] = pair[1]
			continue
		}
		places[key] = len(n.keys)
		n.keys, n.values = append(n.keys, pair[0]), append(n.values, pair[1])
	}
	return nil
}
