package trigger

import (
	"log/slog"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
)

// watchPause follows `pawl pause`. During a pause the trigger reconciles nothing, and afterwards everything.
func (t *Trigger) watchPause() {
	t.Informers.Ensure(Watch{
		ID: brake.PauseName, Resource: kind.ConfigMaps.GroupVersionResource, Namespace: t.Settings.SystemNamespace,
		Name: brake.PauseName, Reduce: keepName,
		Changed: func(before, after metav1.Object, _ bool) {
			switch {
			case before == nil:
				slog.Warn("Pawl is paused")
			case after == nil:
				slog.Info("Pawl is resumed")
				t.resumes.Add(1)
				for ref := range t.states.Range {
					t.queue.Add(ref.(object.Ref))
				}
			}
		},
	})
}

// Paused reports whether `pawl pause` is in force.
func (t *Trigger) Paused() bool { return len(t.Informers.Get(brake.PauseName).All()) > 0 }
