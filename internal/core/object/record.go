package object

import (
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/text"
)

// A record has a label for each outside thing that it holds, whose value is the key of the entry.
const holdsPrefix = "pawl.dev/holds-"

// RecordRef names an object's record. A namespace holds no dot, so no two objects share one.
func RecordRef(owner Ref, systemNamespace string) Ref {
	return Ref{Kind: "ConfigMap", Namespace: systemNamespace, Name: "pawl-record." + strings.ReplaceAll(owner.ID(), "/", ".")}
}

// HoldsLabel returns the label of a record that holds the outside thing.
func HoldsLabel(outsideID string) string { return holdsPrefix + text.Hash(outsideID) }

// HoldsLabels returns all such labels of a record, or of a Secret that keeps one.
func HoldsLabels(record metav1.Object) map[string]string {
	labels := maps.Clone(record.GetLabels())
	maps.DeleteFunc(labels, func(label, _ string) bool { return !strings.HasPrefix(label, holdsPrefix) })
	return labels
}
