package yamldoc

import (
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"pawl.dev/pawl/internal/core/text"
)

const (
	// MaxSize is the size in bytes of the largest file that Parse reads, before and after its anchors are expanded.
	MaxSize = 512 << 10
	// Each node counts for this many bytes beside its text, which also bounds their number.
	nodeSize = 16
	maxDepth = 64
	// maxSearchedBytes is the largest input that Locate parses again and again.
	maxSearchedBytes = 2 << 20
)

var standardTags = strings.Fields(
	"!!str !!int !!float !!bool !!null !!binary !!timestamp !!map !!seq !!set !!omap !!pairs")

// Error is a fault in one line of a file.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Parse reads a file that holds one map, as PyYAML does.
// An error names the line, and repeats none of the file, which may hold secrets.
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
		return nil, &Error{documents[1].Line, "a second document begins: remove the ---"}
	}
	walker := Walker{
		Room: MaxSize, Cost: func(v Value) int { return nodeSize + len(v.Value) }, MaxDepth: maxDepth, Keys: PythonKeys,
		TooLarge: fmt.Sprintf("with its anchors expanded, the file passes the limit of %d KiB", MaxSize>>10),
	}
	root := treeOf(walker.Root(documents[0].Content[0]))
	if err := walker.Err(); err != nil {
		return nil, err
	}
	if !root.IsMap() {
		return nil, root.Errorf("the file must be a map of `key: value` lines")
	}
	return root, nil
}

func treeOf(v Value) *Node {
	node := leafOf(v)
	if node.tag != "" && !slices.Contains(standardTags, node.tag) {
		v.Fail("! begins a tag that is not known: if the value is text, put it in quotes")
	}
	if node.IsMap() {
		for key, value := range v.Entries() {
			node.keys, node.values = append(node.keys, treeOf(key)), append(node.values, treeOf(value))
		}
		return node
	}
	for item := range v.Items() {
		node.values = append(node.values, treeOf(item))
	}
	return node
}

// leafOf returns v without its children.
func leafOf(v Value) *Node {
	node := &Node{kind: v.Kind, text: v.Value, plain: v.Style&^yaml.TaggedStyle == 0, line: v.Line}
	if v.Style&yaml.TaggedStyle != 0 {
		node.tag = v.ShortTag()
	}
	return node
}

// Decode returns the first documents of a file, up to a limit, for a Walker to read.
// Pass its error through Locate before showing it.
func Decode(content string, limit int) (documents []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(strings.NewReader(content)); len(documents) < limit; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}

var (
	libraryError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	noBreakSpace = regexp.MustCompile(`^[ -]*([\w.-]+:)?\x{A0}`)
)

// Locate finds the first line at which Decode fails with this error. The library names no line for some errors,
// and for others the line at which the enclosing block begins.
func Locate(content string, failure error) *Error {
	parts := libraryError.FindStringSubmatch(failure.Error())
	line, _ := strconv.Atoi(parts[1]) // It is 0 if the library names none.
	cause, written := parts[2], ""
	if len(content) <= maxSearchedBytes {
		lines := strings.SplitAfter(content, "\n")
		line = 1 + sort.Search(len(lines)-1, func(i int) bool {
			_, err := Decode(strings.Join(lines[:i+1], ""), math.MaxInt)
			return err != nil && err.Error() == failure.Error()
		})
		written = strings.TrimLeft(lines[line-1], " ")
		// The parser takes such a line for text, and fails only at the next.
		for at := max(line-1, 1); at <= line; at++ {
			if noBreakSpace.MatchString(lines[at-1]) {
				return &Error{at, "it has a no-break space, as text from a web page may: type a plain space"}
			}
		}
	}
	switch {
	case strings.HasPrefix(cause, "unknown anchor"): // The library quotes the value, which may be a secret.
		cause = "* refers to an anchor that is not defined: if the value is text, put it in quotes"
	case strings.HasPrefix(written, "\t"):
		cause = "it is indented with a tab: use spaces"
	case strings.HasPrefix(written, "```"):
		cause = "it is the fence of a Markdown code block: remove it"
	case !strings.Contains(cause, "UTF-8"):
		cause += ": check the indentation, quotes and brackets"
	}
	return &Error{max(line, 1), cause}
}
