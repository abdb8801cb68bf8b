// Package validate checks manifests as the API server and Pawl would, with no cluster, and names the line of each
// problem. Read gives the documents, and a Checker checks them.
package validate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kyaml "sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/manifest"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
)

var limits = manifest.Limits{Objects: 50_000, Bytes: 128 << 20, Of: "a check", Fix: "check fewer at once"}

// Files is what some paths hold.
type Files struct {
	// Documents are the objects, also those in a List. A kustomization's are as it builds them.
	Documents []*Document
	// Problems are those of reading, such as bad YAML or a key that comes twice.
	Problems []Problem
	// Notes say what was not read.
	Notes []Note
}

// Read reads files, folders with the folders in them, and "-" for stdin. In a folder it passes over other tools' files.
// It fails only if a path cannot be opened, or at a limit.
func Read(stdin io.Reader, paths ...string) (files Files, _ error) {
	group := v1alpha1.GroupVersion.Group
	search := manifest.Search{Stdin: stdin, Recursive: true, Limits: limits, Groups: []string{group}}
	for _, kind := range append([]object.Kind{object.TenantTemplate}, object.Kinds...) {
		search.Kinds = append(search.Kinds, schema.GroupKind{Group: group, Kind: kind.Name})
	}
	sources, remarks, err := search.Sources(paths...)
	if err != nil {
		return files, err
	}
	for _, source := range sources {
		files.add(source)
		if len(files.Documents) > limits.Objects {
			return files, fmt.Errorf("%s may name %d objects: %s", limits.Of, limits.Objects, limits.Fix)
		}
	}
	hasProblem := map[string]bool{}
	for _, problem := range files.Problems {
		hasProblem[problem.File] = true
	}
	for _, remark := range remarks {
		if remark.Unopened {
			files.Problems = append(files.Problems, Problem{File: remark.File, Line: 1, Cause: remark.Text})
		} else if !hasProblem[remark.File] {
			files.Notes = append(files.Notes, Note{File: remark.File, Text: remark.Text})
		}
	}
	return files, nil
}

func (f *Files) add(source manifest.Source) {
	var written []*Document
	for _, part := range source.Parts {
		r := reader{Source: part, isPart: true}
		r.read()
		written, f.Problems = append(written, r.Documents...), append(f.Problems, r.Problems...)
	}
	r := reader{Source: source}
	r.read()
	if len(source.Parts) > 0 {
		byKind := map[string][]*Document{}
		for _, d := range written {
			byKind[d.Object.GetKind()] = append(byKind[d.Object.GetKind()], d)
		}
		for _, d := range r.Documents {
			d.isBuilt, d.origins = true, byKind[d.Object.GetKind()]
		}
	}
	f.Documents, f.Problems = append(f.Documents, r.Documents...), append(f.Problems, r.Problems...)
	f.Notes = append(f.Notes, r.Notes...)
}

// reader reads one source.
type reader struct {
	manifest.Source
	Files
	// isPart is set for a file of a kustomization, in which an object need not be whole.
	isPart bool
}

// piece is the text of one document.
type piece struct {
	text string
	// offset is the number of lines before it.
	offset int
	isJSON bool
}

func (r *reader) read() {
	content, err := text.Decode(r.Content)
	if err != nil {
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "line %d:", &line)
		r.unreadable(string(r.Content), line, "it is not UTF-8: save the file in that encoding")
		return
	}
	pieces, isJSON := splitJSON(content)
	if !isJSON {
		pieces = r.splitYAML(content)
	}
	for _, p := range pieces {
		node, value, failure := p.decode()
		if failure != nil {
			r.unreadable(content, p.offset+failure.Line, failure.Cause)
		} else if value != nil {
			r.take(&Document{File: r.Name, named: r.Named, node: node, offset: p.offset}, value, true)
		}
	}
}

var (
	namesPawl     = regexp.MustCompile(`\bapiVersion["']?\s*:\s*["']?` + regexp.QuoteMeta(v1alpha1.GroupVersion.Group))
	namesVersion  = regexp.MustCompile(`(?m)^apiVersion:|"apiVersion"\s*:`)
	namesKind     = regexp.MustCompile(`(?m)^kind:|"kind"\s*:`)
	templateMarks = regexp.MustCompile(`\{\{|\{%|\$\{|<%`)
)

// unreadable reports a fault in a file, unless the file seems to be another tool's.
func (r *reader) unreadable(content string, line int, cause string) {
	if len(r.Problems) > 0 || r.Named || namesPawl.MatchString(content) {
		r.Problems = append(r.Problems, Problem{File: r.Name, Line: line, Cause: cause})
		return
	}
	switch {
	case len(r.Notes) > 0 || !namesVersion.MatchString(content) || !namesKind.MatchString(content):
	case templateMarks.MatchString(content):
		r.Notes = append(r.Notes, Note{File: r.Name, Text: "it is no YAML, and seems to be another tool's template"})
	default:
		r.Problems = append(r.Problems, Problem{File: r.Name, Line: line, Cause: cause})
	}
}

// splitJSON reports false for anything but a stream of JSON objects, which kubectl then reads as YAML.
func splitJSON(content string) (pieces []piece, isJSON bool) {
	if !strings.HasPrefix(strings.TrimSpace(content), "{") {
		return nil, false
	}
	decoder, done, lines := json.NewDecoder(strings.NewReader(content)), 0, 0
	for {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return pieces, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(raw)
		done, lines = start, lines+strings.Count(content[done:start], "\n")
		pieces = append(pieces, piece{text: string(raw), offset: lines, isJSON: true})
	}
}

// splitYAML cuts where kubectl does. Its reader does not tell where that was.
func (r *reader) splitYAML(content string) (pieces []piece) {
	var start, end, offset, number int
	for line := range strings.Lines(content) {
		number++
		rest, separates := strings.CutPrefix(line, "---")
		if separates {
			pieces = append(pieces, piece{text: content[start:end], offset: offset})
			start, offset = end+len(line), number
		}
		if rest := strings.TrimSpace(rest); separates && rest != "" && rest[0] != '#' {
			r.unreadable(content, number, "only a comment may follow --- on its line")
			return pieces
		}
		end += len(line)
	}
	return append(pieces, piece{text: content[start:], offset: offset})
}

// decode returns the value as kubectl reads it, and the node that has its lines. JSON that is no YAML has no node.
func (p piece) decode() (node *yaml.Node, value any, _ *yamldoc.Error) {
	documents, err := yamldoc.Decode(p.text, 1)
	if len(documents) > 0 && len(documents[0].Content) > 0 {
		node = documents[0].Content[0]
	}
	encoded := []byte(p.text)
	switch {
	case p.isJSON:
	case err != nil:
		return nil, nil, yamldoc.Locate(p.text, err)
	case node == nil:
		return nil, nil, nil
	default:
		if failure := checkShape(node, len(p.text)); failure != nil {
			return nil, nil, failure
		}
		encoded, err = kyaml.YAMLToJSON(append(bytes.TrimSuffix(encoded, []byte("\n")), '\n'))
	}
	if p.isJSON || err == nil {
		err = utiljson.Unmarshal(encoded, &value)
	}
	if err != nil { // The error may quote a value.
		line := cmp.Or(node, &yaml.Node{Line: 1}).Line
		return nil, nil, &yamldoc.Error{Line: line, Cause: "a key or value cannot become JSON: put it in quotes"}
	}
	return node, value, nil
}

// checkShape refuses a key that is no text, and anchors that would fill the memory.
func checkShape(node *yaml.Node, size int) *yamldoc.Error {
	const spare, perNode, growth = 4 << 20, 8, 16
	walker := yamldoc.Walker{
		Room: spare + growth*size, MaxDepth: math.MaxInt16 / 32,
		Cost:     func(v yamldoc.Value) int { return len(v.Value) + perNode },
		TooLarge: "with its anchors expanded, it is larger than Kubernetes would take",
	}
	var visit func(yamldoc.Value)
	visit = func(v yamldoc.Value) {
		if v.Kind != yaml.MappingNode {
			for item := range v.Items() {
				visit(item)
			}
			return
		}
		for _, value := range v.Entries() {
			visit(value)
		}
	}
	visit(walker.Root(node))
	failure, _ := errors.AsType[*yamldoc.Error](walker.Err())
	return failure
}

// take adds a document, or the items of a List.
func (r *reader) take(d *Document, value any, isRoot bool) {
	fields, _ := value.(map[string]any)
	d.Object = &unstructured.Unstructured{Object: fields}
	kind := d.Object.GroupVersionKind()
	items, hasItems := fields["items"].([]any)
	if kind.Kind == "" || kind.Version == "" {
		if r.Named || !isRoot || !r.isPart && isMeantForPawl(d.Object) {
			r.Problems = append(
				r.Problems,
				d.problemAt(
					"",
					"it is no Kubernetes object: that has a kind, and an apiVersion such as pawl.dev/v1alpha1",
				),
			)
		}
		return
	}
	if isRoot && (r.Named || fields["metadata"] != nil || hasItems || kind.Group == v1alpha1.GroupVersion.Group) {
		r.findRepeatedKeys(d, d.node)
	}
	if kind.Kind != "List" && (!hasItems || !strings.HasSuffix(kind.Kind, "List")) {
		r.Documents = append(r.Documents, d)
		return
	}
	_, list := entryOf(d.node, "items")
	for i, item := range items {
		r.take(
			&Document{File: d.File, named: d.named, node: cmp.Or(itemOf(list, i), d.node), offset: d.offset},
			item,
			false,
		)
	}
}

// isMeantForPawl tells a faulty object from another tool's document.
func isMeantForPawl(obj *unstructured.Unstructured) bool {
	return strings.HasPrefix(obj.GetAPIVersion(), v1alpha1.GroupVersion.Group) ||
		obj.Object["metadata"] != nil && object.GroupsOf(obj.GetKind()) != nil
}

// findRepeatedKeys follows no alias, so it sees each map once.
func (r *reader) findRepeatedKeys(d *Document, node *yaml.Node) {
	if node == nil {
		return
	}
	first := map[string]int{}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			r.findRepeatedKeys(d, child)
		} else if line, repeated := first[child.Value]; !repeated {
			first[child.Value] = d.offset + child.Line
		} else if child.Kind == yaml.ScalarNode && child.Tag != mergeTag {
			cause := fmt.Sprintf("duplicate field %.80q: line %d has it too, and that value is lost", child.Value, line)
			r.Problems = append(r.Problems,
				Problem{File: d.File, Line: d.offset + child.Line, Object: d.name(), Cause: cause})
		}
	}
}
