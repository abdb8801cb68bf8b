package convert

import (
	"fmt"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

const (
	admission     = "it takes Capsule's admission webhooks, and Pawl has none"
	noTenantQuota = "Pawl has no quota for the sum over a Tenant's namespaces"
)

func convertCapsuleTenant(s *source) {
	d := s.newDraft()
	d.claimAccount()
	d.carryOwners()
	d.carryBindings()
	d.carryPolicies(s.spec.get("networkPolicies"), "networking.k8s.io/v1", "NetworkPolicy")
	d.carryPolicies(s.spec.get("limitRanges"), "v1", "LimitRange")
	if quotas := s.spec.get("resourceQuotas"); quotas.get("scope").takeIf("Namespace") {
		d.carryPolicies(quotas, "v1", "ResourceQuota")
	} else if quotas.get("items").empty() {
		quotas.drop("it holds no quota")
	} else {
		quotas.lose(noTenantQuota + ". Only those with the scope Namespace are carried over")
	}

	if s.spec.get("preventDeletion").takeIf(true) {
		set(d.metadata, "true", "annotations", v1alpha1.AnnotationProtectedDelete)
	}
	s.spec.get("preventDeletion").dropIf(false)
	s.loseRestrictions()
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

// unrestricted has the values, by their paths, with which a Tenant asks for no restriction. Most are defaults.
var unrestricted = map[string]any{
	"cordoned": false, "forceTenantPrefix": false, "namespaceOptions.managedMetadataOnly": false,
	"ingressOptions.hostnameCollisionScope":       "Disabled",
	"serviceOptions.allowedServices.externalName": true, "serviceOptions.allowedServices.loadBalancer": true,
	"serviceOptions.allowedServices.nodePort": true,
}

func (s *source) loseRestrictions() {
	for path, value := range unrestricted {
		s.spec.get(strings.Split(path, ".")...).dropIf(value)
	}
	s.spec.get("ingressOptions", "allowWildcardHostnames").drop("it is Capsule's default, or asks for no restriction")
	for _, name := range []string{
		"cordoned", "forceTenantPrefix", "namespaceOptions", "serviceOptions", "podOptions", "ingressOptions",
		"gatewayOptions", "storageClasses", "priorityClasses", "runtimeClasses", "deviceClasses",
		"containerRegistries", "imagePullPolicies", "nodeSelector",
	} {
		s.spec.get(name).lose(admission)
	}
	for _, rule := range s.spec.get("rules").list() {
		rule.get("enforce", "action").drop("it goes with what the rule enforces")
		rule.get("enforce").lose(admission)
		rule.get("quota").lose(noTenantQuota)
		rule.get("audience").drop("it goes with what the rule enforces")
		if selector := rule.get("namespaceSelector"); !selector.touched() {
			selector.drop("the rule binds no role")
		}
	}
}

// capsuleConfiguration returns the one that Capsule reads, or nil.
func (c *conversion) capsuleConfiguration() *source {
	if all := c.all(object.GroupCapsule, "CapsuleConfiguration"); len(all) == 1 {
		return all[0]
	}
	return c.find(object.GroupCapsule, "CapsuleConfiguration", "", "default")
}

// settleCapsuleConfiguration comes after the Tenants and TenantResources, which have read what concerns them.
func settleCapsuleConfiguration(s *source) {
	if s != s.capsuleConfiguration() {
		s.spec.get("administrators").lose("only the CapsuleConfiguration named default is read: " +
			"leave the others out with --except")
	}
	s.spec.get("forceTenantPrefix").dropIf(false)
	s.spec.get("forceTenantPrefix").lose(admission)
	s.spec.get("protectedNamespaceRegex").lose(admission)
	s.root.drop("it configures Capsule itself. Its administrators become owners of each Tenant")
}
