package olm

import (
	"cmp"
	"errors"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	rbacGroup       = "rbac.authorization.k8s.io"
	schedulingGroup = "scheduling.k8s.io"
)

var crdKind = schema.GroupKind{Group: apiextensionsv1.GroupName, Kind: "CustomResourceDefinition"}

type extraKind struct {
	group, kind          string
	namespaced, optional bool
}

// extraKinds is what a bundle may hold beside its CSV and CRDs, in the order in which it is applied.
var extraKinds = []extraKind{
	{group: schedulingGroup, kind: "PriorityClass"},
	{kind: "ServiceAccount", namespaced: true},
	{kind: "Secret", namespaced: true},
	{kind: "ConfigMap", namespaced: true},
	{group: rbacGroup, kind: "ClusterRole"},
	{group: rbacGroup, kind: "Role", namespaced: true},
	{group: rbacGroup, kind: "ClusterRoleBinding"},
	{group: rbacGroup, kind: "RoleBinding", namespaced: true},
	{kind: "Service", namespaced: true},
	{group: "networking.k8s.io", kind: "NetworkPolicy", namespaced: true},
	{group: "policy", kind: "PodDisruptionBudget", namespaced: true},
	{group: "autoscaling.k8s.io", kind: "VerticalPodAutoscaler", namespaced: true, optional: true},
	{group: "monitoring.coreos.com", kind: "ServiceMonitor", namespaced: true, optional: true},
	{group: "monitoring.coreos.com", kind: "PodMonitor", namespaced: true, optional: true},
	{group: "monitoring.coreos.com", kind: "PrometheusRule", namespaced: true, optional: true},
	{group: "console.openshift.io", kind: "ConsoleCLIDownload", optional: true},
	{group: "console.openshift.io", kind: "ConsoleLink", optional: true},
	{group: "console.openshift.io", kind: "ConsolePlugin", optional: true},
	{group: "console.openshift.io", kind: "ConsoleQuickStart", optional: true},
	{group: "console.openshift.io", kind: "ConsoleYAMLSample", optional: true},
}

// rank returns a kind's index in extraKinds, or -1.
func rank(kind schema.GroupKind) int {
	return slices.IndexFunc(extraKinds, func(k extraKind) bool { return k.group == kind.Group && k.kind == kind.Kind })
}

// Optional reports whether a kind is an extra whose API a cluster may lack. The operator runs without it.
func Optional(kind schema.GroupKind) bool { return rank(kind) >= 0 && extraKinds[rank(kind)].optional }

func kindOf(obj *unstructured.Unstructured) schema.GroupKind {
	return obj.GroupVersionKind().GroupKind()
}

func inApplyOrder(a, b *unstructured.Unstructured) int {
	return cmp.Or(rank(kindOf(a))-rank(kindOf(b)), cmp.Compare(a.GetKind(), b.GetKind()),
		cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// classifyManifests keeps the CRDs and the extras, and returns the CSV.
func (b *Bundle) classifyManifests(manifests []value) (value, error) {
	var csvs []value
	seen := map[string]value{}
	for _, manifest := range manifests {
		if manifest.at("kind").text() == "ClusterServiceVersion" {
			csvs = append(csvs, manifest)
			continue
		}
		obj, err := readObject(manifest)
		if err != nil {
			return value{}, err
		}
		id := obj.GetKind() + " " + obj.GetName()
		if first, repeated := seen[id]; repeated {
			return value{}, manifest.errorf("%s is also in %s, line %d: remove one", id, first.file, first.node.Line)
		}
		seen[id] = manifest
		if kindOf(obj) == crdKind {
			b.crds = append(b.crds, obj)
		} else {
			b.extras = append(b.extras, obj)
		}
	}
	switch {
	case len(csvs) == 0:
		return value{}, errors.New("manifests: it has no ClusterServiceVersion, and a bundle needs one")
	case len(csvs) > 1:
		return value{}, csvs[1].errorf("a bundle has one ClusterServiceVersion, and %s has one already", csvs[0].file)
	}
	return csvs[0], nil
}

func readObject(manifest value) (*unstructured.Unstructured, error) {
	fields, _ := manifest.data.(map[string]any)
	obj := &unstructured.Unstructured{Object: fields}
	if obj.GetAPIVersion() == "" || obj.GetKind() == "" || obj.GetName() == "" {
		return nil, manifest.errorf("it is not a Kubernetes object, which has apiVersion, kind and metadata.name")
	}
	var metadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	}
	if err := manifest.at("metadata").decode(&metadata); err != nil {
		return nil, err
	}
	switch kind := kindOf(obj); {
	case kind == crdKind && obj.GroupVersionKind().Version != "v1":
		return nil, manifest.at("apiVersion").errorf("Kubernetes serves CRDs only as apiextensions.k8s.io/v1: " +
			"choose a newer bundle")
	case kind == crdKind:
		var spec apiextensionsv1.CustomResourceDefinitionSpec
		if err := manifest.at("spec").decode(&spec); err != nil {
			return nil, err
		}
		if len(spec.Versions) == 0 {
			return nil, manifest.at("spec", "versions").errorf("a CRD needs a version")
		}
	case rank(kind) < 0:
		return nil, manifest.at("kind").errorf("a bundle may not hold a %s", kind)
	}
	// Drop the metadata that an API server or the author's own cluster has added.
	fields["metadata"] = map[string]any{"name": obj.GetName()}
	obj.SetLabels(metadata.Labels)
	if len(metadata.Annotations) > 0 {
		obj.SetAnnotations(metadata.Annotations)
	}
	return obj, nil
}

// normalize removes the status and the nulls, as the API server would, so that a live object can equal its rendering.
func normalize(obj *unstructured.Unstructured) {
	delete(obj.Object, "status")
	for _, key := range []string{"data", "stringData", "binaryData"} {
		entries, _ := obj.Object[key].(map[string]any)
		for name, entry := range entries {
			if entry == nil {
				entries[name] = ""
			}
		}
	}
	dropNulls(obj.Object)
}

func dropNulls(data any) {
	switch data := data.(type) {
	case []any:
		for _, item := range data {
			dropNulls(item)
		}
	case map[string]any:
		for key, field := range data {
			if field == nil {
				delete(data, key)
			} else if key != "default" { // In a schema's default a null is a value.
				dropNulls(field)
			}
		}
	}
}
