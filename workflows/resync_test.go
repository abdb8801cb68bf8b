package workflows

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// resync runs a batch of Clusters over an hour. It returns the result, and when each activity began.
func (s *script) resync(size int, check func(first string) (map[string]string, *step.Failure)) (
	result run.BatchResult, began []time.Duration,
) {
	s.RegisterActivityWithOptions(func(_ context.Context, objects []run.BatchObject) (step.Result, error) {
		began = append(began, s.Now().Sub(s.started))
		runs, failure := check(objects[0].Name)
		if failure != nil {
			return step.Result{}, failure.Encode()
		}
		return step.Result{Output: runs}, nil
	}, activity.RegisterOptions{Name: "CheckObjects"})
	batch := run.Batch{Delay: time.Minute, Spread: time.Hour}
	for i := range size {
		batch.Objects = append(batch.Objects, run.BatchObject{Ref: object.Cluster.Ref("", fmt.Sprint(i))})
	}
	s.ExecuteWorkflow(run.ResyncWorkflow, batch)
	require.NoError(s.t, s.GetWorkflowResult(&result))
	return result, began
}

func TestBatchSpreadsItsChecksAndStartsOnlyTheRunsThatAreNeeded(t *testing.T) {
	s := newScript(t)
	result, began := s.resync(75, func(first string) (map[string]string, *step.Failure) {
		if first == "0" {
			return map[string]string{"cluster/7": "it has drifted"}, nil
		}
		return nil, nil
	})
	assert.Equal(t, run.BatchResult{Checked: 75, Runs: map[string]string{"cluster/7": "it has drifted"}}, result)
	require.Len(t, began, 3)
	for i, at := range began {
		assert.InDelta(t, time.Minute+time.Duration(i)*20*time.Minute, at, float64(time.Minute)/2)
	}
	require.Len(t, s.passes, 1)
	assert.Equal(t, run.Resync, s.reports[len(s.reports)-1].Wake.Reason)
}

func TestObjectsThatCannotBeCheckedGetRuns(t *testing.T) {
	result, _ := newScript(t).resync(2, func(string) (map[string]string, *step.Failure) {
		return nil, step.Transient("StepTimedOut", "its worker stopped")
	})
	const why = "it could not be checked: StepTimedOut"
	assert.Equal(t, map[string]string{"cluster/0": why, "cluster/1": why}, result.Runs)
}

func TestBatchWaitsOutAPause(t *testing.T) {
	s := newScript(t)
	result, began := s.resync(2, func(string) (map[string]string, *step.Failure) {
		if s.Now().Sub(s.started) > 24*time.Hour {
			return nil, nil
		}
		paused := step.Transient(brake.ReasonPaused, "Pawl is paused")
		paused.RetryAfter = time.Minute
		return nil, paused
	})
	assert.Equal(t, run.BatchResult{Checked: 2}, result)
	assert.Less(t, len(began), 300, "it soon asks only every 5 minutes")
}

func TestRecordedBatchesReplay(t *testing.T) {
	replayer := worker.NewWorkflowReplayer()
	Activities{}.Register(replayer)
	files, err := filepath.Glob("testdata/histories/*/resync-*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	logger := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	for _, file := range files {
		assert.NoError(t, replayer.ReplayWorkflowHistoryFromJSONFile(logger, file), file)
	}
}
