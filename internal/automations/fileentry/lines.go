package fileentry

import (
	"fmt"
	"strings"

	"pawl.dev/pawl/internal/core/yamldoc"
)

const (
	blanks        = " \t"
	whiteSpace    = " \t\r\n"
	defaultIndent = "  "
)

// lineBreak returns the file's own line end.
func (f *File) lineBreak() string {
	if first, _, _ := strings.Cut(f.text, "\n"); strings.HasSuffix(first, "\r") {
		return "\r\n"
	}
	return "\n"
}

func (f *File) lineStart(at int) int { return strings.LastIndexByte(f.text[:at], '\n') + 1 }

// lineEnd returns the position before the line break.
func (f *File) lineEnd(at int) int {
	if i := strings.IndexAny(f.text[at:], "\r\n"); i >= 0 {
		return at + i
	}
	return len(f.text)
}

func (f *File) endOfLineAbove(at int) int { return f.lineEnd(f.lineStart(f.lineStart(at) - 1)) }

// nextLine returns the position after the line break.
func (f *File) nextLine(at int) int {
	if i := strings.IndexByte(f.text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(f.text)
}

// skip returns the first position from at on that holds none of the characters.
func (f *File) skip(at int, characters string) int {
	return len(f.text) - len(strings.TrimLeft(f.text[at:], characters))
}

// skipBack is skip towards the start of the file.
func (f *File) skipBack(at int, characters string) int {
	return len(strings.TrimRight(f.text[:at], characters))
}

// nextToken skips white space and comments.
func (f *File) nextToken(at int) int {
	for at = f.skip(at, whiteSpace); f.has(at, "#"); {
		at = f.skip(f.lineEnd(at), whiteSpace)
	}
	return at
}

func (f *File) has(at int, text string) bool { return strings.HasPrefix(f.text[at:], text) }

// indentAt returns the indentation of the line.
func (f *File) indentAt(at int) string {
	start := f.lineStart(at)
	return f.text[start:f.skip(start, blanks)]
}

func (f *File) beginsLine(at int) bool {
	before := f.skipBack(at, blanks)
	return before == 0 || f.text[before-1] == '\n'
}

// endsLine reports whether at most a comment follows on the line.
func (f *File) endsLine(at int) bool {
	at = f.skip(at, blanks)
	return at == f.lineEnd(at) || f.has(at, "#")
}

// indentStep returns what the file adds to the indentation for each level.
func (f *File) indentStep() string {
	if f.root == nil {
		return defaultIndent
	}
	for _, m := range f.root.members {
		if f.isJSON && f.beginsLine(m.start) {
			return f.indentAt(m.start)
		}
		if m.inner != nil && !f.isJSON && f.beginsLine(m.valueStart) && !f.has(m.valueStart, "{") {
			return strings.TrimPrefix(f.indentAt(m.valueStart), f.indentAt(m.start))
		}
	}
	return defaultIndent
}

func (f *File) splice(from, to int, text string) string { return f.text[:from] + text + f.text[to:] }

// indented puts a line break and the indentation before each line.
func (f *File) indented(indent string, lines []string) string {
	separator := f.lineBreak() + indent
	return separator + strings.Join(lines, separator)
}

func (f *File) errorAt(at int, format string, args ...any) error {
	return &yamldoc.Error{Line: strings.Count(f.text[:at], "\n") + 1, Cause: fmt.Sprintf(format, args...)}
}
