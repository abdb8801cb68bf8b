package secrets

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

// Request asks for one rotation of a secret.
type Request struct {
	// At orders the requests, so that an old one that comes back with a manifest rotates nothing.
	At time.Time `json:"at"`
	// Adopted also asks to replace the values that Pawl did not generate.
	Adopted bool `json:"adopted,omitempty"`
}

// Requests are an owner's requests, by the secret's path within the mount.
type Requests map[string]Request

// RequestsOn returns the requests in an owner's annotation.
func RequestsOn(owner metav1.Object) Requests {
	requests := Requests{}
	encoded := owner.GetAnnotations()[v1alpha1.AnnotationRotateSecrets]
	if json.Unmarshal([]byte(encoded), &requests) != nil || requests == nil {
		return Requests{}
	}
	return requests
}

// Annotate stores the requests on their owner.
func (r Requests) Annotate(owner metav1.Object) {
	annotations := map[string]string{}
	maps.Copy(annotations, owner.GetAnnotations())
	delete(annotations, v1alpha1.AnnotationRotateSecrets)
	if len(r) > 0 {
		encoded, _ := json.Marshal(r) // Plain data always encodes.
		annotations[v1alpha1.AnnotationRotateSecrets] = string(encoded)
	}
	owner.SetAnnotations(annotations)
}

// Recorded is what a record says of one secret.
type Recorded struct {
	// Path is within Mount.
	Mount, Path string
	// Generates is set if the secret has had a generated key.
	Generates bool
	Rotation  Rotation
}

// InRecord returns the secrets of all keepers in the entries of a record. It leaves out a damaged entry.
func InRecord(entries map[string]string) (listed []Recorded) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		var all claims
		if entry, _, _ := strings.Cut(
			key,
			".",
		); entry != RecordEntry ||
			json.Unmarshal([]byte(entries[key]), &all) != nil {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(all)) {
			c := all[name]
			listed = append(listed, Recorded{c.Mount, path.Join(c.Folder, name), len(c.Generated) > 0, c.Rotation})
		}
	}
	return listed
}
