package trigger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/replica"
	"pawl.dev/pawl/internal/status"
	"pawl.dev/pawl/internal/text"
)

// anyOf stands for all objects of a kind in a namespace, among an owner's dependencies.
func anyOf(kind schema.GroupKind, namespace string) object.Ref {
	return object.Ref{Kind: kind.String(), Namespace: namespace, Name: "*"}
}

// picked returns the objects that a source names, by name.
func (c *caches) picked(source replica.Source) []*entry {
	kind := c.cacheOf(source.Kind.GroupKind(), source.Namespace)
	if kind == nil {
		return nil
	}
	if source.Selector == nil {
		if e, ok := lookUp(kind, object.Ref{Namespace: source.Namespace, Name: source.Name}).(*entry); ok {
			return []*entry{e}
		}
		return nil
	}
	entries := slices.DeleteFunc(kind.entries(cache.NamespaceIndex, source.Namespace), func(e *entry) bool {
		return e.copiedFor != "" || !source.Picks(e.Name, e.Labels)
	})
	slices.SortFunc(entries, func(a, b *entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}

// awaitKinds starts the caches that an owner needs, and returns how much longer to wait for them.
// Until they are full, a source that is only not listed yet would look deleted.
func (c *caches) awaitKinds(o owner, now time.Time) time.Time {
	var until time.Time
	if home, _ := c.namespace(o.run.Namespace); o.run.Namespace != "" && home.Tenant == nil {
		return until // Outside a Tenant, nobody can make Pawl watch a kind.
	}
	for _, kind := range o.watchedKinds() {
		// The run meets the same error, and reports it.
		if running, _ := c.kinds.ensure(kind); running != nil && !running.HasSynced() {
			if limit := running.started.Add(syncPatience); limit.After(now) && limit.After(until) {
				until = limit
			}
		}
	}
	return until
}

// partsOf returns what the fingerprint of an owner has beyond that of any object.
func (c *caches) partsOf(o owner) []part {
	var served []string
	for _, kind := range o.kinds {
		if mapping, _ := c.kinds.resolve(kind.GroupKind(), kind.Version); mapping != nil {
			served = append(served, kind.String())
		}
	}
	parts := []part{{text.Hash(served...), "a kind that it names was installed or removed"}}
	protection, _ := object.Protection(o, c.settings.ProtectByDefault)
	if protection != "" && replica.OwnerOf(o.Replicator).Delete {
		parts = append(parts, part{text.Hash("protected"), "it is protected now"})
	}
	if _, ok := o.Replicator.(*v1alpha1.TenantResource); ok {
		home, _ := c.namespace(o.run.Namespace)
		parts = append(parts, part{text.Hash("tenant", replica.TenantNameOf(home.Metadata, c.settings), fmt.Sprint(home.Tenant != nil)), "its Tenant came, went or changed"})
	}
	for _, source := range o.sources {
		versions := []string{source.Field}
		for _, e := range c.picked(source) {
			if c.mayRead(o, source) {
				versions = append(versions, e.Name, e.ResourceVersion)
			}
		}
		parts = append(parts, part{text.Hash(versions...), "what " + source.Field + " names was created, changed or deleted"})
	}
	return parts
}

// mayRead keeps the fingerprint from telling a tenant about what its account cannot read, even when that changes.
// So the sources of a TenantResource count only once a pass has not been denied.
func (c *caches) mayRead(o owner, source replica.Source) bool {
	if o.run.Namespace == "" {
		return true
	}
	reported := *o.GetRunStatus()
	if reported.ObservedGeneration != o.generation || status.Unfinished(reported) && status.Ready(reported).Reason != kube.ReasonNotServed {
		return false
	}
	ns, live := c.namespace(source.Namespace)
	return live && o.plan != nil && c.planOf(o).Reach.Includes(ns)
}
