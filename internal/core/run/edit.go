package run

import (
	"slices"
	"time"

	"pawl.dev/pawl/internal/core/object"
)

// These bound what a Wake says of one object's edits.
const (
	MaxEdits    = 10
	MaxFields   = 12
	MaxManagers = 5
)

// EditAction is what an edit did to its object.
type EditAction string

// The actions.
const (
	Created EditAction = "created"
	Changed EditAction = "changed"
	Deleted EditAction = "deleted"
)

// Edit is what the trigger knows of a write to an object. It has the paths of fields, and never a value.
type Edit struct {
	// At is zero if the time is not known.
	At     time.Time  `json:"at,omitzero"`
	Object object.Ref `json:"object"`
	Action EditAction `json:"action"`
	// Generation is the object's after the edit. It is 0 if only the metadata changed, or the kind is not Pawl's.
	Generation int64 `json:"generation,omitempty"`

	// Managers has the field manager, if it is known. It has several for edits that were joined, where "" is unknown.
	Managers []string `json:"managers,omitempty"`

	// Fields were set, and Removed were removed. MoreFields counts those that did not fit.
	Fields     []string `json:"fields,omitempty"`
	Removed    []string `json:"removed,omitempty"`
	MoreFields int      `json:"moreFields,omitempty"`

	// Missed stands for any number of edits that no trigger saw. Managers are then those that wrote to the object
	// since its last status. They need not have changed the spec, and others may have.
	Missed bool `json:"missed,omitempty"`
}

// AddField adds a path to the edit, or counts it if there is no room.
func (e *Edit) AddField(path string, removed bool) {
	list := &e.Fields
	if removed {
		list = &e.Removed
	}
	switch {
	case slices.Contains(*list, path):
	case len(e.Fields)+len(e.Removed) >= MaxFields:
		e.MoreFields++
	default:
		*list = append(slices.Clip(*list), path)
	}
}

// AppendEdit returns a new list that ends in the edit. In a full list, it is joined with the last.
func AppendEdit(edits []Edit, next Edit) []Edit {
	if len(edits) < MaxEdits {
		return append(slices.Clip(edits), next)
	}
	edits = slices.Clone(edits)
	last := &edits[len(edits)-1]
	if next.Action != Changed || last.Action != Changed || next.Object != last.Object {
		return append(edits[1:], next)
	}
	managers := slices.Concat(last.Managers, next.Managers)
	if len(last.Managers) == 0 || len(next.Managers) == 0 {
		managers = append(managers, "")
	}
	slices.Sort(managers)
	managers = slices.Compact(managers)
	if len(managers) > MaxManagers {
		managers = slices.Compact(append([]string{""}, managers[:MaxManagers-1]...))
	}
	last.At, last.Managers, last.Generation = next.At, managers, max(last.Generation, next.Generation)
	last.MoreFields, last.Missed = last.MoreFields+next.MoreFields, last.Missed || next.Missed
	for i, path := range slices.Concat(next.Fields, next.Removed) {
		last.AddField(path, i >= len(next.Fields))
	}
	return edits
}
