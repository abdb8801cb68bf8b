package object

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OtherWriter returns the field manager that has last written to an object, leaving out Pawl's own managers and
// writes of the status. It returns "" if there is none: a writer that only removes fields leaves no trace.
func OtherWriter(obj metav1.Object) (manager string) {
	var latest time.Time
	for _, entry := range obj.GetManagedFields() {
		isOwn := entry.Manager == "pawl" || strings.HasPrefix(entry.Manager, "pawl-")
		if !isOwn && entry.Subresource != "status" && entry.Time != nil && !entry.Time.Time.Before(latest) {
			manager, latest = entry.Manager, entry.Time.Time
		}
	}
	return manager
}
