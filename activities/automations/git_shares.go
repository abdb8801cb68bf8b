package automations

import (
	"context"
	"encoding/json"
	"slices"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/step"
)

// A run holds its entry of a file, and has a share in the file and in each parent of the entry.
// Any number of runs can have a share in the same thing, but not while one holds it.

func sharesIn(ids []string) (shares []string) {
	for _, id := range ids {
		shares = append(shares, "within "+id)
	}
	return shares
}

// OutsideIDs implements step.Holdings.
func (e entry) OutsideIDs() []string { return slices.Concat(e.Holds, sharesIn(e.Within)) }

// rivalIDs returns the outside ids that no other run may have.
func (e entry) rivalIDs() []string {
	if e.Type != automations.GitFile {
		return e.Holds
	}
	return slices.Concat(e.Holds, e.Within, sharesIn(e.Holds))
}

// requireUnnested refuses two places of one run of which one is inside the other, since either undo would reach both.
func (t *task) requireUnnested(made entry) error {
	for _, other := range t.state.inventory() {
		if other.key == made.key || !made.Git.sharesFile(other.Git) {
			continue
		}
		if both := min(len(made.Git.At), len(other.Git.At)); slices.Equal(made.Git.At[:both], other.Git.At[:both]) {
			return step.Permanent("Conflict", "%s overlaps %s, which step %s keeps. To move from one to the other, "+
				"first undo that with `when: \"false\"`", made.What, other.What, other.Step)
		}
	}
	return nil
}

// passOnShares comes before an entry leaves the record. The label for a share names one entry, and would go with it.
func (s *state) passOnShares(ctx context.Context, key string) error {
	leaving, _ := s.entry(key)
	if len(leaving.Within) == 0 || s.InMemory {
		return nil
	}
	var heir entry
	var most int
	for _, other := range s.inventory() {
		shared := 0
		for shared < min(len(other.Within), len(leaving.Within)) && other.Within[shared] == leaving.Within[shared] {
			shared++
		}
		if other.key != key && shared > most {
			heir, most = other, shared
		}
	}
	if most == 0 {
		return nil
	}
	ledger := s.record.Entry(prefixEntry + heir.key)
	if err := ledger.Load(ctx, new(json.RawMessage)); err != nil {
		return err
	}
	return ledger.Save(ctx, heir.listed())
}
