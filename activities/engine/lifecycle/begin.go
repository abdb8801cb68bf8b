package lifecycle

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/kinds"
)

// Snapshot is what the run loop needs to know about its object. The spec stays out, as it can hold secrets.
type Snapshot struct {
	// Gone is set when there is no object, or none that Pawl still holds.
	Gone   bool        `json:"gone,omitempty"`
	Target step.Target `json:"target,omitzero"`

	Deleting    bool        `json:"deleting,omitempty"`
	Hold        object.Hold `json:"hold,omitempty"`
	HoldMessage string      `json:"holdMessage,omitempty"`
	// Overdue is set if a credential has to end although the object is on hold.
	Overdue bool   `json:"overdue,omitempty"`
	Replay  string `json:"replay,omitempty"`

	// Serves is set if the hold stops only the teardown, and not the object's usual work.
	Serves bool `json:"serves,omitempty"`

	// Unreported is set while the status describes an older generation.
	Unreported bool `json:"unreported,omitempty"`
}

// BeginPass returns a Snapshot of the object as its output. Before any step can make something, it adds the finalizer,
// takes back what a predecessor has left in the archive, and brings the backup up to date.
func (a *Activities) BeginPass(ctx context.Context, in step.Input) (result step.Result, _ error) {
	if !a.Settings.Serves(in.Target.Kind) {
		// A run that was open when its group was switched off ends here.
		groups := object.GroupsOf(in.Target.Kind).Join(" or ")
		return result, step.Permanent("GroupOff", "the group %s is off, so nothing is done", groups)
	}
	short := &passStart{Activities: a, ref: in.Target.Ref}
	snapshot, err := short.beginUntouched(ctx, in.Target)
	if err != nil {
		return result, err
	}
	if snapshot != nil {
		return step.Result{Output: *snapshot}, nil
	}
	err = kube.RetryRaces(func() error {
		b := &passStart{Activities: a, ref: in.Target.Ref}
		snapshot, err := b.begin(ctx, in)
		result.Add(b.result)
		result.Output = snapshot
		return err
	})
	return result, err
}

// passStart is one attempt at BeginPass.
type passStart struct {
	*Activities
	ref    object.Ref
	obj    v1alpha1.Object
	backup *kube.Backup

	snapshot Snapshot
	result   step.Result
}

func (b *passStart) begin(ctx context.Context, in step.Input) (_ Snapshot, err error) {
	asked := in.Target
	checked, err := b.Kube.GetChecked(ctx, b.ref)
	if err != nil {
		return Snapshot{}, err
	}
	b.obj = checked.Object
	if b.obj == nil && !asked.Vanished || b.obj != nil && status.TornDown(b.obj, b.ref) {
		return Snapshot{Gone: true}, nil
	}
	if err := asked.CheckSettings(b.Settings); err != nil {
		return Snapshot{}, err
	}
	defer b.record(asked).Prefetch(ctx)()
	if b.backup, err = b.record(asked).Backup(ctx); err != nil {
		return Snapshot{}, err
	}
	if b.hasVanished() {
		in.Target = step.Target{Ref: b.ref, UID: b.backup.UID, Vanished: true, Settings: asked.Settings}
		return Snapshot{Target: in.Target, Deleting: true}, b.noteVanishing(ctx, in)
	}
	if b.obj == nil {
		return Snapshot{Gone: true}, nil
	}
	b.snapshot.Hold, b.snapshot.HoldMessage = object.HoldOn(b.obj, b.ref, b.Settings.ProtectByDefault)
	if b.snapshot.Hold == "" {
		b.snapshot.Hold, b.snapshot.HoldMessage = checked.Hold, checked.Message
	}
	if in.DryRun {
		return b.completeSnapshot(asked, false), nil
	}
	if err := b.countTeardown(ctx); err != nil {
		return Snapshot{}, err
	}
	if err := b.adviseOnHold(ctx); err != nil {
		return Snapshot{}, err
	}
	isNew, err := b.prepare(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	return b.completeSnapshot(asked, isNew), nil
}

func (b *passStart) countTeardown(ctx context.Context) error {
	if hold := b.snapshot.Hold; !object.Deleting(b.obj) || hold != "" && hold != object.TeardownHeld {
		return nil
	}
	err := b.admitTeardown(ctx, b.ref, b.obj)
	b.snapshot.Hold, b.snapshot.HoldMessage = object.HoldOn(b.obj, b.ref, b.Settings.ProtectByDefault)
	return err
}

func (b *passStart) adviseOnHold(ctx context.Context) error {
	if b.AdviceOnHold == nil || b.snapshot.Hold == "" || !object.Deleting(b.obj) {
		return nil
	}
	advice, err := b.AdviceOnHold(ctx, b.record(step.Target{Ref: b.ref}), b.obj)
	b.snapshot.HoldMessage += advice
	return err
}

// addFinalizer also puts back the protection, because `kubectl replace` drops the annotation with the finalizer.
func (b *passStart) addFinalizer() {
	controllerutil.AddFinalizer(b.obj, v1alpha1.Finalizer)
	if was := b.backup.Entry; was != nil && was.UID == b.obj.GetUID() && was.Manifest != nil {
		object.KeepProtection(b.obj, was.Manifest)
	}
}

// prepare makes sure that the object has its finalizer, its record and its backup.
// It reports whether the object is new, so that nothing can have been made for it yet.
func (b *passStart) prepare(ctx context.Context) (isNew bool, _ error) {
	if !controllerutil.ContainsFinalizer(b.obj, v1alpha1.Finalizer) {
		isNew = b.backup.Entry == nil
		if isNew && b.snapshot.Hold != "" {
			return false, nil // It has been on hold from the start.
		}
		if err := b.Kube.EditMetadata(ctx, b.ref, b.obj, b.addFinalizer); err != nil {
			return false, err
		}
	}
	record := b.record(step.Target{Ref: b.ref, UID: b.obj.GetUID()})
	entry, err := archive.EntryOf(b.ref, b.obj)
	if err != nil {
		return false, err
	}
	if entry.Record, err = b.inherit(ctx, record); err != nil {
		return false, err
	}
	if b.backup.Entry == nil || b.backup.UID != b.obj.GetUID() {
		taken, tornDown, err := record.Archive().TakeBack(ctx, b.obj)
		b.result.Add(taken)
		if tornDown || err != nil {
			return false, err
		}
		if len(taken.Changes) > 0 {
			isNew = false
			if entry.Record, err = b.inherit(ctx, record); err != nil {
				return false, err
			}
		}
	}
	if err := b.backup.Save(ctx, entry); err != nil {
		return false, err
	}
	if len(entry.Record.Entries) == 0 && b.snapshot.Hold == "" && showsRecord(b.obj, b.ref) {
		return false, b.holdWithoutRecord(ctx, record, entry)
	}
	return isNew, nil
}

func (b *passStart) completeSnapshot(asked step.Target, isNew bool) Snapshot {
	obj, s := b.obj, b.snapshot
	s.Target = step.Target{
		Ref: b.ref, UID: obj.GetUID(), Generation: obj.GetGeneration(),
		ReadAt: obj.GetResourceVersion() + "." + rand.Text()[:8], New: isNew,
		Pinned: asked.Pinned, Settings: asked.Settings,
	}
	if !object.Deleting(obj) { // A teardown must see an object that was created a moment ago.
		s.Target.ListVersion = asked.ListVersion
	}
	if s.Hold == "" {
		b.Reader.Share(s.Target, obj)
	} else if expiries := kinds.Named(b.ref.Kind).Expiries; expiries != nil {
		s.Overdue = slices.ContainsFunc(expiries(obj), func(d kind.Deadline) bool { return !time.Now().Before(d.At) })
	}
	s.Deleting, s.Replay = object.Deleting(obj), object.ReplayRequest(obj)
	s.Serves = s.Hold.StopsOnlyTeardown()
	s.Unreported = b.ref.StatusOf(obj).ObservedGeneration != obj.GetGeneration()
	return s
}

// entryLost holds the time at which a record replaced an earlier record that was lost with its backup.
const entryLost = "lost"

// showsRecord reports whether the status tells of work that is always noted in the record.
func showsRecord(obj v1alpha1.Object, ref object.Ref) bool {
	switch status.Ready(*ref.StatusOf(obj)).Reason {
	case string(object.RecordLost):
		return true
	case run.ReasonDeleted:
		return false
	}
	hasRecord := kinds.Named(ref.Kind).HasRecord
	return hasRecord != nil && hasRecord(obj)
}

// holdWithoutRecord stops an object whose record and backup are both gone, until a person accepts that.
// On a deleted object, the deletion policy Retain counts as acceptance.
func (b *passStart) holdWithoutRecord(ctx context.Context, record kube.Record, entry *archive.Entry) error {
	outlook := "With a new record, Pawl takes back what bears its mark, and reports the rest as conflicts"
	if object.Deleting(b.obj) {
		outlook = "Without them, the teardown leaves behind whatever does not bear Pawl's mark, such as a repo"
	}
	held, err := step.Hold(b.obj, b.ref, string(object.RecordLost), text.Hash("record", b.backup.ID()),
		"%s and its backup are gone, so Pawl cannot tell what it has made. "+
			"Restore the ConfigMap if you have a copy. %s", record, outlook)
	if err == nil || object.Deleting(b.obj) && entry.WrittenPolicy() == v1alpha1.DeletionPolicyRetain {
		return record.Entry(entryLost).Save(ctx, time.Now().UTC().Truncate(time.Second))
	}
	b.result.Add(held)
	b.snapshot.Hold, b.snapshot.HoldMessage = object.RecordLost, err.Error()
	return nil
}
