package kube

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

var (
	shared = object.Ref{Kind: "ConfigMap", Name: "shared"}
	inPass = step.Input{Target: step.Target{Ref: owner.Target.Ref, UID: "uid", New: true}}
)

// newStep begins a local step that may use nothing from before.
func newStep(t *testing.T) context.Context {
	time.Sleep(time.Millisecond) // The clock is simulated.
	return (&Session{Since: time.Now(), Local: true}).Begin(t.Context())
}

func TestRecallAsksAgainUnlessTheAnswerIsRecentEnough(t *testing.T) {
	for name, tc := range map[string]struct {
		then  func(context.Context, *testing.T, *Client) context.Context
		reads int
	}{
		"in the same session": {func(ctx context.Context, _ *testing.T, _ *Client) context.Context { return ctx }, 1},
		"in a later session":  {func(_ context.Context, t *testing.T, _ *Client) context.Context { return newStep(t) }, 2},
		"without a session":   {func(_ context.Context, t *testing.T, _ *Client) context.Context { return t.Context() }, 2},
		"in a dry run": {func(ctx context.Context, _ *testing.T, _ *Client) context.Context {
			return WithOverlay(ctx, NewOverlay())
		}, 2},
		"once it is stale": {func(ctx context.Context, _ *testing.T, _ *Client) context.Context {
			time.Sleep(maxStaleness)
			return ctx
		}, 2},
		"after a write": {func(ctx context.Context, t *testing.T, c *Client) context.Context {
			require.NoError(t, c.Create(ctx, shared, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "shared"}}))
			return ctx
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, c := newFakeServer()
				ctx := newStep(t)
				missing, err := ReadRecent(ctx, c, shared, &corev1.ConfigMap{})
				require.NoError(t, err)
				require.Nil(t, missing)
				_, err = ReadRecent(tc.then(ctx, t, c), c, shared, &corev1.ConfigMap{})
				require.NoError(t, err)
				assert.Equal(t, tc.reads, server.reads)

				time.Sleep(keptFor)
				synctest.Wait()
				assert.Empty(t, c.recent.entries, "nothing stays in memory")
			})
		})
	}
}

func TestAReadThatAWriteOvertakesIsNotRecalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := newFakeServer()
		ctx := newStep(t)
		_, err := Recall(ctx, c, shared, func() (*corev1.ConfigMap, error) {
			return nil, c.Create(ctx, shared, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "shared"}})
		})
		require.NoError(t, err)
		found, err := ReadRecent(ctx, c, shared, &corev1.ConfigMap{})
		require.NoError(t, err)
		assert.NotNil(t, found)
	})
}

func TestStepsThatSaveTogetherShareAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := newFakeServer()
		ctx, record := newStep(t), Record{Client: c, Step: inPass}
		lingering := make(chan error)
		linger := func(key string, value int) {
			go func() { lingering <- record.LingeringEntry(key, time.Second).Save(ctx, value) }()
			synctest.Wait()
		}
		linger("a", 1)
		require.Empty(t, server.writes)
		require.NoError(t, record.Entry("d").Save(ctx, 5))
		require.NoError(t, <-lingering)

		linger("b", 3)
		require.NoError(t, record.Entry("b").Save(ctx, 2))
		assert.True(t, step.HasReason(<-lingering, ReasonOverlapping), "a change of the same key gives way")

		began := time.Now()
		linger("e", 6)
		require.NoError(t, record.LingeringEntry("f", time.Second).Save(ctx, 7))
		require.NoError(t, <-lingering)
		assert.Equal(t, began, time.Now(), "two that linger do not wait")
		require.NoError(
			t,
			record.LingeringEntry("c", time.Second).Save(ctx, 4),
			"with no other write, it makes its own",
		)

		entries, err := record.Entries(ctx)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"a": "1", "b": "2", "c": "4", "d": "5", "e": "6", "f": "7"}, entries)
		assert.Equal(t, []string{"create", "update", "update", "update"}, server.writes)
		assert.Zero(t, server.reads)
	})
}

func TestASaveWorksAroundAnotherWorkersWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := newFakeServer()
		ctx, record := newStep(t), Record{Client: c, Step: inPass}
		elsewhere := Record{Client: newClient(overlayClient{server}, nil), Step: inPass}
		require.NoError(t, record.Entry("a").Save(ctx, 1))
		require.NoError(t, elsewhere.Entry("b").Save(ctx, 2))
		require.NoError(t, record.Entry("c").Save(ctx, 3))
		entries, err := elsewhere.Entries(newStep(t))
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"a": "1", "b": "2", "c": "3"}, entries)
	})
}

func TestARecordThatWasPresumedMissingRestartsThePass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := newFakeServer()
		record := Record{Client: c, Step: inPass}
		require.NoError(t, record.Entry("old").Save(t.Context(), 1))
		ctx := newStep(t)
		require.NoError(t, record.Start(ctx, &archive.Entry{Ref: inPass.Target.Ref, UID: "uid"}))
		assert.Equal(t, step.Superseded(), record.Entry("new").Save(ctx, 2))
		entries, err := record.Entries(ctx)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"old": "1"}, entries)
	})
}

func TestSyncBackupCopiesWhatANewObjectsLocalStepsSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := newFakeServer()
		ctx, record := newStep(t), Record{Client: c, Step: inPass}
		require.NoError(t, record.Start(ctx, &archive.Entry{Ref: inPass.Target.Ref, UID: "uid"}))
		require.NoError(t, record.Entry("a").Save(ctx, 1))
		// As on another worker, after a crash.
		require.NoError(t, record.SyncBackup(t.Context()))
		backup, err := record.Archives().Backup(ctx, inPass.Target.Ref)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"a": "1"}, backup.Record.Entries)
	})
}
