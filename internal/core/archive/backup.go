package archive

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/object"
)

const (
	// LabelRecorded is on a backup whose object has a record.
	LabelRecorded = "pawl.dev/recorded"

	annotationCreatedAt = "pawl.dev/created-at"
	// clockSkew is more than the clocks of a worker and the API server differ by.
	clockSkew = 10 * time.Minute
)

// BackupName returns the name of the Secret that mirrors an object's manifest and record.
func BackupName(ref object.Ref) string { return "pawl-backup." + dotted(ref) }

// A namespace holds no dot, so no two objects share this.
func dotted(ref object.Ref) string { return strings.ReplaceAll(ref.ID(), "/", ".") }

// EncodeBackup writes the entry into a Secret that is new, or was just read.
func (e *Entry) EncodeBackup(secret *corev1.Secret, now time.Time) {
	created := secret.Annotations[annotationCreatedAt]
	if WasRestored(secret) {
		created = formatTime(secret.CreationTimestamp.Time)
	}
	backup := Entry{Ref: e.Ref, Tenant: e.Tenant, UID: e.UID, Manifest: e.Manifest, Record: e.Record}
	backup.Encode(secret, object.ManagedAsBackup)
	secret.Annotations[annotationCreatedAt] = cmp.Or(created, formatTime(now))
	if len(e.Record.Entries) > 0 {
		secret.Labels[LabelRecorded] = "true"
	}
}

// WasRestored reports whether a backup has itself come back from a backup of the cluster, and has not met its object
// since. That object may just not be back yet.
func WasRestored(secret metav1.Object) bool {
	noted := parseTime(secret.GetAnnotations()[annotationCreatedAt])
	return !noted.IsZero() && secret.GetCreationTimestamp().Sub(noted) > clockSkew
}
