package archive

import (
	"cmp"
	"encoding/json"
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
	// clockSkew is an upper bound on how far the clocks of a worker and the API server differ.
	clockSkew = 10 * time.Minute
)

// BackupName returns the name of the Secret that mirrors an object's manifest and record.
func BackupName(ref object.Ref) string { return "pawl-backup." + dotted(ref) }

// dotted is unique for each object, because a namespace's name has no dot.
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

// WasRestored reports whether the backup Secret was itself restored from a backup of the cluster, and has not been
// written since. Its object may be missing only because the restore has not reached it yet.
func WasRestored(secret metav1.Object) bool {
	noted := parseTime(secret.GetAnnotations()[annotationCreatedAt])
	return !noted.IsZero() && secret.GetCreationTimestamp().Sub(noted) > clockSkew
}

// EntryVanished is the key of a record that holds a Vanishing.
const EntryVanished = "vanished"

// Vanishing notes in a record that its object was removed without a teardown. The record outlives the object's backup
// and archive.
type Vanishing struct {
	// Tenant is set for a Cluster. A Cluster recreated in another Tenant must not get the record.
	Tenant    string    `json:"tenant,omitempty"`
	NoticedAt time.Time `json:"noticedAt"`
}

// VanishingIn returns the note among a record's entries, and whether there is one.
func VanishingIn(entries map[string]string) (v Vanishing, noted bool) {
	err := json.Unmarshal([]byte(entries[EntryVanished]), &v)
	return v, err == nil
}
