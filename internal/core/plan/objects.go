package plan

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
)

// These labels and annotations repeat the content, hash it, or are on everything that Pawl makes.
var omittedKeys = []string{
	corev1.LastAppliedConfigAnnotation, v1alpha1.AnnotationSpecHash, v1alpha1.AnnotationStamp,
	v1alpha1.AnnotationOwner, v1alpha1.LabelManaged, v1alpha1.LabelCopiedFor,
}

// Other tools store an object's content or its token in these annotations, in forms that do not look like a secret.
var secretAnnotations = []string{
	corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/original", "objectset.rio.cattle.io/applied",
	"kopf.zalando.org/last-handled-configuration", "openshift.io/token-secret.value",
}

// Objects returns two versions of an object that a step manages, as YAML with its secrets masked. Either may be nil.
// What others have written in the object is masked too. Its kind, name and status are left out, so that copies in many
// namespaces read the same.
func Objects(before, after map[string]any) (string, string) {
	return objects(before, after, writtenByOthers(before, after), false)
}

// Manifests is Objects for a manifest that the user applies. The user wrote it, so nothing is masked for its origin.
func Manifests(before, after map[string]any) (string, string) {
	return objects(before, after, nil, false)
}

// Inputs is Objects for a user's own ConfigMap, which may hold any secret in any form: it shows only the keys.
func Inputs(before, after map[string]any) (string, string) { return objects(before, after, nil, true) }

// Copies is Objects for the copy of a live object, all of whose content others have written.
func Copies(before, after map[string]any) (string, string) {
	foreign := contentOf(before, after)
	maps.Copy(foreign, writtenByOthers(before, after))
	return objects(before, after, foreign, true)
}

func objects(before, after map[string]any, foreign stringSet, keysOnly bool) (string, string) {
	m := newMask()
	m.foreign = foreign
	earlier, later := both(m, before, after, func(obj map[string]any) map[string]any { return m.object(obj, keysOnly) })
	nameSettings(before, after, later)
	return asYAML(earlier), asYAML(later)
}

func (m *mask) object(obj map[string]any, keysOnly bool) map[string]any {
	if obj == nil {
		return nil
	}
	shown, metadata := maps.Clone(obj), map[string]any{}
	for _, field := range []string{"labels", "annotations"} {
		entries := maps.Clone(mapAt(mapAt(obj, "metadata"), field))
		maps.DeleteFunc(entries, func(key string, value any) bool {
			return slices.Contains(omittedKeys, key) || key == object.LabelManagedBy && value == "pawl"
		})
		if len(entries) > 0 {
			metadata[field] = entries
		}
	}
	shown["metadata"] = metadata
	shown = m.fields("", shown, keysOnly)
	maps.DeleteFunc(shown, func(field string, _ any) bool {
		return field == "apiVersion" || field == "kind" || field == "status" ||
			field == "metadata" && len(metadata) == 0
	})
	return shown
}

// fields masks a map. It also recognises nested objects, such as a Secret among a Tenant's items.
func (m *mask) fields(place string, fields map[string]any, keysOnly bool) map[string]any {
	shown, within := map[string]any{}, path.Base(strings.TrimRight(place, "]"))
	keysOnly = keysOnly || fields["kind"] == "Secret"
	for name, value := range fields {
		at := place + "/" + name
		entries, _ := value.(map[string]any)
		switch {
		case value == nil:
		case name == "binaryData", name == "stringData", keysOnly && name == "data":
			shown[name] = m.hide(at, value)
			if isMap(value) {
				shown[name] = hideEach(m, at, entries)
			}
		case slices.Contains(secretAnnotations, name), holdsSecret(within, name, value):
			shown[name] = m.hide(at, value)
		default:
			shown[name] = m.value(at, value)
		}
	}
	return shown
}

// holdsSecret judges a field by its name, and by the name of the map or list that contains it.
func holdsSecret(within, name string, value any) bool {
	switch value := value.(type) {
	case map[string]any, bool:
		return false
	case []any:
		// A list of objects, such as imagePullSecrets, is judged by their fields.
		return len(value) > 0 && secretName.MatchString(name) && !slices.ContainsFunc(value, isMap)
	}
	list, _, _ := strings.Cut(within, "[")
	if within == "config" && name == "template" {
		return true // Nothing tells which settings of an unknown bridge are secret.
	}
	if name == "value" {
		return list == "ciVariables" || list == "env" || strings.HasSuffix(strings.ToLower(list), "headers")
	}
	if name == "key" {
		return within == "data" // Elsewhere it names an entry of a Secret.
	}
	return secretName.MatchString(name) && name != "topologyKey" && within != "generate"
}

func isMap(value any) bool {
	_, is := value.(map[string]any)
	return is
}

func (m *mask) value(place string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		return m.fields(place, value, false)
	case []any:
		shown := make([]any, len(value))
		for i, item := range value {
			// An item is identified by its name if it has one, so that inserting another item does not mark it as
			// changed.
			fields, _ := item.(map[string]any)
			name, _ := fields["name"].(string)
			at := place + "[" + text.Hash(cmp.Or(name, fmt.Sprint(i))) + "]"
			if flag, _ := value[max(i-1, 0)].(string); i > 0 && secretFlag.MatchString(flag) {
				shown[i] = m.hide(at, item)
			} else {
				shown[i] = m.value(at, item)
			}
		}
		return shown
	case string:
		if m.foreign[value] {
			return m.hide(place, value)
		}
		return m.text(place, value)
	}
	return value
}

// nameSettings says which settings differ in a hidden YAML file that Pawl has rendered, such as a bridge's config.
func nameSettings(before, after, shown map[string]any) {
	managedAs := mapAt(mapAt(after, "metadata"), "labels")[v1alpha1.LabelManaged]
	if after["kind"] != "Secret" || managedAs != object.ManagedAsObject {
		return
	}
	data := mapAt(shown, "data")
	for key := range data {
		if data[key] != Changed || path.Ext(key) != ".yaml" {
			continue
		}
		was, is := settingsIn(mapAt(before, "data")[key]), settingsIn(mapAt(after, "data")[key])
		names := sets.List(sets.KeySet(was).Union(sets.KeySet(is)))
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Equal(was[name], is[name]) })
		if len(names) > 0 {
			data[key] = "(hidden, changed in " + text.Line(strings.Join(names, ", "), 500) + ")"
		}
	}
}

// settingsIn groups a file's values by their first two keys. A deeper key may be a secret, as in a map of tokens to
// users.
func settingsIn(encoded any) map[string][]string {
	file, _ := base64.StdEncoding.DecodeString(fmt.Sprint(encoded)) // Parse fails on bad input.
	settings := map[string][]string{}
	if doc, err := yamldoc.Parse(file); err == nil {
		doc.Walk(func(keys []string, scalar *yamldoc.Node) {
			depth := min(len(keys), 2)
			if depth == 2 && secretName.MatchString(keys[0]) {
				depth = 1
			}
			name := strings.Join(keys[:depth], ".")
			settings[name] = append(settings[name], fmt.Sprint(keys, scalar.Text()))
		})
	}
	return settings
}

// Fields returns two versions of a few settings as YAML, without those that are empty or false. It masks nothing.
func Fields(before, after map[string]any) (string, string) {
	set := func(fields map[string]any) string {
		fields = maps.Clone(fields)
		maps.DeleteFunc(fields, func(_ string, value any) bool { return value == "" || value == false })
		return asYAML(fields)
	}
	return set(before), set(after)
}

func mapAt(fields map[string]any, name string) map[string]any {
	entries, _ := fields[name].(map[string]any)
	return entries
}

func asYAML(fields map[string]any) string {
	if len(fields) == 0 {
		return ""
	}
	var file strings.Builder
	encoder := yaml.NewEncoder(&file)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(fields); err != nil {
		return "(cannot be shown)\n"
	}
	return file.String()
}

// stringSet holds the strings that occur in an object.
type stringSet map[string]bool

func (t stringSet) add(value any) {
	switch value := value.(type) {
	case string:
		t[value] = value != ""
	case []any:
		for _, item := range value {
			t.add(item)
		}
	case map[string]any:
		for _, entry := range value {
			t.add(entry)
		}
	}
}

// contentOf returns the strings of objects, apart from their kind, metadata and status.
func contentOf(objects ...map[string]any) stringSet {
	content := stringSet{}
	for _, obj := range objects {
		for field, value := range obj {
			if field != "apiVersion" && field != "kind" && field != "type" && field != "metadata" && field != "status" {
				content.add(value)
			}
		}
	}
	return content
}

// writtenByOthers returns the strings of a live object that Pawl has not written, and would not write either. Pawl
// cannot tell what they are, so they count as secrets.
func writtenByOthers(live, next map[string]any) stringSet {
	if managedFieldsOf(live) == nil {
		return nil // It is not from the API server.
	}
	others, own := contentOf(live), stringSet{}
	others.add(mapAt(live, "metadata")["labels"])
	others.add(mapAt(live, "metadata")["annotations"])
	for _, obj := range []map[string]any{live, next} {
		if managedFieldsOf(obj) == nil {
			own.add(obj)
		}
		for _, entry := range managedFieldsOf(obj) {
			entry, _ := entry.(map[string]any)
			if manager, _ := entry["manager"].(string); manager == "pawl" || strings.HasPrefix(manager, "pawl-") {
				own.addManaged(obj, mapAt(entry, "fieldsV1"))
			}
		}
	}
	maps.DeleteFunc(others, func(text string, _ bool) bool { return own[text] })
	return others
}

func managedFieldsOf(obj map[string]any) []any {
	entries, _ := mapAt(obj, "metadata")["managedFields"].([]any)
	return entries
}

// addManaged adds the parts of a value that a manager's fieldsV1 lists.
func (t stringSet) addManaged(value any, managed map[string]any) {
	entries, isMap := value.(map[string]any)
	if len(managed) == 0 && !isMap { // Others may have filled a map that the manager left empty.
		t.add(value)
	}
	items, _ := value.([]any)
	for element := range managed {
		form, name, _ := strings.Cut(element, ":")
		var key any
		if form == "f" {
			t.addManaged(entries[name], mapAt(managed, element))
		} else if utiljson.Unmarshal([]byte(name), &key) == nil {
			for _, item := range items {
				if object.Covers(item, key) {
					t.addManaged(item, mapAt(managed, element))
				}
			}
		}
	}
}
