package workflows

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"pawl.dev/pawl/internal/core/object"
)

func TestRecordedHistoriesReplay(t *testing.T) {
	replayer := worker.NewWorkflowReplayer()
	Activities{}.Register(replayer)
	for _, kind := range append([]object.Kind{object.TenantReplication, object.Namespace, object.Resolution}, object.Kinds...) {
		files, err := filepath.Glob("testdata/histories/*/" + strings.ToLower(kind.Name) + "-*.json")
		require.NoError(t, err)
		require.NotEmpty(t, files, "record histories of the %s workflow with `make histories`", kind.Name)
		for _, file := range files {
			assert.NoError(t,
				replayer.ReplayWorkflowHistoryFromJSONFile(log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
					file),
				file)
		}
	}
}
