package main

import (
	"fmt"
	"io"
	"time"

	"pawl.dev/pawl/internal/core/run"
)

// checklist prints each step when there is something new to say about it.
type checklist struct {
	out io.Writer
	bar *bar
	// printed holds the last thing said about each step of each run.
	printed map[string]string
	// followed holds the runs that were seen open.
	followed map[string]bool
	// announced is the time of the next pass that was last printed.
	announced time.Time
}

func newChecklist(out io.Writer) *checklist {
	return &checklist{out: out, bar: newBar(out), printed: map[string]string{}, followed: map[string]bool{}}
}

func (c *checklist) update(d description) {
	for _, r := range d.runs() {
		// A closed run of an unsettled object is from before the change that is being waited for.
		if !r.open() && !d.Settled && !c.followed[r.RunID] {
			continue
		}
		c.followed[r.RunID] = true
		for _, step := range r.Steps {
			c.updateStep(r.RunID+step.Summary, step)
		}
	}
	// A Tenant that only waits for its rollout has nothing to announce.
	if d.Run == nil || d.Replication != nil && d.Replication.open() && d.Replication.NextPass.IsZero() {
		return
	}
	if wait := time.Until(d.Run.NextPass); wait > 0 && !d.Run.NextPass.Equal(c.announced) {
		c.announced = d.Run.NextPass
		c.print(fmt.Sprintf("Pass %d ended with %s. The next is in %s, or as soon as something changes.\n", d.Run.Passes, d.Reason, took(wait.Seconds())))
	}
}

func (c *checklist) updateStep(key string, step describedStep) {
	news := string(step.State) + step.LastError
	if step.State == run.StepDone {
		news = string(step.State)
	}
	// A step that is under way is worth a line only once it is slow.
	quiet := step.State == run.StepRunning && (step.Seconds < 1 && step.Progress == nil || c.printed[key] != "")
	if !quiet && c.printed[key] != news {
		if len(c.printed) == 0 {
			c.print(stepsHeading)
		}
		c.printed[key] = news
		c.print(stepLines(step))
	}
	if step.Progress != nil {
		c.bar.show(*step.Progress)
	}
}

func (c *checklist) print(lines string) {
	c.bar.clear()
	fmt.Fprint(c.out, lines)
}
