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

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
)

// These repeat the content or are a hash of it, or are on all that Pawl makes.
var unshownMarks = []string{
	corev1.LastAppliedConfigAnnotation, v1alpha1.AnnotationSpecHash, v1alpha1.AnnotationStamp,
	v1alpha1.AnnotationOwner, v1alpha1.LabelManaged, v1alpha1.LabelCopiedFor,
}

// In these, other tools keep an object's content or its token, in forms that do not look like a secret.
var repeatingMarks = []string{
	corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/original", "objectset.rio.cattle.io/applied",
	"kopf.zalando.org/last-handled-configuration", "openshift.io/token-secret.value",
}

// Objects returns two versions of an object that a step keeps, as YAML with its secrets masked. Either may be nil.
// What others have written in it is masked too. Its kind, name and status are left out, so that copies in many
// namespaces read the same.
func Objects(before, after map[string]any) (string, string) {
	return objects(before, after, writtenByOthers(before, after), false)
}

// Manifests is Objects for what the user applies, and so has written.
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

func objects(before, after map[string]any, foreign texts, keysOnly bool) (string, string) {
	m := newMask()
	m.foreign = foreign
	earlier := m.object(before, keysOnly)
	m.turn()
	later := m.object(after, keysOnly)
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
			return slices.Contains(unshownMarks, key) || key == object.LabelManagedBy && value == "pawl"
		})
		if len(entries) > 0 {
			metadata[field] = entries
		}
	}
	shown["metadata"] = metadata
	shown = m.fields("", shown, keysOnly)
	maps.DeleteFunc(shown, func(field string, _ any) bool {
		return field == "apiVersion" || field == "kind" || field == "status" || field == "metadata" && len(metadata) == 0
	})
	return shown
}

// fields also finds the objects within an object, such as a Secret among a Tenant's items.
func (m *mask) fields(place string, fields map[string]any, keysOnly bool) map[string]any {
	shown, within := map[string]any{}, path.Base(strings.TrimRight(place, "]"))
	keysOnly = keysOnly || fields["kind"] == "Secret"
	for name, value := range fields {
		at := place + "/" + name
		entries, _ := value.(map[string]any)
		switch {
		case value == nil:
		case name == "binaryData", name == "stringData", keysOnly && name == "data":
			if shown[name] = m.hide(at, value); isMap(value) {
				shown[name] = hideEach(m, at, entries)
			}
		case slices.Contains(repeatingMarks, name), holdsSecret(within, name, value):
			shown[name] = m.hide(at, value)
		default:
			shown[name] = m.value(at, value)
		}
	}
	return shown
}

// holdsSecret goes by the name of a field, and by that of the map or list that it is in.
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
			// By its name, an item is still itself when another is put before it.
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
	if after["kind"] != "Secret" || mapAt(mapAt(after, "metadata"), "labels")[v1alpha1.LabelManaged] != object.ManagedAsObject {
		return
	}
	data := mapAt(shown, "data")
	for key := range data {
		if data[key] != Changed || path.Ext(key) != ".yaml" {
			continue
		}
		was, is := settingsIn(mapAt(before, "data")[key]), settingsIn(mapAt(after, "data")[key])
		names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Equal(was[name], is[name]) })
		if slices.Sort(names); len(names) > 0 {
			data[key] = "(hidden, changed in " + text.Line(strings.Join(slices.Compact(names), ", "), 500) + ")"
		}
	}
}

// settingsIn goes two keys deep. Further down, a key may itself be a secret, as in a map from tokens to users.
func settingsIn(encoded any) map[string][]string {
	file, _ := base64.StdEncoding.DecodeString(fmt.Sprint(encoded)) // What is no base64 is no YAML either.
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
