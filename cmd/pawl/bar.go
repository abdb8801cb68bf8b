package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"pawl.dev/pawl/internal/core/step"
)

const barWidth = 20

// bar shows how far a long step has come: in place on a terminal, and elsewhere as a line for each mark that it gains.
type bar struct {
	out     io.Writer
	inPlace bool
	shown   step.Meter
}

func newBar(out io.Writer) *bar {
	file, isFile := out.(*os.File)
	return &bar{out: out, inPlace: isFile && term.IsTerminal(int(file.Fd()))}
}

func (b *bar) show(m step.Meter) {
	switch {
	case b.inPlace && m != b.shown:
		fmt.Fprint(b.out, "\r\x1b[K"+barLine(m))
	case !b.inPlace && (b.shown.Total == 0 || marks(m) != marks(b.shown)):
		fmt.Fprintln(b.out, barLine(m))
	}
	b.shown = m
}

func (b *bar) clear() {
	if b.inPlace && b.shown.Total > 0 {
		fmt.Fprint(b.out, "\r\x1b[K")
		b.shown = step.Meter{}
	}
}

func marks(m step.Meter) int { return min(max(barWidth*m.Done/max(m.Total, 1), 0), barWidth) }

// barLine is short enough for 80 columns, as a line that wraps cannot be redrawn.
func barLine(m step.Meter) string {
	drawn := fmt.Sprintf("[%-*s] %d/%d %s", barWidth, strings.Repeat("#", marks(m)), m.Done, m.Total, m.Unit)
	return fmt.Sprintf("%-12s %s", "", drawn)
}
