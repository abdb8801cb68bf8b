// Package yamldoc is Pawl's one reader of YAML. A Walker reads any YAML within limits.
//
// A Node edits a user's file without changing what it means to the program that reads it.
// Synapse reads YAML 1.1, in which `no` is false and `010` is 8, and other programs read 1.2. So a scalar is never
// converted: what was written without quotes is written out the same way. Comments go, and anchors are expanded.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Node is a scalar, a list or a map. Nil stands for a value that is absent, and can be read like any other.
type Node struct {
	kind yaml.Kind
	// tag is set only where the file gave one.
	tag   string
	text  string
	plain bool
	line  int
	// origin names the file that the node was merged in from, if any.
	origin string
	// values holds a list's items, or the value of each of a map's keys.
	keys, values []*Node
}

// Map is shorthand for the maps that From takes.
type Map = map[string]any

// From returns the node for a string, bool, int, *Node, Map, []string, []*Node or []any.
func From(value any) *Node {
	switch value := value.(type) {
	case *Node:
		return value
	case string:
		return &Node{kind: yaml.ScalarNode, text: value}
	case bool, int:
		return &Node{kind: yaml.ScalarNode, text: fmt.Sprint(value), plain: true}
	case []string:
		return listOf(value)
	case []*Node:
		return listOf(value)
	case []any:
		return listOf(value)
	case Map:
		node := &Node{kind: yaml.MappingNode}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.put(From(key), From(value[key]))
		}
		return node
	}
	panic(fmt.Sprintf("yamldoc.From does not take %T", value))
}

func listOf[T any](items []T) *Node {
	node := &Node{kind: yaml.SequenceNode}
	for _, item := range items {
		node.values = append(node.values, From(item))
	}
	return node
}

// These are the plain scalars that PyYAML does not take for strings.
var (
	null   = regexp.MustCompile(`^(|~|null|Null|NULL)$`)
	truth  = regexp.MustCompile(`^(yes|Yes|YES|true|True|TRUE|on|On|ON)$`)
	denial = regexp.MustCompile(`^(no|No|NO|false|False|FALSE|off|Off|OFF)$`)
	number = regexp.MustCompile(`^([-+]?(0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(:[0-5]?\d)*|` +
		`\d[\d_]*(:[0-5]?\d)+\.[\d_]*|\d[\d_]*\.[\d_]*([eE][-+]\d+)?|\.(inf|Inf|INF))|` +
		`\.\d[\d_]*([eE][-+]\d+)?|\.(nan|NaN|NAN))$`)
	date = regexp.MustCompile(`^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?` +
		`([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
)

func (n *Node) is(kind yaml.Kind) bool { return n != nil && n.kind == kind }

func (n *Node) reads(tag string, pattern *regexp.Regexp) bool {
	return n.is(yaml.ScalarNode) && (n.tag == tag || n.tag == "" && n.plain) && pattern.MatchString(n.text)
}

// IsMap reports whether n is a map.
func (n *Node) IsMap() bool { return n.is(yaml.MappingNode) }

// IsList reports whether n is a list.
func (n *Node) IsList() bool { return n.is(yaml.SequenceNode) }

// IsNull reports whether n is null or absent.
func (n *Node) IsNull() bool { return n == nil || n.reads("!!null", null) }

// IsBool reports whether PyYAML reads n as true or false.
func (n *Node) IsBool() bool { return n.reads("!!bool", truth) || n.reads("!!bool", denial) }

// IsString reports whether PyYAML reads n as a string.
func (n *Node) IsString() bool {
	return n.is(yaml.ScalarNode) && (n.tag == "" || n.tag == "!!str") &&
		!n.IsNull() && !n.IsBool() && !n.reads("!!int", number) && !n.reads("!!timestamp", date)
}

// Truthy reports whether Python takes n for true, as it does a quoted "no".
func (n *Node) Truthy() bool {
	if value, isInt := n.Int(); isInt {
		return value != 0
	}
	return !n.reads("!!bool", denial) && (n.Text() != "" || n != nil && len(n.values) > 0)
}

// Int returns the value of a whole number.
func (n *Node) Int() (int, bool) {
	if !n.reads("!!int", number) {
		return 0, false
	}
	value, err := strconv.ParseInt(n.text, 0, 32)
	return int(value), err == nil
}

// Text returns a scalar as it was written, and "" for null or anything else.
func (n *Node) Text() string {
	if n.IsNull() {
		return ""
	}
	return n.text
}

// SetText turns n into a string.
func (n *Node) SetText(text string) {
	*n = Node{kind: yaml.ScalarNode, text: text, line: n.line, origin: n.origin}
}

// Errorf returns an error that names the line and the origin of n, if it has them.
func (n *Node) Errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if n != nil && n.line != 0 {
		err = &Error{n.line, err.Error()}
	}
	if n != nil && n.origin != "" {
		return &OriginError{n.origin, err}
	}
	return err
}

// Items returns the items of a list.
func (n *Node) Items() []*Node {
	if !n.IsList() {
		return nil
	}
	return n.values
}

// Entries returns the keys and values of a map, in order.
func (n *Node) Entries() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		for i := 0; n.IsMap() && i < len(n.keys); i++ {
			if !yield(n.keys[i].text, n.values[i]) {
				return
			}
		}
	}
}

// Walk visits every scalar value, with the keys that lead to it.
func (n *Node) Walk(visit func(keys []string, scalar *Node), keys ...string) {
	if n.is(yaml.ScalarNode) {
		visit(keys, n)
	}
	for _, item := range n.Items() {
		item.Walk(visit, keys...)
	}
	for key, value := range n.Entries() {
		value.Walk(visit, append(slices.Clip(keys), key)...)
	}
}

// Get follows keys down through maps.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		i := n.index(key)
		if i < 0 {
			return nil
		}
		n = n.values[i]
	}
	return n
}

func (n *Node) index(key string) int {
	if !n.IsMap() {
		return -1
	}
	return slices.IndexFunc(n.keys, func(k *Node) bool { return k.text == key })
}

// Set puts a value, as From takes it, under keys. Anything on that path that is not a map is replaced by a map.
func (n *Node) Set(value any, keys ...string) {
	for _, key := range keys[:len(keys)-1] {
		if !n.Get(key).IsMap() {
			n.Set(Map{}, key)
		}
		n = n.Get(key)
	}
	n.put(From(keys[len(keys)-1]), From(value))
}

// Default is Set, unless a value is there.
func (n *Node) Default(value any, keys ...string) {
	if n.Get(keys...).IsNull() {
		n.Set(value, keys...)
	}
}

func (n *Node) put(key, value *Node) {
	if i := n.index(key.text); i >= 0 {
		n.values[i] = value
	} else {
		n.keys, n.values = append(n.keys, key), append(n.values, value)
	}
}

// Delete removes a key from a map, and returns its value.
func (n *Node) Delete(key string) *Node {
	i := n.index(key)
	if i < 0 {
		return nil
	}
	value := n.values[i]
	n.keys, n.values = slices.Delete(n.keys, i, i+1), slices.Delete(n.values, i, i+1)
	return value
}

// Split returns the entries of a map that do not match, and those that do.
func (n *Node) Split(matches func(key string, value *Node) bool) (others, matching *Node) {
	others, matching = From(Map{}), From(Map{})
	for i, key := range n.keys {
		part := others
		if matches(key.text, n.values[i]) {
			part = matching
		}
		part.keys, part.values = append(part.keys, key), append(part.values, n.values[i])
	}
	return others, matching
}

// Only text that no version of YAML takes for anything else goes without quotes.
var (
	harmless = regexp.MustCompile(`^[A-Za-z/]([\w./-]*)$`)
	keyword  = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

// NeedsQuotes reports whether some version of YAML might take a string for something else.
func NeedsQuotes(text string) bool { return !harmless.MatchString(text) || keyword.MatchString(text) }

// String returns the file. Two files that differ only in layout and comments give the same text.
func (n *Node) String() string {
	var file bytes.Buffer
	encoder := yaml.NewEncoder(&file)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(n.encodable()), encoder.Close()); err != nil {
		panic(err) // Every tree of Nodes is valid YAML, and a buffer takes any write.
	}
	return file.String()
}

func (n *Node) encodable() *yaml.Node {
	node := &yaml.Node{Kind: n.kind, Tag: n.tag, Value: n.text}
	if n.tag != "" {
		node.Style = yaml.TaggedStyle
	}
	switch {
	case n.kind != yaml.ScalarNode:
	case n.IsNull():
		node.Value = "null"
	case strings.Contains(n.text, "\n"), !n.plain && NeedsQuotes(n.text):
		node.Style |= yaml.DoubleQuotedStyle
	}
	for i, value := range n.values {
		if n.IsMap() {
			node.Content = append(node.Content, n.keys[i].encodable())
		}
		node.Content = append(node.Content, value.encodable())
	}
	return node
}
