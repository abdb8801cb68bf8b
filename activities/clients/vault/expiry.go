package vault

import (
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// minLifetime is the shortest delete_version_after that leaves time for a run.
const minLifetime = 10 * time.Second

// Renewed is the detail of a change that only renews a secret.
const Renewed = "renewed before it expires"

// timer returns when the version was written, and how long delete_version_after lets it live.
// Vault adds that setting, in whole seconds, to the time of the write. The time of a delete or an undelete has other
// nanoseconds, and is no timer's.
func (v VersionState) timer() (written time.Time, lifetime time.Duration, ok bool) {
	written, writtenErr := time.Parse(time.RFC3339Nano, v.CreatedAt)
	deleted, deletedErr := time.Parse(time.RFC3339Nano, v.DeletedAt)
	lifetime = deleted.Sub(written)
	return written, lifetime, writtenErr == nil && deletedErr == nil && lifetime > 0 && lifetime%time.Second == 0
}

// expired reports whether delete_version_after has hidden the version, and no person.
func (v VersionState) expired() bool {
	_, _, timed := v.timer()
	return timed && v.hidden()
}

// renewAt returns when the secret needs a new version, or the zero time. That is after half of the version's life,
// which leaves the other half for an outage to pass. It is in whole seconds, as a status stores it.
func (s Secret) renewAt() time.Time {
	if s.Data == nil || s.state.DeletedAt == "" {
		return time.Time{}
	}
	written, lifetime, timed := s.state.timer()
	if !timed {
		return written // It was undeleted. Only a new version tells its expiry from a person's delete.
	}
	return written.Add(lifetime / 2).Truncate(time.Second)
}

// NeedsRenewal reports whether the secret must be written again, before delete_version_after hides it.
func (s Secret) NeedsRenewal() bool {
	at := s.renewAt()
	return !at.IsZero() && !time.Now().Before(at)
}

// ScheduleRenewal asks for the run that will renew the secret. It fails if such runs would follow without a break.
func (f Folder) ScheduleRenewal(result *step.Result, s Secret) error {
	_, lifetime, timed := s.state.timer()
	if timed && (lifetime < minLifetime || s.justWritten && s.NeedsRenewal()) {
		return step.Transient("VaultExpiresTooSoon", "Vault deletes each version of %s after %s, too soon for Pawl "+
			"to renew it: raise delete_version_after, and check that the clocks of Vault and Pawl agree",
			f.Describe(s.Name), lifetime)
	}
	result.Add(step.Result{RenewAt: s.renewAt()})
	return nil
}
