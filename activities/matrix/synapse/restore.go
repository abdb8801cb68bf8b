package synapse

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/bridge"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// entryDeletedBridges is the key of the record that lists the bridges which the teardown has deleted.
const entryDeletedBridges = "deletedBridges"

type deletedBridge struct {
	object.Ref
	UID types.UID `json:"uid"`
	// NamespaceUID keeps the bridge out of a recreated namespace, which may be another team's.
	NamespaceUID types.UID `json:"namespaceUID"`
}

// recordDeleted records the bridges that are about to be deleted, except those that a person has deleted already.
func (s server) recordDeleted(ctx context.Context, bridges []v1alpha1.Appservice) error {
	bridges = slices.DeleteFunc(slices.Clone(bridges), func(b v1alpha1.Appservice) bool { return object.Deleting(b) })
	if len(bridges) == 0 {
		return nil
	}
	var deleted []deletedBridge
	ledger := s.record.Entry(entryDeletedBridges)
	if err := ledger.Load(ctx, &deleted); err != nil {
		return err
	}
	namespace, err := s.data.Namespace(ctx)
	if err != nil {
		return err
	}
	for _, obj := range bridges {
		next := deletedBridge{Ref: bridge.Of(obj).Ref, UID: obj.GetUID(), NamespaceUID: namespace.UID}
		deleted = append(slices.DeleteFunc(deleted, func(d deletedBridge) bool { return d.Ref == next.Ref }), next)
	}
	return ledger.Save(ctx, deleted)
}

// RestoreSynapseBridges recreates, once each, the bridges that were deleted with an earlier Synapse of this name.
func (a *Activities) RestoreSynapseBridges(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (total step.Result, _ error) {
		var deleted, left []deletedBridge
		ledger := s.record.Entry(entryDeletedBridges)
		if err := ledger.Load(ctx, &deleted); err != nil {
			return total, err
		}
		for _, d := range deleted {
			live, err := s.Kube.GetObject(ctx, d.Ref)
			if err != nil {
				return total, err
			}
			if live == nil {
				result, err := s.restore(ctx, d)
				total.Add(result)
				if err != nil {
					return total, err
				}
			} else if live.GetUID() == d.UID && object.TearingDown(live, s.Settings.ProtectByDefault) {
				// The bridge needs this Synapse to finish its teardown, whose end starts another pass.
				// A bridge on hold is left out, as its own status offers `pawl restore`.
				left = append(left, d)
			}
		}
		if len(left) == len(deleted) {
			return total, nil
		}
		return total, ledger.Save(ctx, left)
	})
}

func (s server) restore(ctx context.Context, d deletedBridge) (result step.Result, _ error) {
	namespace, err := s.data.Namespace(ctx)
	if err != nil || namespace.UID != d.NamespaceUID {
		return result, err
	}
	entry, err := s.record.Archives().Find(ctx, d.Ref, "")
	if err != nil || entry == nil || entry.UID != d.UID || entry.Manifest == nil {
		return result, err // It was deleted for good, or has been back and was deleted again.
	}
	if created, err := s.Kube.CreateObject(ctx, entry.Manifest); !created {
		return result, err
	}
	return step.Changed(step.Create, d.String(), "from its archive"), nil
}

// awaitsRestore reports whether a registered bridge is missing with no teardown. `pawl restore` replaces a bridge in
// that way, which should cost no restart.
func (s server) awaitsRestore(ctx context.Context, good *synapse.Revision, offers []synapse.Offer) (bool, error) {
	if good == nil {
		return false, nil
	}
	for key := range good.Bridges {
		if slices.ContainsFunc(offers, func(offer synapse.Offer) bool { return offer.Bridge == key }) {
			continue
		}
		kind, name, _ := strings.Cut(string(key), "/")
		ref := object.Ref{Kind: kind, Namespace: s.Namespace, Name: name}
		live, err := s.Kube.GetObject(ctx, ref)
		if err != nil {
			return false, err
		}
		if live != nil && !object.Released(live) {
			continue
		}
		if awaits, err := s.record.Archives().AwaitsTeardown(ctx, ref); awaits || err != nil {
			return awaits, err
		}
	}
	return false, nil
}
