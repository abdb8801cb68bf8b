package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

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
