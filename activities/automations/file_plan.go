package automations

import (
	"fmt"
	"strings"

	"pawl.dev/pawl/internal/core/plan"
)

// compareFile shows a file before and after a write. Unless Pawl wrote the present content, a line of it may hold
// someone's secret, so it is shown only if the new content has it too.
func (t *task) compareFile(made entry, present, content string) (before, after string) {
	if made.Digest != t.digest(present) {
		present = countForeignLines(present, content)
	}
	return plan.Texts(present, content)
}

// countForeignLines puts a count in the place of each run of lines that are not in the known text.
func countForeignLines(content, known string) string {
	isKnown := map[string]bool{}
	for line := range strings.Lines(known) {
		isKnown[strings.TrimSuffix(line, "\n")] = true
	}
	var shown strings.Builder
	var foreign int
	endRun := func() {
		if foreign == 1 {
			shown.WriteString("(1 line that Pawl did not write)\n")
		} else if foreign > 1 {
			fmt.Fprintf(&shown, "(%d lines that Pawl did not write)\n", foreign)
		}
		foreign = 0
	}
	for line := range strings.Lines(content) {
		if !isKnown[strings.TrimSuffix(line, "\n")] {
			foreign++
			continue
		}
		endRun()
		shown.WriteString(line)
	}
	endRun()
	return shown.String()
}
