package replication

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/replication"
	"pawl.dev/pawl/trigger"
)

const (
	// recountDelay gathers the events of many namespaces into one reconciliation.
	recountDelay = 250 * time.Millisecond
	// A difference must last for a while, which lets a repair undo it and the caches catch up.
	// That time grows with the cost of a pass, so that a busy cluster does not keep Pawl listing.
	recountPause, recountPausePerNamespace = 750 * time.Millisecond, time.Millisecond
	// While something keeps undoing a repair, passes come no more often than this.
	fightPause = 15 * time.Second
	// A pass that has not ended a difference is asked for again after this long.
	nudgeInterval = 5 * time.Minute
)

// recount compares an owner's namespaces and copies with its status.copiesDigest.
// Only stale may be used outside the owner's own reconciliation.
type recount struct {
	// stale is set when digest must be worked out again.
	stale  atomic.Bool
	digest string
	// version and spec are the owner's resource version and spec when digest was worked out.
	version string
	spec    replication.Replicator
	difference
}

// difference is what is known about a digest that differs from the status.
type difference struct {
	since time.Time
	// nudged is the difference for which a pass was last asked for.
	nudged   string
	nudgedAt time.Time
}

func (e *extension) recountOf(run object.Ref) *recount {
	c, _ := e.recounts.LoadOrStore(run, &recount{})
	return c.(*recount)
}

// recountSoon has an owner reconciled because one of its namespaces or copies has changed.
func (e *extension) recountSoon(o replication.Replicator) {
	e.recountOf(o.Run).stale.Store(true)
	e.EnqueueAfter(o.Run, recountDelay)
}

// compareCopies asks for a pass if the copies keep differing from what the status says.
func (e *extension) compareCopies(ctx context.Context, r *trigger.Request, n trigger.Need) (time.Time, error) {
	view := e.View() // e.changed follows the namespaces and copies, at less cost than a dependency on each.
	o, ok := ownerIn(view, r.Ref, r.Object)
	if !ok {
		return time.Time{}, nil
	}
	c, reported := e.recountOf(o.Run), o.GetReplicationStatus()
	if n.Cause != "" || reported.CopiesDigest == "" || !o.IsActive(view) {
		c.difference = difference{}
		return time.Time{}, nil
	}
	pause := recountPause
	if reported.Namespaces != nil {
		pause += time.Duration(*reported.Namespaces) * recountPausePerNamespace
	}
	if r.RepairRepeats() {
		pause = max(pause, fightPause)
	}
	if due := c.since.Add(pause); r.Now.Before(due) {
		return due, nil
	}
	if c.stale.Swap(false) || c.digest == "" || c.version != o.GetResourceVersion() || !o.SameSpec(c.spec) {
		c.digest, c.version, c.spec = e.digestOf(view, o), o.GetResourceVersion(), o
	}
	pair := c.digest + "/" + reported.CopiesDigest
	switch again := c.nudgedAt.Add(nudgeInterval); {
	case c.digest == "" || c.digest == reported.CopiesDigest:
		c.difference = difference{}
		return time.Time{}, nil
	case pair == c.nudged && r.Now.Before(again):
		return again, nil
	case c.since.IsZero():
		c.since = r.Now
		return r.Now.Add(pause), nil
	}
	if err := r.Nudge(ctx, "its namespaces or copies changed"); err != nil {
		return time.Time{}, err
	}
	c.difference = difference{nudged: pair, nudgedAt: r.Now}
	return r.Now.Add(nudgeInterval), nil
}

// digestOf returns what a pass would now store, or "" if the caches cannot tell.
func (e *extension) digestOf(view *kind.View, o replication.Replicator) string {
	sum, reported := o.NamespacesDigest(view), o.GetReplicationStatus()
	namespaces := e.Metadata(schema.GroupKind{Kind: kind.Namespaces.Kind})
	for _, name := range reported.CopiedKinds {
		copies := e.Metadata(schema.ParseGroupKind(name))
		if copies != nil && !copies.HasSynced() {
			return ""
		}
		for _, obj := range copies.ByIndex(trigger.ByOwner, o.Run.Parent().ID()) {
			if ns := namespaces.Find(object.Ref{Name: obj.GetNamespace()}); ns != nil && !object.Deleting(ns) {
				_, seen := copyState(obj)
				sum += seen.Digest
			}
		}
	}
	for _, place := range reported.Blocked {
		ref := replication.ParseBlocked(place)
		switch blockers := e.Metadata(schema.ParseGroupKind(ref.Kind)); {
		case blockers == nil:
		case !blockers.HasSynced():
			return ""
		case blockers.Find(ref) == nil:
			sum++ // The object in a copy's way is gone, so the digest must differ.
		}
	}
	return sum.String()
}
