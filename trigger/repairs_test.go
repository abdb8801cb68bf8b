package trigger

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
)

func TestRepairThatEveryResyncMakesStallsItsObject(t *testing.T) {
	const period = 3 * time.Hour
	for name, c := range map[string]struct {
		// resyncs are those that repair, by their numbers. last edits the report of the last.
		resyncs  []int
		last     func(*status.Report)
		reported bool
	}{
		"three in a row":             {resyncs: []int{1, 2, 3}, reported: true},
		"three after a gap":          {resyncs: []int{1, 5, 6, 7}, reported: true},
		"two in a row":               {resyncs: []int{1, 2}},
		"now and then":               {resyncs: []int{1, 2, 4}},
		"another change":             {resyncs: []int{1, 2, 3}, last: func(r *status.Report) { r.Changes = r.Changes[:1] }},
		"new outside input":          {resyncs: []int{1, 2, 3}, last: func(r *status.Report) { r.NewInput = true }},
		"a replay":                   {resyncs: []int{1, 2, 3, 4}, last: func(r *status.Report) { r.Wake.Fingerprint = "b" }},
		"a replay that is silent":    {resyncs: []int{1, 2, 3, 4}, last: func(r *status.Report) { r.Wake.Fingerprint, r.Changes = "b", nil }},
		"by the run that reports it": {resyncs: []int{1, 2, 3, 3}, reported: true, last: func(r *status.Report) { r.Wake.Reason = run.RepairRepeats }},
	} {
		repo := &v1alpha1.GitRepo{}
		r := &Request{Ref: object.GitRepo.Ref("a", "b"), Object: repo}
		for i, number := range c.resyncs {
			report := status.Report{
				RunID: fmt.Sprint(i), Changes: []string{"updated file a", "created key b"},
				Outcome: run.Outcome{State: run.Ready}, Wake: run.Wake{Reason: run.Resync, Fingerprint: "a"},
			}
			if c.last != nil && i == len(c.resyncs)-1 {
				c.last(&report)
			}
			r.Now, r.fingerprint = start.Add(time.Duration(number)*period), fingerprint{{Hash: report.Wake.Fingerprint}}
			repo.Status.RunStatus = status.Apply(repo.Status.RunStatus, report, r.Now)
		}
		r.Now = r.Now.Add(period)
		outcome := r.fightAtResyncs(period).outcome()
		if assert.Equal(t, c.reported, outcome.State == run.Stalled, name) && c.reported {
			assert.Contains(t, outcome.Message, "the same repair: created key b, updated file a.", name)
		}
		r.Now = r.Now.Add(period)
		assert.Zero(t, r.fightAtResyncs(period), "%s: a resync has needed no repair", name)
	}
}
