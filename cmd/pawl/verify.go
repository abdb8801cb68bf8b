package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/workflows"
)

// Temporal stops a history at 50 MiB, which JSON makes a few times larger.
const maxHistoryFile = 256 << 20

// replayResult says whether one history replays.
type replayResult struct {
	History string `json:"history"`
	Replays bool   `json:"replays"`
	Error   string `json:"error,omitempty"`
}

func (g *globals) verify(ctx context.Context, args []string, o replayOptions) error {
	replayer := worker.NewWorkflowReplayer()
	workflows.Activities{}.Register(replayer)
	logger := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	results, broken := []replayResult{}, 0
	var plain strings.Builder
	check := func(name string, recorded *history.History) {
		result := replayResult{History: name, Replays: true}
		if err := replayer.ReplayWorkflowHistory(logger, recorded); err != nil {
			result.Replays, result.Error = false, text.Line(err.Error(), 500)
			fmt.Fprintf(&plain, "%s: %s\n", name, result.Error)
			broken++
		}
		results = append(results, result)
	}
	for _, file := range o.files {
		recorded, err := readHistory(file)
		if err != nil {
			return usageError(err)
		}
		check(file, recorded)
	}
	if len(o.files) == 0 {
		if err := g.eachHistory(ctx, args, o.limit, check); err != nil {
			return err
		}
	}
	fmt.Fprintf(&plain, "%d of %d histories replay with pawl %s\n", len(results)-broken, len(results), buildVersion())
	if err := o.output.print(g.stdout, map[string]any{"items": results}, plain.String()); err != nil || broken == 0 {
		return err
	}
	return fail(exitNo, "this binary could not carry on such runs: do not deploy it while any of them is open")
}

// eachHistory calls f with the history of every open run that args select, and of the latest closed runs.
func (g *globals) eachHistory(ctx context.Context, args []string, limit int, f func(string, *history.History)) error {
	conditions, err := g.objectConditions(args)
	if err != nil {
		return err
	}
	if len(args) == 0 { // The batches of a resync are no runs, but can be open during an upgrade too.
		conditions = []string{"(" + conditions[0] + " OR " + equals("WorkflowType", run.ResyncWorkflow) + ")"}
	}
	temporal, err := g.connectTemporal(ctx)
	if err != nil {
		return err
	}
	defer temporal.Close()
	with := func(condition string) []string { return append(slices.Clone(conditions), condition) }
	open, _, err := temporal.listRuns(ctx, nil, with("ExecutionStatus = 'Running'"), 0)
	if err != nil {
		return err
	}
	closed, _, err := temporal.listRuns(ctx, nil, with("ExecutionStatus != 'Running'"), limit)
	if err != nil {
		return err
	}
	if len(args) > 0 && len(open)+len(closed) == 0 {
		return fail(exitNotFound, "Temporal remembers no run of %s", strings.Join(args, "/"))
	}
	for _, r := range append(open, closed...) {
		recorded, err := temporal.history(ctx, r)
		if err != nil {
			return err
		}
		if hasRun(recorded) {
			f(r.WorkflowID+" "+r.RunID, recorded)
		}
	}
	return nil
}

// hasRun is false until a worker has taken the run up. Until then, any binary can continue it.
func hasRun(recorded *history.History) bool {
	return slices.ContainsFunc(recorded.GetEvents(), func(event *history.HistoryEvent) bool {
		return event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
	})
}

func (t temporalClient) history(ctx context.Context, r runSummary) (*history.History, error) {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	recorded := &history.History{}
	events := t.GetWorkflowHistory(ctx, r.WorkflowID, r.RunID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		if err != nil {
			return nil, t.explain(err)
		}
		recorded.Events = append(recorded.Events, event)
	}
	return recorded, nil
}

// readHistory also takes a file with a byte-order mark, or in UTF-16, as PowerShell's redirection writes it.
func readHistory(path string) (*history.History, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxHistoryFile {
		return nil, fmt.Errorf("%s is over the limit of %d MiB for a history", path, maxHistoryFile>>20)
	}
	content, err := io.ReadAll(text.NewReader(io.LimitReader(file, maxHistoryFile)))
	if err != nil {
		return nil, err
	}
	recorded, err := client.HistoryFromJSON(bytes.NewReader(content), client.HistoryJSONOptions{})
	if err == nil && len(recorded.GetEvents()) == 0 {
		err = errors.New("it has no events")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a history (%s): save one with `temporal workflow show -w ID -o json`",
			path, text.Line(err.Error(), 200))
	}
	return recorded, nil
}
