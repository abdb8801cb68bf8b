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
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/workflows"
)

// Temporal stops a history at 50 MiB, which JSON makes a few times larger.
const maxHistoryFile = 256 << 20

// verdict says whether one history replays.
type verdict struct {
	History string `json:"history"`
	Replays bool   `json:"replays"`
	Error   string `json:"error,omitempty"`
}

func (g *globals) verify(ctx context.Context, args []string, o replayOptions) error {
	replayer := worker.NewWorkflowReplayer()
	workflows.Activities{}.Register(replayer)
	verdicts, broken := []verdict{}, 0
	check := func(name string, recorded *history.History) {
		v := verdict{History: name, Replays: true}
		if err := replayer.ReplayWorkflowHistory(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), recorded); err != nil {
			v.Replays, v.Error = false, text.Line(err.Error(), 500)
			broken++
		}
		verdicts = append(verdicts, v)
	}
	for _, file := range o.files {
		recorded, err := readHistory(file)
		if err != nil {
			return misused(err)
		}
		check(file, recorded)
	}
	if len(o.files) == 0 {
		if err := g.eachHistory(ctx, args, o.limit, check); err != nil {
			return err
		}
	}
	err := o.output.print(g.stdout, map[string]any{"items": verdicts}, func() error {
		for _, v := range verdicts {
			if !v.Replays {
				fmt.Fprintf(g.stdout, "%s: %s\n", v.History, v.Error)
			}
		}
		_, err := fmt.Fprintf(g.stdout, "%d of %d histories replay with pawl %s\n", len(verdicts)-broken, len(verdicts), buildVersion())
		return err
	})
	if err == nil && broken > 0 {
		return fail(exitNo, "this binary could not carry on such runs: do not deploy it while any of them is open")
	}
	return err
}

// eachHistory visits the history of every open run that args select, and those of the latest closed ones.
func (g *globals) eachHistory(ctx context.Context, args []string, limit int, visit func(string, *history.History)) error {
	conditions, err := g.objectConditions(args)
	if err != nil {
		return err
	}
	temporal, err := g.connectTemporal(ctx)
	if err != nil {
		return err
	}
	defer temporal.Close()
	open, _, err := temporal.listRuns(ctx, append(slices.Clone(conditions), "ExecutionStatus = 'Running'"), 0)
	if err != nil {
		return err
	}
	closed, _, err := temporal.listRuns(ctx, append(slices.Clone(conditions), "ExecutionStatus != 'Running'"), limit)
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
			visit(r.WorkflowID+" "+r.RunID, recorded)
		}
	}
	return nil
}

// hasRun is false for a run that no worker has taken up yet, which any binary can carry on.
func hasRun(recorded *history.History) bool {
	return slices.ContainsFunc(recorded.GetEvents(), func(event *history.HistoryEvent) bool {
		return event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
	})
}

func (t temporalClient) history(ctx context.Context, r runSummary) (*history.History, error) {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	recorded := &history.History{}
	for events := t.GetWorkflowHistory(ctx, r.WorkflowID, r.RunID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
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
	content, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxHistoryFile), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if err != nil {
		return nil, err
	}
	recorded, err := client.HistoryFromJSON(bytes.NewReader(content), client.HistoryJSONOptions{})
	if err == nil && len(recorded.GetEvents()) == 0 {
		err = errors.New("it has no events")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a history (%s): save one with `temporal workflow show -w ID -o json`", path, text.Line(err.Error(), 200))
	}
	return recorded, nil
}
