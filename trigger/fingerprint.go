package trigger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/text"
)

// fingerprint sums up an object's inputs. Each has a part of its own, so that a comparison with
// the stored one also tells what changed, even after a restart.
type fingerprint []part

// ownParts is how many parts come before those of the inputs.
const ownParts = 5

type part struct {
	hash string
	// reason is why a run starts if this part differs.
	reason string
}

func fingerprintOf(obj v1alpha1.Object, ref object.Ref, i interests, s settings.Settings, newsOf func(object.Ref, v1alpha1.Object) news) fingerprint {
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
	parts := fingerprint{
		{text.Hash(string(obj.GetUID()), fmt.Sprint(obj.GetGeneration())), specReason},
		{text.Hash(object.RotationRequest(obj)), "a rotation was requested"},
		{text.Hash(object.ReplayRequest(obj)), "a replay was requested"},
		{text.Hash(string(hold)), holdReason},
		{text.Hash(append([]string{s.SystemNamespace}, i.settings...)...), "Pawl's settings changed"},
	}
	for _, input := range i.inputs {
		n := newsOf(input, obj)
		if n.version == "" {
			n.words = "is gone"
		}
		parts = append(parts, part{text.Hash(input.ID(), n.version), input.String() + " " + cmp.Or(n.words, "was created or changed")})
	}
	return append(parts, i.parts...)
}

func (f fingerprint) String() string {
	hashes := make([]string, len(f))
	for i, part := range f {
		hashes[i] = part.hash
	}
	return strings.Join(hashes, ".")
}

// change returns how the inputs differ from those of a stored fingerprint, or "" if they do not.
func (f fingerprint) change(stored string) string {
	if stored == f.String() {
		return ""
	}
	hashes := strings.Split(stored, ".")
	for i, part := range f {
		// The parts of inputs move when one before them comes or goes.
		if i < ownParts && (i >= len(hashes) || hashes[i] != part.hash) || !slices.Contains(hashes, part.hash) {
			return part.reason
		}
	}
	return "one of its inputs is gone"
}
