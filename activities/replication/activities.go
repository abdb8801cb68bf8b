// Package replication holds the steps that keep copies in many namespaces, for every kind that has them.
package replication

import (
	"context"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/activities/onboarding/tenants"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
	"pawl.dev/pawl/internal/replication"
)

const (
	namespacesPerRollout = 16
	namespacesPerWorker  = 64
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	kube   *kube.Client
	reader kube.Reader
	// vault is nil when none is configured. It tells which value Pawl signs in with, so that no copy carries that.
	vault    *vault.Client
	settings settings.Settings
	// slots bounds the requests of all rollouts. SyncNamespace takes no slot, and so never queues behind them.
	slots *limiter.Slots
}

// New returns the activities of one worker.
func New(client *kube.Client, reader kube.Reader, v *vault.Client, s settings.Settings) *Activities {
	slots := limiter.NewSlots(namespacesPerWorker)
	return &Activities{kube: client, reader: reader, vault: v, settings: s, slots: slots}
}

// Outline is what a teardown needs in order to choose its steps.
type Outline struct {
	Retain bool `json:"retain,omitempty"`
}

// OutlineCopiesTeardown returns an Outline that depends only on the deletion policy, so that nothing can block it.
func (a *Activities) OutlineCopiesTeardown(ctx context.Context, in step.Input) (step.Result, error) {
	obj, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	return step.Result{Output: Outline{Retain: replication.OwnerOf(obj).Retain}}, nil
}

// SyncCopies creates, updates, repairs and prunes an owner's copies in all namespaces.
// In a teardown, it prunes them all.
func (a *Activities) SyncCopies(ctx context.Context, in step.Input) (step.Result, error) {
	obj, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	// Until a pass has seen the copies, there is nothing for the trigger to compare.
	var none v1alpha1.ReplicationStatus
	unseen := step.Result{Status: step.StatusOf(&none, &none.CopiesDigest)}
	r, err := a.newRollout(in, obj)
	if err != nil {
		return unseen, err
	}
	wait, err := r.readPlan(ctx)
	if wait != nil {
		// The access that a TenantResource gives ends with its Tenant. Other copies stay, in case the Tenant returns.
		r.plan = replication.EmptyPlan(r.owner)
		unseen.Changes, err = r.revoke(ctx)
		unseen.Waiting = wait
	}
	if wait != nil || err != nil || r.plan == nil {
		return unseen, err
	}
	result, err := r.syncAll(ctx)
	if r.tearsDown {
		r.tally.warnOfLeftovers(&result)
		if err == nil && result.Waiting == nil {
			// A Tenant outlives this teardown. If its status still listed kinds, the deleted record would look lost.
			result.Status = result.Status.With(step.StatusOf(&none, &none.CopiedKinds))
		}
		err = step.WithWayOut(err, "To leave the copies, set spec.deletionPolicy to Retain")
	}
	return result, err
}

// RevokeCopies deletes the role bindings of an owner that has vanished with no teardown, and leaves its other copies.
// Under Retain it leaves all, as the teardown would have.
func (a *Activities) RevokeCopies(ctx context.Context, in step.Input) (step.Result, error) {
	obj, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	r, err := a.newRollout(in, obj)
	if err != nil || r.owner.Retain {
		return step.Result{}, err
	}
	if _, err := r.readPlan(ctx); err != nil {
		return step.Result{}, err
	}
	changes, err := r.revoke(ctx)
	return step.Result{Changes: changes}, err
}

// NamespaceInput is the argument of SyncNamespace.
type NamespaceInput struct {
	step.Input
	Namespace string `json:"namespace,omitempty"`
}

// SyncNamespace is SyncCopies for the one namespace in.Namespace.
// Other namespaces, held deletions and the status are left to the owner's own run.
func (a *Activities) SyncNamespace(ctx context.Context, in NamespaceInput) (step.Result, error) {
	if err := in.Target.CheckSettings(a.settings); err != nil {
		return step.Result{}, err
	}
	obj, tearsDown, err := a.activeOwner(ctx, in.Target.Ref)
	if obj == nil || tearsDown {
		return step.Result{}, err
	}
	in.Target.Serving = true
	r, err := a.prepare(ctx, in.Input, obj)
	if r == nil {
		return step.Result{}, err
	}
	r.resync(ctx, in.Namespace, r.record.Kinds)
	if len(r.tally.changed) > 0 && !in.DryRun && !r.owner.Retain && a.isDeletingCopies(ctx, in.Target.Ref) {
		// The owner's teardown may have missed the copies that were just written.
		r.plan, r.tearsDown = replication.EmptyPlan(r.owner), true
		r.resync(ctx, in.Namespace, r.record.Kinds)
	}
	return step.Result{Changes: r.tally.changes()}, r.tally.failure()
}

// activeOwner returns nil for an owner that is gone, suspended, cancelled or without its record. It also reports
// whether the owner's teardown is under way.
func (a *Activities) activeOwner(ctx context.Context, ref object.Ref) (v1alpha1.Replicator, bool, error) {
	obj, err := a.kube.GetObject(ctx, ref)
	owner, keepsCopies := obj.(v1alpha1.Replicator)
	if !keepsCopies || object.Released(obj) {
		return nil, false, err
	}
	hold, _ := object.HoldOn(obj, ref, a.settings.ProtectByDefault)
	isRecordLost := status.Ready(*ref.StatusOf(obj)).Reason == string(object.RecordLost)
	if hold != "" && !hold.StopsOnlyTeardown() || isRecordLost {
		return nil, false, nil
	}
	tearsDown, err := a.isTearingDown(ctx, obj, ref)
	if err != nil {
		return nil, false, err
	}
	owner, err = a.withTemplate(ctx, owner)
	return owner, tearsDown, err
}

func (a *Activities) read(ctx context.Context, in step.Input) (v1alpha1.Replicator, error) {
	obj, err := kube.ReadAs[v1alpha1.Replicator](ctx, a.reader, in.Target)
	if err != nil {
		return nil, err
	}
	return a.withTemplate(ctx, obj)
}

func (a *Activities) withTemplate(ctx context.Context, obj v1alpha1.Replicator) (v1alpha1.Replicator, error) {
	tenant, isTenant := obj.(*v1alpha1.Tenant)
	if !isTenant {
		return obj, nil
	}
	defaults, err := tenants.Template(ctx, a.kube)
	if err != nil {
		return nil, err
	}
	filled := onboarding.WithTenantTemplate(tenant, defaults)
	if defaults != nil && filled.Spec.DeletionPolicy == v1alpha1.DeletionPolicyDelete {
		filled.Spec.DeletionPolicy = tenant.Spec.DeletionPolicy // Only the Tenant's own word deletes data.
	}
	return filled, nil
}

// isTearingDown is object.TearingDown, but a Tenant also waits for its Clusters to go.
func (a *Activities) isTearingDown(ctx context.Context, obj v1alpha1.Object, ref object.Ref) (bool, error) {
	if !object.TearingDown(obj, a.settings.ProtectByDefault) {
		return false, nil
	}
	if ref.Parent().Kind != object.Tenant.Name || !a.settings.Serves(object.Cluster.Name) {
		return true, nil
	}
	var hasClusters bool
	err := tenants.VisitClusters(ctx, a.kube, ref.Name, "", func(c *v1alpha1.Cluster) {
		_, isMember := onboarding.MemberOf(c)
		hasClusters = hasClusters || isMember
	})
	return err == nil && !hasClusters, err
}

// isDeletingCopies reports whether an owner is known to be gone, or to be deleting its copies.
func (a *Activities) isDeletingCopies(ctx context.Context, ref object.Ref) bool {
	obj, err := a.kube.GetObject(ctx, ref)
	if obj == nil {
		return err == nil
	}
	tearsDown, _ := a.isTearingDown(ctx, obj, ref) // It is false after an error.
	return tearsDown && !replication.OwnerOf(obj.(v1alpha1.Replicator)).Retain
}
