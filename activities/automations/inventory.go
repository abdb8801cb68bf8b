package automations

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// The run's ConfigMap lists the head and the things of the state under the same keys, without their secrets.
// Other runs see there what this one holds, and a lost state is rebuilt from it. A thing enters the state first and
// leaves it last, so the ConfigMap lists nothing that an intact state lacks.

// entrySteps only names the state. A record that has this entry and no head does not list the things.
const entrySteps = "steps"

// OutsideIDs implements step.Holdings.
func (t thing) OutsideIDs() []string { return t.Holds }

// listed returns as much of a thing as a ConfigMap may hold. That is too little to undo a request or a call.
func (t thing) listed() thing {
	t.For, t.Digest, t.LandsBy, t.HTTP = "", "", noTime, nil
	if c := t.Call; c != nil {
		t.Call = &callThing{Name: c.Name, Undo: c.Undo, TaskQueue: c.TaskQueue}
	}
	t.Lost = t.Type == automations.HTTP || t.Type == automations.Activity
	return t
}

func (h head) listed() head {
	h.Key = ""
	return h
}

// list saves an entry in the ConfigMap, unless that is known to hold the same JSON.
func (s *state) list(ctx context.Context, key, known string, entry any) error {
	if jsonOf(entry) == known || s.InMemory {
		return nil
	}
	ledger := s.record.Entry(key)
	if err := ledger.Load(ctx, new(json.RawMessage)); err != nil {
		return err
	}
	return ledger.Save(ctx, entry)
}

func jsonOf(entry any) string {
	encoded, _ := json.Marshal(entry) // It is a head or a thing without its variables.
	return string(encoded)
}

func (s *state) putHead(ctx context.Context, h head) error {
	before := s.head()
	if err := s.put(ctx, keyHead, h); err != nil {
		return err
	}
	return s.list(ctx, keyHead, jsonOf(before.listed()), h.listed())
}

func (s *state) putThing(ctx context.Context, made thing) error {
	before, _ := s.thing(made.key)
	if err := s.put(ctx, prefixThing+made.key, made); err != nil {
		return err
	}
	return s.list(ctx, prefixThing+made.key, jsonOf(before.listed()), made.listed())
}

func (s *state) dropThing(ctx context.Context, key string) error {
	if !s.InMemory {
		if err := s.record.Remove(ctx, prefixThing+key); err != nil {
			return err
		}
	}
	return s.put(ctx, prefixThing+key, nil)
}

// reconcileInventory rebuilds what the state has lost, and lists what the ConfigMap lacks. Only the start of a pass
// may call it: a rebuilt state has no outputs, and would make every thing look unwanted.
func (j *job) reconcileInventory(ctx context.Context) (step.Result, error) {
	entries, err := j.record().Entries(ctx)
	if err != nil {
		return step.Result{}, err
	}
	if !j.state.Exists() && entries[entrySteps] != "" && entries[keyHead] == "" {
		return j.holdWithoutInventory()
	}
	result, err := j.rebuildState(ctx, entries)
	if err != nil || !j.state.Exists() {
		return result, err
	}
	for _, made := range j.state.things() {
		key := prefixThing + made.key
		if err := j.state.list(ctx, key, entries[key], made.listed()); err != nil {
			return result, err
		}
	}
	return result, j.state.list(ctx, keyHead, entries[keyHead], j.state.head().listed())
}

func (j *job) rebuildState(ctx context.Context, entries map[string]string) (result step.Result, _ error) {
	lost := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(key string) bool {
		return !strings.HasPrefix(key, prefixThing) || j.state.Object.Data[key] != nil
	})
	// A head alone still tells a namesake whose claims the record holds.
	if !j.state.Exists() && (len(lost) > 0 || entries[keyHead] != "" && !object.Deleting(j.run)) {
		var h head
		if err := j.record().Entry(keyHead).Load(ctx, &h); err != nil {
			return result, err
		}
		h.Key = rand.Text()
		if err := j.state.put(ctx, keyHead, h); err != nil {
			return result, err
		}
	}
	for _, key := range lost {
		var made thing
		if err := j.record().Entry(key).Load(ctx, &made); err != nil {
			return result, err
		}
		if err := j.state.put(ctx, key, made); err != nil {
			return result, err
		}
	}
	if len(lost) > 0 {
		result.Warn("RecordRebuilt", "%s was lost, and its list of what the steps made is rebuilt from %s",
			j.state.Ref, j.record())
	}
	return result, nil
}

// holdWithoutInventory stops a run that has lost its state, and whose ConfigMap does not list the things.
func (j *job) holdWithoutInventory() (step.Result, error) {
	reason := string(object.RecordLost)
	result, err := step.Hold(j.run, j.in.Target.Ref, reason, text.Hash(entrySteps, string(j.run.UID)),
		"%s is gone, so Pawl cannot tell what the steps have made. Restore it and run `pawl replay %s`, or go on "+
			"without it, which undoes none of that", j.state.Ref, j.in.Target.Arguments())
	if err != nil && j.run.Spec.OnDelete != v1alpha1.UndoRetain {
		return result, err
	}
	var accepted step.Result
	accepted.Warn(reason, "What only %s listed is left behind", j.state.Ref)
	return accepted, nil
}

// rejoin is resume for an activity in the middle of a pass, which starts again if the state was lost meanwhile.
func (j *job) rejoin(ctx context.Context) error {
	if !j.state.Exists() && !j.in.DryRun {
		return step.Superseded()
	}
	return j.resume(ctx)
}
