package trigger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/text"
)

// sighting is one version of one of Pawl's objects, with the managedFields that the cache then drops.
type sighting struct {
	ref      object.Ref
	obj      metav1.Object
	stored   *unstructured.Unstructured
	managers managers
	now      time.Time
}

// lastSighting is what is kept of a sighting. The object is the one in the cache.
type lastSighting struct {
	obj   metav1.Object
	write lastWrite
}

func (s sighting) edit(action run.EditAction, at time.Time, managers ...string) run.Edit {
	edit := run.Edit{At: at.UTC(), Object: s.ref, Action: action}
	for _, name := range managers[:min(len(managers), run.MaxManagers)] {
		if name != "" {
			edit.Managers = append(edit.Managers, text.Line(name, maxPath))
		}
	}
	return edit
}

// specGeneration leaves out the generation that a deletion adds.
func specGeneration(obj metav1.Object) int64 {
	if object.Deleting(obj) {
		return obj.GetGeneration() - 1
	}
	return obj.GetGeneration()
}

// deletion has no manager, since Kubernetes notes none.
func (s sighting) deletion() run.Edit { return s.edit(run.Deleted, s.obj.GetDeletionTimestamp().Time) }

// unansweredEdits returns what can be told of an object that is new to this trigger, from its status.
func (s sighting) unansweredEdits() (edits []run.Edit) {
	obj, hasRuns := s.obj.(v1alpha1.Object)
	if !hasRuns {
		return nil
	}
	reported, generation := obj.GetRunStatus().ObservedGeneration, specGeneration(obj)
	if reported < 1 { // The schema gives a new object -1.
		var creator string
		if generation == 1 {
			creator = only(s.managers.named(manager.ownsSpec))
		}
		edits = append(edits, s.edit(run.Created, obj.GetCreationTimestamp().Time, creator))
	}
	if generation > max(reported, 1) {
		reportedAt := obj.GetCreationTimestamp().Unix()
		for _, m := range s.managers {
			if m.isStatus {
				reportedAt = max(reportedAt, m.wroteAt)
			}
		}
		wrote := s.managers.named(func(m manager) bool { return m.ownsSpec() && m.wroteAt > reportedAt })
		missed := s.edit(run.Changed, time.Time{}, wrote...)
		missed.Missed, missed.Generation = true, generation
		edits = append(edits, missed)
	}
	if object.Deleting(obj) && obj.GetGeneration() > reported {
		edits = append(edits, s.deletion())
	}
	return edits
}

// editsSince returns an edit for each manager. There are several only after a gap in the watch.
func (s sighting) editsSince(before lastSighting) (edits []run.Edit) {
	writes := specGeneration(s.obj) - specGeneration(before.obj)
	found := s.differencesFrom(before.obj, writes > 0)
	owners := make([]string, len(found))
	var setSpec []string
	for i, d := range found {
		if !d.removed {
			owners[i] = s.managers.ownerOf(d.path)
		}
		if owners[i] != "" && d.path[0].name == "spec" && !slices.Contains(setSpec, owners[i]) {
			setSpec = append(setSpec, owners[i])
		}
	}
	// Nobody owns a field that is gone. If there was one write, whoever made it has removed the field.
	var writer string
	if writes <= 1 {
		writer = cmp.Or(only(setSpec), s.managers.lastWrite().since(before.write))
	}
	byManager := map[string]int{}
	for i, d := range found {
		name := cmp.Or(owners[i], writer)
		if _, listed := byManager[name]; !listed {
			byManager[name], edits = len(edits), append(edits, s.edit(run.Changed, s.now, name))
		}
		edit := &edits[byManager[name]]
		edit.AddField(d.path.String(), d.removed)
		if d.path[0].name == "spec" {
			edit.Generation = specGeneration(s.obj)
		}
	}
	if object.Deleting(s.obj) && !object.Deleting(before.obj) {
		edits = append(edits, s.deletion())
	}
	return edits
}

// differencesFrom costs next to nothing for a write of the status.
func (s sighting) differencesFrom(before metav1.Object, inSpec bool) []difference {
	if !inSpec && maps.Equal(before.GetLabels(), s.obj.GetLabels()) &&
		maps.Equal(before.GetAnnotations(), s.obj.GetAnnotations()) {
		return nil
	}
	written := func(obj metav1.Object) map[string]any {
		content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj) // It was decoded from that.
		metadata, _ := content["metadata"].(map[string]any)
		annotations, _ := metadata["annotations"].(map[string]any)
		delete(annotations, v1alpha1.AnnotationTeardown) // A worker notes its own progress there.
		parts := map[string]any{"metadata": map[string]any{"labels": metadata["labels"], "annotations": nil}}
		if len(annotations) > 0 {
			parts["metadata"].(map[string]any)["annotations"] = annotations
		}
		parts["spec"] = content["spec"]
		return parts
	}
	return differences(nil, written(before), written(s.obj), s.stored.Object)
}

// EditOf returns who has written to an object in a cache of Objects. It returns nothing if that is not known.
func EditOf(ref object.Ref, before, after metav1.Object) []run.Edit {
	is, exists := after.(*Object)
	if !exists {
		return nil
	}
	action, earlier := run.Created, lastWrite{}
	if was, existed := before.(*Object); existed {
		action, earlier = run.Changed, was.lastWrite
	}
	writer := is.lastWrite.since(earlier)
	if writer == "" {
		return nil
	}
	return []run.Edit{sighting{ref: ref}.edit(action, time.Now(), writer)}
}
