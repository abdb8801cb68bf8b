package kube

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// ReasonWriteIgnored is the reason of a write that the API server has accepted, but has not stored as it was sent.
const ReasonWriteIgnored = "WriteIgnored"

// checkEffect fails if a write has not taken effect. Admission may add to an object. It may also rewrite a field as it
// would in a new object, as an image mirror does, unless that field must hold as written.
func (c *Client) checkEffect(ctx context.Context, w Write, stored *unstructured.Unstructured) error {
	overridden := overrides(stored, w.Desired)
	fields := slices.Sorted(maps.Keys(overridden))
	ignored := slices.IndexFunc(fields, mustHoldAsWritten)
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
	field := base64Fields[desired.GroupVersionKind().GroupKind().String()]
	encoded, _ := desired.Object[field].(map[string]any)
	for key, value := range encoded {
		if path := field + "." + key; found[path] == lineBreaks.Replace(fmt.Sprint(value)) {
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
		// The API server leaves out zero values, and decodes 1.0 as an integer.
		isOmitted := stored == nil && reflect.ValueOf(desired).IsZero()
		// A blank, such as a Service's clusterIP: "" or nodePort: 0, asks the API server to choose.
		isBlank := (desired == "" || desired == int64(0)) && !mustHoldAsWritten(path)
		if !isOmitted && !isBlank && stored != desired && fmt.Sprint(stored) != fmt.Sprint(desired) {
			found[path] = stored
		}
	}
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
	if name := nameOf(item); i < 0 && name != "" {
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
