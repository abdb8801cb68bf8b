package synapse

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// RecordEntry is the key of the Rollout in a Synapse's record.
const RecordEntry = "rollout"

const (
	// A restart waits until nothing has changed for this long, so that what is applied together costs one.
	quietTime = 2 * time.Second
	// It waits no longer than this for changes that keep coming, or for a bridge that is slow to prepare.
	longestBatch = 30 * time.Second
)

// Rollout is what a Synapse's record says about its revisions. Every change is noted here before the Deployment
// gets it, so a pass that follows a crash goes on where the last one was.
//
// A change is a Base or a registration, and is known by its hash.
type Rollout struct {
	// Good is the last revision that was seen to work. Unwell is set while it runs, and fails.
	Good   *Revision `json:"good,omitempty"`
	Unwell bool      `json:"unwell,omitempty"`
	// Trial runs in place of Good until it is confirmed or has failed. Failing is set if it has, and there is no way back.
	Trial   *Revision `json:"trial,omitempty"`
	Failing bool      `json:"failing,omitempty"`

	// WaitingSince is when a revision that was just started was first seen not to be ready.
	WaitingSince time.Time `json:"waitingSince,omitzero"`

	// Batch collects changes for the next trial.
	Batch *Batch `json:"batch,omitempty"`
	// Behind is set when there is more to do once the running revision works.
	Behind bool `json:"behind,omitempty"`

	// Suspicion is about a trial that failed. It becomes a verdict only if Good then works.
	Suspicion *Suspicion `json:"suspicion,omitempty"`
	// Alone lists changes that failed together with others, and are tried one at a time.
	Alone []string `json:"alone,omitempty"`
	// Rejected says how Synapse failed on a change. That is not tried again until a replay.
	Rejected map[string]string `json:"rejected,omitempty"`
	Replay   string            `json:"replay,omitempty"`

	// Wanted and Offered are the Base and the registrations that were last asked for. Refused is from their Admission.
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

// Suspicion holds the changes of a trial that failed, and how it did.
type Suspicion struct {
	Changes []string `json:"changes"`
	Failure string   `json:"failure"`
}

// Wish is what should run.
type Wish struct {
	Base      Base
	Admission Admission
	Offers    []Offer
	// MoreToCome is set while a bridge has not caught up with its spec.
	MoreToCome bool
}

// Running returns the revision that the Deployment should have, or nil before the first.
func (r *Rollout) Running() *Revision { return cmp.Or(r.Trial, r.Good) }

// Want notes what the spec asks for. A config that was rejected stays so with another image, from which there would be no way back.
func (r *Rollout) Want(base Base) {
	if failure := r.Rejected[r.Wanted]; failure != "" && base.Config == r.WantedConfig {
		r.Rejected[base.Hash] = failure
	}
	r.Wanted, r.WantedConfig = base.Hash, base.Config
}

// Pardon gives what was rejected another try, once for each request for a replay.
func (r *Rollout) Pardon(replay string) {
	// With nothing at stake the request is not noted, so that a replay of a settled Synapse writes nothing.
	if replay != r.Replay && (len(r.Rejected) > 0 || r.Trial != nil || r.Suspicion != nil) {
		r.Replay, r.Rejected = replay, nil
	}
}

// Plan moves towards a wish. It starts a trial when that is due.
func (r *Rollout) Plan(wish Wish, now time.Time) {
	r.note(wish)
	wanted := &Revision{Base: wish.Base, Bridges: wish.Admission.Bridges}
	if r.Good != nil && r.Rejected[wish.Base.Hash] != "" {
		wanted.Base = r.Good.Base
	}
	next := r.stepTowards(wanted)
	switch {
	case r.mustFinishFirst(wanted), next.Hash() == r.Running().Hash():
		r.Batch = nil
	case next.Hash() == r.Good.Hash():
		r.try(nil)
	// Once the data has moved, Synapse must not run on the old database for another moment.
	case r.Good != nil && next.Base.Database != r.Running().Base.Database, r.batchIsDue(next, wish.MoreToCome, now):
		r.try(next)
	}
	r.Behind = wanted.Hash() != r.Running().Hash()
}

// try makes a revision the running one. Nil goes back to Good.
func (r *Rollout) try(next *Revision) {
	r.Trial, r.Failing, r.WaitingSince, r.Batch, r.Suspicion = next, false, time.Time{}, nil, nil
}

// ForgetGood is for when the files of the last good revision are gone, and there is no way back to it.
func (r *Rollout) ForgetGood() { r.Good, r.Unwell, r.Suspicion = nil, false, nil }

// note keeps the offers, and forgets the verdicts on changes that nobody asks for any more.
func (r *Rollout) note(wish Wish) {
	r.Offered, r.Refused = Bridges{}, wish.Admission.Refused
	asked := map[string]bool{r.Wanted: true}
	for _, offer := range wish.Offers {
		if hash := cmp.Or(offer.Hash, wish.Admission.Bridges[offer.Bridge]); hash != "" {
			r.Offered[offer.Bridge], asked[hash] = hash, true
		}
	}
	maps.DeleteFunc(r.Rejected, func(change, _ string) bool { return !asked[change] })
	r.Alone = slices.DeleteFunc(r.Alone, func(change string) bool { return !asked[change] })
}

// stepTowards returns as much of wanted as may be tried at once. Removals always go along.
func (r *Rollout) stepTowards(wanted *Revision) *Revision {
	good := cmp.Or(r.Good, &Revision{})
	next := &Revision{Base: wanted.Base, Bridges: Bridges{}}
	var newcomers []BridgeKey
	for _, bridge := range wanted.Bridges.keys() {
		if hash, isThere := good.Bridges[bridge]; isThere {
			next.Bridges[bridge] = hash
		}
		if good.Bridges[bridge] != wanted.Bridges[bridge] {
			newcomers = append(newcomers, bridge)
		}
	}
	oneByOne := slices.ContainsFunc(r.changesIn(wanted), func(change string) bool { return slices.Contains(r.Alone, change) })
	switch {
	case r.Good != nil && !r.canComeBackFrom(wanted), oneByOne && wanted.Base.Hash != good.Base.Hash:
		newcomers = nil
	case oneByOne:
		newcomers = newcomers[:1]
	}
	for _, bridge := range newcomers {
		next.Bridges[bridge] = wanted.Bridges[bridge]
	}
	return next
}

// mustFinishFirst lets a trial or a way back run its course, unless the user has since asked for another config.
func (r *Rollout) mustFinishFirst(wanted *Revision) bool {
	if r.Suspicion != nil {
		return wanted.Base.Hash == r.Good.Base.Hash || slices.Contains(r.Suspicion.Changes, wanted.Base.Hash)
	}
	if r.Trial == nil || r.Failing || r.Trial.Base.Hash != wanted.Base.Hash {
		return false
	}
	// A pod that never starts must not hold up the deletion of a bridge.
	return !slices.ContainsFunc(r.Trial.Bridges.keys(), func(bridge BridgeKey) bool { return wanted.Bridges[bridge] == "" })
}

func (r *Rollout) batchIsDue(next *Revision, moreToCome bool, now time.Time) bool {
	if r.Batch == nil {
		r.Batch = &Batch{Opened: now}
	}
	if r.Batch.Revision != next.Hash() {
		r.Batch.Revision, r.Batch.Changed = next.Hash(), now
	}
	return r.Batch.Left(now) == 0 && !moreToCome || now.Sub(r.Batch.Opened) >= longestBatch
}

// Left returns how much longer nothing must change.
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

// canComeBackFrom is false for another image, which may have migrated the schema, and for another database.
func (r *Rollout) canComeBackFrom(next *Revision) bool {
	return r.Good != nil && !r.Unwell && next.Base.Pod.Image == r.Good.Base.Pod.Image && next.Base.Database == r.Good.Base.Database
}
