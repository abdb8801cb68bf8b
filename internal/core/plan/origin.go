package plan

import (
	"maps"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"pawl.dev/pawl/internal/core/object"
)

// texts is a set of the strings in an object.
type texts map[string]bool

func (t texts) add(value any) {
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
func contentOf(objects ...map[string]any) texts {
	content := texts{}
	for _, obj := range objects {
		for field, value := range obj {
			if field != "apiVersion" && field != "kind" && field != "type" && field != "metadata" && field != "status" {
				content.add(value)
			}
		}
	}
	return content
}

// writtenByOthers returns the strings of a live object that Pawl has not written, and would not write either.
// Nothing tells what they are, so they count as secrets.
func writtenByOthers(live, next map[string]any) texts {
	if managedFieldsOf(live) == nil {
		return nil // It is not from the API server.
	}
	others, own := contentOf(live), texts{}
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
func (t texts) addManaged(value any, managed map[string]any) {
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
