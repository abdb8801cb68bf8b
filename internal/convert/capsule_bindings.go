package convert

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"pawl.dev/pawl/internal/core/object"
)

// grants are the bindings for the namespaces that one selector picks.
type grants struct {
	selector any
	items    []any
}

// carryBindings carries over the roles of those who are no owners.
func (d *draft) carryBindings() {
	if list := d.spec.get("additionalRoleBindings"); list.list() == nil {
		d.carry(d.spec, "additionalRoleBindings")
	} else {
		d.bindEverywhere(list)
	}
	var narrowed []grants
	for _, rule := range d.spec.get("rules").list() {
		bindings, selector := rule.get("permissions", "bindings"), rule.get("namespaceSelector")
		switch {
		case selector.empty():
			d.bindEverywhere(bindings)
		case !bindings.empty():
			fitted := fit(selector, d.schemaOf("clusterRoles", "namespaceSelector"))
			narrowed = withGrants(narrowed, fitted, d.grantsOf(bindings))
		}
		d.settlePromotions(rule.get("permissions", "promotions"))
	}
	for _, promotion := range d.status.get("promotions").list() {
		if targets := promotion.get("targets"); !targets.empty() {
			names := fields{"key": corev1.LabelMetadataName, "operator": "In", "values": targets.take()}
			narrowed = withGrants(narrowed, fields{"matchExpressions": []any{names}}, d.grantsOfPromotion(promotion))
		}
	}
	for i, group := range narrowed {
		into := d
		if i > 0 {
			into = d.newGrantsDraft(i + 1)
		}
		set(into.out, group.selector, "clusterRoles", "namespaceSelector")
		set(into.out, group.items, "clusterRoles", "items")
	}
}

func withGrants(groups []grants, selector any, items []any) []grants {
	if len(items) == 0 {
		return groups
	}
	i := slices.IndexFunc(groups, func(g grants) bool { return reflect.DeepEqual(g.selector, selector) })
	if i < 0 {
		return append(groups, grants{selector, items})
	}
	groups[i].items = append(groups[i].items, items...)
	return groups
}

// takeRole returns the ClusterRole for a binding, or nil if the binding is lost.
func (d *draft) takeRole(binding *field) any {
	role := binding.get("clusterRoleName")
	switch successor := d.successorOf(role.peek()); {
	case role == nil:
		return "" // finish refuses that.
	case successor == role.peek():
		return role.take()
	case successor == "":
		binding.lose(noProvisioner)
		return nil
	default:
		role.take()
		return successor
	}
}

func (d *draft) bindEverywhere(bindings *field) {
	for _, binding := range bindings.list() {
		if role := d.takeRole(binding); role != nil {
			entry := fitEntry(binding, d.schemaOf("additionalRoleBindings").Items.Schema)
			if entry, isMap := entry.(fields); isMap {
				entry["clusterRoleName"] = role
			}
			appendTo(d.out, entry, "additionalRoleBindings")
		}
	}
}

func (d *draft) grantsOf(bindings *field) (items []any) {
	for _, binding := range bindings.list() {
		if role := d.takeRole(binding); role != nil {
			grant := fields{"name": role}
			set(grant, fit(binding.get("subjects"), d.schemaOf("clusterRoles", "items", "subjects")), "subjects")
			items = append(items, grant)
		}
	}
	return items
}

// grantsOfPromotion returns the roles that Capsule has given to a ServiceAccount because of its labels.
func (d *draft) grantsOfPromotion(promotion *field) (items []any) {
	account := strings.TrimPrefix(promotion.get("name").peek(), "system:serviceaccount:")
	namespace, name, _ := strings.Cut(account, ":")
	for _, role := range d.rolesIn(promotion.get("clusterRoles"), defaultOwnerRoles) {
		subject := fields{"kind": rbacv1.ServiceAccountKind, "namespace": namespace, "name": name}
		items = append(items, fields{"name": role, "subjects": []any{subject}})
	}
	return items
}

func (d *draft) settlePromotions(promotions *field) {
	if !promotions.empty() && d.isStored() {
		d.advise("the ServiceAccounts that are promoted by now keep their roles. A label promotes no further one")
		promotions.drop("status.promotions names the accounts")
	}
	promotions.lose("only the Tenant's status names the promoted ServiceAccounts: import it from the cluster")
}

// newGrantsDraft starts a GlobalTenantResource for this Tenant alone. A Tenant has only one selector for bindings.
func (d *draft) newGrantsDraft(number int) *draft {
	own := fields{corev1.LabelMetadataName: d.name} // Capsule labels its Tenants in the same way.
	set(d.metadata, d.name, "labels", corev1.LabelMetadataName)
	d.advise("its bindings for further namespace selectors become GlobalTenantResources")
	next := &draft{
		source: d.source, kind: object.GlobalTenantResource.Name, origins: []string{d.id},
		metadata: fields{"name": fmt.Sprintf("%s-roles-%d", d.name, number)},
		out:      fields{"tenantSelector": fields{"matchLabels": own}},
	}
	d.drafts = append(d.drafts, next)
	return next
}
