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
	// Beyond these limits the text says only how many more there are. The JSON has everything.
	shownTargets = 10
	shownLines   = 200
)

// style is an ANSI graphics code.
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

var markers = map[step.Action]struct {
	sign string
	style
}{step.Create: {"+", green}, step.Update: {"~", yellow}, step.Delete: {"-", red}}

// Diff renders changes for people: a line for each, and below it the lines that differ.
func Diff(changes []Change, colour bool) string {
	p := printer{colour: colour}
	for _, c := range changes {
		p.change(0, c)
	}
	return p.String()
}

// Text renders the whole plan for people. It leaves out steps that have nothing to show.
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
	marker, targets := markers[c.Action], c.Targets()
	for _, what := range targets[:min(len(targets), shownTargets)] {
		if c.Detail != "" {
			what += " (" + c.Detail + ")"
		}
		p.line(depth, marker.style, marker.sign+" "+string(c.Action)+" "+what)
	}
	if more := len(targets) - shownTargets; more > 0 {
		p.line(depth, marker.style, fmt.Sprintf("%s %s %d more like these", marker.sign, c.Action, more))
	}
	lines := differences(c.Before, c.After)
	for _, line := range lines[:min(len(lines), shownLines)] {
		p.line(depth+2, map[byte]style{'+': green, '-': red, '@': faint}[line[0]], line)
	}
	if more := len(lines) - shownLines; more > 0 {
		p.line(depth+2, faint, fmt.Sprintf("%d more lines, which -o json has", more))
	}
}

// differences returns the lines of a unified diff, with "@@" between two hunks.
func differences(before, after string) (lines []string) {
	for line := range strings.Lines(udiff.Unified("", "", withNewline(before), withNewline(after))) {
		if line[0] == '@' {
			lines = append(lines, "@@")
		} else if len(lines) > 0 {
			lines = append(lines, line[:1]+" "+strings.TrimRight(line[1:], "\r\n"))
		}
	}
	return lines[min(len(lines), 1):]
}

func withNewline(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// line prints one line. It replaces control characters, so that text from a file or a server cannot steer the terminal.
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
