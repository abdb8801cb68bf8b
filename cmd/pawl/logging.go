package main

import (
	"cmp"
	"context"
	"io"
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"pawl.dev/pawl/worker"
)

type logging struct {
	level, format choiceFlag
}

func (l *logging) addFlags(cmd *cobra.Command) {
	l.level.value, l.format.value = "info", "text"
	addChoiceFlag(cmd, &l.level, "log-level", "", "Lowest level to log", "debug", "info", "warn", "error")
	addChoiceFlag(cmd, &l.format, "log-format", "", "Format of the log", "text", "json")
}

// start sends Pawl's log to out, and returns the logger for libraries.
func (l *logging) start(out io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(l.level.value)) // The flag takes only slog's own names.
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: renameTemporalKeys}
	var handler slog.Handler = slog.NewTextHandler(out, options)
	if l.format.value == "json" {
		handler = slog.NewJSONHandler(out, options)
	}
	slog.SetDefault(slog.New(worker.LogHandler{Handler: handler}))
	klog.SetLogger(logr.FromSlogHandler(libraryHandler{Handler: handler}))
	controllerlog.SetLogger(logr.FromSlogHandler(libraryHandler{Handler: handler}))
	return slog.New(libraryHandler{Handler: handler, verbose: level == slog.LevelDebug})
}

// temporalKeys maps the log keys of Temporal's SDK to Pawl's, so that one search finds all lines of a run.
var temporalKeys = map[string]string{"WorkflowID": "object", "RunID": "run", "ActivityType": "step"}

func renameTemporalKeys(_ []string, attr slog.Attr) slog.Attr {
	attr.Key = cmp.Or(temporalKeys[attr.Key], attr.Key)
	return attr
}

// libraryHandler passes on a library's warnings and errors. Kubernetes' libraries are never verbose,
// because at their highest levels they log the bodies of requests.
type libraryHandler struct {
	slog.Handler
	verbose bool
}

func (h libraryHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return (h.verbose || level >= slog.LevelWarn) && h.Handler.Enabled(ctx, level)
}

func (h libraryHandler) Handle(ctx context.Context, record slog.Record) error {
	// The activity boundary has logged this error already, with the object and the reason.
	if record.Message == "Activity error." || !h.Enabled(ctx, record.Level) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h libraryHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return libraryHandler{Handler: h.Handler.WithAttrs(attrs), verbose: h.verbose}
}

func (h libraryHandler) WithGroup(name string) slog.Handler {
	return libraryHandler{Handler: h.Handler.WithGroup(name), verbose: h.verbose}
}
