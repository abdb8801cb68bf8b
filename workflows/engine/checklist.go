package engine

import (
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

// begin marks a step as running. If an earlier pass got the step done, its attempts are counted anew.
func (p *passState) begin(summary string) *run.Step {
	line := p.line(summary)
	if line.State == run.StepDone {
		line.Attempts, line.LastError = 0, ""
	}
	line.State, line.Pass, line.Duration, line.Note, line.ActivityID = run.StepRunning, p.progress.Passes, 0, "", ""
	return line
}

// line returns a step's place in the checklist, which is valid until the caller next blocks.
func (p *passState) line(summary string) *run.Step {
	steps := &p.progress.Steps
	i := slices.IndexFunc(*steps, func(line run.Step) bool { return line.Summary == summary })
	if i < 0 {
		// A new step goes after the steps that this pass has begun, and so before the report.
		for i = len(*steps); i > 0 && (*steps)[i-1].Pass != p.progress.Passes; {
			i--
		}
		*steps = slices.Insert(*steps, i, run.Step{Summary: summary})
	}
	return &(*steps)[i]
}

// settleLines deals with the steps that this pass did not reach. After a hold they stay, to show where the run
// was stopped. Otherwise they go, unless they changed something earlier in the run.
func (p *passState) settleLines(held bool) {
	if held {
		for i, line := range p.progress.Steps {
			if line.Pass != p.progress.Passes && (line.State == run.StepWaiting || line.State == run.StepRetrying) {
				p.progress.Steps[i].State = run.StepInterrupted
			}
		}
		return
	}
	p.progress.Steps = slices.DeleteFunc(p.progress.Steps, func(line run.Step) bool {
		return line.Pass != p.progress.Passes && (len(line.Changes) == 0 || line.State != run.StepDone)
	})
}

func appendChange(changes []string, change step.Change) []string {
	if len(changes) == status.MaxChanges || slices.Contains(changes, change.String()) {
		return changes
	}
	return append(changes, change.String())
}

// show puts the checklist in the "User Metadata" tab of Temporal's UI. It is not stored in the history.
// `pawl describe` links to that tab, so the steps that block the run are repeated at the top.
func (p *passState) show(ctx workflow.Context) {
	// The UI reads Markdown. In a code block, a name or an error stays text.
	const indent = "    "
	var blocked, text strings.Builder
	for _, line := range p.progress.Steps {
		if cause := blockedBy(line); cause != "" {
			blocked.WriteString("**" + string(line.State) + "** " + codeSpan(line.Summary+": "+cause) + "\n\n")
		}
		text.WriteString(indent + string(line.State) + ": " + line.Summary + "\n")
		for _, detail := range line.Details() {
			text.WriteString(indent + indent + detail + "\n")
		}
	}
	workflow.SetCurrentDetails(ctx, blocked.String()+text.String())
}

// blockedBy returns what keeps a step from being done, or "". A step that is tried again keeps its last error.
func blockedBy(line run.Step) string {
	switch line.State {
	case run.StepWaiting:
		return line.Note
	case run.StepRunning, run.StepRetrying, run.StepFailed:
		return line.LastError
	default:
		return ""
	}
}

// codeSpan quotes text for Markdown. The UI wraps a code span, but cuts off the long lines of a code block.
func codeSpan(text string) string {
	fence := strings.Repeat("`", strings.Count(text, "`")+1)
	return fence + " " + strings.Join(strings.Fields(text), " ") + " " + fence
}
