// Package restore takes deletions back. It runs in the CLI with the user's rights, and calls only Kubernetes.
package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// State is how far a deletion has come.
type State string

// The states of a deleted object.
const (
	// Deleting is an object that is still there, because its teardown is held back or has not ended.
	Deleting State = "Deleting"
	Archived State = "Archived"
	// Vanished is an object that was removed without a teardown, and has only its backup so far.
	Vanished State = "Vanished"
)

// order is the order of restoring. An object comes before its dependants, which its teardown would await or delete.
var order = slices.Concat([]object.Kind{
	object.Automation, object.Tenant, object.GitRepo, object.Cluster, object.Catalog, object.Operator,
	object.Bundle, object.GlobalTenantResource, object.TenantResource, object.Notifier, object.Synapse,
}, object.BridgeKinds, []object.Kind{object.AutomationRun})

// Deleted is an object that can be restored.
type Deleted struct {
	object.Ref
	// Tenant is set for a Cluster.
	Tenant    string    `json:"tenant,omitempty"`
	State     State     `json:"state"`
	DeletedAt time.Time `json:"deletedAt,omitzero"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// Restorer works on one installation.
type Restorer struct {
	kube.Archives
	// LeaveToRuns skips what an Automation has applied. Its run would report a restored object as someone else's.
	LeaveToRuns bool
}

// Find lists what can be restored, in the order of restoring. Of two archives with one name, the newer comes first.
func (r Restorer) Find(ctx context.Context) ([]Deleted, error) {
	// Objects are listed before archives, so that a teardown which ends in between is not missed.
	found, exists, err := r.findDeleting(ctx)
	if err != nil {
		return nil, err
	}
	states := map[string]State{object.ManagedAsArchive: Archived, object.ManagedAsBackup: Vanished}
	for _, managedAs := range []string{object.ManagedAsArchive, object.ManagedAsBackup} {
		entries, err := r.List(ctx, managedAs)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			tenant, isBack := exists[e.Ref]
			if isBack && tenant == e.Tenant {
				continue
			}
			same := func(d Deleted) bool { return d.Ref == e.Ref && d.Tenant == e.Tenant }
			if isUserObject(e.Ref) && !slices.ContainsFunc(found, same) {
				found = append(found, Deleted{e.Ref, e.Tenant, states[managedAs], e.DeletedAt, e.ExpiresAt})
			}
		}
	}
	slices.SortFunc(found, func(a, b Deleted) int {
		return cmp.Or(a.rank()-b.rank(), strings.Compare(a.ID(), b.ID()), b.DeletedAt.Compare(a.DeletedAt))
	})
	return found, nil
}

// findDeleting also returns the objects that are not being deleted. It maps each Cluster among them to its Tenant.
func (r Restorer) findDeleting(ctx context.Context) (found []Deleted, exists map[object.Ref]string, _ error) {
	exists = map[object.Ref]string{}
	for _, kind := range object.Kinds {
		objects, err := r.Client.ListObjects(ctx, kind, "")
		if err != nil && !step.HasReason(err, kube.ReasonNotInstalled) {
			return nil, nil, err
		}
		for _, obj := range objects {
			ref := kind.Ref(obj.GetNamespace(), obj.GetName())
			if !object.Deleting(obj) {
				exists[ref] = object.TenantOf(obj)
			} else if hold, _ := object.HoldOn(obj, ref, false); isUserObject(ref) || hold != "" {
				at := obj.GetDeletionTimestamp().UTC()
				found = append(found, Deleted{Ref: ref, Tenant: object.TenantOf(obj), State: Deleting, DeletedAt: at})
			}
		}
	}
	return found, exists, nil
}

// isUserObject is false for an AutomationRun, which Pawl creates, and for a part of an object, as a Tenant's copies.
func isUserObject(ref object.Ref) bool {
	return ref == ref.Parent() && ref.Kind != object.AutomationRun.Name
}

func (d Deleted) rank() int {
	return slices.IndexFunc(order, func(kind object.Kind) bool { return kind.Name == d.Kind })
}

// Choose returns the objects that pick selects, and the Tenants of the selected Clusters.
// A Cluster whose name was deleted in several Tenants is left out, with an error.
func Choose(all []Deleted, pick func(Deleted) bool) (chosen []Deleted, ambiguous []error) {
	tenants := map[object.Ref][]string{}
	for _, d := range all {
		if pick(d) {
			tenants[d.Ref] = append(tenants[d.Ref], d.Tenant)
		}
	}
	needed := map[object.Ref]bool{}
	for _, d := range all {
		switch names := tenants[d.Ref]; {
		case !pick(d):
		case len(names) == 1:
			needed[object.Tenant.Ref("", d.Tenant)] = true
		case names[0] == d.Tenant:
			ambiguous = append(ambiguous, fmt.Errorf("%s is not restored: it was deleted in each of the Tenants %s. "+
				"Choose one with `pawl restore %s --tenant NAME`", d.Ref, strings.Join(names, ", "), d.Arguments()))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(d Deleted) bool {
		return !needed[d.Ref] && (!pick(d) || len(tenants[d.Ref]) > 1)
	}), ambiguous
}

// ClustersLeft names the deleted Clusters of the chosen Tenants that are not chosen themselves.
func ClustersLeft(all, chosen []Deleted) (names []string) {
	for _, d := range all {
		isItsTenant := func(other Deleted) bool { return other.Ref == object.Tenant.Ref("", d.Tenant) }
		if !slices.Contains(chosen, d) && slices.ContainsFunc(chosen, isItsTenant) {
			names = append(names, d.ID())
		}
	}
	return names
}
