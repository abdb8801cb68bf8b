package replication

import (
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/replication"
)

const namedHolds = 5

// errHeld ends the work on one copy. The pass reports all that are held as one problem.
var errHeld = errors.New("the deletion is held")

// checkDeletion returns errHeld for a copy whose deletion can destroy data, unless the user has asked for that.
func (v *visit) checkDeletion(key replication.Key, f *found) error {
	_, confirmed := v.confirmed[f.uid]
	if !object.HoldsData(key.Kind) || confirmed || v.owner.Delete && v.protection() == "" {
		return nil
	}
	v.tally.addHeld(f.uid, key.In(v.name))
	return errHeld
}

// protection returns what protects the owner, or "".
func (s *trip) protection() string {
	cause, _ := object.Protection(s.object, s.settings.ProtectByDefault)
	return cause
}

// hold asks about all copies that a rollout has held. It returns no error once the user has confirmed just these.
func (s *trip) hold(held map[types.UID]object.Ref) (step.Result, error) {
	var uids, names []string
	for _, uid := range slices.Sorted(maps.Keys(held)) {
		uids, names = append(uids, string(uid)), append(names, held[uid].String())
	}
	slices.Sort(names)
	why := "spec.deletionPolicy is not Delete"
	if s.owner.Delete {
		why = "it is protected by " + s.protection()
	}
	return step.Hold(s.object, s.in.Target.Ref, step.ReasonDeletionHeld, text.Hash(uids...),
		"deleting %s can destroy data, and is held because %s. To keep a copy, undo the change or annotate the copy "+
			"with pawl.dev/managed=false", text.Some(names, namedHolds), why)
}
