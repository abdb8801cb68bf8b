package automations

import (
	"context"
	"slices"
	"time"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
)

// markRetained moves an entry from the inventory to the retained entries, for a step that wants it again.
func (j *job) markRetained(ctx context.Context, made entry) error {
	made.For, made.Needs, made.KubeConfig, made.RetainedAt = "", nil, nil, time.Now().UTC()
	if err := j.state.put(ctx, prefixRetained+made.key, made); err != nil {
		return err
	}
	return j.state.dropEntry(ctx, made.key)
}

// retained reports whether this run, or an earlier one for the same object, has left a resource behind.
func (s *state) retained(key string) (entry, bool) { return s.entryUnder(prefixRetained, key) }

// forgetOldest bounds the retained entries, of which each slot of a schedule may leave one more. Repos and Vault
// secrets stay, since the run's record has claims on them.
func (s *state) forgetOldest() {
	retained := slices.DeleteFunc(s.entriesUnder(prefixRetained), func(e entry) bool {
		return e.Type == automations.GitRepo || e.Type == automations.VaultSecret
	})
	slices.SortStableFunc(retained, func(a, b entry) int { return b.RetainedAt.Compare(a.RetainedAt) })
	for _, old := range retained[min(len(retained), automations.MaxItems):] {
		s.stageRemoval(prefixRetained + old.key)
	}
}

// archiveState deletes the state. If it lists retained resources, the next run for the object gets it from the archive.
func (j *job) archiveState(ctx context.Context) error {
	retained := j.state.entriesUnder(prefixRetained)
	if len(retained) == 0 {
		_, err := kube.Owned{Client: j.Kube, Step: j.in}.Remove(ctx, j.state.Object)
		return err
	}
	for _, made := range retained {
		if err := j.release(ctx, made); err != nil {
			return err
		}
	}
	// The next run must not inherit an output, or a wait that is over.
	isCurrent := func(name string) bool { return j.state.stepState(name).Approved != outdated }
	if err := j.forgetSteps(ctx, isCurrent); err != nil {
		return err
	}
	_, err := j.record().Archive().Stow(ctx, j.state.Object)
	return err
}

// release readies a retained resource for a recreated run to take back. It calls nothing but Kubernetes.
func (j *job) release(ctx context.Context, made entry) (err error) {
	if made.Type == automations.GitRepo {
		return git.Release(ctx, j.record().Entry("repo."+made.key))
	}
	if made.Type == automations.VaultSecret {
		_, err = j.keeper(made).Retire(ctx, v1alpha1.DeletionPolicyRetain)
	}
	return err
}

// stateForPlan loads the state. A new run first gets the archive of an earlier run of its name, in the plan's overlay.
func (j *job) stateForPlan(ctx context.Context, isNew bool) (*state, error) {
	if isNew {
		if _, _, err := j.record().Archive().TakeBack(ctx, j.run); err != nil {
			return nil, err
		}
	}
	return j.loadState(ctx, j.in)
}

// changedTenant reports whether the state is that of a Cluster of the same name in another Tenant.
func (j *job) changedTenant() bool {
	known := j.state.header().Tenant
	return known != "" && known != object.TenantOf(j.object)
}

// forgetRetained gives up every claim on what earlier runs have retained. The resources themselves stay.
func (j *job) forgetRetained(ctx context.Context) error {
	entries, err := j.record().Entries(ctx)
	if err != nil {
		return err
	}
	delete(entries, keyHeader)
	for key := range entries {
		if err := j.record().Remove(ctx, key); err != nil {
			return err
		}
	}
	for _, made := range j.state.entriesUnder(prefixRetained) {
		if made.Type == automations.VaultSecret {
			if err := j.keeper(made).DropCopy(ctx); err != nil {
				return err
			}
		}
		if err := j.state.put(ctx, prefixRetained+made.key, nil); err != nil {
			return err
		}
	}
	return j.forgetSteps(ctx, func(string) bool { return true })
}
