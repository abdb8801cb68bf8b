package workflows

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/kinds"
)

// summaries is a visitor for whom every step gets done.
type summaries []string

func (*summaries) Skip(string, string) {}

func (seen *summaries) Do(summary string, _ func(context.Context) (step.Result, error)) (step.Result, bool) {
	*seen = append(*seen, summary)
	return step.Changed(step.Create, summary, ""), true
}

func TestEveryKindCanBeWalkedOutsideTemporal(t *testing.T) {
	for _, k := range kinds.All {
		if k.Inputs == nil {
			continue
		}
		for _, teardown := range []bool{false, true} {
			var seen summaries
			sum, done := Activities{}.Walk(step.Target{Ref: k.Ref("n", "a")}, teardown, &seen)
			assert.True(t, done, k.Name)
			assert.NotEmpty(t, seen, k.Name)
			assert.Len(t, sum.Changes, len(seen), k.Name)
		}
	}
}

func TestRecordedPlansReplay(t *testing.T) {
	replayer := worker.NewWorkflowReplayer()
	Activities{}.Register(replayer)
	files, err := filepath.Glob("testdata/histories/*/plan-*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		assert.NoError(t,
			replayer.ReplayWorkflowHistoryFromJSONFile(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), file),
			file)
	}
}
