package synapse

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/workload"
)

// The kinds of route.
var (
	IngressKind   = networkingv1.SchemeGroupVersion.WithKind("Ingress")
	HTTPRouteKind = schema.GroupVersionKind{Group: "gateway.networking.k8s.io", Version: "v1", Kind: "HTTPRoute"}
)

// annotationFromSpec lists the annotations of an Ingress that came from the spec, so that Pawl removes no others.
const annotationFromSpec = "pawl.dev/annotations"

// Route is the way from the public address to a Synapse's Service.
type Route struct {
	Names  workload.Names
	Public v1alpha1.SynapsePublic
}

// publicPaths leave out the rest of /_synapse, which has the admin API and the metrics.
var publicPaths = []struct {
	path   string
	isFile bool
}{{"/_matrix", false}, {"/_synapse/client", false}, {wellKnownClient, true}, {wellKnownServer, true}}

// publicAddress parses public.url, which the CRD has checked.
func publicAddress(public v1alpha1.SynapsePublic) url.URL {
	scheme, host, _ := strings.Cut(strings.TrimSuffix(public.URL, "/"), "://")
	return url.URL{Scheme: scheme, Host: host}
}

// Ingress returns the Ingress that Public.Ingress asks for.
func (r Route) Ingress() *networkingv1.Ingress {
	address, asked := publicAddress(r.Public), r.Public.Ingress
	rule := networkingv1.IngressRule{Host: address.Hostname()}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{}
	for _, p := range publicPaths {
		pathType := networkingv1.PathTypePrefix
		if p.isFile {
			// ingress-nginx refuses a dot in an Exact path. A file's whole path matches however a controller reads it.
			pathType = networkingv1.PathTypeImplementationSpecific
		}
		port := networkingv1.ServiceBackendPort{Number: Port}
		backend := networkingv1.IngressBackend{
			Service: &networkingv1.IngressServiceBackend{Name: r.Names.Name, Port: port},
		}
		rule.HTTP.Paths = append(rule.HTTP.Paths,
			networkingv1.HTTPIngressPath{Path: p.path, PathType: &pathType, Backend: backend})
	}
	ingress := &networkingv1.Ingress{ObjectMeta: r.Names.Meta("")}
	ingress.Spec.Rules = []networkingv1.IngressRule{rule}
	if asked.ClassName != "" {
		ingress.Spec.IngressClassName = &asked.ClassName
	}
	if address.Scheme == "https" {
		ingress.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{rule.Host}, SecretName: asked.TLSSecretName}}
	}
	ingress.Annotations = map[string]string{
		v1alpha1.AnnotationSpecHash: text.HashJSON(ingress.Spec),
		annotationFromSpec:          strings.Join(slices.Sorted(maps.Keys(asked.Annotations)), ","),
	}
	maps.Copy(ingress.Annotations, asked.Annotations)
	return ingress
}

// PrepareIngressUpdate edits both objects, so that applying desired over live leaves nothing stale.
func PrepareIngressUpdate(desired *networkingv1.Ingress, live *unstructured.Unstructured) {
	annotations := live.GetAnnotations()
	for key := range strings.SplitSeq(annotations[annotationFromSpec], ",") {
		if _, wanted := desired.Annotations[key]; !wanted {
			delete(annotations, key)
		}
	}
	// A default backend gets every path. Without the hash, the whole spec is replaced.
	if _, found, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "defaultBackend"); found {
		delete(annotations, v1alpha1.AnnotationSpecHash)
	}
	live.SetAnnotations(annotations)
	// Kubernetes fills in the default class only when an Ingress is created.
	class, _, _ := unstructured.NestedString(live.Object, "spec", "ingressClassName")
	if class != "" && desired.Spec.IngressClassName == nil {
		desired.Spec.IngressClassName = &class
	}
}

// HTTPRoute returns the HTTPRoute that Public.HTTPRoute asks for.
func (r Route) HTTPRoute() (*unstructured.Unstructured, error) {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(r.Public.HTTPRoute)
	if err != nil {
		return nil, err
	}
	var rules []any
	for _, p := range publicPaths {
		match := map[string]any{"type": "PathPrefix", "value": p.path}
		if p.isFile {
			match["type"] = "Exact"
		}
		rules = append(rules, map[string]any{
			"matches":     []any{map[string]any{"path": match}},
			"backendRefs": []any{map[string]any{"name": r.Names.Name, "port": int64(Port)}},
		})
	}
	address := publicAddress(r.Public)
	spec["hostnames"], spec["rules"] = []any{address.Hostname()}, rules
	route := NamedRoute(r.Names, HTTPRouteKind)
	route.Object["spec"] = spec
	route.SetAnnotations(map[string]string{v1alpha1.AnnotationSpecHash: text.HashJSON(spec)})
	return route, nil
}

// NamedRoute returns a Synapse's route of that kind, without a spec.
func NamedRoute(n workload.Names, kind schema.GroupVersionKind) *unstructured.Unstructured {
	route := &unstructured.Unstructured{}
	route.SetGroupVersionKind(kind)
	route.SetNamespace(n.Namespace)
	route.SetName(n.Name)
	route.SetLabels(n.Selector())
	return route
}
