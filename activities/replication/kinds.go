package replication

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

// recordedKinds is the entry of an owner's record that says where to look for its copies. A kind is noted before its
// first copy is written, so pruning needs no list of copies, and misses none after a crash.
type recordedKinds struct {
	Kinds []string `json:"kinds"`
	// Nonce is that of replica.Owner.
	Nonce string `json:"nonce,omitempty"`

	ledger step.Ledger
}

func (s *trip) loadKinds(ctx context.Context) (*recordedKinds, error) {
	r := &recordedKinds{ledger: kube.Record{Client: s.kube, Namespace: s.settings.SystemNamespace, Step: s.in}.Entry("copies")}
	err := r.ledger.Load(ctx, r)
	if r.Nonce == "" && len(r.Kinds) == 0 && s.owner.Account != "" {
		r.Nonce = rand.Text() // It is saved with the first kind.
	}
	s.owner.Nonce = r.Nonce
	return r, err
}

func (r *recordedKinds) save(ctx context.Context, kinds []string) error {
	if kinds = slices.Compact(slices.Sorted(slices.Values(kinds))); slices.Equal(kinds, r.Kinds) {
		return nil
	}
	r.Kinds = kinds
	return r.ledger.Save(ctx, r)
}

// formerKinds returns those of which the owner may have copies. It does not go by the record alone, which may have
// been restored from an older backup.
func (s *trip) formerKinds(record *recordedKinds) []string {
	kinds := slices.Concat(record.Kinds, s.object.GetReplicationStatus().CopiedKinds)
	if s.tearsDown && s.owner.Ref.Kind != object.Bundle.Name {
		kinds = append(kinds, replication.RoleBinding.String())
	}
	return kinds
}

// plannedKinds returns those that the plan may write.
func (s *trip) plannedKinds() []string {
	var kinds []string
	for kind := range maps.Keys(s.resources) {
		kinds = append(kinds, kind.GroupKind().String())
	}
	return kinds
}

// resourceOf prefers the version that the plan uses, in which a copy can be compared with it.
func (s *trip) resourceOf(kind schema.GroupKind) (kube.Resource, bool, error) {
	for _, planned := range s.plan.Kinds() {
		if _, ok := s.resources[planned]; ok && planned.GroupKind() == kind {
			if resource, served, err := s.kube.Resolve(planned); served || err != nil {
				return resource, served, err
			}
		}
	}
	return s.kube.Resolve(kind.WithVersion(""))
}
