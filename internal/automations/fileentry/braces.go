package fileentry

import "strings"

// spansLines reports whether each key of a map in braces has a line of its own. An empty map in JSON gets such keys
// if the file has them.
func (f *File) spansLines(m *mapping) bool {
	if len(m.members) > 0 {
		return f.beginsLine(m.members[0].start)
	}
	return f.isJSON && (len(f.root.members) == 0 || f.spansLines(f.root))
}

// valueInBraces returns a value for a key with that indentation.
func (f *File) valueInBraces(parent *mapping, indent string, value any) string {
	switch {
	case !f.isJSON:
		return flowText(value)
	case f.spansLines(parent):
		return strings.Join(jsonLines(value, f.indentStep()), f.lineBreak()+indent)
	}
	return jsonText(value, "")
}

func (f *File) memberInBraces(parent *mapping, indent, key string, value any) string {
	if f.isJSON {
		return jsonText(key, "") + ": " + f.valueInBraces(parent, indent, value)
	}
	return flowText(key) + ": " + flowText(value)
}

func (f *File) replaceInBraces(parent *mapping, m member, value any) string {
	text := f.valueInBraces(parent, f.indentAt(m.start), value)
	if !f.has(m.afterColon-1, ":") {
		text = ": " + text
	} else if m.valueStart == m.afterColon && !f.isJSON {
		text = " " + text
	}
	return f.splice(m.valueStart, m.end, text)
}

func (f *File) addInBraces(parent *mapping, key string, value any) string {
	if len(parent.members) == 0 {
		return f.addToEmptyBraces(parent, key, value)
	}
	first, i := parent.members[0].start, parent.predecessor(key)
	text, separator := f.memberInBraces(parent, f.indentAt(first), key, value), " "
	// after is where the text follows a token, past the comment on that token's line.
	after := func(at int) int { return at }
	if f.spansLines(parent) {
		separator = f.lineBreak() + f.indentAt(first)
		after = f.pastComment
	} else if i < 0 {
		return f.splice(first, first, text+", ")
	}
	if i < 0 {
		return f.splice(after(parent.open), after(parent.open), separator+text+",")
	}
	end := parent.members[i].end
	if comma := f.nextToken(end); f.has(comma, ",") {
		return f.splice(after(comma+1), after(comma+1), separator+text+",")
	}
	return f.splice(end, after(end), ","+f.text[end:after(end)]+separator+text)
}

// pastComment returns the end of the line, unless more than a comment follows on it.
func (f *File) pastComment(at int) int {
	if f.endsLine(at) {
		return f.lineEnd(at)
	}
	return at
}

func (f *File) addToEmptyBraces(parent *mapping, key string, value any) string {
	outer := f.indentAt(parent.open)
	indent := outer + f.indentStep()
	text := f.memberInBraces(parent, indent, key, value)
	if !f.spansLines(parent) {
		return f.splice(parent.open, parent.open, text)
	}
	return f.splice(parent.open, f.nextToken(parent.open), f.lineBreak()+indent+text+f.lineBreak()+outer)
}

// removeInBraces removes a member and one comma. Its second text is for a comment that would swallow what follows.
func (f *File) removeInBraces(parent *mapping, i int) (texts []string) {
	m := parent.members[i]
	end, lastComma := m.end, -1
	if comma := f.nextToken(end); f.has(comma, ",") {
		end = comma + 1
	} else if i > 0 {
		lastComma = f.nextToken(parent.members[i-1].end)
	}
	without := func(from, to int) string {
		if lastComma < 0 {
			return f.splice(from, to, "")
		}
		return f.text[:lastComma] + f.text[lastComma+1:from] + f.text[to:]
	}
	switch {
	case f.isJSON && len(parent.members) == 1:
		return []string{without(parent.open, f.nextToken(end))}
	case f.beginsLine(m.start) && f.endsLine(end):
		return []string{without(f.endOfLineAbove(m.start), f.lineEnd(end))}
	case i == 0 && end > m.end && !f.endsLine(end):
		return []string{without(m.start, f.skip(end, blanks))}
	case i == 0:
		return []string{without(m.start, end)}
	}
	return []string{without(f.skipBack(m.start, whiteSpace), end), without(m.start, end)}
}
