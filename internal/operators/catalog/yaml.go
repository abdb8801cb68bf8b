package catalog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxYAMLDepth = 200
	// maxSearchedBytes is the largest document that is parsed again and again to find the line of a fault.
	maxSearchedBytes = 2 << 20
)

// readYAML cuts the stream into documents itself, so that a huge one is refused before it is parsed.
func (l *loader) readYAML(name string, stream *bufio.Reader) error {
	var document []byte
	start, line := place{name, 1}, 1
	atLineStart, hasContent := true, false
	for {
		piece, err := stream.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if atLineStart && hasContent && startsDocument(piece) {
			if err := l.addYAML(start, document); err != nil {
				return err
			}
			document, start.line, hasContent = document[:0], line, false
		}
		if document = append(document, piece...); len(document) > maxObjectBytes {
			return start.objectTooLarge()
		}
		if errors.Is(err, io.EOF) {
			return l.addYAML(start, document)
		}
		if trimmed := bytes.TrimLeft(piece, space); len(trimmed) > 0 && trimmed[0] != '%' && trimmed[0] != '#' {
			hasContent = true
		}
		if atLineStart = err == nil; atLineStart {
			line++
		}
	}
}

func startsDocument(line []byte) bool {
	rest, found := bytes.CutPrefix(line, []byte("---"))
	return bytes.HasPrefix(line, []byte("%YAML")) || (found && (len(rest) == 0 || strings.IndexByte(space, rest[0]) >= 0))
}

func (l *loader) addYAML(start place, document []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(document))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return yamlFault(start, document, err)
		}
		top := root.Content[0]
		at := place{start.file, start.line + top.Line - 1}
		if top.Tag == "!!null" {
			continue
		}
		// Aliases may make a document only so much larger, or many small bombs would add up.
		c := converter{limit: 16*len(document) + 1024}
		if err := c.write(top, 0); err != nil {
			return at.fault("%v", err)
		}
		if l.room -= max(len(c.out)-2*len(document), 0); l.room < 0 {
			return tooLarge(start.file)
		}
		if err := l.add(at, c.out); err != nil {
			return err
		}
	}
}

var yamlLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func yamlFault(start place, document []byte, err error) error {
	cause, line := err.Error(), 0
	if found := yamlLine.FindStringSubmatch(cause); found != nil {
		cause = cause[len(found[0]):]
		line, _ = strconv.Atoi(found[1])
	}
	// The library names no line, or that where the enclosing block begins. The fault is in the first line that brings it about.
	if len(document) <= maxSearchedBytes {
		lines := bytes.SplitAfter(document, []byte("\n"))
		if first := sort.Search(len(lines), func(last int) bool {
			again := yaml.Unmarshal(bytes.Join(lines[:last+1], nil), new(yaml.Node))
			return again != nil && again.Error() == err.Error()
		}); first < len(lines) {
			line, cause = first+1, cause+usualSlip(lines[max(first-1, 0):first+1])
		}
	}
	return place{start.file, start.line + max(line, 1) - 1}.fault("it is not valid YAML: %.200s%s", cause, ignoreHint(start.file))
}

// usualSlip names what editors and copying leave in the last of some lines, and the library does not.
func usualSlip(lines [][]byte) string {
	switch last := bytes.TrimLeft(lines[len(lines)-1], " "); {
	case bytes.HasPrefix(last, []byte("\t")):
		return ". Indent with spaces, not tabs"
	case bytes.HasPrefix(last, []byte("```")):
		return ". Remove the Markdown fence"
	case bytes.Contains(bytes.Join(lines, nil), []byte(":\u00a0")):
		return ". Replace the non-breaking space after the colon, here or a line above"
	}
	return ""
}

// converter writes YAML as JSON. A number keeps its spelling, or the channel 4.10 would become 4.1.
type converter struct {
	out []byte
	// visited counts nodes, since a merge can visit many and write none.
	visited int
	limit   int
}

func (c *converter) write(node *yaml.Node, depth int) (err error) {
	if err := c.check(depth); err != nil {
		return err
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.write(node.Alias, depth+1)
	case yaml.MappingNode:
		c.out = append(c.out, '{')
		err = c.writeFields(node, map[string]bool{}, depth+1)
		c.out = append(bytes.TrimSuffix(c.out, []byte(",")), '}')
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		for _, item := range node.Content {
			if err := c.write(item, depth+1); err != nil {
				return err
			}
			c.out = append(c.out, ',')
		}
		c.out = append(bytes.TrimSuffix(c.out, []byte(",")), ']')
	default:
		c.writeScalar(node)
	}
	return err
}

func (c *converter) check(depth int) error {
	if c.visited++; depth > maxYAMLDepth || len(c.out)+c.visited > c.limit {
		return errors.New("the document is nested too deeply, or its aliases repeat too much")
	}
	return nil
}

// writeFields writes those fields of a mapping, or of what a << merges in, that are not yet written.
func (c *converter) writeFields(node *yaml.Node, written map[string]bool, depth int) error {
	if err := c.check(depth); err != nil {
		return err
	}
	merged := node.Content
	switch node.Kind {
	case yaml.AliasNode:
		merged = []*yaml.Node{node.Alias}
	case yaml.MappingNode:
		merged = nil
		own := len(written) == 0
		c.visited += len(node.Content)
		for i := 0; i < len(node.Content); i += 2 {
			key, value := node.Content[i], node.Content[i+1]
			switch {
			case key.Tag == "!!merge":
				merged = append(merged, value)
			case written[key.Value] && own:
				return fmt.Errorf("the key %.80q comes twice, as when the --- between two objects is missing", key.Value)
			case !written[key.Value]:
				written[key.Value] = true
				c.writeString(key.Value)
				c.out = append(c.out, ':')
				if err := c.write(value, depth); err != nil {
					return err
				}
				c.out = append(c.out, ',')
			}
		}
	}
	for _, other := range merged {
		if err := c.writeFields(other, written, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) writeScalar(node *yaml.Node) {
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		c.out = append(c.out, "null"...)
	case tag == "!!bool":
		c.out = strconv.AppendBool(c.out, strings.EqualFold(node.Value, "true"))
	case (tag == "!!int" || tag == "!!float") && node.Style&yaml.TaggedStyle == 0 && json.Valid([]byte(node.Value)):
		c.out = append(c.out, node.Value...)
	default:
		c.writeString(node.Value)
	}
}

func (c *converter) writeString(s string) {
	quoted, _ := json.Marshal(s) // Any string can be written.
	c.out = append(c.out, quoted...)
}
