package convert

import (
	"fmt"
	"reflect"

	"pawl.dev/pawl/api/v1alpha1"
)

const admission = "it takes Capsule's admission webhooks, and Pawl has none"

func convertCapsuleTenant(s *source) {
	d := s.newDraft()
	d.claimAccount()
	d.carry(s.spec, "owners", "additionalRoleBindings")
	owners, _ := d.out["owners"].([]any)
	for _, owner := range owners {
		if owner, ok := owner.(fields); ok && owner["clusterRoles"] == nil {
			owner["clusterRoles"] = []any{"admin", "capsule-namespace-deleter"}
		}
	}
	for _, rule := range s.spec.get("rules").list() {
		d.carryRule(rule)
	}

	d.carryPolicies(s.spec.get("networkPolicies"), "networking.k8s.io/v1", "NetworkPolicy")
	d.carryPolicies(s.spec.get("limitRanges"), "v1", "LimitRange")
	if quotas := s.spec.get("resourceQuotas"); quotas.get("scope").takeIf("Namespace") {
		d.carryPolicies(quotas, "v1", "ResourceQuota")
	} else if quotas.get("items").empty() {
		quotas.drop("it holds no quota")
	} else {
		quotas.lose("Pawl has no quota for the sum over a Tenant's namespaces. " +
			"Only those with the scope Namespace are carried over")
	}

	if s.spec.get("preventDeletion").takeIf(true) {
		set(d.metadata, "true", "annotations", v1alpha1.AnnotationProtectedDelete)
	}
	for _, name := range []string{"preventDeletion", "cordoned", "forceTenantPrefix"} {
		s.spec.get(name).dropIf(false)
	}
	for _, name := range []string{
		"cordoned", "forceTenantPrefix", "namespaceOptions", "serviceOptions", "podOptions", "ingressOptions",
		"gatewayOptions", "storageClasses", "priorityClasses", "runtimeClasses", "deviceClasses",
		"containerRegistries", "imagePullPolicies", "nodeSelector",
	} {
		s.spec.get(name).lose(admission)
	}
	s.advise("deleting it in Capsule deletes its namespaces, unless you pass --cascade=orphan. "+
		"Pawl finds them by the label %s, or by --tenant-label", v1alpha1.LabelTenant)
}

// carryPolicies gives each object the name that Capsule did, so that it is adopted.
func (d *draft) carryPolicies(policies *field, apiVersion, kind string) {
	for i, item := range policies.get("items").list() {
		metadata := fields{"name": fmt.Sprintf("capsule-%s-%d", d.name, i)}
		policy := fields{"apiVersion": apiVersion, "kind": kind, "metadata": metadata, "spec": item.take()}
		appendTo(d.out, policy, "additionalResources", "items")
		d.out["creationPolicy"] = adopt
	}
}

// carryRule carries over a rule's bindings. A Tenant of Pawl's can narrow its bindings by only one selector.
func (d *draft) carryRule(rule *field) {
	bindings, selector := rule.get("permissions", "bindings"), rule.get("namespaceSelector")
	rule.get("enforce").lose(admission)
	if bindings.empty() {
		return
	}
	if selector.empty() {
		for _, binding := range bindings.list() {
			d.appendEntry(binding, "additionalRoleBindings")
		}
		return
	}
	earlier, taken := d.out["clusterRoles"].(fields)
	if taken && !reflect.DeepEqual(earlier["namespaceSelector"], selector.raw) {
		rule.lose("a Tenant narrows its bindings by one selector only: " +
			"put these in clusterRoles of a GlobalTenantResource")
		return
	}
	d.put(selector, "clusterRoles", "namespaceSelector")
	for _, binding := range bindings.list() {
		grant := fields{}
		set(grant, binding.get("clusterRoleName").take(), "name")
		set(grant, fit(binding.get("subjects"), d.schemaOf("clusterRoles", "items", "subjects")), "subjects")
		appendTo(d.out, grant, "clusterRoles", "items")
	}
}
