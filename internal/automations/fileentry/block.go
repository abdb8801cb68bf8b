package fileentry

import "strings"

// begin gives a file without a map its first entry, below any comments.
func (f *File) begin(value any) string {
	lines := blockLines(value, defaultIndent)
	if f.isJSON {
		lines = jsonLines(value, defaultIndent)
	}
	return f.insertLines(len(f.text), "", lines)
}

// insertLines adds lines at the start of a line, or at the end of the file. A missing final line break stays missing.
func (f *File) insertLines(at int, indent string, lines []string) string {
	text := f.indented(indent, lines)
	if at == 0 || f.text[at-1] == '\n' {
		text = strings.TrimPrefix(text, f.lineBreak()) + f.lineBreak()
	}
	return f.splice(at, at, text)
}

// addInBlock returns the text with the new key in its place, and then at the top of the map. That is for a file which
// ends within a block of text, to which a line break would add.
func (f *File) addInBlock(parent *mapping, key string, value any) []string {
	first := parent.members[0].start
	indent, lines := f.indentAt(first), blockLines(map[string]any{key: value}, f.indentStep())
	atTop := f.insertLines(f.aboveComments(f.lineStart(first)), indent, lines)
	i := parent.predecessor(key)
	if i < 0 {
		return []string{atTop}
	}
	return []string{f.insertLines(f.belowComments(parent.members[i]), indent, lines), atTop}
}

// belowComments returns the line after an entry. Comments that are indented further than its key still belong to it.
func (f *File) belowComments(m member) int {
	at := f.nextLine(m.end)
	for f.has(f.skip(at, blanks), "#") && len(f.indentAt(at)) > len(f.indentAt(m.start)) {
		at = f.nextLine(at)
	}
	return at
}

// aboveComments returns the start of the comments right above a line. Those that begin the file are its heading.
func (f *File) aboveComments(line int) int {
	for at := line; at > 0; at = f.lineStart(at - 1) {
		if !f.has(f.skip(f.lineStart(at-1), blanks), "#") {
			return at
		}
	}
	return line
}

// replaceInBlock keeps the key, and the comment on its line.
func (f *File) replaceInBlock(m member, value any) string {
	space, comment := " ", f.text[m.end:f.lineEnd(m.end)]
	if keyEnd := f.lineEnd(m.afterColon); m.valueStart > keyEnd {
		comment = f.text[m.afterColon:keyEnd]
	} else if m.valueStart > m.afterColon {
		space = f.text[m.afterColon:m.valueStart]
	}
	text := space + flowText(value) + comment
	if step := f.indentStep(); hasItems(value) {
		text = comment + f.indented(f.indentAt(m.start)+step, blockLines(value, step))
	}
	return f.splice(m.afterColon, f.lineEnd(m.end), text)
}

// removeInBlock first tries to keep a missing final line break missing. The comments below the entry go only if they
// would become part of a block of text above it.
func (f *File) removeInBlock(m member) (texts []string) {
	from, to := f.lineStart(m.start), f.nextLine(m.end)
	if to == f.lineEnd(m.end) && from > 0 {
		texts = append(texts, f.splice(f.endOfLineAbove(from), to, ""))
	}
	return append(texts, f.splice(from, to, ""), f.splice(from, f.belowComments(m), ""))
}
