package trigger

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/internal/replica"
	"pawl.dev/pawl/internal/run"
)

// The run of a single namespace only hurries. What guarantees that every copy is right, and that the status says so,
// is that an owner gets a pass whenever its namespaces and copies are not those that its last pass saw.

const (
	// recountDelay gathers the events of many namespaces into one look.
	recountDelay = 250 * time.Millisecond
	// A difference must last for a while, which lets a repair undo it and the caches catch up.
	// That time grows with the cost of a pass, so that a busy cluster does not keep Pawl listing.
	recountPause, recountPausePerNamespace = 750 * time.Millisecond, time.Millisecond
)

// recounting is what the trigger remembers about the difference between an owner's copies and its status.
type recounting struct {
	since time.Time
	// nudged is the difference for which a pass was last asked for.
	nudged   string
	nudgedAt time.Time
}

// recount has an owner looked at because one of its namespaces or copies has changed.
func (c *caches) recount(o owner) {
	o.stale.Store(true)
	c.changedSoon(o.run, recountDelay)
}

// digestOf returns what a pass would now store, or "" if the caches cannot tell.
func (c *caches) digestOf(o owner) string {
	if !o.stale.Swap(false) {
		return o.digest
	}
	o.digest = ""
	var sum replica.Digest
	plan, live := c.planOf(o), map[string]bool{}
	for _, cached := range c.namespaces.GetStore().List() {
		if ns, isLive := c.asNamespace(cached.(metav1.Object)); isLive {
			live[ns.Name], sum = true, sum+plan.DigestOf(ns)
		}
	}
	for _, name := range o.GetReplicationStatus().CopiedKinds {
		kind := c.kinds.get(schema.ParseGroupKind(name))
		if kind == nil {
			continue
		}
		if !kind.HasSynced() {
			return ""
		}
		for _, e := range kind.entries(byCopyOwner, plan.Ref.ID()) {
			if live[e.Namespace] {
				sum += e.seen.Digest
			}
		}
	}
	for _, place := range o.GetReplicationStatus().Blocked {
		ref := replica.Blocked(place).Ref()
		if kind := c.kinds.get(schema.ParseGroupKind(ref.Kind)); kind != nil && lookUp(kind, ref) == nil {
			sum++
		}
	}
	o.digest = sum.String()
	return o.digest
}

// recount asks for a pass if the copies stay other than the status says, and returns when to look again.
func (t *Trigger) recount(o owner, r *recounting, wake func(signal, reason string) error, now time.Time) (time.Time, error) {
	reported := o.GetReplicationStatus()
	if reported.CopiesDigest == "" || !t.caches.isActive(o) {
		*r = recounting{}
		return time.Time{}, nil
	}
	pause := recountPause
	if reported.Namespaces != nil {
		pause += time.Duration(*reported.Namespaces) * recountPausePerNamespace
	}
	if due := r.since.Add(pause); now.Before(due) {
		return due, nil
	}
	digest := t.caches.digestOf(o)
	difference := digest + "/" + reported.CopiesDigest
	switch again := r.nudgedAt.Add(lastRecheck); {
	case digest == "" || digest == reported.CopiesDigest:
		*r = recounting{}
		return time.Time{}, nil
	case difference == r.nudged && now.Before(again):
		return again, nil
	case r.since.IsZero():
		r.since = now
		return now.Add(pause), nil
	}
	if err := wake(run.SignalNudge, "its namespaces or copies changed"); err != nil {
		return time.Time{}, err
	}
	*r = recounting{nudged: difference, nudgedAt: now}
	return now.Add(lastRecheck), nil
}
