package catalog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"pawl.dev/pawl/internal/core/text"
)

const space = " \t\r\n"

// read takes in the objects of one stream.
func (l *loader) read(ctx context.Context, name string, r io.Reader) error {
	source := &sourceReader{Reader: r}
	err := l.decode(ctx, name, source)
	if source.err != nil {
		return fmt.Errorf("read %s: %w", name, source.err)
	}
	return err
}

func (l *loader) decode(ctx context.Context, name string, source io.Reader) error {
	raw := bufio.NewReader(source)
	var content io.Reader = raw
	if magic, _ := raw.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return &Error{File: name, Cause: err.Error()}
		}
		content = unzipped
	}
	content = &limitedReader{ctx: ctx, Reader: content, file: name, room: &l.room}
	stream := bufio.NewReaderSize(text.NewReader(content), 16<<10)
	if isJSON(name, stream) {
		return l.readJSON(name, stream)
	}
	return l.readYAML(name, stream)
}

// isJSON goes by the content, since a URL or a key has no telling name. YAML may begin with a brace too.
func isJSON(name string, stream *bufio.Reader) bool {
	head, _ := stream.Peek(stream.Size())
	head = bytes.TrimLeft(head, space)
	if strings.HasSuffix(name, ".json") && len(head) == 0 {
		return true
	}
	rest, isObject := bytes.CutPrefix(head, []byte("{"))
	rest = bytes.TrimLeft(rest, space)
	looksLikeJSON := bytes.HasPrefix(rest, []byte(`"`)) || bytes.HasPrefix(rest, []byte("}"))
	return isObject && (looksLikeJSON || strings.HasSuffix(name, ".json"))
}

// sourceReader remembers an error of the source, which must not be reported as a fault of the content.
type sourceReader struct {
	io.Reader
	err error
}

func (w *sourceReader) Read(p []byte) (n int, err error) {
	if w.err != nil {
		return 0, w.err
	}
	if n, err = w.Reader.Read(p); err != nil && err != io.EOF {
		w.err = err
	}
	return n, err
}

// limitedReader ends a stream at the limit, or with its context.
type limitedReader struct {
	ctx context.Context
	io.Reader
	file string
	room *int
}

func (m *limitedReader) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.Reader.Read(p)
	*m.room -= n
	if *m.room < 0 {
		return 0, tooLarge(m.file)
	}
	if err != nil && err != io.EOF {
		// If it was the source that failed, read reports that instead.
		err = &Error{File: m.file, Cause: "the gzip stream is broken: " + err.Error()}
	}
	return n, err
}

// place is where an object begins.
type place struct {
	file string
	line int
}

func (p place) plus(lines int) place { return place{p.file, p.line + lines} }

func (p place) fault(format string, args ...any) *Error {
	return &Error{File: p.file, Line: p.line, Cause: fmt.Sprintf(format, args...)}
}

func (p place) objectTooLarge() error {
	return p.fault("an object is larger than the limit of %d MiB", maxObjectBytes>>20)
}

func (l *loader) readJSON(name string, stream io.Reader) error {
	lines := &lineCounter{Reader: stream, at: place{name, 1}}
	decoder := json.NewDecoder(lines)
	var object json.RawMessage
	for {
		err := decoder.Decode(&object)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return lines.advanceToFault().fault("it is not valid JSON: %v", syntax)
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return lines.advanceToObject().fault("the object that begins here does not end")
		case err != nil:
			return err
		}
		start := lines.advanceToObject()
		lines.advance(len(object))
		if err := l.add(start, object); err != nil {
			return err
		}
	}
}

// lineCounter keeps what the decoder has read but not yet returned, to tell lines and to limit one object.
type lineCounter struct {
	io.Reader
	pending bytes.Buffer
	// at is where pending begins.
	at place
}

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.pending.Len() > maxObjectBytes {
		return 0, c.advanceToObject().objectTooLarge()
	}
	n, err := c.Reader.Read(p)
	c.pending.Write(p[:n])
	return n, err
}

func (c *lineCounter) advance(n int) place {
	c.at.line += bytes.Count(c.pending.Next(n), []byte("\n"))
	return c.at
}

func (c *lineCounter) advanceToObject() place {
	return c.advance(c.pending.Len() - len(bytes.TrimLeft(c.pending.Bytes(), space)))
}

// advanceToFault parses the broken object again, since a decoder's offsets drift in a stream.
func (c *lineCounter) advanceToFault() place {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(c.pending.Bytes(), new(any))); ok {
		return c.advance(max(int(syntax.Offset)-1, 0))
	}
	return c.advanceToObject()
}
