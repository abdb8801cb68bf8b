package catalog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"pawl.dev/pawl/internal/core/yamldoc"
)

const maxYAMLDepth = 200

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
			if err := l.addYAML(start, string(document)); err != nil {
				return err
			}
			document, start.line, hasContent = document[:0], line, false
		}
		document = append(document, piece...)
		if len(document) > maxObjectBytes {
			return start.objectTooLarge()
		}
		if errors.Is(err, io.EOF) {
			return l.addYAML(start, string(document))
		}
		if trimmed := bytes.TrimLeft(piece, space); len(trimmed) > 0 && trimmed[0] != '%' && trimmed[0] != '#' {
			hasContent = true
		}
		atLineStart = err == nil
		if atLineStart {
			line++
		}
	}
}

func startsDocument(line []byte) bool {
	rest, found := bytes.CutPrefix(line, []byte("---"))
	isSeparator := found && (len(rest) == 0 || strings.IndexByte(space, rest[0]) >= 0)
	return isSeparator || bytes.HasPrefix(line, []byte("%YAML"))
}

// addYAML converts the documents in content to JSON. There is one, unless the file's lines end in a lone CR.
func (l *loader) addYAML(start place, content string) error {
	documents, err := yamldoc.Decode(content, math.MaxInt)
	if err != nil {
		fault := yamldoc.Locate(content, err)
		return start.plus(fault.Line-1).fault("it is not valid YAML: %s%s", fault.Cause, ignoreHint(start.file))
	}
	for _, document := range documents {
		root := document.Content[0]
		if root.Tag == "!!null" {
			continue
		}
		// Aliases may make a document only so much larger, or many small bombs would add up.
		// Each visit costs a byte beside the JSON that is written, since a merge can visit many nodes and write none.
		walker := yamldoc.Walker{
			Room: 16*len(content) + 1024, Cost: func(yamldoc.Value) int { return 1 }, Keys: yamldoc.UniqueKeys,
			MaxDepth: maxYAMLDepth, TooLarge: "the document's aliases repeat too much",
		}
		at := start.plus(root.Line - 1)
		encoded := appendJSON(make([]byte, 0, len(content)/len(documents)), walker.Root(root))
		if fault, failed := errors.AsType[*yamldoc.Error](walker.Err()); failed {
			return at.fault("%s", fault.Cause)
		}
		l.room -= max(len(encoded)-2*len(content), 0)
		if l.room < 0 {
			return tooLarge(start.file)
		}
		if err := l.add(at, encoded); err != nil {
			return err
		}
	}
	return nil
}

// appendJSON spends the walker's room on what it writes.
func appendJSON(out []byte, v yamldoc.Value) []byte {
	switch {
	case v.Kind == yaml.MappingNode && !v.IsKey:
		out = append(out, '{')
		for key, value := range v.Entries() {
			out = append(appendJSON(out, key), ':')
			out = append(appendJSON(out, value), ',')
		}
		v.Spend(len("{}"))
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case v.Kind == yaml.SequenceNode && !v.IsKey:
		out = append(out, '[')
		for item := range v.Items() {
			out = append(appendJSON(out, item), ',')
		}
		v.Spend(len("[]"))
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	}
	longer := appendScalar(out, v)
	v.Spend(len(longer) - len(out) + 1)
	return longer
}

// appendScalar keeps the spelling of a number, or the channel 4.10 would become 4.1.
func appendScalar(out []byte, v yamldoc.Value) []byte {
	switch tag := v.ShortTag(); {
	case v.IsKey:
	case tag == "!!null":
		return append(out, "null"...)
	case tag == "!!bool":
		return strconv.AppendBool(out, strings.EqualFold(v.Value, "true"))
	case (tag == "!!int" || tag == "!!float") && v.Style&yaml.TaggedStyle == 0 && json.Valid([]byte(v.Value)):
		return append(out, v.Value...)
	}
	quoted, _ := json.Marshal(&v.Value) // Any string can be written.
	return append(out, quoted...)
}
