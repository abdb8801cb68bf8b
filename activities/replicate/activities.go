// Package replicate holds the steps that keep copies in many namespaces, for every kind that has them.
package replicate

import (
	"context"

	"golang.org/x/sync/semaphore"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/onboard"
	"pawl.dev/pawl/internal/replica"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/step"
)

const (
	namespacesPerRollout = 16
	namespacesPerWorker  = 64
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	kube     *kube.Client
	reader   kube.Reader
	settings settings.Settings
	// slots bounds what all rollouts ask of the API server. The run of a single namespace needs none, and so never queues.
	slots *semaphore.Weighted
}

// New returns the activities of one worker.
func New(client *kube.Client, reader kube.Reader, s settings.Settings) *Activities {
	return &Activities{kube: client, reader: reader, settings: s, slots: semaphore.NewWeighted(namespacesPerWorker)}
}

// Outline is what a teardown needs in order to choose its steps.
type Outline struct {
	Retain bool `json:"retain,omitempty"`
}

// OutlineCopiesTeardown returns an Outline that depends on nothing but the deletion policy, so that nothing can stand in its way.
func (a *Activities) OutlineCopiesTeardown(ctx context.Context, in step.Input) (step.Result, error) {
	obj, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	return step.Result{Output: Outline{Retain: replica.OwnerOf(obj).Retain}}, nil
}

// SyncCopies creates, updates, repairs and prunes an owner's copies in all namespaces. For an owner that is being deleted, it prunes them all.
func (a *Activities) SyncCopies(ctx context.Context, in step.Input) (step.Result, error) {
	obj, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	// Until a pass has seen the copies, there is nothing for the trigger to compare.
	unseen := step.Result{Status: map[string]any{"copiesDigest": nil}}
	s, err := a.newTrip(in, obj)
	if err != nil {
		return unseen, err
	}
	if wait, err := s.readPlan(ctx, obj); wait != nil || err != nil || s.plan == nil {
		unseen.Waiting = wait
		return unseen, err
	}
	result, err := s.everywhere(ctx)
	if object.Deleting(obj) {
		err = step.WithWayOut(err, "To leave the copies, set spec.deletionPolicy to Retain")
	}
	return result, err
}

// SyncNamespace is SyncCopies for the one namespace in.Namespace. It leaves to the owner's own run
// all that concerns the others, and the status.
func (a *Activities) SyncNamespace(ctx context.Context, in step.Input) (step.Result, error) {
	obj, err := a.activeOwner(ctx, in.Target.Ref)
	if obj == nil || object.Deleting(obj) {
		return step.Result{}, err
	}
	s, err := a.newTrip(in, obj)
	if err != nil {
		return step.Result{}, err
	}
	if wait, err := s.readPlan(ctx, obj); wait != nil || err != nil || s.plan == nil {
		return step.Result{}, err
	}
	record, err := s.loadKinds(ctx)
	if err != nil {
		return step.Result{}, err
	}
	s.revisit(ctx, in.Namespace, record.Kinds)
	if len(s.tally.changed) > 0 && !in.DryRun && !s.owner.Retain {
		// A teardown that began meanwhile may have missed what was just written.
		if now, err := a.kube.GetObject(ctx, in.Target.Ref); err == nil && (now == nil || a.isTearingDown(now, in.Target.Ref)) {
			s.plan, s.tearsDown = &replica.Plan{Owner: s.owner}, true
			s.revisit(ctx, in.Namespace, record.Kinds)
		}
	}
	return step.Result{Changes: s.tally.changes()}, s.tally.failure()
}

// activeOwner returns nil for an owner that is gone or on hold.
func (a *Activities) activeOwner(ctx context.Context, ref object.Ref) (v1alpha1.Replicator, error) {
	obj, err := a.kube.GetObject(ctx, ref)
	owner, keepsCopies := obj.(v1alpha1.Replicator)
	if !keepsCopies {
		return nil, err
	}
	if hold, _ := object.HoldOn(obj, ref, a.settings.ProtectByDefault); hold != "" {
		return nil, nil
	}
	return a.withTemplate(ctx, owner)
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
	defaults, err := a.kube.TenantTemplate(ctx)
	if err != nil {
		return nil, err
	}
	return onboard.WithTenantTemplate(tenant, defaults), nil
}

func (a *Activities) isTearingDown(obj v1alpha1.Object, ref object.Ref) bool {
	hold, _ := object.HoldOn(obj, ref, a.settings.ProtectByDefault)
	return hold == "" && object.Deleting(obj) && !replica.OwnerOf(obj.(v1alpha1.Replicator)).Retain
}
