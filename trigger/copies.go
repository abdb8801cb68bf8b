package trigger

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/replica"
)

// entryChanged hears of every object of a kind that is copied or read.
func (c *caches) entryChanged(kind schema.GroupKind, before, after *entry, listed bool) {
	if listed || !c.full.Load() {
		return
	}
	e := cmp.Or(after, before)
	c.wakeDependants(object.Ref{Kind: kind.String(), Namespace: e.Namespace, Name: e.Name})
	c.wakeDependants(anyOf(kind, e.Namespace))

	key := replica.Key{Kind: kind, Name: e.Name}
	was, is := cmp.Or(before, &entry{}), cmp.Or(after, &entry{})
	if after == nil && e.Namespace != "" {
		c.wayCleared(e.Namespace, key, was.copiedFor)
	}
	if was.copiedFor == is.copiedFor && was.seen == is.seen {
		return
	}
	if is.copiedFor != was.copiedFor {
		if o, ok := c.findOwner(is.copiedFor); ok {
			c.recount(o)
		}
	}
	c.copyChanged(key, was, after)
}

func (c *caches) copyChanged(key replica.Key, was, is *entry) {
	o, ok := c.findOwner(was.copiedFor)
	if !ok || !c.isActive(o) {
		return
	}
	c.recount(o)
	what := "was edited"
	if is == nil {
		what = "was deleted"
	} else if is.copiedFor == was.copiedFor && !is.seen.DamagedSince(was.seen) {
		return
	}
	if c.wants(o, was.Namespace, key) {
		c.mend(was.Namespace, errand{reason: key.In(was.Namespace).String() + " " + what, owners: []object.Ref{o.run}, drift: true})
	}
}

// wayCleared is for a deleted object, which may have kept the copy of another owner than its own from being made.
func (c *caches) wayCleared(namespace string, key replica.Key, copiedFor string) {
	var blocked []object.Ref
	for o := range c.eachOwner {
		if len(o.GetReplicationStatus().Blocked) > 0 && o.run.Whole().ID() != copiedFor && c.isActive(o) && c.wants(o, namespace, key) {
			blocked = append(blocked, o.run)
			c.recount(o)
		}
	}
	c.mend(namespace, errand{reason: key.In(namespace).String() + " is out of the way", owners: blocked, drift: true})
}

// kindSynced looks at the owners that waited for the cache of a kind.
func (c *caches) kindSynced(kind schema.GroupKind) {
	c.wakeDependants(groupOf(kind.Group))
	for o := range c.eachOwner {
		if slices.Contains(o.watchedKinds(), kind) {
			o.stale.Store(true)
			c.changed(o.run)
		}
	}
}

// crdChanged hears of its status too, which says when the kind is served.
func (c *caches) crdChanged(before, after metav1.Object, listed bool) {
	if listed {
		return
	}
	name := latest(before, after).GetName()
	if before == nil || after == nil || before.GetGeneration() != after.GetGeneration() {
		c.kinds.forget(name)
		c.subjects.stopIf(func(_ string, s *subjectCache) bool { return s.resource.GroupResource().String() == name })
	}
	_, group, _ := strings.Cut(name, ".")
	c.wakeDependants(groupOf(group))
	c.lookAtAutomations()
	for o := range c.eachOwner {
		if slices.ContainsFunc(o.watchedKinds(), func(kind schema.GroupKind) bool { return kind.Group == group }) {
			c.changed(o.run)
			// Discovery may lag behind.
			c.recount(o)
		}
	}
}

// dropUnusedKinds stops the caches that no owner needs any more.
func (c *caches) dropUnusedKinds() {
	needed := map[schema.GroupKind]bool{}
	for o := range c.eachOwner {
		for _, kind := range o.watchedKinds() {
			needed[kind] = true
		}
	}
	c.kindsRead(needed)
	c.kinds.stopUnless(func(kind schema.GroupKind, _ *kindCache) bool { return needed[kind] })
}
