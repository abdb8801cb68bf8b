package synapse

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/readiness"
	"pawl.dev/pawl/internal/core/step"
)

// RecordEntry is the key of the Rollout in a Synapse's record.
const RecordEntry = "rollout"

const (
	// A restart waits until nothing has changed for this long, so that changes applied together cost one restart.
	quietTime = 2 * time.Second
	// A restart waits at most this long for changes that keep coming, or for a bridge that is slow to prepare.
	maxBatchTime = 30 * time.Second
	// A new revision has failed if its pod is not ready after this long.
	startDeadline = 10 * time.Minute
	// A Deployment's status may still say for a moment that the previous pod was not admitted.
	admissionDeadline = 20 * time.Second
)

// Rollout is the state of a Synapse's revisions, stored in its record. Every change is written here before the
// Deployment gets it, so the pass after a crash resumes where the last one stopped.
//
// A change is a Base or a registration, and is known by its hash.
type Rollout struct {
	// Good is the last revision that was seen to work. Unwell is set while Good is running and failing.
	Good   *Revision `json:"good,omitempty"`
	Unwell bool      `json:"unwell,omitempty"`
	// Trial runs instead of Good until it is confirmed or fails. Failing is set if it failed and cannot roll back.
	Trial   *Revision `json:"trial,omitempty"`
	Failing bool      `json:"failing,omitempty"`

	// WaitingSince is when a newly started revision was first seen not ready.
	WaitingSince time.Time `json:"waitingSince,omitzero"`

	// Batch collects changes for the next trial.
	Batch *Batch `json:"batch,omitempty"`
	// Behind is set when there is more to do once the running revision works.
	Behind bool `json:"behind,omitempty"`

	// Suspicion describes a trial that failed. Its changes are rejected only if Good works after the rollback.
	Suspicion *Suspicion `json:"suspicion,omitempty"`
	// Alone lists changes that failed together with others, and are tried one at a time.
	Alone []string `json:"alone,omitempty"`
	// Rejected maps a change to how Synapse failed on it. A rejected change is not tried again until a replay.
	Rejected map[string]string `json:"rejected,omitempty"`
	Replay   string            `json:"replay,omitempty"`

	// Wanted and Offered are the Base and the registrations last asked for. Refused comes from their Admission.
	Wanted  string            `json:"wanted,omitempty"`
	Offered Bridges           `json:"offered,omitempty"`
	Refused map[string]string `json:"refused,omitempty"`
	// WantedConfig is the Config of the Base that is Wanted.
	WantedConfig string `json:"wantedConfig,omitempty"`
}

// Batch is a revision that is waiting for more changes.
type Batch struct {
	Revision string    `json:"revision"`
	Opened   time.Time `json:"opened"`
	Changed  time.Time `json:"changed"`
}

// Suspicion holds the changes of a failed trial, and its failure.
type Suspicion struct {
	Changes []string `json:"changes"`
	Failure string   `json:"failure"`
}

// Desired is the state that a rollout moves towards.
type Desired struct {
	Base      Base
	Admission Admission
	Offers    []Offer
	// MoreToCome is set while a bridge has not caught up with its spec.
	MoreToCome bool
}

// Running returns the revision that the Deployment should have, or nil before the first.
func (r *Rollout) Running() *Revision { return cmp.Or(r.Trial, r.Good) }

// Want notes the Base that the spec asks for. A rejected config stays rejected with a new image, because a new image
// cannot be rolled back.
func (r *Rollout) Want(base Base) {
	if failure := r.Rejected[r.Wanted]; failure != "" && base.Config == r.WantedConfig {
		r.Rejected[base.Hash] = failure
	}
	r.Wanted, r.WantedConfig = base.Hash, base.Config
}

// RetryRejected forgets the rejected changes, once for each request for a replay.
func (r *Rollout) RetryRejected(replay string) {
	// With nothing to retry the request is not noted, so that a replay of a converged Synapse writes nothing.
	if replay != r.Replay && (len(r.Rejected) > 0 || r.Trial != nil || r.Suspicion != nil) {
		r.Replay, r.Rejected = replay, nil
	}
}

// Plan moves towards the desired state. It starts a trial when one is due.
func (r *Rollout) Plan(desired Desired, now time.Time) {
	r.noteOffers(desired)
	wanted := &Revision{Base: desired.Base, Bridges: desired.Admission.Bridges}
	if r.Good != nil && r.Rejected[desired.Base.Hash] != "" {
		wanted.Base = r.Good.Base
	}
	next := r.nextTrial(wanted)
	switch {
	case r.mustFinishFirst(wanted), next.Hash() == r.Running().Hash():
		r.Batch = nil
	case next.Hash() == r.Good.Hash():
		r.try(nil)
	// Once the data has moved, Synapse must not run on the old database for another moment.
	case r.Good != nil && next.Base.Database != r.Running().Base.Database,
		r.batchIsDue(next, desired.MoreToCome, now):
		r.try(next)
	}
	r.Behind = wanted.Hash() != r.Running().Hash()
}

// try makes a revision the running one. Nil rolls back to Good.
func (r *Rollout) try(next *Revision) {
	r.Trial, r.Failing, r.WaitingSince, r.Batch, r.Suspicion = next, false, time.Time{}, nil, nil
}

// ForgetGood drops the last good revision, when its files are gone and a rollback is impossible.
func (r *Rollout) ForgetGood() { r.Good, r.Unwell, r.Suspicion = nil, false, nil }

// noteOffers stores the offers, and forgets the verdicts on changes that are no longer asked for.
func (r *Rollout) noteOffers(desired Desired) {
	r.Offered, r.Refused = Bridges{}, desired.Admission.Refused
	asked := map[string]bool{r.Wanted: true}
	for _, offer := range desired.Offers {
		if hash := cmp.Or(offer.Hash, desired.Admission.Bridges[offer.Bridge]); hash != "" {
			r.Offered[offer.Bridge], asked[hash] = hash, true
		}
	}
	maps.DeleteFunc(r.Rejected, func(change, _ string) bool { return !asked[change] })
	r.Alone = slices.DeleteFunc(r.Alone, func(change string) bool { return !asked[change] })
}

// nextTrial returns as much of wanted as may be tried at once. It always includes removals.
func (r *Rollout) nextTrial(wanted *Revision) *Revision {
	good := cmp.Or(r.Good, &Revision{})
	next := &Revision{Base: wanted.Base, Bridges: Bridges{}}
	var changed []BridgeKey
	for _, bridge := range wanted.Bridges.keys() {
		if hash, isThere := good.Bridges[bridge]; isThere {
			next.Bridges[bridge] = hash
		}
		if good.Bridges[bridge] != wanted.Bridges[bridge] {
			changed = append(changed, bridge)
		}
	}
	isSuspect := func(change string) bool { return slices.Contains(r.Alone, change) }
	oneByOne := slices.ContainsFunc(r.changesIn(wanted), isSuspect)
	switch {
	case r.Good != nil && !r.canRollBack(wanted), oneByOne && wanted.Base.Hash != good.Base.Hash:
		changed = nil
	case oneByOne:
		changed = changed[:1]
	}
	for _, bridge := range changed {
		next.Bridges[bridge] = wanted.Bridges[bridge]
	}
	return next
}

// mustFinishFirst lets a trial or a rollback finish, unless the user has since asked for another config.
func (r *Rollout) mustFinishFirst(wanted *Revision) bool {
	if r.Suspicion != nil {
		return wanted.Base.Hash == r.Good.Base.Hash || slices.Contains(r.Suspicion.Changes, wanted.Base.Hash)
	}
	if r.Trial == nil || r.Failing || r.Trial.Base.Hash != wanted.Base.Hash {
		return false
	}
	// A pod that never starts must not hold up the deletion of a bridge.
	isRemoved := func(bridge BridgeKey) bool { return wanted.Bridges[bridge] == "" }
	return !slices.ContainsFunc(r.Trial.Bridges.keys(), isRemoved)
}

func (r *Rollout) batchIsDue(next *Revision, moreToCome bool, now time.Time) bool {
	if r.Batch == nil {
		r.Batch = &Batch{Opened: now}
	}
	if r.Batch.Revision != next.Hash() {
		r.Batch.Revision, r.Batch.Changed = next.Hash(), now
	}
	return r.Batch.Left(now) == 0 && !moreToCome || now.Sub(r.Batch.Opened) >= maxBatchTime
}

// Left returns the rest of the batch's quiet time.
func (b *Batch) Left(now time.Time) time.Duration { return max(b.Changed.Add(quietTime).Sub(now), 0) }

// changesIn returns what next has and Good has not.
func (r *Rollout) changesIn(next *Revision) []string {
	good := cmp.Or(r.Good, &Revision{})
	var changes []string
	if next.Base.Hash != good.Base.Hash {
		changes = append(changes, next.Base.Hash)
	}
	for _, bridge := range next.Bridges.keys() {
		if next.Bridges[bridge] != good.Bridges[bridge] {
			changes = append(changes, next.Bridges[bridge])
		}
	}
	return changes
}

// canRollBack is false for another image, which may have migrated the schema, and for another database.
func (r *Rollout) canRollBack(next *Revision) bool {
	return r.Good != nil && !r.Unwell &&
		next.Base.Pod.Image == r.Good.Base.Pod.Image && next.Base.Database == r.Good.Base.Database
}

// HasFailed reports whether the running revision has failed, given the progress of a pod that is not ready.
func (r *Rollout) HasFailed(progress readiness.Progress, now time.Time) bool {
	if r.Trial == nil && (r.Suspicion == nil || progress.Exits > 0) {
		return progress.Exits > 0
	}
	r.WaitingSince = cmp.Or(r.WaitingSince, now)
	waited := now.Sub(r.WaitingSince)
	return progress.Crashing || waited > startDeadline || progress.Refused && waited > admissionDeadline
}

// StartsBy returns when a pod that is not ready counts as failed, or zero if it has no such deadline.
func (r *Rollout) StartsBy() time.Time {
	if r.WaitingSince.IsZero() || r.Trial == nil && r.Suspicion == nil {
		return time.Time{}
	}
	return r.WaitingSince.Add(startDeadline)
}

// Failed notes that the running revision does not start. It reports whether another revision should run instead.
func (r *Rollout) Failed(failure string) bool {
	if r.Trial == nil {
		// Good fails too, so the changes are not to blame.
		r.Unwell, r.Suspicion = true, nil
		return false
	}
	changes := r.changesIn(r.Trial)
	if r.canRollBack(r.Trial) && len(changes) > 0 {
		r.try(nil)
		r.Suspicion = &Suspicion{Changes: changes, Failure: failure}
		return true
	}
	isFirstFailure := !r.Failing
	r.Failing = true
	if len(changes) > 1 {
		r.tryAlone(changes)
	}
	return isFirstFailure && len(changes) > 1
}

// Healthy notes that the running revision is up.
func (r *Rollout) Healthy() {
	if r.Trial != nil {
		return
	}
	r.Unwell = false
	if r.Suspicion == nil {
		return
	}
	if changes := r.Suspicion.Changes; len(changes) > 1 {
		r.tryAlone(changes)
	} else {
		if r.Rejected == nil {
			r.Rejected = map[string]string{}
		}
		r.Rejected[changes[0]] = r.Suspicion.Failure
	}
	r.Suspicion, r.Behind = nil, true
}

func (r *Rollout) tryAlone(changes []string) {
	r.Alone = slices.Compact(slices.Sorted(slices.Values(append(r.Alone, changes...))))
}

// Confirmed makes the trial the last good revision, and returns the changes to the bridges' registrations.
func (r *Rollout) Confirmed() []step.Change {
	before, after := cmp.Or(r.Good, &Revision{}).Bridges, r.Trial.Bridges
	var report []step.Change
	for _, bridge := range union(before, after).keys() {
		change := step.Change{Action: step.Update, What: "the registration of " + bridge.String()}
		switch {
		case before[bridge] == after[bridge]:
			continue
		case before[bridge] == "":
			change.Action = step.Create
		case after[bridge] == "":
			change.Action = step.Delete
		}
		report = append(report, change)
	}
	changes := r.changesIn(r.Trial)
	r.Alone = slices.DeleteFunc(r.Alone, func(change string) bool { return slices.Contains(changes, change) })
	r.Behind = r.Behind || len(r.Refused) > 0 // The trial may have removed what a refused one conflicts with.
	r.Good, r.Trial, r.Unwell, r.Failing, r.WaitingSince = r.Trial, nil, false, false, time.Time{}
	return report
}

func union(sets ...Bridges) Bridges {
	all := Bridges{}
	for _, bridges := range sets {
		maps.Copy(all, bridges)
	}
	return all
}

// Holds reports whether a revision that runs, or may run again, has a registration of the bridge.
func (r *Rollout) Holds(bridge BridgeKey) bool {
	return r.Good != nil && r.Good.Bridges[bridge] != "" || r.Trial != nil && r.Trial.Bridges[bridge] != ""
}

// Standing returns the state of the registration that a bridge last offered.
func (r *Rollout) Standing(bridge BridgeKey) v1alpha1.BridgeStanding {
	hash := r.Offered[bridge]
	standing := v1alpha1.BridgeStanding{State: v1alpha1.RegistrationRegistering, Registration: hash}
	standing.Kind, standing.Name, _ = strings.Cut(string(bridge), "/")
	switch {
	case hash == "":
		standing.State = v1alpha1.RegistrationUnregistering
	case r.Good != nil && r.Good.Bridges[bridge] == hash:
		standing.State = v1alpha1.RegistrationRegistered
	case r.Refused[hash] != "":
		standing.State, standing.Message = v1alpha1.RegistrationRefused, r.Refused[hash]
	case r.Rejected[hash] != "":
		standing.State = v1alpha1.RegistrationRefused
		standing.Message = "Synapse did not start with it, and is back on its last good revision: " + r.Rejected[hash]
	}
	return standing
}

// Standings returns the Standing of every bridge that is offered, or is in a revision.
func (r *Rollout) Standings() []v1alpha1.BridgeStanding {
	const maxStandings = 128
	all := union(r.Offered, cmp.Or(r.Good, &Revision{}).Bridges, cmp.Or(r.Trial, &Revision{}).Bridges)
	var standings []v1alpha1.BridgeStanding
	for _, bridge := range all.keys()[:min(len(all), maxStandings)] {
		standings = append(standings, r.Standing(bridge))
	}
	return standings
}
