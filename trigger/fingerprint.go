package trigger

import (
	"fmt"
	"slices"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

// fingerprint sums up an object's inputs. Each input has a part of its own, so a comparison with the stored
// fingerprint also tells what has changed, even after a restart.
type fingerprint []kind.Part

// ownParts is how many parts come before those of the kind's inputs.
const ownParts = 5

func fingerprintOf(obj v1alpha1.Object, ref object.Ref, inputs kind.Inputs, s settings.Settings) fingerprint {
	specReason := fmt.Sprintf("the spec changed (generation %d)", obj.GetGeneration())
	if object.Deleting(obj) {
		specReason = "it is being deleted"
	}
	hold, _ := object.HoldOn(obj, ref, s.ProtectByDefault)
	holdReason := "it is no longer held back"
	switch hold {
	case object.Cancelled:
		holdReason = "it was cancelled"
	case object.Protected, object.Suspended, object.TeardownHeld:
		holdReason = "it is held back"
	}
	var own kind.Inputs
	own.Add(specReason, string(obj.GetUID()), fmt.Sprint(obj.GetGeneration()))
	own.Add("a rotation was requested", object.RotationRequest(obj))
	own.Add("a replay was requested", object.ReplayRequest(obj))
	own.Add(holdReason, string(hold))
	own.Add("Pawl's settings changed", append([]string{s.SystemNamespace}, inputs.Settings...)...)
	return append(own.Parts, inputs.Parts...)
}

func (f fingerprint) String() string {
	hashes := make([]string, len(f))
	for i, part := range f {
		hashes[i] = part.Hash
	}
	return strings.Join(hashes, ".")
}

// change returns the first part that a stored fingerprint lacks, and reports whether the two differ.
func (f fingerprint) change(stored string) (kind.Part, bool) {
	if stored == f.String() {
		return kind.Part{}, false
	}
	hashes := strings.Split(stored, ".")
	for i, part := range f {
		// The parts of inputs move when one before them comes or goes.
		if i < ownParts && (i >= len(hashes) || hashes[i] != part.Hash) || !slices.Contains(hashes, part.Hash) {
			return part, true
		}
	}
	return kind.Part{Reason: "one of its inputs is gone"}, true
}
