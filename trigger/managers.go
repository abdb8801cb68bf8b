package trigger

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// manager is an entry of an object's managedFields.
type manager struct {
	name string
	// wroteAt is in Unix seconds. An update that only removes fields does not move it.
	wroteAt  int64
	isStatus bool
	// owns is nil for an object that is only metadata.
	owns map[string]any
}

type managers []manager

// managersOf reads an unstructured object in place, because its GetManagedFields encodes every set of fields.
func managersOf(obj metav1.Object) (all managers) {
	raw, isRaw := obj.(*unstructured.Unstructured)
	if !isRaw {
		for _, entry := range obj.GetManagedFields() {
			if entry.Time != nil {
				all = append(all, manager{entry.Manager, entry.Time.Unix(), entry.Subresource == "status", nil})
			}
		}
		return all
	}
	metadata, _ := raw.Object["metadata"].(map[string]any)
	entries, _ := metadata["managedFields"].([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		m := manager{isStatus: fields["subresource"] == "status"}
		m.name, _ = fields["manager"].(string)
		m.owns, _ = fields["fieldsV1"].(map[string]any)
		written, _ := fields["time"].(string)
		if at, err := time.Parse(time.RFC3339, written); err == nil {
			m.wroteAt = at.Unix()
		}
		all = append(all, m)
	}
	return all
}

// lastWrite is all that a cache keeps of managedFields: the second of the latest write, and who wrote in that second.
type lastWrite struct {
	at int64
	// by has a name on each line.
	by unique.Handle[string]
}

func (all managers) lastWrite() (w lastWrite) {
	for _, m := range all {
		if !m.isStatus {
			w.at = max(w.at, m.wroteAt)
		}
	}
	if names := all.named(func(m manager) bool { return m.wroteAt == w.at }); len(names) > 0 {
		w.by = unique.Make(strings.Join(names, "\n"))
	}
	return w
}

func (w lastWrite) names() []string {
	if w.by == (unique.Handle[string]{}) {
		return nil
	}
	return strings.Split(w.by.Value(), "\n")
}

// since returns the manager that has written since an earlier version, or "" if that is not certain.
func (w lastWrite) since(earlier lastWrite) string {
	return only(slices.DeleteFunc(w.names(), func(name string) bool {
		return w.at < earlier.at || w.at == earlier.at && slices.Contains(earlier.names(), name)
	}))
}

func only(names []string) string {
	if len(names) != 1 {
		return ""
	}
	return names[0]
}

// named returns the sorted names of the managers that match, but for those of the status.
func (all managers) named(matches func(manager) bool) (names []string) {
	for _, m := range all {
		if !m.isStatus && matches(m) {
			names = append(names, m.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (m manager) ownsSpec() bool { return m.owns["f:spec"] != nil }

// ownerOf returns the one manager of a field that was just set, or "". A write takes a field from all other managers.
func (all managers) ownerOf(path fieldPath) string {
	deepest := 1
	for _, m := range all {
		deepest = max(deepest, m.depthOf(path))
	}
	return only(all.named(func(m manager) bool { return m.depthOf(path) == deepest }))
}

// depthOf returns at which step of a path the manager owns all that is there, or 0.
func (m manager) depthOf(path fieldPath) int {
	at := m.owns
	for i, step := range path {
		member := "f:" + step.name
		if step.isItem {
			key, _ := json.Marshal(map[string]string{step.key: step.name}) // Strings can be encoded.
			member = "k:" + string(key)
		}
		below, isOwned := at[member].(map[string]any)
		if !isOwned {
			return 0
		}
		if len(below) == 0 || step.isItem && i == len(path)-1 {
			return i + 1
		}
		at = below
	}
	return 0
}
