// Package archive is the format of what Pawl keeps about an object in Secrets: its backup while it exists, and its
// archive after its teardown. The names of keys and annotations are stored, so they may only grow.
package archive

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// CredentialsWindow is how long after a deletion a recreated object gets the old credentials back.
const CredentialsWindow = time.Hour

// The annotations of an entry's Secret. They are enough to list entries without reading the Secrets' data.
const (
	annotationUID       = "pawl.dev/uid"
	annotationTenant    = "pawl.dev/tenant"
	annotationPolicy    = "pawl.dev/deletion-policy"
	annotationDeletedAt = "pawl.dev/deleted-at"

	AnnotationCredentialsUntil = "pawl.dev/credentials-until"
	AnnotationExpiresAt        = "pawl.dev/expires-at"
)

const (
	keyManifest  = "manifest.json.gz"
	keyContents  = "contents"
	prefixRecord = "record."
)

// Entry is the backup of one object, or the head of its archive.
type Entry struct {
	Ref object.Ref
	// Tenant is set for a Cluster. A Cluster recreated in another Tenant gets nothing back.
	Tenant string
	UID    types.UID
	// Manifest is ready to be created. It is nil if it was too large or is damaged.
	Manifest *unstructured.Unstructured
	Record   Record

	// The rest is set only in an archive.
	Contents
	// Policy is the deletion policy under which the teardown ran.
	Policy                      v1alpha1.DeletionPolicy
	DeletedAt, CredentialsUntil time.Time
	// ExpiresAt is zero until the teardown has ended.
	ExpiresAt time.Time
}

// Record is the content of an object's record.
type Record struct {
	Entries map[string]string
	// Holds are the labels by which the record claims external resources.
	Holds map[string]string
}

// Contents lists what a teardown has moved to the archive.
type Contents struct {
	// Secrets and Credentials name Secrets, each of which is kept in a part of its own.
	Secrets     []object.Ref `json:"secrets,omitempty"`
	Credentials []object.Ref `json:"credentials,omitempty"`
	// CredentialEntries are entries of the record that are restored only together with the credentials.
	CredentialEntries map[string]string `json:"credentialEntries,omitempty"`
}

// EntryOf returns the entry for an object as it is now, without its record.
func EntryOf(ref object.Ref, obj v1alpha1.Object) (*Entry, error) {
	manifest, err := manifestOf(ref, obj)
	e := &Entry{Ref: ref, Tenant: object.TenantOf(obj), UID: obj.GetUID(), Manifest: manifest}
	if deleted := obj.GetDeletionTimestamp(); deleted != nil {
		e.DeletedAt = deleted.UTC()
	}
	return e, err
}

// Closed reports whether the teardown has ended.
func (e *Entry) Closed() bool { return !e.ExpiresAt.IsZero() }

// Expired reports whether the archive no longer counts, even if its Secrets are still there.
func (e *Entry) Expired(now time.Time) bool { return e.Closed() && !now.Before(e.ExpiresAt) }

// RecordKey returns the key of the Secret under which an entry of the record is kept.
func RecordKey(entry string) string { return prefixRecord + entry }

// Encode writes the entry into a Secret, replacing its labels, annotations and data.
func (e *Entry) Encode(secret *corev1.Secret, managedAs string) {
	secret.Labels, secret.Annotations = maps.Clone(e.Record.Holds), map[string]string{}
	object.Mark(secret, e.Ref, managedAs)
	for key, value := range map[string]string{
		annotationUID:              string(e.UID),
		annotationTenant:           e.Tenant,
		annotationPolicy:           string(e.Policy),
		annotationDeletedAt:        formatTime(e.DeletedAt),
		AnnotationCredentialsUntil: formatTime(e.CredentialsUntil),
		AnnotationExpiresAt:        formatTime(e.ExpiresAt),
	} {
		if value != "" {
			secret.Annotations[key] = value
		}
	}
	secret.Data = map[string][]byte{}
	room := MaxSize
	for key, value := range e.Record.Entries {
		secret.Data[RecordKey(key)] = []byte(value)
		room -= len(value)
	}
	if managedAs == object.ManagedAsArchive {
		secret.Labels[LabelArchiveOf] = Key(e.Ref, e.Tenant)
		secret.Data[keyContents], _ = json.Marshal(e.Contents) // Plain data always encodes.
	}
	if e.Manifest != nil {
		encoded, _ := e.Manifest.MarshalJSON() // It came from JSON.
		if packed := pack(encoded); len(packed) <= room {
			secret.Data[keyManifest] = packed
		}
	}
}

// Describe decodes only the metadata of an entry's Secret. It returns nil for any other Secret.
func Describe(secret metav1.Object) *Entry {
	annotations := secret.GetAnnotations()
	ref, err := object.ParseID(object.OwnerOf(secret))
	if err != nil || annotations[annotationUID] == "" {
		return nil
	}
	deletedAt := parseTime(annotations[annotationDeletedAt])
	if WasRestored(secret) {
		deletedAt = secret.GetCreationTimestamp().UTC() // If its object is missing, count from the restore.
	}
	return &Entry{
		Ref: ref, Tenant: annotations[annotationTenant], UID: types.UID(annotations[annotationUID]),
		Policy:           v1alpha1.DeletionPolicy(annotations[annotationPolicy]),
		DeletedAt:        deletedAt,
		CredentialsUntil: parseTime(annotations[AnnotationCredentialsUntil]),
		ExpiresAt:        ExpiryOf(secret),
	}
}

// Decode is the reverse of Encode. It leaves out what is damaged.
func Decode(secret *corev1.Secret) *Entry {
	e := Describe(secret)
	if e == nil {
		return nil
	}
	e.Manifest, e.Record.Holds = unpackManifest(secret.Data[keyManifest]), object.HoldsLabels(secret)
	for key, value := range secret.Data {
		if entry, isEntry := strings.CutPrefix(key, prefixRecord); isEntry {
			if e.Record.Entries == nil {
				e.Record.Entries = map[string]string{}
			}
			e.Record.Entries[entry] = string(value)
		}
	}
	_ = json.Unmarshal(secret.Data[keyContents], &e.Contents) // A backup has none.
	return e
}

// ExpiryOf returns when a Secret of an archive expires, or the zero time.
func ExpiryOf(secret metav1.Object) time.Time {
	return parseTime(secret.GetAnnotations()[AnnotationExpiresAt])
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func parseTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text) // What is missing gives the zero time.
	return t
}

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
