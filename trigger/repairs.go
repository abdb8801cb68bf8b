package trigger

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/text"
)

const (
	// A repair is reported once it was needed this often in a row, each time within repairMemory of the last.
	// That time covers a GitOps tool that applies every ten minutes.
	reportedRepairs, repairMemory = 6, 15 * time.Minute
	// The report ends once a repair has lasted twice as long as the one before, and this much longer.
	repairMargin      = 20 * time.Second
	rememberedRepairs = 10_000
)

// Damage is someone else's change to an object that Pawl keeps in shape.
type Damage struct {
	Object object.Ref
	// Wanted is a digest of the object as Pawl had left it. If it moves, the last change was no damage but a new state.
	Wanted string
	// Writer is the other field manager, if that is known.
	Writer  string
	Deleted bool
}

// repairs finds the repairs that keep repeating. After a restart of the trigger they are counted anew.
type repairs struct {
	mu sync.Mutex
	// series holds a repairSeries for each repairKey.
	series *cache.LRUExpireCache
	// fights has one fight for each owner, so that its status stays the same while several go on.
	fights map[object.Ref]fight
}

type repairKey struct{ owner, damaged object.Ref }

type repairSeries struct {
	wanted string
	count  int
	last   time.Time
}

// fight is a repair that keeps repeating.
type fight struct {
	Damage
	// changes takes the place of Damage for a repair that resyncs make.
	changes string
	until   time.Time
}

func newRepairs() *repairs {
	return &repairs{series: cache.NewLRUExpireCache(rememberedRepairs), fights: map[object.Ref]fight{}}
}

// NoteDamage counts a change that an owner's run has to repair.
func (t *Trigger) NoteDamage(owner object.Ref, d Damage) { t.repairs.note(owner, d, time.Now()) }

func (r *repairs) note(owner object.Ref, d Damage, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := repairKey{owner, d.Object}
	remembered, _ := r.series.Get(key)
	before, _ := remembered.(repairSeries)
	lasted := now.Sub(before.last)
	if before.wanted != d.Wanted || lasted > repairMemory {
		before.count = 0
	}
	r.series.Add(key, repairSeries{d.Wanted, before.count + 1, now}, repairMemory)
	current := r.fights[owner]
	if before.count+1 >= reportedRepairs && (current.Object == d.Object || !now.Before(current.until)) {
		r.fights[owner] = fight{Damage: d, until: now.Add(2*lasted + repairMargin)}
	}
}

// fightOf returns the zero value if the owner's repairs last.
func (r *repairs) fightOf(owner object.Ref, now time.Time) fight {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !now.Before(r.fights[owner].until) {
		delete(r.fights, owner)
	}
	return r.fights[owner]
}

func (r *repairs) forget(owner object.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.series.Remove(repairKey{owner, r.fights[owner].Object})
	delete(r.fights, owner)
}

// fightAtResyncs returns the repair that three resyncs in a row have made, or the zero value. Such damage is in git,
// Vault or an API, so only the status tells of it. A resync that finds none writes nothing, so its time passing ends
// the fight, as does a replay or any other change of the inputs.
func (r *Request) fightAtResyncs(period time.Duration) fight {
	reported := r.Ref.StatusOf(r.Object)
	last := reported.LastRun
	repeats := last != nil && len(last.EarlierRepairs) == status.EarlierRepairs
	if !repeats || reported.Fingerprint != r.fingerprint.String() {
		return fight{}
	}
	margin := period/2 + repairMargin
	inARow := last.Time.Sub(last.EarlierRepairs[0].Time) < status.EarlierRepairs*period+margin
	until := last.Time.Add(period + margin)
	if !inARow || !r.Now.Before(until) {
		return fight{}
	}
	return fight{changes: text.Some(slices.Sorted(slices.Values(last.Changes)), 5), until: until}
}

// outcome returns what the status says in place of Ready, or the zero value.
func (f fight) outcome() run.Outcome {
	if f.until.IsZero() {
		return run.Outcome{}
	}
	if f.changes != "" {
		return run.Outcome{State: run.Stalled, Reason: run.ReasonRepairRepeats, Message: fmt.Sprintf(
			"Every resync makes the same repair: %s. Stop whatever undoes that, or take it out of the spec. "+
				"This clears after a resync that needs no repair, or at `pawl replay`", f.changes)}
	}
	deed := "something keeps changing it back"
	if f.Deleted {
		deed = "something keeps deleting it"
	} else if f.Writer != "" {
		deed = fmt.Sprintf("%q keeps changing it", f.Writer)
	}
	return run.Outcome{State: run.Stalled, Reason: run.ReasonRepairRepeats, Message: fmt.Sprintf(
		"Pawl repairs %s again and again, because %s. Stop that writer, or take the fields that it writes out of "+
			"the spec. Until then the repairs go on, more slowly", f.Object, deed)}
}
