package kube

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Backup is the Secret that mirrors an object's manifest and record. With it a lost record is rebuilt, and an object
// that vanished without a teardown is found.
type Backup struct {
	head
	client *Client
}

// Backup reads the backup of an object. Its Entry is nil if there is none.
func (a Archives) Backup(ctx context.Context, ref object.Ref) (*Backup, error) {
	h, err := a.readHead(ctx, archive.BackupName(ref), ref)
	return &Backup{head: h, client: a.Client}, err
}

// Backup is Archives.Backup for the record's own object, through Recall.
func (r Record) Backup(ctx context.Context) (*Backup, error) {
	owner := r.Step.Target.Ref
	b := r.missingBackup()
	live, err := ReadRecent(ctx, r.Client, SecretRef(b.secret), b.secret.DeepCopy())
	if live == nil {
		return b, err
	}
	if err := checkOwner(live, owner); err != nil {
		return b, err
	}
	b.Entry, b.secret = archive.Decode(live), live
	return b, nil
}

func (r Record) missingBackup() *Backup {
	return &Backup{head: head{secret: r.Archives().secret(archive.BackupName(r.Step.Target.Ref))}, client: r.Client}
}

// Start creates the backup of an object that is believed to have neither backup nor record. It fails as a race if
// there is a backup. The steps then take the record for missing, which its first write puts to the test.
func (r Record) Start(ctx context.Context, entry *archive.Entry) error {
	err := r.missingBackup().Save(ctx, entry)
	if err == nil {
		r.Client.remember(ctx, r.ref(), sighting{presumed: true, at: time.Now()})
	}
	return err
}

// Prefetch reads the record in the background, for the calls that follow. Those report any failure.
func (r Record) Prefetch(ctx context.Context) (wait func()) {
	var reading sync.WaitGroup
	if sessionIn(ctx) != nil {
		reading.Go(func() { _, _ = r.store().recall(ctx) })
	}
	return reading.Wait
}

// SyncBackup copies the whole record to the backup. A new object's pass does that with each report of its status.
func (r Record) SyncBackup(ctx context.Context) error {
	defer r.Prefetch(ctx)()
	return RetryRaces(func() error {
		backup, err := r.Backup(ctx)
		if backup.Entry == nil || backup.UID != r.Step.Target.UID {
			return err
		}
		entry := *backup.Entry
		if entry.Record, err = r.Content(ctx); err != nil {
			return err
		}
		if err = backup.Save(ctx, &entry); err != nil {
			r.Client.Forget(r.ref()) // Another worker may have written both.
		}
		return err
	})
}

// WasRestored reports whether the backup has come back from a backup of the cluster, perhaps ahead of its object.
func (b *Backup) WasRestored() bool { return archive.WasRestored(b.secret) }

// ID tells this backup from a later backup of the same name.
func (b *Backup) ID() string { return string(b.secret.UID) }

// Save writes only a difference, and fails as a race if the backup has changed since it was read.
func (b *Backup) Save(ctx context.Context, entry *archive.Entry) error {
	next := b.secret.DeepCopy()
	entry.EncodeBackup(next, time.Now())
	if equality.Semantic.DeepEqual(next.Data, b.secret.Data) &&
		next.Labels[archive.LabelRecorded] == b.secret.Labels[archive.LabelRecorded] &&
		hasAll(b.secret.Annotations, next.Annotations) && hasAll(b.secret.Labels, next.Labels) {
		return nil
	}
	began := time.Now()
	if err := b.client.write(ctx, SecretRef(next), next, next.UID == ""); err != nil {
		return err
	}
	b.client.remember(ctx, SecretRef(next), sighting{obj: next, at: began})
	b.Entry, b.secret = entry, next
	return nil
}

// Delete removes the backup, if there is one.
func (b *Backup) Delete(ctx context.Context) error {
	if b.secret.UID == "" {
		return nil
	}
	return b.client.deleteSecret(ctx, b.secret)
}

// mirror copies the entries that were just written from the record to the backup.
// For a new object SyncBackup follows, so the step need not wait. A local activity is over too soon to need both.
func (r Record) mirror(ctx context.Context, before, after *corev1.ConfigMap, keys ...string) error {
	switch session := sessionIn(ctx); {
	case isDryRun(ctx):
	case session == nil || !r.Step.Target.New:
		return r.patchBackup(ctx, before, after, keys...)
	case !session.Local:
		session.inBackground(func() { _ = r.patchBackup(ctx, before, after, keys...) })
	}
	return nil
}

// patchBackup writes those keys alone, so it cannot undo what a parallel step has mirrored. If there is no backup,
// the next pass makes one.
func (r Record) patchBackup(ctx context.Context, before, after *corev1.ConfigMap, keys ...string) error {
	holds := map[string]any{archive.LabelRecorded: "true"}
	for label, entry := range object.HoldsLabels(before) {
		if slices.Contains(keys, entry) {
			holds[label] = nil
		}
	}
	for label, entry := range object.HoldsLabels(after) {
		if slices.Contains(keys, entry) {
			holds[label] = entry
		}
	}
	data := map[string][]byte{}
	for _, key := range keys {
		data[archive.RecordKey(key)] = nil // In a merge patch, that removes it.
		if value, exists := after.Data[key]; exists {
			data[archive.RecordKey(key)] = []byte(value)
		}
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"labels": holds}, "data": data})
	if err != nil {
		return err
	}
	backup := &metav1.PartialObjectMetadata{}
	backup.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	backup.Namespace, backup.Name = r.Namespace, archive.BackupName(r.Step.Target.Ref)
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	defer r.Client.Forget(SecretRef(backup))
	err = r.Client.api.Patch(ctx, backup, client.RawPatch(types.MergePatchType, patch))
	return classify(client.IgnoreNotFound(err), "update", SecretRef(backup))
}

// hasAll ignores the labels and annotations that other tools add.
func hasAll(marks, wanted labels.Set) bool { return labels.ValidatedSetSelector(wanted).Matches(marks) }
