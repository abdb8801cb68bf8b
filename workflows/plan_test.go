package workflows

import (
	"log/slog"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

// targets is a visitor for whom every step gets done.
type targets []step.Target

func (*targets) Skip(string, string) {}

func (seen *targets) Do(_ string, _, input, _ any) (step.Result, bool) {
	*seen = append(*seen, reflect.ValueOf(input).FieldByName("Target").Interface().(step.Target))
	return step.Result{Status: map[string]any{"walked": true}}, true
}

func TestEveryKindCanBeWalkedOutsideTemporal(t *testing.T) {
	for _, kind := range append([]object.Kind{object.TenantReplication}, object.Kinds...) {
		for _, teardown := range []bool{false, true} {
			var seen targets
			target := step.Target{Ref: kind.Ref("n", "a"), UID: "u", Generation: 2}
			sum, done, err := Walk(target, teardown, &seen)
			require.NoError(t, err, kind.Name)
			assert.True(t, done, kind.Name)
			assert.Contains(t, sum.Status, "walked", kind.Name)
			for _, given := range seen {
				assert.Equal(t, target, given)
			}
		}
	}
}

func TestRecordedPlansReplay(t *testing.T) {
	replayer := worker.NewWorkflowReplayer()
	Register(replayer)
	files, err := filepath.Glob("testdata/histories/*/plan-*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		assert.NoError(t, replayer.ReplayWorkflowHistoryFromJSONFile(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), file), file)
	}
}
