package convert

import (
	"maps"
	"slices"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// refuseCollisions refuses drafts that share a name or a claim, and a draft whose name an existing Pawl object has,
// unless that object is an earlier import of the same source.
func (c *conversion) refuseCollisions() {
	claimedBy := map[string]*draft{}
	for _, d := range c.drafts {
		namespace, _ := d.metadata["namespace"].(string)
		name, _ := d.metadata["name"].(string)
		ref := object.Ref{Kind: d.kind, Namespace: namespace, Name: name}
		for _, claim := range append([]string{ref.String()}, d.claims...) {
			if first, taken := claimedBy[claim]; taken {
				d.refuse("", "it collides with %s, as both need Pawl's %s: %s", first.id, claim, fixFor(first, d))
				break
			}
			claimedBy[claim] = d
		}
		if existing := c.find(v1alpha1.GroupVersion.Group, d.kind, namespace, name); existing != nil {
			origins := strings.Split(existing.obj.GetAnnotations()[v1alpha1.AnnotationImportedFrom], ",")
			if slices.ContainsFunc(origins, func(id string) bool { return !slices.Contains(d.origins, id) }) {
				d.refuse("", "Pawl has a %s already, which was not imported from this object alone: "+
					"rename one, or leave this one out with --except", ref)
			}
		}
	}
}

func fixFor(a, b *draft) string {
	const leaveOut = "leave one out with --except, or rename it"
	if a.canMerge(b) {
		return "if they are one tenant, pass --merge-tenants. Otherwise " + leaveOut
	}
	return leaveOut
}

func (d *draft) canMerge(other *draft) bool {
	return d.kind == object.Tenant.Name && other.kind == d.kind && len(d.origins) == 1 &&
		d.obj.GroupVersionKind().Group != other.obj.GroupVersionKind().Group
}

// mergeTenants merges Lieutenant's and Capsule's Tenants of the same name. Their specs have no field in common.
func (c *conversion) mergeTenants() {
	first := map[string]*draft{}
	c.drafts = slices.DeleteFunc(c.drafts, func(d *draft) bool {
		if d.kind != object.Tenant.Name {
			return false
		}
		into := first[d.name]
		if into == nil {
			first[d.name] = d
		}
		if into == nil || !into.canMerge(d) {
			return false
		}
		maps.Copy(into.out, d.out)
		into.origins = append(into.origins, d.id)
		for _, name := range []string{"labels", "annotations"} {
			theirs, _ := into.metadata[name].(fields)
			own, _ := d.metadata[name].(fields)
			for key, value := range own {
				if other, both := theirs[key]; both && other != value {
					d.refuse(pathTo("metadata."+name, key), "%s has another value for it: make them the same", into.id)
				}
				set(into.metadata, value, name, key)
			}
		}
		return true
	})
}

// claimAccount keeps a Cluster and a Tenant from sharing a ServiceAccount.
func (d *draft) claimAccount() { d.claims = append(d.claims, "ServiceAccount "+d.name) }
