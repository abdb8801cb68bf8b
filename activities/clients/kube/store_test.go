package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

func TestAnEntryWorksAroundOtherKeysAndGivesWayToItsOwn(t *testing.T) {
	_, c := newFakeServer()
	ctx, record := t.Context(), Record{Client: c, Step: owner}
	first, late, other := record.Entry("a"), record.Entry("a"), record.Entry("b")
	require.NoError(t, first.Save(ctx, 1))
	require.NoError(t, other.Save(ctx, 2))
	require.NoError(t, first.Save(ctx, 3))
	for range 2 {
		assert.True(t, step.HasReason(late.Save(ctx, 4), ReasonOverlapping), "not even a second try erases the entry")
	}
	require.NoError(t, other.Save(ctx, nil))
	entries, err := record.Entries(ctx)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a": "3"}, entries)
}

func TestReplaceWritesOnlyADifferenceOnTheVersionThatWasRead(t *testing.T) {
	server, c := newFakeServer()
	open := func() *Store[*corev1.Secret] {
		s := NewStore[*corev1.Secret](c, object.Ref{Kind: "Secret", Name: "s"}, owner.Target.Ref, "record")
		require.NoError(t, s.Load(t.Context()))
		return s
	}
	replace := func(s *Store[*corev1.Secret], value string) error {
		return s.Replace(t.Context(), func(next *corev1.Secret) error {
			next.Data = bytesOf(map[string]string{"key": value})
			return nil
		})
	}
	require.NoError(t, replace(open(), "a"))
	fresh, stale := open(), open()
	require.NoError(t, replace(fresh, "a"))
	assert.Equal(t, []string{"create"}, server.writes)
	require.NoError(t, replace(fresh, "b"))
	assert.True(t, step.WasRaced(replace(stale, "c")))
	assert.Equal(t, "b", open().Lookup("key"))
}

func TestAnUnvalidatedOverlayTakesWritesAndSendsNone(t *testing.T) {
	server, c := newFakeServer()
	record, overlay := Record{Client: c, Step: owner}, NewOverlay()
	require.NoError(t, record.Entry("a").Save(t.Context(), 1))
	overlay.Unvalidated = true
	dry := WithOverlay(t.Context(), overlay)
	require.NoError(t, record.Reset(dry, "a", 0))
	planned, err := record.Entries(dry)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a": "0"}, planned)
	assert.Equal(t, []string{"create"}, server.writes)
}
