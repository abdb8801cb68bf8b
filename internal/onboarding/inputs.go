package onboarding

import (
	"encoding/json"
	"fmt"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// TemplateIn returns the TenantTemplate, or nil.
func TemplateIn(view *kind.View) *v1alpha1.TenantTemplate {
	return kind.Get[*v1alpha1.TenantTemplate](view, object.TheTenantTemplate)
}

// TemplateParts returns the part of a Tenant's fingerprint for what it inherits, if there is a TenantTemplate.
// A template may hold secrets, so the hash is keyed with a UID that the Tenant's readers do not know.
func TemplateParts(filled *v1alpha1.Tenant, view *kind.View) []kind.Part {
	template := TemplateIn(view)
	if template == nil {
		return nil
	}
	hash := text.Hash(string(template.UID), asJSON(filled.Spec))
	return []kind.Part{{Hash: hash, Reason: "what it inherits from the TenantTemplate changed"}}
}

func asJSON(value any) string {
	encoded, _ := json.Marshal(value) // It was decoded from JSON.
	return string(encoded)
}

var clustersByTenant = &kind.Index{
	Name: "Clusters by Tenant",
	Key:  kind.Typed(func(c *v1alpha1.Cluster) string { return c.Spec.TenantRef.Name }),
	Summary: kind.Typed(func(c *v1alpha1.Cluster) any {
		if member, ok := MemberOf(c); ok {
			return member
		}
		return nil
	}),
}

func membersOf(tenant v1alpha1.Object, view *kind.View) (members []Member) {
	for _, c := range view.Lookup(clustersByTenant, tenant.GetName()) {
		if member, ok := MemberOf(c.(*v1alpha1.Cluster)); ok {
			members = append(members, member)
		}
	}
	return members
}

// MembersPart returns one part for all of a Tenant's Clusters, in any order.
// It is batched, so that many new Clusters cost their Tenant few commits.
func MembersPart(tenant v1alpha1.Object, view *kind.View) kind.Part {
	var sum [12]byte
	for _, member := range membersOf(tenant, view) {
		for i, digit := range []byte(text.Hash(fmt.Sprint(member))) {
			sum[i] += digit
		}
	}
	return kind.Part{
		Hash: text.Hash(string(sum[:])), Reason: "its Clusters changed", Because: "its Clusters change", Batched: true,
	}
}

// IsServing reports whether a deleted owner of copies goes on keeping them, because its teardown cannot start yet.
func IsServing(owner v1alpha1.Object, view *kind.View) bool {
	if !object.Deleting(owner) || object.Released(owner) {
		return false
	}
	if hold, _ := object.HoldOn(owner, object.Ref{}, view.Settings.ProtectByDefault); hold != "" {
		return hold.StopsOnlyTeardown()
	}
	_, isTenant := owner.(*v1alpha1.Tenant)
	return isTenant && len(membersOf(owner, view)) > 0
}
