package automations

import (
	"encoding/base64"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
)

// StateKept marks the entry of status.watched for the fields that a step applies. A change to those is drift.
const StateKept = "is kept"

// Watch returns the entry of status.watched that starts a run once one of the fields changes. obj is nil if it is missing.
func Watch(kind schema.GroupVersionKind, namespace, name string, fields Fields, obj *unstructured.Unstructured) v1alpha1.WatchedObject {
	watched := v1alpha1.WatchedObject{Kind: kind.GroupKind().String(), Version: kind.Version, Namespace: namespace, Name: name, Fields: fields.String()}
	watched.Digest = DigestOf(obj, watched.Fields)
	return watched
}

// DigestOf returns the digest for such an entry.
func DigestOf(obj *unstructured.Unstructured, fields string) string {
	if obj == nil {
		return ""
	}
	content := maps.Clone(obj.Object)
	content["metadata"] = steadyMetadata(obj)
	return Digest(string(obj.GetUID()), parseFields(fields).Pick(content), obj.GetDeletionTimestamp() != nil)
}

// steadyMetadata leaves out what changes with every write, and the annotation that repeats a Secret's values.
func steadyMetadata(obj *unstructured.Unstructured) map[string]any {
	metadata, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata")
	steady, _ := metadata.(map[string]any)
	steady = maps.Clone(steady)
	delete(steady, "managedFields")
	delete(steady, "resourceVersion")
	if annotations, ok := steady["annotations"].(map[string]any); ok {
		annotations = maps.Clone(annotations)
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		steady["annotations"] = annotations
	}
	return steady
}

// Visible returns an object as expressions see it. They see none of a Secret's values.
func Visible(obj *unstructured.Unstructured) map[string]any {
	content := maps.Clone(obj.Object)
	content["metadata"] = steadyMetadata(obj)
	if isSecret(obj.GroupVersionKind()) {
		delete(content, "data")
		delete(content, "stringData")
	}
	return content
}

// SecretsOf returns the values of a Secret, and none for any other object.
func SecretsOf(obj *unstructured.Unstructured) map[string]any {
	secrets := map[string]any{}
	if isSecret(obj.GroupVersionKind()) {
		data, _, _ := unstructured.NestedStringMap(obj.Object, "data")
		for key, encoded := range data {
			value, _ := base64.StdEncoding.DecodeString(encoded) // The API server wrote it.
			secrets[key] = string(value)
		}
	}
	return secrets
}

func isSecret(kind schema.GroupVersionKind) bool { return kind.Group == "" && kind.Kind == "Secret" }
