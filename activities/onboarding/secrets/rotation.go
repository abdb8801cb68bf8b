package secrets

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// A rotation is three conditional writes:
//
//  1. The copy gets the new values, the values before, and a mark with the rotation's number. That decides it.
//  2. Vault gets the same values.
//  3. The record gets the number and the time.
//
// So a mark that is ahead of the record means a rotation to finish with the copy's values, and never a second one.

// Rotation is what the record holds about the rotations of one secret.
type Rotation struct {
	// Count is how many rotations have reached Vault, and At is when the last did.
	Count int       `json:"count,omitempty"`
	At    time.Time `json:"at,omitzero"`
	// Request is the time of the latest request that was answered.
	Request time.Time `json:"request,omitzero"`
	// Since is when rotateEvery began to apply. NotBefore puts off the rotation of a restored owner.
	Since     time.Time `json:"since,omitzero"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	// Adopted are the keys of generate whose values Pawl found, and did not make. Known says that the list is whole.
	Adopted []string `json:"adopted,omitempty"`
	Known   bool     `json:"known,omitempty"`
}

// recordedRotation ignores the claim of a same-named object in another Tenant.
func (k Keeper) recordedRotation(e *entry) Rotation {
	if e.claim.Folder != k.Folder {
		return Rotation{}
	}
	return e.claim.Rotation
}

// mark says, in the copy, which rotation the values beside it are from.
type mark struct {
	Count   int       `json:"count"`
	Request time.Time `json:"request,omitzero"`
	// Keys are those that this rotation replaced.
	Keys []string `json:"keys,omitempty"`
}

// markKey has no dot, so no generated key can have its name.
func (k Keeper) markKey(path string) string {
	return strings.TrimSuffix(k.copyKey(path, ""), ".") + "-rotation"
}

// rotator works out the generated values of one entry, during one edit of the copy.
type rotator struct {
	Keeper
	e      *entry
	copied copyData
	now    time.Time

	// recorded and marked are what the record and the copy held at first. had are the record's generated keys.
	recorded Rotation
	marked   mark
	had      []string

	values keyring.Keys
}

// settle decides on the entry's generated values, and puts them in the copy. It may be called again after a race.
func (k Keeper) settle(ctx context.Context, e *entry, copied copyData) (hold step.Result, err error) {
	r := &rotator{Keeper: k, e: e, copied: copied, now: time.Now().UTC().Truncate(time.Second)}
	e.period, _ = keyring.ParsePeriod(string(e.RotateEvery)) // It has been checked with the spec.
	r.resume()
	if err := k.admit(e, copied); err != nil {
		return hold, err
	}
	if hold, err = k.holdIfRewound(ctx, e, copied); err != nil {
		return hold, err
	}
	if r.values, err = k.generate(e, copied); err != nil {
		return hold, err
	}
	if err := cmp.Or(r.refuseOlderValues(ctx), r.keepPrevious()); err != nil {
		return hold, err
	}
	if !e.found.Unread {
		if e.schedule, err = r.rotateIfAsked(); err != nil {
			return hold, err
		}
	}
	r.save()
	return hold, nil
}

func (r *rotator) inCopy(key string) string { return string(r.copied[r.copyKey(r.e.Path, key)]) }

// resume reads the mark, and finds the keys whose rotation has not reached Vault yet.
func (r *rotator) resume() {
	e := r.e
	r.recorded = r.recordedRotation(e)
	if e.claim.Folder == r.Folder {
		r.had = e.claim.Generated
	}
	_ = json.Unmarshal(r.copied[r.markKey(e.Path)], &r.marked) // Without a mark, the copy is from before any rotation.
	e.rotation, e.rotated = r.recorded, nil
	e.rotation.Request = latest(r.recorded.Request, r.marked.Request)
	if r.marked.Count <= r.recorded.Count {
		return
	}
	r.advanceTo(r.marked.Count)
	for _, key := range generatedKeys(e.VaultSecret) {
		// Any other value in Vault is the new one, or newer still.
		inVault, _ := e.found.Data[key].(string)
		if slices.Contains(r.marked.Keys, key) && (inVault == "" || inVault == r.inCopy(previousOf(key))) {
			e.rotated = append(e.rotated, key)
		}
	}
}

// advanceTo gives each rotation a time of its own, because steps tell rotations apart by that time.
func (r *rotator) advanceTo(count int) {
	r.e.rotation.Count, r.e.rotation.At = count, latest(r.now, r.recorded.At.Add(time.Second))
}

// refuseOlderValues stops an outdated copy from filling a gap in Vault, and an outdated read from changing the copy.
func (r *rotator) refuseOlderValues(ctx context.Context) error {
	e, secret, changesCopy := r.e, r.folder().Describe(r.e.Path), false
	if e.rotation.Count == 0 || e.found.Unread {
		return nil
	}
	for _, key := range generatedKeys(e.VaultSecret) {
		outdated := r.marked.Count < r.recorded.Count && !slices.Contains(r.recorded.Adopted, key)
		if outdated && e.inVault(key) == "" && r.inCopy(key) != "" {
			return step.Permanent("DataLost", "the key %q of %s is gone, and its copy in %s is from before the last "+
				"rotation: restore either one or put a new value in Vault, and run `pawl replay %s`",
				key, secret, r.copyRef(), r.Step.Target.Arguments())
		}
		changesCopy = changesCopy || r.inCopy(key) != "" && r.inCopy(key) != r.values[key]
	}
	if !changesCopy {
		return nil
	}
	history, err := r.folder().History(ctx, e.Path)
	if err == nil && !e.found.IsAt(history.Latest()) {
		err = step.Raced("%s has a newer version than was just read", secret)
	}
	return err
}

// rotateIfAsked rotates the values if there is a new request, or their time has come.
func (r *rotator) rotateIfAsked() (result step.Result, _ error) {
	e, request := r.e, r.Requests[path.Join(r.Folder, r.e.Path)]
	requested := request.At.After(e.rotation.Request)
	r.noteAdopted(requested || e.period > 0)
	r.noteUnrecordedRotation()
	if r.isDue(requested, &result) || requested {
		if err := r.rotate(requested && request.Adopted); err != nil {
			return result, err
		}
		e.rotation.Request = latest(e.rotation.Request, request.At)
		if e.rotation.Count == r.recorded.Count {
			e.rotation.Since = time.Time{} // All of Pawl's values are new anyway.
		}
	}
	if result.RenewAt.IsZero() {
		result.RenewAt = r.dueAt()
	}
	if adopted := r.keysWhere(r.isAdopted); e.period > 0 && len(adopted) > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("rotateEvery leaves the adopted %s of %s alone, until you run "+
			"`pawl rotate --secret %s --adopted`",
			text.Some(adopted, 3), r.folder().Describe(e.Path), path.Join(r.Folder, e.Path)))
	}
	return result, nil
}

// keysWhere picks among the keys of generate.
func (r *rotator) keysWhere(wanted func(key string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.e.Generate)), func(key string) bool { return !wanted(key) })
}

func (r *rotator) isAdopted(key string) bool { return slices.Contains(r.e.rotation.Adopted, key) }

// noteAdopted relies on the record listing a key before Pawl writes it to Vault. Where the record does not say
// who made a value, only creationPolicy can tell.
func (r *rotator) noteAdopted(rotates bool) {
	e := r.e
	adopted := union(e.rotation.Adopted, r.keysWhere(func(key string) bool {
		if slices.Contains(r.had, key) && !e.adopting {
			return rotates && !e.rotation.Known && r.Adopt
		}
		return e.inVault(key) != ""
	}))
	if r.marked.Count > r.recorded.Count {
		adopted = without(adopted, r.marked.Keys)
	}
	e.rotation.Adopted, e.rotation.Known = adopted, e.rotation.Known || rotates || len(r.had) == 0
}

// noteUnrecordedRotation counts a rotation that only Vault shows, as when Kubernetes was restored from an older
// backup. The clock then starts again, and does not push out the value before early.
func (r *rotator) noteUnrecordedRotation() {
	moved := r.keysWhere(func(key string) bool {
		was, previous := r.inCopy(key), r.values[previousOf(key)]
		shifted := previous == was || previous != "" && previous != r.inCopy(previousOf(key))
		return was != "" && was != r.values[key] && shifted && previous != r.values[key]
	})
	if len(moved) > 0 && r.marked.Count == r.recorded.Count {
		r.advanceTo(r.recorded.Count + 1)
		r.marked.Keys = nil
	}
}

// rotate gives new values to the keys that had one, and are not getting one already.
func (r *rotator) rotate(adoptedToo bool) error {
	e := r.e
	keys := r.keysWhere(func(key string) bool {
		hadValue := slices.Contains(r.had, key) || e.inVault(key) != ""
		return hadValue && (adoptedToo || !r.isAdopted(key)) && !slices.Contains(e.rotated, key)
	})
	if len(keys) == 0 {
		return nil
	}
	for _, key := range keys {
		fresh := keyring.Keys{key: generators[e.Generate[key]]()}
		if e.Generate[key] == v1alpha1.GeneratedSSHKey {
			fresh[key+publicSuffix] = keyring.SSHPublicKey(fresh[key])
		}
		for name, value := range fresh {
			if err := r.checkPrevious(name); err != nil {
				return err
			}
			r.values[previousOf(name)], r.values[name] = r.values[name], value
			e.rotated = union(e.rotated, []string{name})
		}
	}
	r.advanceTo(e.rotation.Count + 1)
	r.marked.Keys, e.rotation.Adopted = e.rotated, without(e.rotation.Adopted, keys)
	if r.BeforeRotation == nil || r.Step.DryRun {
		return nil
	}
	return r.BeforeRotation()
}

func (r *rotator) save() {
	e := r.e
	e.generated = r.values
	for key, value := range r.values {
		r.copied[r.copyKey(e.Path, key)] = []byte(value)
	}
	if next := (mark{e.rotation.Count, e.rotation.Request, r.marked.Keys}); next.Count > 0 || !next.Request.IsZero() {
		r.copied[r.markKey(e.Path)], _ = json.Marshal(next) // Plain data always encodes.
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func without(keys, unwanted []string) []string {
	return union(slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(unwanted, key) }))
}
