package archive

import (
	"encoding/json"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// LabelArchiveOf is on every object of an archive. Its value is the archive's Key.
const LabelArchiveOf = "pawl.dev/archive-of"

const (
	// annotationOriginal holds all of an archived Secret but its data.
	annotationOriginal = "pawl.dev/original"
	keyFile            = "file.gz"
)

// emptyHeadGrace is how long the empty head of an archive under the policy Delete outlives its expiry. An interrupted
// teardown still needs the head.
const emptyHeadGrace = time.Hour

// Key identifies an archive. Clusters of the same name in different Tenants have different keys.
func Key(ref object.Ref, tenant string) string { return text.Hash(ref.ID(), tenant) }

// HeadName returns the name of the Secret that holds an archive's Entry.
func HeadName(ref object.Ref, tenant string) string {
	return "pawl-archive." + dotted(ref) + "." + Key(ref, tenant)
}

// PartName returns the name of the Secret that holds the archived copy of a Secret.
func (e *Entry) PartName(secret object.Ref) string {
	return "pawl-archive." + dotted(e.Ref) + "." + text.Hash(Key(e.Ref, e.Tenant), secret.ID())
}

// Mark makes obj a part of the archive.
func (e *Entry) Mark(obj metav1.Object) {
	object.Mark(obj, e.Ref, object.ManagedAsArchive)
	labels := obj.GetLabels()
	labels[LabelArchiveOf] = Key(e.Ref, e.Tenant)
	obj.SetLabels(labels)
}

// EncodePart copies a Secret into its part. The part has no type, so that a ServiceAccount token in it is not valid.
func (e *Entry) EncodePart(part, secret *corev1.Secret) {
	original := corev1.Secret{Type: secret.Type, Immutable: secret.Immutable, ObjectMeta: metav1.ObjectMeta{
		Namespace: secret.Namespace, Name: secret.Name,
		Labels: secret.Labels, Annotations: maps.Clone(secret.Annotations),
	}}
	delete(original.Annotations, corev1.LastAppliedConfigAnnotation) // It repeats the values.
	encoded, _ := json.Marshal(original)                             // It came from JSON.
	part.Annotations, part.Data = map[string]string{annotationOriginal: string(encoded)}, secret.Data
	e.Mark(part)
}

// DecodePart returns the Secret that a part holds, ready to be created.
func DecodePart(part *corev1.Secret) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := json.Unmarshal([]byte(part.Annotations[annotationOriginal]), secret)
	secret.Data = part.Data
	return secret, err
}

// FileName returns the name of the Secret with the last content of a Cluster's file. The Tenant's run writes and reads
// this Secret on its own schedule, so the Secret has its own expiry and is not deleted with the head.
func FileName(cluster object.Ref, tenant string) string { return HeadName(cluster, tenant) + ".file" }

// EncodeFile writes a file's content into its Secret, and reports whether the content fits.
func (e *Entry) EncodeFile(secret *corev1.Secret, content string) bool {
	secret.Annotations = map[string]string{AnnotationExpiresAt: formatTime(e.ExpiresAt)}
	secret.Data = map[string][]byte{keyFile: pack([]byte(content))}
	e.Mark(secret)
	return len(secret.Data[keyFile]) <= MaxSize
}

// DecodeFile returns a file's content, and whether it is intact and has not expired.
func DecodeFile(secret *corev1.Secret, now time.Time) (string, bool) {
	content, err := unpack(secret.Data[keyFile])
	return string(content), err == nil && now.Before(ExpiryOf(secret))
}

// Expired returns the archived objects to delete: what has expired, and the remaining parts of an archive that has
// expired or was restored.
func Expired[T metav1.Object](archived []T, now time.Time) (expired []T) {
	isOver := func(obj T) bool { return !ExpiryOf(obj).IsZero() && !now.Before(ExpiryOf(obj)) }
	alive := map[string]bool{}
	for _, obj := range archived {
		if Describe(obj) != nil && !isOver(obj) {
			alive[obj.GetLabels()[LabelArchiveOf]] = true
		}
	}
	for _, obj := range archived {
		e := Describe(obj)
		if e != nil && e.Policy == v1alpha1.DeletionPolicyDelete && !e.Expired(now.Add(-emptyHeadGrace)) {
			continue
		}
		if isOver(obj) || ExpiryOf(obj).IsZero() && !alive[obj.GetLabels()[LabelArchiveOf]] {
			expired = append(expired, obj)
		}
	}
	return expired
}
