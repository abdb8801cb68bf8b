package synapse

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/bridge"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// compareRevisions makes a plan show a new revision's files as a diff from the last good revision's.
func (s server) compareRevisions(ctx context.Context, changes []step.Change, good, next *synapse.Revision) error {
	if good == nil || good.Hash() == next.Hash() {
		return nil
	}
	for _, kind := range []string{"ConfigMap", "Secret"} {
		var versions [2]unstructured.Unstructured
		var ref object.Ref
		for i, revision := range []*synapse.Revision{good, next} {
			ref = object.Ref{Kind: kind, Namespace: s.Namespace, Name: revision.Meta(s.names).Name}
			versions[i].SetAPIVersion("v1")
			versions[i].SetKind(kind)
			if found, err := s.Kube.Get(ctx, ref, &versions[i]); !found {
				return err
			}
			versions[i].SetAnnotations(nil)
		}
		for i, change := range changes {
			if change.What == ref.String() {
				// The ConfigMap of the revision that runs may hold any setting of a user's file.
				changes[i].Before, changes[i].After = plan.Inputs(versions[0].Object, versions[1].Object)
			}
		}
	}
	return nil
}

// markUnknownName marks a revision's name as a placeholder if it is a hash of keys that are yet to be generated.
func (s server) markUnknownName(ctx context.Context, next *synapse.Revision) error {
	bridges, err := s.bridges(ctx)
	keys := []string{s.names.KeysSecret().Name}
	for _, obj := range bridges {
		if !object.Deleting(obj) {
			keys = append(keys, bridge.Of(obj).Names.KeysSecret().Name)
		}
	}
	for _, name := range keys {
		if kube.OverlayIn(ctx).Touches("", object.Ref{Kind: "Secret", Namespace: s.Namespace, Name: name}) {
			plan.MarkPlaceholder(ctx, next.Hash())
		}
	}
	return err
}
