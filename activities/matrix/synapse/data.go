package synapse

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/matrix"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// annotateDatabase notes on the volume which database holds the data, once Synapse has started with that database.
// With "", it notes that there is no data.
func (s server) annotateDatabase(ctx context.Context, database string) (step.Result, error) {
	volume, err := s.volume(ctx)
	if volume == nil || object.Deleting(volume) || volume.Annotations[v1alpha1.AnnotationDatabase] == database {
		return step.Result{}, err
	}
	marked := &corev1.PersistentVolumeClaim{ObjectMeta: s.names.Meta("")}
	marked.Annotations = map[string]string{v1alpha1.AnnotationDatabase: database}
	return step.Sequence(
		func() (step.Result, error) { return s.workload.Kept.Apply(ctx, marked) },
		func() (step.Result, error) { return s.syncDataMarker(ctx) },
	)
}

// syncDataMarker tells the pod whether to expect data. The volume knows, because it outlives the object and its
// record, and is in a backup.
func (s server) syncDataMarker(ctx context.Context) (step.Result, error) {
	volume, err := s.volume(ctx)
	switch {
	case err != nil:
		return step.Result{}, err
	case volume != nil && volume.Annotations[v1alpha1.AnnotationDatabase] != "":
		return s.workload.Owned.Apply(ctx, synapse.DataMarker(s.names))
	}
	return s.workload.Owned.Remove(ctx, synapse.DataMarker(s.names))
}

// holdEmptyDatabase stalls until the data is back, which the pod finds out at its next start, or a person gives it up.
func (s server) holdEmptyDatabase(
	ctx context.Context, rollout *recordedRollout, pod matrix.Rollout,
) (step.Result, error) {
	marker, err := s.workload.Owned.Live(ctx, synapse.DataMarker(s.names))
	if err != nil {
		return step.Result{}, err
	}
	rollout.WaitingSince = time.Time{} // The revision is not to blame, so its time to start does not run.
	return step.Sequence(
		func() (step.Result, error) { return s.save(ctx, rollout) },
		func() (step.Result, error) {
			result := step.Result{Watched: pod.Watched}
			if rollout.Batch != nil {
				result.Waiting = batchWait(rollout.Batch, time.Now()) // The changes may lead to the data.
			}
			return result, nil
		},
		func() (step.Result, error) {
			if marker == nil {
				return step.Result{}, nil
			}
			// The marker goes below, so a confirmation covers no later loss.
			id := text.Hash("emptyDatabase", string(marker.GetUID()))
			return step.Hold(s.Synapse, s.in.Target.Ref, "DataLost", id,
				"the database %s is empty, although this server has run before. Restore the data, and Synapse starts "+
					"by itself. If you go ahead instead, it has no accounts or messages",
				rollout.Running().Base.Database)
		},
		func() (step.Result, error) { return s.annotateDatabase(ctx, "") },
		func() (step.Result, error) {
			message := pod.Subject + " " + pod.State + ", and may use an empty database at its next start"
			return step.Result{Waiting: &step.Wait{Reason: "WaitingForPod", Message: message}}, nil
		},
	)
}
