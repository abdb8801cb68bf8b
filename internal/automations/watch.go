package automations

import (
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/text"
)

// StateKept marks the entry of status.watched for the fields that a step applies. A change to these fields is drift.
const StateKept = "is kept"

// Watch returns the entry of status.watched that starts a run when one of the fields changes. obj may be nil.
func Watch(
	kind schema.GroupVersionKind, namespace, name string, fields Fields, obj *unstructured.Unstructured,
) v1alpha1.WatchedObject {
	written := fields.String()
	return v1alpha1.WatchedObject{
		Kind: kind.GroupKind().String(), Version: kind.Version, Namespace: namespace, Name: name,
		Fields: written, Digest: DigestOf(obj, written),
	}
}

// DigestOf returns the digest of some fields of obj, or "" if obj is nil.
func DigestOf(obj *unstructured.Unstructured, fields string) string {
	if obj == nil {
		return ""
	}
	return Digest(string(obj.GetUID()), parseFields(fields).Pick(stableContent(obj)), obj.GetDeletionTimestamp() != nil)
}

// DigestOfList returns the digest of a list from those of its objects. Unlike theirs it is never "".
func DigestOfList(digests []string) string {
	return Digest("list", slices.Sorted(slices.Values(digests)))
}

// stableContent leaves out what changes with every write, and the annotation that repeats a Secret's values.
func stableContent(obj *unstructured.Unstructured) map[string]any {
	content := maps.Clone(obj.Object)
	stable, _ := content["metadata"].(map[string]any)
	stable = maps.Clone(stable)
	delete(stable, "managedFields")
	delete(stable, "resourceVersion")
	if annotations, ok := stable["annotations"].(map[string]any); ok {
		annotations = maps.Clone(annotations)
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		stable["annotations"] = annotations
	}
	content["metadata"] = stable
	return content
}

// Visible returns an object as expressions see it. They see none of a Secret's values.
func Visible(obj *unstructured.Unstructured) map[string]any {
	content := stableContent(obj)
	if IsSecret(obj.GroupVersionKind()) {
		delete(content, "data")
		delete(content, "stringData")
	}
	return content
}

// SecretsOf returns the values of a Secret, and none for any other object.
func SecretsOf(obj *unstructured.Unstructured) map[string][]byte {
	secrets := map[string][]byte{}
	if IsSecret(obj.GroupVersionKind()) {
		data, _, _ := unstructured.NestedStringMap(obj.Object, "data")
		for key, encoded := range data {
			secrets[key], _ = base64.StdEncoding.DecodeString(encoded) // The API server wrote it.
		}
	}
	return secrets
}

// IsSecret reports whether a kind is that of a Kubernetes Secret.
func IsSecret(kind schema.GroupVersionKind) bool { return kind.Group == "" && kind.Kind == "Secret" }

// A longer list of fields is shortened to their parents, so that a status stays small.
const maxFieldsLength = 1024

// Fields are parts of a decoded JSON object. An empty path stands for all of it.
type Fields []expr.Path

// Below returns the fields under a prefix, relative to the prefix. A field that contains it becomes the empty path.
func (f Fields) Below(prefix ...string) (below Fields) {
	for _, path := range f {
		if shared := min(len(path), len(prefix)); slices.Equal(path[:shared], prefix[:shared]) {
			below = append(below, path[shared:])
		}
	}
	return below
}

// Pick returns a copy of value with only the fields. The parents of a missing field stay, because an expression can
// test for them.
func (f Fields) Pick(value any) any {
	entries, isMap := value.(map[string]any)
	if !isMap || slices.ContainsFunc(f, func(path expr.Path) bool { return len(path) == 0 }) {
		return value
	}
	picked := map[string]any{}
	for _, path := range f {
		child, exists := entries[path[0]]
		if _, done := picked[path[0]]; exists && !done {
			picked[path[0]] = f.Below(path[0]).Pick(child)
		}
	}
	return picked
}

// FieldsOf returns the fields that a value sets. A list counts as a whole.
func FieldsOf(value any) (fields Fields) {
	entries, _ := value.(map[string]any)
	if len(entries) == 0 {
		return Fields{{}}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		for _, path := range FieldsOf(entries[name]) {
			fields = append(fields, append(expr.Path{name}, path...))
		}
	}
	return fields
}

// String writes the fields as in "/metadata/name /spec/facts". If that is too long, it writes their parents.
func (f Fields) String() string {
	for depth := 8; ; depth-- {
		var words []string
		for _, path := range f {
			var word strings.Builder
			for _, name := range path[:min(len(path), depth)] {
				word.WriteString("/" + url.PathEscape(name))
			}
			words = append(words, "/"+strings.TrimPrefix(word.String(), "/"))
		}
		slices.Sort(words)
		if written := strings.Join(slices.Compact(words), " "); len(written) <= maxFieldsLength {
			return written
		}
	}
}

// parseFields is the reverse of Fields.String.
func parseFields(written string) (fields Fields) {
	for word := range strings.FieldsSeq(written) {
		path := expr.Path{}
		if word != "/" {
			for name := range strings.SplitSeq(strings.TrimPrefix(word, "/"), "/") {
				name, _ = url.PathUnescape(name) // At worst another field is watched.
				path = append(path, name)
			}
		}
		fields = append(fields, path)
	}
	return fields
}

// Digest hashes values. With a key that others do not know, it cannot confirm a guess at a secret among them.
func Digest(key string, values ...any) string { return text.KeyedHash(key, values, 8) }
