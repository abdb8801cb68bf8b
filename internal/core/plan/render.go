package plan

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff"

	"pawl.dev/pawl/internal/core/step"
)

const (
	indent = "  "
	// Beyond these, the text only counts. The JSON has everything.
	shownThings = 10
	shownLines  = 200
)

// style is a terminal's code for one.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	alarm  style = "1;31"
)

var looks = map[step.Action]struct {
	sign string
	style
}{step.Create: {"+", green}, step.Update: {"~", yellow}, step.Delete: {"-", red}}

// Diff returns the changes as people read them: a line for each, and below it the lines that differ.
func Diff(changes []Change, colour bool) string {
	p := printer{colour: colour}
	for _, c := range changes {
		p.change(0, c)
	}
	return p.String()
}

// Text returns the whole plan as people read it. A step that has nothing to say is left out.
func (plan Plan) Text(colour bool) string {
	p := printer{colour: colour}
	for _, section := range plan.Sections {
		p.section(section)
		p.WriteString("\n")
	}
	for _, skipped := range plan.Skipped {
		p.line(0, faint, "Skipped "+skipped.String()+": Pawl has no steps for it.")
	}
	p.remarks(0, plan.Notes, "", "")
	p.line(0, bold, Count(plan.Sections...).String())
	return p.String()
}

// String sums up a plan in a sentence or two.
func (t Totals) String() string {
	sentence := "No changes."
	if t.Changes() > 0 {
		sentence = fmt.Sprintf("%d to create, %d to update, %d to delete.", t.Create, t.Update, t.Delete)
	}
	switch {
	case t.Problems == 1:
		sentence += " 1 problem: the steps that depend on it are not shown."
	case t.Problems > 1:
		sentence += fmt.Sprintf(" %d problems: the steps that depend on them are not shown.", t.Problems)
	}
	return sentence
}

type printer struct {
	strings.Builder
	colour bool
}

func (p *printer) section(s Section) {
	title := s.Object.String()
	if s.Deleting {
		title += " (teardown)"
	}
	if s.Because != "" {
		title += ", because " + s.Because
	}
	if Count(s) == (Totals{}) {
		title += ": no changes"
	}
	p.line(0, bold, title)
	for _, step := range s.Steps {
		if len(step.Changes)+len(step.Notes) == 0 && step.Waiting+step.Error == "" {
			continue
		}
		p.line(1, plain, step.Summary)
		for _, c := range step.Changes {
			p.change(2, c)
		}
		p.remarks(2, step.Notes, step.Waiting, step.Error)
	}
	p.remarks(1, s.Notes, "", s.Error)
}

func (p *printer) remarks(depth int, notes []string, waiting, failure string) {
	for _, note := range notes {
		p.line(depth, faint, "note: "+note)
	}
	if waiting != "" {
		p.line(depth, alarm, "would wait: "+waiting)
	}
	if failure != "" {
		p.line(depth, alarm, "error: "+failure)
	}
}

func (p *printer) change(depth int, c Change) {
	look, things := looks[c.Action], c.Things()
	for _, what := range things[:min(len(things), shownThings)] {
		if c.Detail != "" {
			what += " (" + c.Detail + ")"
		}
		p.line(depth, look.style, look.sign+" "+string(c.Action)+" "+what)
	}
	if more := len(things) - shownThings; more > 0 {
		p.line(depth, look.style, fmt.Sprintf("%s %s %d more like these", look.sign, c.Action, more))
	}
	lines := differences(c.Before, c.After)
	for _, line := range lines[:min(len(lines), shownLines)] {
		p.line(depth+2, map[byte]style{'+': green, '-': red, '@': faint}[line[0]], line)
	}
	if more := len(lines) - shownLines; more > 0 {
		p.line(depth+2, faint, fmt.Sprintf("%d more lines, which -o json has", more))
	}
}

// differences returns the lines of a unified diff, with "@@" for those left out between two of its parts.
func differences(before, after string) []string {
	var lines []string
	for line := range strings.Lines(udiff.Unified("", "", ended(before), ended(after))) {
		if line[0] == '@' {
			lines = append(lines, "@@")
		} else if len(lines) > 0 {
			lines = append(lines, line[:1]+" "+strings.TrimRight(line[1:], "\r\n"))
		}
	}
	return lines[min(len(lines), 1):]
}

func ended(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// line keeps a file's or a server's text from steering the terminal.
func (p *printer) line(depth int, s style, text string) {
	text = strings.Map(func(r rune) rune {
		if r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.TrimRight(text, " "))
	if p.colour && s != plain {
		text = "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	p.WriteString(strings.TrimRight(strings.Repeat(indent, depth)+text, " ") + "\n")
}
