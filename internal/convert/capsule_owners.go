package convert

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/internal/core/object"
)

const (
	// Uninstalling Capsule deletes these two ClusterRoles.
	capsuleDeleter     = "capsule-namespace-deleter"
	capsuleProvisioner = "capsule-namespace-provisioner"
	// pawlDeleter is installed with Pawl, and grants what capsuleDeleter does.
	pawlDeleter = "pawl:namespace-deleter"

	noProvisioner = "Capsule's provisioner role is not bound: " +
		"without Capsule's webhooks, it would allow any edit of the namespace"

	// ownerLabel gives a TenantOwner to the Tenant that it names, with no selector.
	ownerLabel = "projectcapsule.dev/tenant"
)

var defaultOwnerRoles = []string{"admin", capsuleDeleter}

// successorOf returns the ClusterRole to bind in place of one that Capsule bound, or "" for none.
func (c *conversion) successorOf(role string) string {
	named := c.capsuleConfiguration().specField("rbac")
	switch role {
	case capsuleDeleter, cmp.Or(named.get("deleter").peek(), capsuleDeleter):
		return pawlDeleter
	case capsuleProvisioner, cmp.Or(named.get("provisioner").peek(), capsuleProvisioner):
		return ""
	}
	return role
}

// rolesIn returns the ClusterRoles to bind for a list of Capsule's, which may be absent.
func (d *draft) rolesIn(list *field, fallback []string) (roles []string) {
	if list != nil {
		fallback = list.texts()
	}
	for _, role := range fallback {
		if successor := d.successorOf(role); successor != "" {
			roles = append(roles, successor)
		} else {
			d.note(Lost, "", noProvisioner)
		}
	}
	return roles
}

// carryOwners lists everyone whom Capsule counts as an owner. Files have no status, and a dump may lack the
// TenantOwners, so it reads both.
func (d *draft) carryOwners() {
	d.refuseRolesInAnnotations()
	d.carry(d.spec, "owners")
	listed, _ := d.out["owners"].([]any)
	for i, old := range d.spec.get("owners").list()[:len(listed)] {
		owner, isMap := listed[i].(fields)
		if roles := old.get("clusterRoles"); isMap && (roles == nil || roles.items != nil) {
			owner["clusterRoles"] = withRoles([]any{}, d.rolesIn(roles, defaultOwnerRoles))
		}
	}
	for _, owner := range d.status.get("owners").list() {
		d.addOwner(owner, d.rolesIn(owner.get("clusterRoles"), defaultOwnerRoles))
	}
	for _, owner := range d.matchOwners() {
		d.addOwner(owner.spec, d.rolesIn(owner.spec.get("clusterRoles"), defaultOwnerRoles))
		owner.root.drop("it becomes an entry in spec.owners of its Tenants")
	}
	config := d.capsuleConfiguration()
	for _, owner := range config.specField("administrators").list() {
		d.addOwner(owner, d.rolesIn(config.specField("rbac", "administrationClusterRoles"), []string{capsuleDeleter}))
	}
	d.spec.get("permissions", "allowOwnerPromotion").drop("the accounts that are promoted by now become owners")
}

// refuseRolesInAnnotations keeps an owner with narrow roles from getting the default, admin.
func (d *draft) refuseRolesInAnnotations() {
	for _, key := range d.root.get("metadata", "annotations").names() {
		if d.obj.GroupVersionKind().Version == "v1beta1" && strings.HasPrefix(key, "clusterrolenames.capsule.") {
			d.refuse("apiVersion", "v1beta1 has its owners' roles in annotations: "+
				"import it from the cluster, as v1beta2")
		}
	}
}

// addOwner adds an owner, or further roles for one that is listed.
func (d *draft) addOwner(subject *field, roles []string) {
	kind, name := subject.get("kind").peek(), subject.get("name").peek()
	listed, _ := d.out["owners"].([]any)
	for _, entry := range listed {
		if owner, _ := entry.(fields); owner["kind"] == kind && owner["name"] == name {
			if had, isList := owner["clusterRoles"].([]any); isList {
				owner["clusterRoles"] = withRoles(had, roles)
			}
			return
		}
	}
	appendTo(d.out, fields{"kind": kind, "name": name, "clusterRoles": withRoles([]any{}, roles)}, "owners")
}

func withRoles(list []any, roles []string) []any {
	for _, role := range roles {
		if !slices.Contains(list, any(role)) {
			list = append(list, role)
		}
	}
	return list
}

// matchOwners returns the TenantOwners that the Tenant selects, or that name it.
func (d *draft) matchOwners() (matched []*source) {
	all, written := d.all(object.GroupCapsule, "TenantOwner"), d.spec.get("permissions", "matchOwners")
	selectors := []labels.Selector{labels.SelectorFromSet(labels.Set{ownerLabel: d.name})}
	for _, entry := range written.list() {
		if selector := selectorOf(entry); selector != nil {
			selectors = append(selectors, selector)
		} else {
			d.refuse(entry.path, "it is no valid label selector")
		}
	}
	for _, owner := range all {
		own := labels.Set(owner.obj.GetLabels())
		matches := func(selector labels.Selector) bool { return selector.Matches(own) }
		if !owner.isDeleted() && slices.ContainsFunc(selectors, matches) {
			matched = append(matched, owner)
		}
	}
	switch {
	case len(written.list()) == 0:
	case len(all) == 0 && d.status.get("owners") == nil && !d.isStored():
		d.note(Lost, written.path, "no TenantOwner is among the objects, "+
			"so the owners that it selects lose their access: add their files, or import from the cluster")
		written.drop("it selects nobody")
	default:
		d.advise("spec.owners now lists the owners that matchOwners selects. Add any further owner there")
		written.drop("its owners are in spec.owners")
	}
	return matched
}

// selectorOf returns nil for a selector that is not valid.
func selectorOf(f *field) labels.Selector {
	written, isMap := f.raw.(fields)
	var selector metav1.LabelSelector
	if !isMap || runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(written, &selector, true) != nil {
		return nil
	}
	parsed, _ := metav1.LabelSelectorAsSelector(&selector)
	return parsed
}

// settleTenantOwner comes after the Tenants, which have settled their owners.
func settleTenantOwner(s *source) {
	if !s.root.settled() {
		s.advise("it is an owner of none of the imported Tenants")
		s.root.drop("no Tenant selects it")
	}
}
