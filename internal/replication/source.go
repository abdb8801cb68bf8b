package replication

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// Source names the live objects that an owner reads: one by its name, or any number by their labels.
type Source struct {
	// Field is where the spec names it.
	Field     string
	Kind      schema.GroupVersionKind
	Namespace string
	Name      string
	// Selector is nil for a source with a Name. It never picks a copy, which could otherwise become its own source.
	Selector labels.Selector
}

// Picks reports whether an object of the source's kind and namespace is meant.
func (s Source) Picks(name string, objectLabels map[string]string) bool {
	return name == s.Name || s.Selector != nil && s.Selector.Matches(labels.Set(objectLabels))
}

// Sources returns what the owner's copyFrom names.
func (o Owner) Sources(systemNamespace string) (sources []Source, err error) {
	for i, from := range cmp.Or(o.spec.AdditionalResources, &v1alpha1.AdditionalResources{}).CopyFrom {
		namespace := cmp.Or(from.Namespace, o.Ref.Namespace, systemNamespace)
		s := Source{Field: fmt.Sprintf("%s.copyFrom[%d]", resourcesField, i), Name: from.Name, Namespace: namespace}
		if s.Kind, err = kindOf(cmp.Or(from.APIVersion, "v1"), from.Kind); err == nil && s.Name != "" {
			err = checkName(s.Name)
		}
		if err != nil {
			return nil, step.Permanent("InvalidSpec", "%s: %v", s.Field, err)
		}
		if s.Name == "" {
			if s.Selector, err = selectorOf(s.Field+".selector", from.Selector); err != nil {
				return nil, err
			}
			// The key is valid, so there is no error.
			notPawls, _ := labels.NewRequirement(v1alpha1.LabelManaged, selection.DoesNotExist, nil)
			s.Selector = s.Selector.Add(*notPawls)
		}
		sources = append(sources, s)
	}
	return sources, nil
}

// If a copy had these labels or annotations, the tool that manages its source would prune it.
var trackingPrefixes = []string{
	"app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "applyset.kubernetes.io/", "argocd.argoproj.io/",
	"config.k8s.io/", "helm.toolkit.fluxcd.io/", "kustomize.toolkit.fluxcd.io/", "meta.helm.sh/",
	v1alpha1.GroupVersion.Group + "/",
	// Kubernetes writes these, and they are true only of the source itself.
	"deployment.kubernetes.io/", "kubernetes.io/service-account.uid", "pv.kubernetes.io/", "volume.kubernetes.io/",
	"volume.beta.kubernetes.io/storage-provisioner",
}

// IsTracking reports whether a label or annotation ties an object to the tool that manages it.
func IsTracking(key string) bool {
	return slices.ContainsFunc(trackingPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// detach returns a live object without what ties it to its place and to whoever made it.
func detach(live *unstructured.Unstructured) map[string]any {
	isTracking := func(key, _ string) bool { return IsTracking(key) }
	objectLabels, annotations := live.GetLabels(), live.GetAnnotations()
	maps.DeleteFunc(objectLabels, isTracking)
	maps.DeleteFunc(annotations, isTracking)
	detached := live.DeepCopy()
	detached.Object["metadata"] = map[string]any{"name": live.GetName()}
	detached.SetLabels(objectLabels)
	detached.SetAnnotations(annotations)

	spec, _ := detached.Object["spec"].(map[string]any)
	switch live.GroupVersionKind().GroupKind().String() {
	case "Secret":
		if live.Object["type"] == "kubernetes.io/service-account-token" {
			delete(detached.Object, "data")
		}
	case "ServiceAccount":
		delete(detached.Object, "secrets")
	case "PersistentVolumeClaim":
		delete(spec, "volumeName")
	case "Service":
		freeAddresses(spec)
	}
	return detached.Object
}

func freeAddresses(service map[string]any) {
	if service["clusterIP"] != "None" {
		delete(service, "clusterIP")
	}
	delete(service, "clusterIPs")
	delete(service, "healthCheckNodePort")
	ports, _ := service["ports"].([]any)
	for _, port := range ports {
		if port, ok := port.(map[string]any); ok {
			delete(port, "nodePort")
		}
	}
}
