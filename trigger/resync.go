package trigger

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// nextResync returns the object's first slot after a time, or zero if there is no resync.
// Slots are fixed on the clock and spread by UID, so nothing has to be stored, and a restart moves none.
func nextResync(obj metav1.Object, period time.Duration, after time.Time) time.Time {
	if period <= 0 {
		return time.Time{}
	}
	// A new object has only just been looked at.
	if earliest := obj.GetCreationTimestamp().Add(period / 2); after.Before(earliest) {
		after = earliest
	}
	sum := sha256.Sum256([]byte(obj.GetUID()))
	slot := after.Truncate(period).Add(time.Duration(binary.BigEndian.Uint64(sum[:]) % uint64(period)))
	if !slot.After(after) {
		slot = slot.Add(period)
	}
	return slot
}
