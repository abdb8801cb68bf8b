package trigger

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/onboard"
	"pawl.dev/pawl/internal/text"
)

// reasonMembers is batched, so that many new Clusters cost their Tenant few commits.
const reasonMembers = "its Clusters changed"

func (c *caches) tenantTemplate() *v1alpha1.TenantTemplate {
	template, _ := lookUp(c.templates, object.TenantTemplate).(*v1alpha1.TenantTemplate)
	return template
}

// templateChanged looks at everything that may inherit from it.
func (c *caches) templateChanged(_, _ metav1.Object, listed bool) {
	if listed {
		return
	}
	c.wakeDependants(object.TenantTemplate)
	c.lookAtAutomations()
	for _, kind := range []object.Kind{object.Tenant, object.TenantReplication, object.Cluster} {
		for _, name := range c.objects[kind.Name].GetStore().ListKeys() {
			c.changed(kind.Ref("", name))
		}
	}
}

// withTemplates returns an object as its steps see it, and the part of its fingerprint for what it inherits.
// A template may hold secrets, so that is keyed with a UID which those who can read only the object do not know.
func (c *caches) withTemplates(obj v1alpha1.Object) (v1alpha1.Object, []part) {
	template := c.tenantTemplate()
	switch written := obj.(type) {
	case *v1alpha1.Tenant:
		if template == nil {
			return obj, nil
		}
		filled := onboard.WithTenantTemplate(written, template)
		return filled, []part{{text.Hash(string(template.UID), asJSON(filled.Spec)), "what it inherits from the TenantTemplate changed"}}
	case *v1alpha1.Cluster:
		tenant, exists := lookUp(c.objects[object.Tenant.Name], object.Ref{Name: written.Spec.TenantRef.Name}).(*v1alpha1.Tenant)
		if !exists {
			return obj, nil
		}
		tenant = onboard.WithTenantTemplate(tenant, template)
		filled, err := onboard.WithClusterTemplate(written, tenant)
		inherited := asJSON([]any{filled.Spec, onboard.EffectiveCluster(filled, tenant), fmt.Sprint(err)})
		return filled, []part{{text.Hash(string(tenant.UID), inherited), "what it inherits from its Tenant changed"}}
	}
	return obj, nil
}

func asJSON(value any) string {
	encoded, _ := json.Marshal(value) // It was decoded from JSON.
	return string(encoded)
}

// membersOf returns the part of a Tenant's fingerprint for all its Clusters, however many they are.
func (c *caches) membersOf(tenant object.Ref) part {
	var sum [12]byte
	clusters, _ := c.objects[object.Cluster.Name].GetIndexer().ByIndex(byTenant, tenant.Name) // The index exists.
	for _, cached := range clusters {
		if member, ok := onboard.MemberOf(cached.(*v1alpha1.Cluster)); ok {
			for i, digit := range []byte(text.Hash(fmt.Sprint(member))) {
				sum[i] += digit
			}
		}
	}
	return part{text.Hash(string(sum[:])), reasonMembers}
}

// clustersSeen returns a version that is at least as new as any that membersOf has gone by so far.
func (c *caches) clustersSeen(ref object.Ref) string {
	if ref.Whole().Kind != object.Tenant.Name {
		return ""
	}
	return c.objects[object.Cluster.Name].GetStore().LastStoreSyncResourceVersion()
}

func tenantOf(cached any) ([]string, error) {
	if cluster, ok := cached.(*v1alpha1.Cluster); ok {
		return []string{cluster.Spec.TenantRef.Name}, nil
	}
	return nil, nil
}

// clusterChanged spares the Tenant a look at each report of its Clusters.
func (c *caches) clusterChanged(before, after metav1.Object) {
	memberOf := func(obj metav1.Object) (tenant string, member onboard.Member) {
		if cluster, ok := obj.(*v1alpha1.Cluster); ok && !object.Released(cluster) {
			member, _ = onboard.MemberOf(cluster)
			tenant = cluster.Spec.TenantRef.Name
		}
		return tenant, member
	}
	wasOf, was := memberOf(before)
	isOf, is := memberOf(after)
	if wasOf == isOf && was == is {
		return
	}
	for _, tenant := range append(nonEmpty(wasOf), nonEmpty(isOf)...) {
		c.changed(object.Tenant.Ref("", tenant))
		if c.settings.Groups.Serves(object.TenantReplication.Name) {
			c.changed(object.TenantReplication.Ref("", tenant))
		}
	}
}
