package fileentry

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"pawl.dev/pawl/internal/core/yamldoc"
)

// maxExpanded bounds a file with its anchors expanded, where each value counts as one byte more than its text.
const maxExpanded = 2 * MaxSize

// alias has the positions of a * and of its anchor.
type alias struct {
	at, anchor int
	// ofMap tells the anchor of a map from that of the map's first key, which can begin at the same place.
	ofMap bool
}

func (f *File) readYAML() error {
	if i := strings.IndexAny(f.text, "\u0085\u2028\u2029"+byteOrderMark); i >= 0 {
		return f.errorAt(i, "it has a Unicode line separator or a byte-order mark, on which readers of YAML "+
			"disagree: remove that character")
	}
	documents, err := yamldoc.Decode(f.text, 2)
	switch {
	case err != nil:
		return yamldoc.Locate(f.text, err)
	case len(documents) > 1:
		return &yamldoc.Error{
			Line:  documents[1].Line,
			Cause: "a second document begins, and the file may have only one",
		}
	case len(documents) == 0 || isLeftOut(documents[0].Content[0]):
		return nil
	}
	root := documents[0].Content[0]
	if root.Kind != yaml.MappingNode {
		return &yamldoc.Error{Line: root.Line, Cause: notAMap}
	}
	walker := yamldoc.Walker{
		Room: maxExpanded, Cost: func(v yamldoc.Value) int { return 1 + len(v.Value) }, MaxDepth: maxDepth,
		TooLarge: fmt.Sprintf("with its anchors expanded, the file passes the limit of %d KiB", maxExpanded>>10),
	}
	f.data, _ = dataOf(walker.Root(root)).(map[string]any)
	if err := walker.Err(); err != nil {
		return err
	}
	r := newYAMLReader(f)
	if err := r.check(root, map[*yaml.Node]int{}); err != nil {
		return err
	}
	f.root = r.mapping(root)
	return nil
}

func dataOf(v yamldoc.Value) any {
	switch v.Kind {
	case yaml.MappingNode:
		entries := map[string]any{}
		for key, value := range v.Entries() {
			entries[key.Value] = dataOf(value)
		}
		return entries
	case yaml.SequenceNode:
		items := []any{}
		for item := range v.Items() {
			items = append(items, dataOf(item))
		}
		return items
	}
	var value any
	switch tag := v.ShortTag(); {
	case tag == "!!str":
		return v.Value
	case tag != "!!null" && tag != "!!bool" && tag != "!!int" && tag != "!!float", v.Decode(&value) != nil:
		return tagged{tag, v.Value}
	}
	return normalized(value)
}

// isLeftOut reports whether a value has no text at all, as after `key:`.
func isLeftOut(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style == 0 && n.Anchor == ""
}

// requireUnshared fails if an anchor between two positions is used outside them, since an edit would reach there too.
func (f *File) requireUnshared(from, to int, onlyMaps bool) error {
	for _, a := range f.aliases {
		inside := func(at int) bool { return from <= at && at < to }
		if inside(a.anchor) && !inside(a.at) && (a.ofMap || !onlyMaps) {
			return f.errorAt(a.at, "it uses an anchor of the entry, or of a parent, and would change too: "+
				"write that value out")
		}
	}
	return nil
}

// yamlReader finds where nodes begin and end. The library tells only the line and column of their beginning.
type yamlReader struct {
	*File
	lines []int
	// The last position that was looked up, from which a long line is read on.
	line, column, offset int
}

func newYAMLReader(f *File) *yamlReader {
	r := &yamlReader{File: f, lines: []int{0}}
	for line := range strings.Lines(f.text) {
		r.lines = append(r.lines, r.lines[len(r.lines)-1]+len(line))
	}
	return r
}

// check refuses repeated keys, and notes the aliases.
func (r *yamlReader) check(n *yaml.Node, anchors map[*yaml.Node]int) error {
	if n.Anchor != "" {
		anchors[n] = r.start(n)
	} else if n.Kind == yaml.AliasNode {
		r.aliases = append(r.aliases, alias{r.start(n), anchors[n.Alias], n.Alias.Kind == yaml.MappingNode})
	}
	keys := map[string]bool{}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			if keys[keyOf(child)] {
				return &yamldoc.Error{Line: child.Line, Cause: repeated}
			}
			keys[keyOf(child)] = true
		}
		if err := r.check(child, anchors); err != nil {
			return err
		}
	}
	return nil
}

func keyOf(n *yaml.Node) string {
	if n.Kind == yaml.AliasNode {
		return n.Alias.Value
	}
	return n.Value
}

// start returns where a node begins, with its anchor and tag.
func (r *yamlReader) start(n *yaml.Node) int {
	if n.Line != r.line || n.Column < r.column {
		r.line, r.column, r.offset = n.Line, 1, r.lines[min(n.Line, len(r.lines))-1]
	}
	for ; r.column < n.Column; r.column++ {
		_, size := utf8.DecodeRuneInString(r.text[r.offset:])
		r.offset += size
	}
	return r.offset
}

// afterProperties returns where a node's anchor and tag end, and where its content begins.
func (r *yamlReader) afterProperties(n *yaml.Node) (end, content int) {
	end = r.start(n)
	content = end
	if n.Anchor != "" && r.has(content, "&") {
		end = content + 1 + len(n.Anchor)
		content = r.nextToken(end)
	}
	if r.has(content, "!") && (n.Style&yaml.TaggedStyle != 0 || r.has(content, "! ")) {
		end = content + strings.IndexAny(r.text[content:r.lineEnd(content)]+" ", blanks)
		content = r.nextToken(end)
	}
	if n.Anchor != "" && r.has(content, "&"+n.Anchor) {
		end = content + 1 + len(n.Anchor)
		content = r.nextToken(end)
	}
	return end, content
}

func (r *yamlReader) mapping(n *yaml.Node) *mapping {
	found := &mapping{start: r.start(n), inBraces: n.Style&yaml.FlowStyle != 0}
	if found.inBraces {
		_, brace := r.afterProperties(n)
		found.open = brace + 1
	}
	for i := 0; i < len(n.Content); i += 2 {
		found.members = append(found.members, r.member(n.Content[i], n.Content[i+1]))
	}
	return found
}

func (r *yamlReader) member(key, value *yaml.Node) member {
	m := member{key: keyOf(key), start: r.start(key), afterColon: r.end(key)}
	if colon := r.nextToken(m.afterColon); r.has(colon, ":") {
		m.afterColon = colon + 1
	}
	m.valueStart, m.end = m.afterColon, m.afterColon
	if !isLeftOut(value) {
		m.valueStart, m.end = r.start(value), r.end(value)
	}
	if value.Kind == yaml.MappingNode {
		m.inner = func() *mapping { return r.mapping(value) }
	}
	return m
}

// end returns the position after a node's last character.
func (r *yamlReader) end(n *yaml.Node) int {
	if n.Kind == yaml.AliasNode {
		return r.start(n) + 1 + len(n.Value)
	}
	if n.Kind == yaml.ScalarNode {
		return r.scalarEnd(n)
	}
	_, open := r.afterProperties(n)
	at, last := min(open+1, len(r.text)), len(n.Content)-1
	if last >= 0 && n.Kind == yaml.MappingNode {
		at = r.member(n.Content[last-1], n.Content[last]).end
	} else if last >= 0 {
		at = r.end(n.Content[last])
	}
	// A pair in a list, as in [a: b], has no braces of its own.
	if n.Style&yaml.FlowStyle == 0 || n.Kind == yaml.MappingNode && !r.has(open, "{") {
		return at
	}
	at = r.nextToken(at)
	if r.has(at, ",") {
		at = r.nextToken(at + 1)
	}
	return min(at+1, len(r.text))
}

func (r *yamlReader) scalarEnd(n *yaml.Node) int {
	end, content := r.afterProperties(n)
	switch {
	case n.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		return r.quoteEnd(content)
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		end = r.lineEnd(content)
	case n.Value != "":
		end = content
	}
	// Without quotes there are no escapes, so the text has the same words as the value.
	for word := range strings.FieldsFuncSeq(n.Value, func(c rune) bool { return strings.ContainsRune(whiteSpace, c) }) {
		end = min(r.skip(end, whiteSpace)+len(word), len(r.text))
	}
	// A block of text may go on with lines that are empty.
	words := strings.TrimRight(n.Value, whiteSpace)
	lines := strings.Count(n.Value[len(words):], "\n")
	if words != "" {
		lines--
	}
	for range lines {
		end = r.lineEnd(r.nextLine(end))
	}
	return end
}

func (r *yamlReader) quoteEnd(open int) int {
	for at := open + 1; at < len(r.text); at++ {
		switch quote := r.text[open]; {
		case quote == '"' && r.has(at, `\`), quote == '\'' && r.has(at, "''"):
			at++
		case r.text[at] == quote:
			return at + 1
		}
	}
	return len(r.text)
}
