package validate

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/text"
)

const (
	maxCause = 1000
	mergeTag = "!!merge"
)

// Document is one object, and where it is written.
type Document struct {
	// File is the kustomization's own file for an object that a kustomization has built.
	File string
	// Object is as it is written, with no defaults. Do not modify it.
	Object *unstructured.Unstructured

	// node is nil if the lines of the fields are not known. Its lines count from offset.
	node   *yaml.Node
	offset int
	// named is set if the file was named, and not found in a folder.
	named bool
	// origins are the objects and patches of the same kind in the files from which it is built.
	origins []*Document
	isBuilt bool
}

// Problem is why a manifest would be refused, or would stall its object.
type Problem struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Object is empty for a problem of the file.
	Object string `json:"object,omitempty"`
	Cause  string `json:"cause"`
	// Stalls is set if the API server would take the object, and Pawl would not.
	Stalls bool `json:"stalls,omitempty"`
}

func (p Problem) String() string {
	return fmt.Sprintf("%s:%d: %s", text.Line(p.File, maxCause), p.Line, text.Line(p.Cause, 2*maxCause))
}

// Note says what is not checked, and why.
type Note struct {
	File string `json:"file"`
	// Line is 0 for a note on a whole file.
	Line int    `json:"line,omitempty"`
	Text string `json:"text"`
}

func (n Note) String() string {
	place := text.Line(n.File, maxCause)
	if n.Line > 0 {
		place += ":" + strconv.Itoa(n.Line)
	}
	return place + ": " + text.Line(n.Text, maxCause)
}

func (d *Document) name() string {
	return text.Line(d.Object.GetKind()+" "+path.Join(d.Object.GetNamespace(), d.Object.GetName()), 400)
}

// Locate returns where a field is written, or else the nearest field above it. The field is a path as Pawl's messages
// have it, such as spec.steps[name].apply.data.x or spec.sources[0].inLine. Any text may follow the path.
func (d *Document) Locate(field string) (file string, line int) {
	found := d.find(field)
	return found.file, found.line
}

// Problem returns a problem at the first field of the spec that the cause names, or else at the document.
func (d *Document) Problem(cause string) Problem {
	var field string
	if at := specField.FindStringIndex(cause); at != nil {
		field = cause[at[0]:]
	}
	return d.problemAt(field, cause)
}

var (
	specField = regexp.MustCompile(`\bspec[.:]`)
	// lineInValue finds the line that a cause names within a file that a field holds.
	lineInValue = regexp.MustCompile(`^[^:]*?(?:, |: (?:document 1: )?(?:it is not valid YAML: )?)line (\d+)\b`)
)

func (d *Document) problemAt(field, cause string) Problem {
	found := d.find(field)
	if within := lineInValue.FindStringSubmatch(cause); within != nil && found.node != nil &&
		found.node.Style == yaml.LiteralStyle {
		number, _ := strconv.Atoi(within[1]) // Too large a number is cut below.
		found.line += min(number, strings.Count(found.node.Value, "\n")+1)
	}
	cause = text.Line(cause, maxCause)
	if found.file != d.File {
		cause += " (as " + d.File + " builds it)"
	}
	return Problem{File: found.file, Line: found.line, Object: d.name(), Cause: cause}
}

func (d *Document) note(field, format string, args ...any) Note {
	file, line := d.Locate(field)
	return Note{File: file, Line: line, Text: fmt.Sprintf(format, args...)}
}

// place is how far a path leads into a document.
type place struct {
	file        string
	line, depth int
	node        *yaml.Node
}

// find looks for a built object's field in the last of its files that leads furthest, since a patch overrides a base.
func (d *Document) find(field string) place {
	steps := follow(d.Object.Object, field)
	if !d.isBuilt {
		return d.walk(steps)
	}
	best, longest := place{file: d.File, line: 1}, 0
	for _, origin := range d.origins {
		// A kustomization can add to both ends of a name.
		name := origin.Object.GetName()
		if len(name) < longest || !strings.Contains(d.Object.GetName(), name) {
			continue
		}
		if found := origin.walk(steps); len(name) > longest || found.depth >= best.depth {
			best, longest = found, len(name)
		}
	}
	return best
}

func (d *Document) walk(steps []any) place {
	found := place{file: d.File, line: d.offset + 1, node: d.node}
	if d.node != nil {
		found.line = d.offset + d.node.Line
	}
	for _, step := range steps {
		var start, next *yaml.Node
		if index, isIndex := step.(int); isIndex {
			next = itemOf(found.node, index)
			start = next
		} else {
			start, next = entryOf(found.node, step.(string))
		}
		if next == nil {
			break
		}
		found.line, found.node, found.depth = d.offset+start.Line, next, found.depth+1
	}
	return found
}

func itemOf(list *yaml.Node, index int) *yaml.Node {
	if list == nil {
		return nil
	}
	list = cmp.Or(list.Alias, list)
	if list.Kind != yaml.SequenceNode || index >= len(list.Content) {
		return nil
	}
	return list.Content[index]
}

// entryOf returns the last entry of that name, or else the one that << merges in.
func entryOf(entries *yaml.Node, name string) (key, value *yaml.Node) {
	if entries == nil || cmp.Or(entries.Alias, entries).Kind != yaml.MappingNode {
		return nil, nil
	}
	var merged []*yaml.Node
	for pair := range slices.Chunk(cmp.Or(entries.Alias, entries).Content, 2) {
		switch {
		case pair[0].Tag != mergeTag && pair[0].Value == name:
			key, value = pair[0], pair[1]
		case pair[0].Tag == mergeTag && pair[1].Kind == yaml.SequenceNode:
			merged = append(merged, pair[1].Content...)
		case pair[0].Tag == mergeTag:
			merged = append(merged, pair[1])
		}
	}
	for i := 0; key == nil && i < len(merged); i++ {
		key, value = entryOf(merged[i], name)
	}
	return key, value
}

// follow returns the keys and indexes along which a path leads into a value. A key may hold dots and brackets, so the
// path is not parsed, but compared with the keys that are there.
func follow(value any, field string) (steps []any) {
	for rest := "." + field; ; {
		var step any
		var length int
		switch parent := value.(type) {
		case map[string]any:
			for key, entry := range parent {
				if n := matchLength(rest, "."+key, "["+key+"]", "["+strconv.Quote(key)+"]"); n > length {
					step, length, value = key, n, entry
				}
			}
		case []any:
			if index, n := indexAt(parent, rest); n > 0 {
				step, length, value = index, n, parent[index]
			}
		}
		if step == nil {
			return steps
		}
		steps, rest = append(steps, step), rest[length:]
	}
}

// indexAt finds the item that a path begins with: by its index, or by its name or path.
func indexAt(items []any, rest string) (index, length int) {
	inside, _, _ := strings.Cut(strings.TrimPrefix(rest, "["), "]")
	if index, err := strconv.Atoi(inside); err == nil && index >= 0 && index < len(items) {
		return index, matchLength(rest, "["+inside+"]")
	}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		for _, key := range []string{"name", "path"} {
			name, isText := fields[key].(string)
			if n := matchLength(rest, "["+name+"]", "["+strconv.Quote(name)+"]", "."+name); isText && n > length {
				index, length = i, n
			}
		}
	}
	return index, length
}

// matchLength returns the length of the form that begins a path, or 0.
func matchLength(rest string, forms ...string) int {
	for _, form := range forms {
		after, found := strings.CutPrefix(rest, form)
		if found && (after == "" || strings.ContainsAny(after[:1], ".[:, ")) {
			return len(form)
		}
	}
	return 0
}

// valueAt takes the steps that follow has returned.
func valueAt(value any, steps []any) any {
	for _, step := range steps {
		if index, isIndex := step.(int); isIndex {
			value = value.([]any)[index]
		} else {
			value = value.(map[string]any)[step.(string)]
		}
	}
	return value
}
