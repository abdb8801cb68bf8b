package onboarding

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/trigger"
)

var (
	tenantInfo  = trigger.NewGauge("pawl_tenant_info", "One for each Tenant.", "tenant", "display_name")
	clusterInfo = trigger.NewGauge("pawl_cluster_info", "One for each Cluster.", "cluster", "tenant", "display_name")
	clusterFact = trigger.NewGauge("pawl_cluster_fact",
		"One for each fact of a Cluster, from its spec or reported by its agent.",
		"cluster", "tenant", "source", "fact", "value")
	lastCompile = trigger.NewGauge("pawl_cluster_last_compile_timestamp_seconds",
		"When a Cluster's catalog was last compiled.", "cluster", "tenant")
	compiled = trigger.NewGauge("pawl_cluster_compiled_info", "One for each repo that went into a Cluster's catalog.",
		"cluster", "tenant", "type", "name", "url", "version", "git_sha")
	reachable = trigger.NewGauge("pawl_cluster_reachable",
		"1 if a cluster answers through its kubeconfig, and 0 if not.", "cluster", "tenant")
	lastReport = trigger.NewGauge("pawl_cluster_last_report_timestamp_seconds",
		"When a cluster's agent last reported, to within an hour.", "cluster", "tenant")
)

func collect(view *kind.View, send trigger.Gauge) {
	for _, obj := range view.List(object.Tenant.Name, "") {
		if t, ok := obj.(*v1alpha1.Tenant); ok && t.Status.Effective != nil {
			send(tenantInfo, 1, t.Name, t.Status.Effective.DisplayName)
		}
	}
	for _, obj := range view.List(object.Cluster.Name, "") {
		if c, ok := obj.(*v1alpha1.Cluster); ok && c.Status.Effective != nil {
			collectCluster(c, func(description *prometheus.Desc, value float64, labels ...string) {
				send(description, value, append([]string{c.Name, c.Spec.TenantRef.Name}, labels...)...)
			})
		}
	}
}

func collectCluster(c *v1alpha1.Cluster, gauge trigger.Gauge) {
	gauge(clusterInfo, 1, c.Status.Effective.DisplayName)
	for fact, value := range c.Status.Effective.Facts {
		gauge(clusterFact, 1, "spec", fact, value)
	}
	for fact, value := range c.Status.Facts {
		gauge(clusterFact, 1, "status", fact, string(value))
	}
	hold, _ := object.HoldOn(c, object.Cluster.RefTo(c), false)
	switch connection := c.Status.Connection; {
	case connection == nil, hold != "", object.Deleting(c): // Nothing keeps the status up to date.
	case connection.Reachable:
		gauge(reachable, 1)
	default:
		gauge(reachable, 0)
	}
	if at := c.Status.LastReport; at != nil {
		gauge(lastReport, float64(at.Unix()))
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
