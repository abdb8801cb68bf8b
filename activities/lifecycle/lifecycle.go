// Package lifecycle holds the activities of the run loop itself, which are the same for every kind.
package lifecycle

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/group"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/status"
	"pawl.dev/pawl/internal/step"
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	Kube     *kube.Client
	Reader   *kube.LiveReader
	Settings settings.Settings

	counting sync.Mutex
}

// Snapshot is what the run loop needs to know about its object. The spec stays out, as it can hold secrets.
type Snapshot struct {
	// Gone is set when there is no object, or none that Pawl still holds.
	Gone   bool        `json:"gone,omitempty"`
	Target step.Target `json:"target,omitzero"`

	Deleting    bool        `json:"deleting,omitempty"`
	Hold        object.Hold `json:"hold,omitempty"`
	HoldMessage string      `json:"holdMessage,omitempty"`
	Replay      string      `json:"replay,omitempty"`

	// Unreported is set while the status describes an older generation.
	Unreported bool `json:"unreported,omitempty"`
}

// BeginPass returns a Snapshot of the object as its output. It adds the finalizer before any step can make something.
func (a *Activities) BeginPass(ctx context.Context, in step.Input) (step.Result, error) {
	var snapshot Snapshot
	err := kube.RetryRaces(func() (err error) {
		snapshot, err = a.begin(ctx, in)
		return err
	})
	return step.Result{Output: snapshot}, err
}

func (a *Activities) begin(ctx context.Context, in step.Input) (Snapshot, error) {
	ref := in.Target.Ref
	if !a.Settings.Groups.Serves(ref.Kind) {
		// A run that was open when its group was switched off ends here.
		return Snapshot{}, step.Permanent("GroupOff", "the group %s is off, so nothing is done", group.Of(ref.Kind).Join(" or "))
	}
	obj, err := a.Kube.GetObject(ctx, ref)
	if obj == nil || object.Released(obj) {
		return Snapshot{Gone: true}, err
	}
	hold, holdMessage := object.HoldOn(obj, ref, a.Settings.ProtectByDefault)
	if (hold == "" || hold == object.TeardownHeld) && object.Deleting(obj) && !in.DryRun {
		if err := a.admitTeardown(ctx, ref, obj); err != nil {
			return Snapshot{}, err
		}
		hold, holdMessage = object.HoldOn(obj, ref, a.Settings.ProtectByDefault)
	}
	isNew := hold == "" && !in.DryRun && !controllerutil.ContainsFinalizer(obj, v1alpha1.Finalizer)
	if isNew {
		if err := a.Kube.EditMetadata(ctx, ref, obj, func() { controllerutil.AddFinalizer(obj, v1alpha1.Finalizer) }); err != nil {
			return Snapshot{}, err
		}
	}
	target := step.Target{Ref: ref, UID: obj.GetUID(), Generation: obj.GetGeneration(), ReadAt: obj.GetResourceVersion() + "." + rand.Text()[:8], New: isNew}
	if !object.Deleting(obj) { // A teardown must see a Cluster that was created a moment ago.
		target.ClustersSeen = in.Target.ClustersSeen
	}
	if hold == "" {
		a.Reader.Share(target, obj)
	}
	return Snapshot{
		Target: target, Deleting: object.Deleting(obj), Hold: hold, HoldMessage: holdMessage, Replay: object.ReplayRequest(obj),
		Unreported: ref.StatusOf(obj).ObservedGeneration != obj.GetGeneration(),
	}, nil
}

// ReportStatus writes the object's status and event, unless its group is off, which takes the right to.
func (a *Activities) ReportStatus(ctx context.Context, report status.Report) (step.Result, error) {
	if !a.Settings.Groups.Serves(report.Target.Kind) {
		return step.Result{}, nil
	}
	return step.Result{}, a.Kube.Report(ctx, report)
}

// ReleaseObject ends a teardown: it deletes the record, removes the finalizer, and tells what the run did.
// A run that does only a part of the object's work leaves the finalizer to the one that waits for its report.
func (a *Activities) ReleaseObject(ctx context.Context, report status.Report) (step.Result, error) {
	return step.Result{}, kube.RetryRaces(func() error {
		obj, err := a.Reader.Read(ctx, report.Target)
		if err != nil {
			return err
		}
		record := kube.Record{Client: a.Kube, Namespace: a.Settings.SystemNamespace, Step: step.Input{Target: report.Target}}
		if err := record.Delete(ctx); err != nil {
			return err
		}
		if ref := report.Target.Ref; ref != ref.Whole() {
			return a.Kube.Report(ctx, report)
		}
		err = a.Kube.EditMetadata(ctx, report.Target.Ref, obj, func() { controllerutil.RemoveFinalizer(obj, v1alpha1.Finalizer) })
		if err != nil {
			return err
		}
		event := status.Event{Type: corev1.EventTypeNormal, Reason: report.Outcome.Reason, Message: report.Outcome.Message}
		if len(report.Changes) > 0 {
			event.Message += ": " + strings.Join(report.Changes, ", ")
		}
		a.Kube.Emit(ctx, obj, event)
		return nil
	})
}

// StoreCancellation keeps a cancellation that was asked for in Temporal on the object, as `pawl cancel` does.
// A newer spec or a deletion outranks it.
func (a *Activities) StoreCancellation(ctx context.Context, in step.Input) (step.Result, error) {
	if !a.Settings.Groups.Serves(in.Target.Kind) {
		return step.Result{}, nil
	}
	return step.Result{}, kube.RetryRaces(func() error {
		obj, err := a.Kube.GetObject(ctx, in.Target.Ref)
		if obj == nil || in.DryRun || (in.Target.UID != "" && !in.Target.Is(obj)) {
			return err
		}
		return a.Kube.EditMetadata(ctx, in.Target.Ref, obj, func() { object.Cancel(obj) })
	})
}
