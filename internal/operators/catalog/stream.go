package catalog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"strings"

	"pawl.dev/pawl/internal/core/text"
)

const space = " \t\r\n"

// read takes in the objects of one stream.
func (l *loader) read(ctx context.Context, name string, r io.Reader) error {
	source := &watched{Reader: r}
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
	content = &metered{ctx: ctx, Reader: content, file: name, room: &l.room}
	stream := bufio.NewReaderSize(text.NewReader(content), 16<<10)
	if isJSON(name, stream) {
		return l.readJSON(name, stream)
	}
	return l.readYAML(name, stream)
}

// isJSON goes by the content, since a URL or a key has no telling name, and a YAML document may begin with a brace too.
func isJSON(name string, stream *bufio.Reader) bool {
	head, _ := stream.Peek(stream.Size())
	head = bytes.TrimLeft(head, space)
	if strings.HasSuffix(name, ".json") && len(head) == 0 {
		return true
	}
	rest, isObject := bytes.CutPrefix(head, []byte("{"))
	rest = bytes.TrimLeft(rest, space)
	return isObject && (strings.HasSuffix(name, ".json") || bytes.HasPrefix(rest, []byte(`"`)) || bytes.HasPrefix(rest, []byte("}")))
}

// watched remembers that the source failed, which must not be taken for a broken file.
type watched struct {
	io.Reader
	err error
}

func (w *watched) Read(p []byte) (n int, err error) {
	if w.err != nil {
		return 0, w.err
	}
	if n, err = w.Reader.Read(p); err != nil && err != io.EOF {
		w.err = err
	}
	return n, err
}

// metered ends a stream at the limit, or with its context.
type metered struct {
	ctx context.Context
	io.Reader
	file string
	room *int
}

func (m *metered) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.Reader.Read(p)
	if *m.room -= n; *m.room < 0 {
		return 0, tooLarge(m.file)
	}
	if err != nil && err != io.EOF {
		// If it was the source that failed, read reports that instead.
		err = &Error{File: m.file, Cause: "the gzip stream is broken: " + err.Error()}
	}
	return n, err
}
