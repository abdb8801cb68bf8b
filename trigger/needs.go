package trigger

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/status"
)

// needOf compares an object with what its status answers.
func (t *Trigger) needOf(ctx context.Context, ref object.Ref, obj v1alpha1.Object, inputs fingerprint, i interests, now time.Time) (need, error) {
	reported := ref.StatusOf(obj)
	if reason := inputs.change(reported.Fingerprint); reason != "" {
		if reported.Fingerprint == "" && !object.Deleting(obj) {
			reason = "it is new"
		}
		return need{reason: reason, cause: inputs.String(), batched: reason == reasonRuns || reason == reasonMembers}, nil
	}
	if lost, err := t.lostSafeguard(ctx, ref, obj); lost != (need{}) || err != nil {
		return lost, err
	}
	overdue := i.allDeadlines().passed(now)
	for _, watched := range slices.Concat(reported.Watched, i.watched) {
		if drift, err := t.driftOf(ctx, watched); drift != (need{}) || err != nil {
			// Either may last while the object is stalled, and must not hide the other.
			drift.cause += overdue.cause
			return drift, err
		}
	}
	if overdue != (need{}) {
		return overdue, nil
	}
	if status.Unfinished(*reported) {
		return need{reason: "it is unfinished, and no run was open"}, nil
	}
	return need{}, nil
}

// driftOf returns a need if something that Pawl made is not as the last pass saw it.
// That is also how a run that waits for it learns that it is ready.
func (t *Trigger) driftOf(ctx context.Context, watched v1alpha1.WatchedObject) (need, error) {
	if watched.Version != "" {
		return t.changeOfRead(ctx, watched)
	}
	ref := object.WatchedRef(watched)
	made := madeKinds[ref.Kind]
	if t.caches.made[ref.Kind] == nil || t.caches.watched(ref) == watched {
		return need{}, nil
	}
	// The cache of this kind may just be behind that of the status.
	live, err := t.caches.dynamic.Resource(made.resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	drift := need{cause: ref.ID() + watched.Digest, drift: !made.comesAndGoes}
	if apierrors.IsNotFound(err) && watched.Digest != "" {
		drift.reason = ref.String() + " was deleted"
		return drift, nil
	}
	if err != nil {
		return need{}, client.IgnoreNotFound(err)
	}
	switch now := object.Watch(live); {
	case now.Digest != watched.Digest || live.GetLabels()[v1alpha1.LabelManaged] != object.ManagedAsObject:
		drift.reason = ref.String() + " changed"
		return drift, nil
	case now.State != watched.State:
		return need{reason: ref.String() + " " + now.State, cause: ref.ID() + watched.State + now.State}, nil
	}
	return need{}, nil
}
