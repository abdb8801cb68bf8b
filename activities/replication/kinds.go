package replication

import (
	"context"
	"crypto/rand"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/replication"
)

// recordedKinds is the entry of an owner's record that says where to look for its copies. A kind is noted before its
// first copy is written, so pruning needs no list of copies, and misses none after a crash.
type recordedKinds struct {
	Kinds []string `json:"kinds"`
	// Nonce is the Nonce of the replication.Owner.
	Nonce string `json:"nonce,omitempty"`
}

func (r *rollout) loadRecord(ctx context.Context) error {
	r.ledger = kube.Record{Client: r.kube, Namespace: r.settings.SystemNamespace, Step: r.in}.Entry("copies")
	err := r.ledger.Load(ctx, &r.record)
	if r.record.Nonce == "" && len(r.record.Kinds) == 0 && r.owner.Account != "" {
		r.record.Nonce = rand.Text() // It is saved with the first kind.
	}
	r.owner.Nonce = r.record.Nonce
	return err
}

// recordKinds stores some kinds, and those that the plan may write.
func (r *rollout) recordKinds(ctx context.Context, kinds []string) error {
	kinds = slices.Compact(slices.Sorted(slices.Values(append(kinds, r.plannedKinds()...))))
	if slices.Equal(kinds, r.record.Kinds) {
		return nil
	}
	r.record.Kinds = kinds
	return r.ledger.Save(ctx, &r.record)
}

// formerKinds returns the kinds of which the owner may have copies. It also consults the status, because the record
// may have been restored from an older backup.
func (r *rollout) formerKinds() []string {
	kinds := slices.Concat(r.record.Kinds, r.object.GetReplicationStatus().CopiedKinds)
	if r.tearsDown && r.owner.Ref.Kind != object.Bundle.Name {
		kinds = append(kinds, replication.RoleBinding.String())
	}
	return kinds
}

// plannedKinds returns the kinds that the plan may write.
func (r *rollout) plannedKinds() (kinds []string) {
	for kind := range r.resources {
		kinds = append(kinds, kind.GroupKind().String())
	}
	return kinds
}

// resourceOf prefers the API version that the plan uses, so that a copy can be compared with the plan.
func (r *rollout) resourceOf(kind schema.GroupKind) (kube.Resource, bool, error) {
	for _, planned := range r.plan.Kinds() {
		if _, ok := r.resources[planned]; ok && planned.GroupKind() == kind {
			if resource, served, err := r.kube.Resolve(planned); served || err != nil {
				return resource, served, err
			}
		}
	}
	return r.kube.Resolve(kind.WithVersion(""))
}
