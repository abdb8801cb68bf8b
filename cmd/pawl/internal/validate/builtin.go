package validate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"

	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/core/object"
)

// oldestMinor is that of the oldest Kubernetes on which Pawl runs.
const oldestMinor = 31

var (
	crdKind      = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	metadataType = reflect.TypeFor[metav1.ObjectMeta]()
)

// builtInType returns nil for a kind that Kubernetes does not have, or no longer has.
func builtInType(kind schema.GroupVersionKind) reflect.Type {
	if kind == crdKind {
		return reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]()
	}
	example, _ := scheme.Scheme.New(kind) // It is nil for an unknown kind.
	if _, isObject := example.(metav1.Object); !isObject {
		return nil
	}
	if old, ends := example.(interface{ APILifecycleRemoved() (int, int) }); ends {
		if _, minor := old.APILifecycleRemoved(); minor <= oldestMinor {
			return nil
		}
	}
	return reflect.TypeOf(example).Elem()
}

func isBuiltInGroup(group string) bool {
	return group == crdKind.Group || scheme.Scheme.IsGroupRegistered(group)
}

// clusterScoped are the built-in kinds that are in no namespace. Their Go types do not tell.
var clusterScoped = strings.Fields(`CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle
	ComponentStatus CSIDriver CSINode CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IngressClass
	IPAddress MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node
	PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass
	StorageVersion StorageVersionMigration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
	ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`)

// nameRule returns the rule for a built-in kind's names, or else the one that all names obey.
func nameRule(kind schema.GroupKind) validation.ValidateNameFunc {
	switch kind.String() {
	case "Namespace", "Service":
		return validation.NameIsDNSLabel
	case "Event", "IPAddress.networking.k8s.io":
	default:
		if slices.Contains([]string{"", "apps", "batch", "networking.k8s.io", crdKind.Group}, kind.Group) {
			return validation.NameIsDNSSubdomain
		}
	}
	return func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
}

// checkMetadata also gives the object the namespace and the name that it would be stored under.
func checkMetadata(obj *unstructured.Unstructured, namespaced bool, rule validation.ValidateNameFunc) []crd.Fault {
	faults := shape{}.check("metadata", obj.Object["metadata"], metadataType)
	written, _ := obj.Object["metadata"].(map[string]any)
	var meta metav1.ObjectMeta
	if runtime.DefaultUnstructuredConverter.FromUnstructured(written, &meta) != nil {
		return faults
	}
	if meta.Name == "" && meta.GenerateName != "" {
		meta.Name = meta.GenerateName[:min(len(meta.GenerateName), 58)] + "xxxxx"
	}
	switch {
	case !namespaced:
		meta.Namespace = ""
	case meta.Namespace == "":
		meta.Namespace = metav1.NamespaceDefault
	}
	meta.ManagedFields, meta.Generation = nil, 0 // The API server writes these anew.
	for _, err := range validation.ValidateObjectMeta(&meta, namespaced, rule, field.NewPath("metadata")) {
		fault := crd.FaultOf(err)
		if fault.Field == "metadata.labels" || fault.Field == "metadata.annotations" {
			fault.Field += entryWith(written[strings.TrimPrefix(fault.Field, "metadata.")], err.BadValue)
		}
		faults = append(faults, fault)
	}
	if written != nil {
		obj.SetName(meta.Name)
		obj.SetNamespace(meta.Namespace)
	}
	return faults
}

// entryWith returns the step to the entry that has a bad key or value. Kubernetes' error names only the map.
func entryWith(value, bad any) string {
	entries, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if wrong, isText := bad.(string); isText && (key == wrong || entries[key] == wrong) {
			return "." + key
		}
	}
	return ""
}

// shape compares a value with its Go type, as strict decoding does. The decoder itself stops at the first wrong type,
// and names no index.
type shape struct {
	// isFilledIn is set if a string or a key may hold an expression, which can give anything.
	isFilledIn bool
}

var unmarshaler = reflect.TypeFor[json.Unmarshaler]()

// isOpaque reports whether a type decodes itself, or is a single value in JSON.
func isOpaque(t reflect.Type) bool {
	isBytes := t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
	return isBytes || reflect.PointerTo(t).Implements(unmarshaler)
}

func (s shape) isOpen(value any) bool {
	written, _ := value.(string)
	return s.isFilledIn && (strings.Contains(written, "${") || strings.Contains(written, "{{"))
}

func (s shape) check(at string, value any, t reflect.Type) (faults []crd.Fault) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	entries, isMap := value.(map[string]any)
	items, isList := value.([]any)
	switch {
	case value == nil || s.isOpen(value):
	case isMap && !isOpaque(t) && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map):
		return s.checkEntries(at, entries, t)
	case isList && !isOpaque(t) && t.Kind() == reflect.Slice:
		for i, item := range items {
			faults = append(faults, s.check(fmt.Sprintf("%s[%d]", at, i), item, t.Elem())...)
		}
	default:
		if cause := checkValue(value, t); cause != "" {
			faults = append(faults, crd.Fault{Field: at, Cause: cause})
		}
	}
	return faults
}

func (s shape) checkEntries(at string, entries map[string]any, t reflect.Type) (faults []crd.Fault) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		below := strings.TrimPrefix(at+"."+key, ".")
		switch {
		case t.Kind() == reflect.Map:
			faults = append(faults, s.check(below, entries[key], t.Elem())...)
		case object.FieldsOf(t)[key] != nil:
			faults = append(faults, s.check(below, entries[key], object.FieldsOf(t)[key])...)
		case !s.isOpen(key):
			faults = append(faults, crd.Fault{Field: below, Cause: crd.UnknownField})
		}
	}
	return faults
}

// checkValue returns "" for a value that decodes. It repeats no value.
func checkValue(value any, t reflect.Type) string {
	target := reflect.New(t).Interface()
	if bad, isBad := errors.AsType[*object.BadValue](object.CheckValues(value, target)); isBad {
		return "must be " + bad.Rule
	}
	if encoded, err := json.Marshal(value); err == nil && json.Unmarshal(encoded, target) == nil {
		return ""
	}
	switch {
	case t == reflect.TypeFor[intstr.IntOrString]():
		return "must be a whole number or a string"
	case t.Kind() == reflect.Slice && isOpaque(t):
		return "must be in base64"
	case isOpaque(t):
		return "is not valid for its type, " + t.Name()
	}
	if name, known := typeNames[t.Kind()]; known {
		return "must be " + name
	}
	return "must be a number, without quotes, that fits " + t.Kind().String()
}

var typeNames = map[reflect.Kind]string{
	reflect.String: "a string: put it in quotes", reflect.Bool: "true or false, without quotes",
	reflect.Slice: "a list", reflect.Map: "a map", reflect.Struct: "a map",
}
