package yamldoc

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Walker is the one way through parsed YAML. It follows aliases and merges <<, and stops at its limits, so a caller
// may recurse freely. What a scalar means is left to the caller.
//
// The first error ends the walk: from then on every value is empty. Check Err before using any result.
type Walker struct {
	// Room is how many more bytes the input may grow to. Cost says how much of it one visit of a node takes.
	Room int
	Cost func(Value) int
	// TooLarge is the cause that is reported when Room has run out.
	TooLarge string
	MaxDepth int
	Keys     KeyPolicy

	err error
}

// KeyPolicy says how the keys of a map are read. Under each, a map's own keys override those that << merges in.
type KeyPolicy int

const (
	// LastKeyWins lets the last of two equal keys count, as kubectl does.
	LastKeyWins KeyPolicy = iota
	// PythonKeys is LastKeyWins as PyYAML has it: `on` and "on" are different keys. A map may have only one <<.
	PythonKeys
	// UniqueKeys refuses a map that repeats a key, and nothing else. It takes a key that is no text, skips what <<
	// cannot merge, and lets the first of two equal keys count in a map that is only merged.
	UniqueKeys
)

// Value is a node that a walk has reached. It is never an alias, except as the argument of Cost.
type Value struct {
	*yaml.Node
	Depth  int
	IsKey  bool
	walker *Walker
}

// Root begins a walk. Walks with one Walker share its Room.
func (w *Walker) Root(node *yaml.Node) Value { return Value{Node: node, walker: w}.visit() }

// Err returns the *Error that ended the walk, or nil.
func (w *Walker) Err() error { return w.err }

// Fail ends the walk with an error at the line of v.
func (v Value) Fail(format string, args ...any) {
	if v.walker.err == nil {
		v.walker.err = &Error{Line: v.Line, Cause: fmt.Sprintf(format, args...)}
	}
}

// Spend takes bytes from the walker's Room.
func (v Value) Spend(bytes int) {
	v.walker.Room -= bytes
	if v.walker.Room < 0 {
		v.Fail("%s", v.walker.TooLarge)
	}
}

func (v Value) child(node *yaml.Node, isKey bool) Value {
	return Value{Node: node, Depth: v.Depth + 1, IsKey: isKey, walker: v.walker}
}

// visit pays for v, and follows it if it is an alias.
func (v Value) visit() Value {
	v.Spend(v.walker.Cost(v))
	if v.Depth > v.walker.MaxDepth {
		v.Fail("it is nested more than %d deep, or an anchor holds itself", v.walker.MaxDepth)
	}
	switch {
	case v.walker.err != nil:
		v.Node = &yaml.Node{Kind: yaml.ScalarNode}
	case v.Kind == yaml.AliasNode:
		return v.child(v.Alias, v.IsKey).visit()
	}
	return v
}

// Items returns the items of a list. For a map it returns the keys and values as they are written, with no merging.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for _, node := range v.Content {
			if item := v.child(node, false).visit(); v.walker.err != nil || !yield(item) {
				return
			}
		}
	}
}

// Entries returns the keys and values of a map. Merged keys come first, and a repeated key keeps its first position.
// A value that another overrides is never visited.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		set := entrySet{entries: make([]entry, 0, len(v.Content)/2), positions: map[keyID]int{}}
		set.add(v, true)
		for _, e := range set.entries {
			if value := e.value.visit(); v.walker.err != nil || !yield(e.key, value) {
				return
			}
		}
	}
}

// entrySet gathers the entries of one map. An entry that is added later overrides an earlier one.
type entrySet struct {
	entries   []entry
	positions map[keyID]int
	// maps counts the maps whose entries were added.
	maps int
}

type entry struct {
	key, value Value
	// fromMap is the number of the map that gave the value.
	fromMap int
}

// keyID is the same for two keys that count as one.
type keyID struct {
	text     string
	isString bool
}

// add takes in what the map v merges, from the last to the first, and then its own entries.
func (s *entrySet) add(v Value, outermost bool) {
	for i := len(v.Content) - 2; i >= 0; i -= 2 {
		if isMergeKey(v.Content[i]) {
			s.merge(v.child(v.Content[i], true), v.child(v.Content[i+1], false).visit(), true)
		}
	}
	s.maps++
	policy, merges := v.walker.Keys, 0
	for i := 0; i < len(v.Content) && v.walker.err == nil; i += 2 {
		key, value := v.child(v.Content[i], true).visit(), v.child(v.Content[i+1], false)
		id := keyID{key.Value, policy == PythonKeys && leafOf(key).IsString()}
		switch at, seen := s.positions[id]; {
		case isMergeKey(key.Node):
			merges++
			if merges > 1 && policy == PythonKeys {
				key.Fail("a map has a second <<, on which versions of Synapse disagree: " +
					"write one, as in <<: [*first, *second]")
			}
		case key.Kind != yaml.ScalarNode && policy != UniqueKeys:
			key.Fail("a key must be text: if a value begins with { or [ and is text, put it in quotes")
		case !seen:
			s.positions[id] = len(s.entries)
			s.entries = append(s.entries, entry{key, value, s.maps})
		case policy != UniqueKeys || s.entries[at].fromMap != s.maps:
			s.entries[at].value, s.entries[at].fromMap = value, s.maps
		case outermost:
			key.Fail("the key %.80q comes twice, as when the --- between two objects is missing", key.Value)
		}
	}
}

// merge takes in the value of a << key.
func (s *entrySet) merge(key, value Value, mayBeList bool) {
	lenient := value.walker.Keys == UniqueKeys
	switch {
	case value.Kind == yaml.MappingNode:
		s.add(value, false)
	case value.Kind == yaml.SequenceNode && (mayBeList || lenient):
		for _, item := range slices.Backward(value.Content) {
			s.merge(key, value.child(item, false).visit(), false)
		}
	case !lenient:
		key.Fail("<< takes a map, or a list of maps")
	}
}

func isMergeKey(key *yaml.Node) bool { return cmp.Or(key.Alias, key).Tag == "!!merge" }
