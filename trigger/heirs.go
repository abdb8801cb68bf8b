package trigger

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/object"
)

// templatesOf returns what the Clusters of a Tenant inherit from, or with "" what a Tenant does.
func (c *caches) templatesOf(tenant string) automation.Templates {
	cached, _ := lookUp(c.objects[object.Tenant.Name], object.Ref{Name: tenant}).(*v1alpha1.Tenant)
	return automation.Templates{Defaults: c.tenantTemplate(), Tenant: cached}
}

// tenantOfWatched returns "" unless the entry is for a Cluster that exists.
func (c *caches) tenantOfWatched(watched v1alpha1.WatchedObject) string {
	kind := schema.ParseGroupKind(watched.Kind).Kind
	if cluster, ok := lookUp(c.objects[kind], object.Ref{Name: watched.Name}).(*v1alpha1.Cluster); ok {
		return cluster.Spec.TenantRef.Name
	}
	return ""
}

// templateRefsOf returns the objects beside the watched one that go into its digest.
func (c *caches) templateRefsOf(watched v1alpha1.WatchedObject) []object.Ref {
	if watched.State != automation.StateInherits {
		return nil
	}
	// The heir is listed as one of Pawl's own objects too, since that cache tells its Tenant.
	heir := object.Ref{Kind: schema.ParseGroupKind(watched.Kind).Kind, Name: watched.Name}
	return []object.Ref{heir, object.TenantTemplate, object.Tenant.Ref("", c.tenantOfWatched(watched))}
}

// digestOfRead returns the digest that a run would now note, and the version of the templates that went into it.
func (c *caches) digestOfRead(watched v1alpha1.WatchedObject, live *unstructured.Unstructured) (digest, with string) {
	if watched.State != automation.StateInherits {
		return automation.DigestOf(live, watched.Fields), ""
	}
	templates := c.templatesOf(automation.TenantOf(live))
	return templates.Digest(live, watched.Fields), templates.Version()
}

// templatesVersion returns "" for an entry whose digest no template goes into.
func (c *caches) templatesVersion(watched v1alpha1.WatchedObject) string {
	if watched.State != automation.StateInherits {
		return ""
	}
	return c.templatesOf(c.tenantOfWatched(watched)).Version()
}

// rematch judges a subject again if its templates have changed. Only the look at its Automation may call it.
func (c *caches) rematch(objects *subjectCache, s *subject) {
	if s.written == nil {
		return
	}
	templates := c.templatesOf(automation.TenantOf(s.written))
	if s.judgedWith != nil && *s.judgedWith == templates {
		return
	}
	s.judgedWith = &templates
	if filled, err := templates.Fill(s.written); err != nil {
		s.matches, s.undecided = false, true
	} else {
		s.judge(objects.automation, objects.program, filled)
	}
}

// clusterTemplateChanged spares the Automations a look at each report of a Tenant.
func (c *caches) clusterTemplateChanged(before, after metav1.Object) {
	was, _ := before.(*v1alpha1.Tenant)
	is, _ := after.(*v1alpha1.Tenant)
	if c.full.Load() && (automation.Templates{Tenant: was}).Version() != (automation.Templates{Tenant: is}).Version() {
		c.lookAtAutomations()
	}
}
