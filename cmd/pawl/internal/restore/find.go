// Package restore takes deletions back. It runs in the CLI with the user's rights, and calls only Kubernetes.
package restore

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/archive"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

// State is how far a deletion has come.
type State string

// The states of a deleted object.
const (
	// Deleting is an object that is still there, because its teardown is held back or has not ended.
	Deleting State = "Deleting"
	Archived State = "Archived"
	// Vanished is one that went without a teardown, and has only its backup so far.
	Vanished State = "Vanished"
)

// order puts an object before those that need it, and before those that its teardown would wait for or delete.
var order = slices.Concat([]object.Kind{
	object.Automation, object.Tenant, object.GitRepo, object.Cluster, object.Catalog, object.Operator,
	object.Bundle, object.GlobalTenantResource, object.TenantResource, object.Synapse,
}, object.BridgeKinds, []object.Kind{object.AutomationRun})

// Deleted is an object that can be restored.
type Deleted struct {
	object.Ref
	// Tenant is that of a Cluster.
	Tenant    string    `json:"tenant,omitempty"`
	State     State     `json:"state"`
	DeletedAt time.Time `json:"deletedAt,omitzero"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// Restorer works on one installation.
type Restorer struct {
	kube.Archives
	// LeaveToRuns passes over what an Automation has applied, since its run would take a restored one for a stranger's.
	LeaveToRuns bool
}

// Find lists what can be restored, in the order in which it should be. Of two archives of one name, the later comes first.
func (r Restorer) Find(ctx context.Context) ([]Deleted, error) {
	// A teardown turns the object into an archive, so in this order it shows as one or the other.
	found, exists, err := r.findDeleting(ctx)
	if err != nil {
		return nil, err
	}
	for _, source := range []struct {
		managedAs string
		state     State
	}{{object.ManagedAsArchive, Archived}, {object.ManagedAsBackup, Vanished}} {
		entries, err := r.List(ctx, source.managedAs)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if isApplied(e.Ref) && !exists[e.Ref] && !slices.ContainsFunc(found, func(d Deleted) bool { return d.is(e) }) {
				found = append(found, Deleted{e.Ref, e.Tenant, source.state, e.DeletedAt, e.ExpiresAt})
			}
		}
	}
	slices.SortFunc(found, func(a, b Deleted) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), strings.Compare(a.ID(), b.ID()), b.DeletedAt.Compare(a.DeletedAt))
	})
	return found, nil
}

// findDeleting also returns the objects that exist and are not being deleted.
func (r Restorer) findDeleting(ctx context.Context) (found []Deleted, exists map[object.Ref]bool, _ error) {
	exists = map[object.Ref]bool{}
	for _, kind := range order {
		objects, err := r.Client.ListObjects(ctx, kind, "")
		if err != nil && !step.HasReason(err, kube.ReasonNotInstalled) {
			return nil, nil, err
		}
		for _, obj := range objects {
			ref := kind.Ref(obj.GetNamespace(), obj.GetName())
			exists[ref] = !object.Deleting(obj)
			if object.Deleting(obj) && (isApplied(ref) || isHeld(obj, ref)) {
				found = append(found, Deleted{Ref: ref, Tenant: archive.TenantOf(obj), State: Deleting, DeletedAt: obj.GetDeletionTimestamp().UTC()})
			}
		}
	}
	return found, exists, nil
}

// isApplied leaves out what Pawl creates by itself, and what is only a part of an object.
func isApplied(ref object.Ref) bool {
	return ref == ref.Whole() && ref.Kind != object.AutomationRun.Name
}

func isHeld(obj v1alpha1.Object, ref object.Ref) bool {
	hold, _ := object.HoldOn(obj, ref, false)
	return hold != ""
}

func (d Deleted) is(e *archive.Entry) bool { return d.Ref == e.Ref && d.Tenant == e.Tenant }

func (d Deleted) rank() int {
	return slices.IndexFunc(order, func(kind object.Kind) bool { return kind.Name == d.Kind })
}

// Choose returns those of all that pick takes, each name once, and the Tenants that their Clusters cannot do without.
func Choose(all []Deleted, pick func(Deleted) bool) []Deleted {
	needed := map[object.Ref]bool{}
	for _, d := range all {
		if d.Tenant != "" && pick(d) {
			needed[object.Tenant.Ref("", d.Tenant)] = true
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(d Deleted) bool { return !pick(d) && !needed[d.Ref] })
	return slices.CompactFunc(chosen, func(a, b Deleted) bool { return a.Ref == b.Ref })
}
