package worker

import (
	"context"
	"log/slog"

	"go.temporal.io/sdk/activity"
)

// LogHandler adds the object, the run and the step to whatever is logged with the context of a step.
type LogHandler struct{ slog.Handler }

// Handle implements slog.Handler.
func (h LogHandler) Handle(ctx context.Context, record slog.Record) error {
	if activity.IsActivity(ctx) {
		info := activity.GetInfo(ctx)
		run := info.WorkflowExecution
		record = record.Clone()
		record.Add("object", run.ID, "run", run.RunID, "step", info.ActivityType.Name)
	}
	return h.Handler.Handle(ctx, record)
}

// WithAttrs implements slog.Handler.
func (h LogHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return LogHandler{h.Handler.WithAttrs(attrs)}
}

// WithGroup implements slog.Handler.
func (h LogHandler) WithGroup(name string) slog.Handler { return LogHandler{h.Handler.WithGroup(name)} }
