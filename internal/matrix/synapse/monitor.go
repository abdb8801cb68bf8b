package synapse

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/workload"
)

// PodMonitorKind is the kind of the Prometheus operator that says which pods to scrape.
var PodMonitorKind = schema.GroupVersionKind{Group: "monitoring.coreos.com", Version: "v1", Kind: "PodMonitor"}

// PodMonitor leads Prometheus to the pod's metrics, which the Service has no port for.
func PodMonitor(n workload.Names, metrics v1alpha1.SynapseMetrics) *unstructured.Unstructured {
	selector := map[string]any{}
	for key, value := range n.Selector() {
		selector[key] = value
	}
	spec := map[string]any{
		"selector":            map[string]any{"matchLabels": selector},
		"podMetricsEndpoints": []any{map[string]any{"port": metricsPortName, "path": "/_synapse/metrics"}},
	}
	monitor := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	monitor.SetGroupVersionKind(PodMonitorKind)
	monitor.SetNamespace(n.Namespace)
	monitor.SetName(n.Name)
	labels := map[string]string{}
	maps.Copy(labels, metrics.PodMonitorLabels)
	maps.Copy(labels, n.Selector())
	monitor.SetLabels(labels)
	monitor.SetAnnotations(map[string]string{AnnotationMonitorLabels: text.HashJSON(labels)})
	return monitor
}

// AnnotationMonitorLabels holds a hash of the labels that a PodMonitor was given.
const AnnotationMonitorLabels = "pawl.dev/labels-hash"
