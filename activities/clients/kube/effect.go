package kube

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// ReasonWriteIgnored is the reason of a write that the API server has accepted, but has not stored as it was sent.
const ReasonWriteIgnored = "WriteIgnored"

// checkEffect fails if a write has not taken effect. Admission may add to an object, but not to the access that it
// gives. Admission may rewrite a field that need not hold, but only as it would in a new object.
func (c *Client) checkEffect(ctx context.Context, w Write, stored *unstructured.Unstructured) error {
	overridden := overrides(stored, w.Desired)
	if w.ServerSide != nil {
		maps.Copy(overridden, addedAccess(stored, w.Desired))
	}
	fields := slices.Sorted(maps.Keys(overridden))
	ignored := slices.IndexFunc(fields, func(field string) bool { return w.mustHold(field, overridden[field]) })
	if ignored < 0 && len(fields) > 0 && w.Live != nil {
		if fresh := c.tryAsNew(ctx, w); fresh != nil {
			usual := overrides(fresh, w.Desired)
			ignored = slices.IndexFunc(fields, func(field string) bool {
				value, isUsual := usual[field]
				return !isUsual || !reflect.DeepEqual(value, overridden[field])
			})
		}
	}
	if ignored < 0 {
		return nil
	}
	return step.Permanent(ReasonWriteIgnored, "the API server accepted the write of %s, but has not stored %.200s as "+
		"it was sent. A mutating webhook or admission policy overrides that field: exempt the object and run "+
		"`pawl replay`, or ask for the value that it allows", object.RefOf(w.Desired), fields[ignored])
}

// adjustable matches the fields of pod templates, and those that name an image. Clusters fit them to their own rules.
var adjustable = regexp.MustCompile(`(?i)template\.(spec|metadata)\.|containers\[|image`)

// mustHold reports whether it defeats the write that a field is stored with another value, even in every new object.
func (w Write) mustHold(field string, stored any) bool {
	kind := w.Desired.GroupVersionKind()
	switch {
	case mustHoldAsWritten(field):
		return true
	case w.Manifest, w.ServerSide == nil && kind.Kind == "Deployment":
		return false // An operator's author or Pawl has chosen the value, so no user has asked for it or can change it.
	case ControlsAccess(w.Desired):
		return true
	case kind.Kind == "Pod", adjustable.MatchString(field):
		return false
	}
	isBuiltIn := !strings.Contains(kind.Group, ".") || strings.HasSuffix(kind.Group, ".k8s.io")
	// The API server itself drops a built-in field whose feature is off, and outside an apply a field that a CRD lacks.
	return stored != nil || w.ServerSide != nil && !isBuiltIn
}

func mustHoldAsWritten(field string) bool {
	return field == "spec.replicas" || strings.HasPrefix(field, "data.") || strings.HasPrefix(field, "binaryData.")
}

// tryAsNew returns the desired object as the API server would create it under another name, or nil if it would not.
func (c *Client) tryAsNew(ctx context.Context, w Write) (fresh *unstructured.Unstructured) {
	fresh = &unstructured.Unstructured{Object: contentOf(w.Desired)}
	fresh.SetNamespace(w.Desired.GetNamespace())
	fresh.SetGenerateName(w.Desired.GetName())
	fresh.SetLabels(w.Desired.GetLabels())
	fresh.SetAnnotations(w.Desired.GetAnnotations())
	var err error
	if w.ServerSide == nil {
		err = c.api.Create(ctx, fresh, client.DryRunAll)
	} else {
		objects := w.Actor.dynamic.Resource(w.Resource.path).Namespace(fresh.GetNamespace())
		fresh, err = objects.Create(ctx, fresh, metav1.CreateOptions{DryRun: dryRunAll})
	}
	if err != nil {
		return nil
	}
	return fresh
}

// overrides returns what stored has in place of the values that desired sets, by the path of each field.
func overrides(stored, desired *unstructured.Unstructured) map[string]any {
	found := map[string]any{}
	for field, value := range desired.Object {
		if field != "metadata" && field != "status" && !object.Covers(stored.Object[field], value) {
			addOverrides(found, field, stored.Object[field], value)
		}
	}
	// The API server stores base64 without the line breaks that the base64 command writes.
	field := base64Fields[groupKindOf(desired)]
	encoded, _ := desired.Object[field].(map[string]any)
	for key, value := range encoded {
		if path := field + "." + key; found[path] != nil && found[path] == lineBreaks.Replace(fmt.Sprint(value)) {
			delete(found, path)
		}
	}
	return found
}

var (
	base64Fields = map[string]string{"Secret": "data", "ConfigMap": "binaryData"}
	lineBreaks   = strings.NewReplacer("\r", "", "\n", "")
)

func addOverrides(found map[string]any, path string, stored, desired any) {
	switch desired := desired.(type) {
	case nil:
	case map[string]any:
		stored, _ := stored.(map[string]any)
		for key, value := range desired {
			addOverrides(found, path+"."+key, stored[key], value)
		}
	case []any:
		stored, _ := stored.([]any)
		for i, item := range desired {
			addOverrides(found, fmt.Sprintf("%s[%d]", path, i), counterpart(stored, item, i), item)
		}
	default:
		if stored != desired && !isStoredForm(path, stored, desired) {
			found[path] = stored
		}
	}
}

// isStoredForm reports whether stored is what the API server makes of a desired value by itself.
func isStoredForm(path string, stored, desired any) bool {
	if stored == nil {
		return reflect.ValueOf(desired).IsZero()
	}
	has, wants := fmt.Sprint(stored), fmt.Sprint(desired) // 1.0 is decoded as an integer.
	if has == wants || mustHoldAsWritten(path) {
		return has == wants
	}
	// A blank, such as a Service's clusterIP: "" or nodePort: 0, asks the API server to choose.
	_, isText := stored.(string) // As a quantity is, whose 0 is no blank.
	isBlank := desired == "" || desired == int64(0) && !isText
	isUnwrapped := has == lineBreaks.Replace(wants) // Base64, as in a caBundle.
	return isBlank || isUnwrapped || isSameAs(parseQuantity, has, wants) ||
		isSameAs(time.ParseDuration, has, wants) || isSameAs(parseTime, has, wants)
}

func isSameAs[T comparable](parse func(string) (T, error), a, b string) bool {
	first, errA := parse(a)
	second, errB := parse(b)
	return errA == nil && errB == nil && first == second
}

// parseQuantity returns one spelling for each amount, rounded as the API server rounds a list of resources.
func parseQuantity(written string) (string, error) {
	if err := object.CheckValues(written, resource.Quantity{}); err != nil {
		return "", err
	}
	amount, err := resource.ParseQuantity(written)
	amount.RoundUp(resource.Milli)
	return resource.NewDecimalQuantity(*amount.AsDec(), resource.DecimalExponent).String(), err
}

func parseTime(written string) (int64, error) {
	instant, err := time.Parse(time.RFC3339, written)
	return instant.Unix(), err
}

// counterpart returns the stored form of a list's item, which an injected item may have moved.
func counterpart(stored []any, item any, position int) any {
	nameOf := func(item any) any {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	i := position
	if i >= len(stored) || !object.Covers(stored[i], item) {
		i = slices.IndexFunc(stored, func(s any) bool { return object.Covers(s, item) })
	}
	keptPlace := position < len(stored) && nameOf(stored[position]) == nameOf(item)
	if name := nameOf(item); i < 0 && name != "" && !keptPlace {
		i = slices.IndexFunc(stored, func(s any) bool { return nameOf(s) == name })
	}
	if i < 0 {
		i = position
	}
	if i < len(stored) {
		return stored[i]
	}
	return nil
}
