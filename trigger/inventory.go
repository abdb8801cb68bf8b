package trigger

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
)

var (
	tenantInfo  = prometheus.NewDesc("pawl_tenant_info", "One for each Tenant.", []string{"tenant", "display_name"}, nil)
	clusterInfo = prometheus.NewDesc("pawl_cluster_info", "One for each Cluster.", []string{"cluster", "tenant", "display_name"}, nil)
	clusterFact = prometheus.NewDesc("pawl_cluster_fact", "One for each fact of a Cluster, from its spec or reported by its agent.",
		[]string{"cluster", "tenant", "source", "fact", "value"}, nil)
	lastCompile = prometheus.NewDesc("pawl_cluster_last_compile_timestamp_seconds", "When a Cluster's catalog was last compiled.", []string{"cluster", "tenant"}, nil)
	compiled    = prometheus.NewDesc("pawl_cluster_compiled_info", "One for each repo that went into a Cluster's catalog.",
		[]string{"cluster", "tenant", "type", "name", "url", "version", "git_sha"}, nil)
)

// inventory serves what people graph about their fleet, from the caches.
type inventory struct{ *caches }

func (inventory) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{tenantInfo, clusterInfo, clusterFact, lastCompile, compiled} {
		descriptions <- description
	}
}

func (i inventory) Collect(metrics chan<- prometheus.Metric) {
	for _, cached := range i.objects[object.Tenant.Name].GetStore().List() {
		if t, ok := cached.(*v1alpha1.Tenant); ok && t.Status.Effective != nil {
			sendGauge(metrics, tenantInfo, 1, t.Name, t.Status.Effective.DisplayName)
		}
	}
	for _, cached := range i.objects[object.Cluster.Name].GetStore().List() {
		if c, ok := cached.(*v1alpha1.Cluster); ok && c.Status.Effective != nil {
			collectCluster(c, func(description *prometheus.Desc, value float64, labels ...string) {
				sendGauge(metrics, description, value, append([]string{c.Name, c.Spec.TenantRef.Name}, labels...)...)
			})
		}
	}
}

func collectCluster(c *v1alpha1.Cluster, gauge func(*prometheus.Desc, float64, ...string)) {
	gauge(clusterInfo, 1, c.Status.Effective.DisplayName)
	for fact, value := range c.Status.Effective.Facts {
		gauge(clusterFact, 1, "spec", fact, value)
	}
	for fact, value := range c.Status.Facts {
		gauge(clusterFact, 1, "status", fact, string(value))
	}
	meta := c.Status.CompileMeta
	if meta == nil {
		return
	}
	if at, err := time.Parse(time.RFC3339, meta.LastCompile); err == nil {
		gauge(lastCompile, float64(at.Unix()))
	}
	repo := func(role, name string, version *v1alpha1.CompiledVersion) {
		if version != nil {
			gauge(compiled, 1, role, name, string(version.URL), string(version.Version), string(version.GitSHA))
		}
	}
	repo("global", "", meta.Global)
	repo("tenant", "", meta.Tenant)
	for name, version := range meta.Packages {
		repo("package", name, &version)
	}
	for name, instance := range meta.Instances {
		repo("instance", name, &instance.CompiledVersion)
	}
}
