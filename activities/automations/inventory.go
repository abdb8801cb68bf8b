package automations

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// The run's ConfigMap lists the state's header and inventory under the same keys, without their secrets.
// Other runs see there what this run holds, and a lost state is rebuilt from it. An entry enters the state first and
// leaves it last, so the ConfigMap lists nothing that an intact state lacks.

// entrySteps only names the state. A record that has this key and no header does not list the inventory.
const entrySteps = "steps"

// claimLinger is how long a step of a new run waits for another step's claim, so that the two share their writes.
const claimLinger = 50 * time.Millisecond

// listed returns as much of an entry as a ConfigMap may hold. That is too little to undo a request or a call.
func (e entry) listed() entry {
	e.For, e.Digest, e.LandsBy, e.HTTP, e.KubeConfig, e.Refused = "", "", noTime, nil, nil, false
	if c := e.Call; c != nil {
		e.Call = &callEntry{Name: c.Name, Undo: c.Undo, TaskQueue: c.TaskQueue}
	}
	e.Started.WasSeen = false
	if sent := e.Send; sent != nil { // That is enough not to send it again.
		e.Send = &sendEntry{For: sent.For, Answered: sent.Answered, At: sent.At, Replay: sent.Replay}
	}
	e.Lost = e.Type == automations.HTTP && e.Send == nil || e.Type == automations.Activity
	return e
}

func (h header) listed() header {
	h.Key = ""
	return h
}

// list saves an entry in the ConfigMap, unless that is known to hold the same JSON.
func (s *state) list(ctx context.Context, key, known string, entry any) error {
	if jsonOf(entry) == known || s.InMemory {
		return nil
	}
	if s.batch != nil {
		s.batch.listed[key] = entry
		return nil
	}
	ledger := s.record.LingeringEntry(key, s.Linger)
	if err := ledger.Load(ctx, new(json.RawMessage)); err != nil {
		return err
	}
	return ledger.Save(ctx, entry)
}

func jsonOf(entry any) string {
	encoded, _ := json.Marshal(entry) // A header, or an entry without its variables, always encodes.
	return string(encoded)
}

func (s *state) putHeader(ctx context.Context, h header) error {
	before := s.header()
	if err := s.put(ctx, keyHeader, h); err != nil {
		return err
	}
	return s.list(ctx, keyHeader, jsonOf(before.listed()), h.listed())
}

func (s *state) putEntry(ctx context.Context, made entry) error {
	before, _ := s.entry(made.key)
	if err := s.put(ctx, prefixEntry+made.key, made); err != nil {
		return err
	}
	return s.list(ctx, prefixEntry+made.key, jsonOf(before.listed()), made.listed())
}

func (s *state) dropEntry(ctx context.Context, key string) error {
	if err := s.passOnShares(ctx, key); err != nil {
		return err
	}
	switch {
	case s.InMemory:
	case s.batch != nil:
		s.batch.listed[prefixEntry+key] = nil
	default:
		if err := s.record.Remove(ctx, prefixEntry+key); err != nil {
			return err
		}
	}
	return s.put(ctx, prefixEntry+key, nil)
}

// reconcileInventory rebuilds what the state has lost, and lists what the ConfigMap lacks. Only the start of a pass
// may call it: a rebuilt state has no outputs, and would make every resource look unwanted.
func (j *job) reconcileInventory(ctx context.Context) (step.Result, error) {
	entries, err := j.record().Entries(ctx)
	if err != nil {
		return step.Result{}, err
	}
	if !j.state.Exists() && entries[entrySteps] != "" && entries[keyHeader] == "" {
		return j.holdWithoutInventory()
	}
	result, err := j.rebuildState(ctx, entries)
	if err != nil || !j.state.Exists() {
		return result, err
	}
	for _, made := range j.state.inventory() {
		key := prefixEntry + made.key
		if err := j.state.list(ctx, key, entries[key], made.listed()); err != nil {
			return result, err
		}
	}
	return result, j.state.list(ctx, keyHeader, entries[keyHeader], j.state.header().listed())
}

func (j *job) rebuildState(ctx context.Context, entries map[string]string) (result step.Result, _ error) {
	lost := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(key string) bool {
		return !strings.HasPrefix(key, prefixEntry) || j.state.Object.Data[key] != nil
	})
	// A header alone still tells a recreated run whose claims the record holds.
	if !j.state.Exists() && (len(lost) > 0 || entries[keyHeader] != "" && !object.Deleting(j.run)) {
		var h header
		if err := j.record().Entry(keyHeader).Load(ctx, &h); err != nil {
			return result, err
		}
		h.Key = rand.Text()
		if err := j.state.put(ctx, keyHeader, h); err != nil {
			return result, err
		}
	}
	for _, key := range lost {
		var made entry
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

// holdWithoutInventory stops a run that has lost its state, and whose ConfigMap does not list the inventory.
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

// claim adds an entry to the inventory. It comes before the first write, so that no crash can lose what was made.
func (t *task) claim(ctx context.Context, made *entry) error {
	version := t.version()
	if made.For == version && made.Step != t.step.Name {
		t.saved.Wants = made.key
		return step.Permanent("Conflict", "step %s keeps %s too: only one step can", made.Step, made.What)
	}
	if t.item != nil {
		if err := t.item.claim(*made); err != nil {
			return err
		}
	}
	made.Step, made.Type, made.Item, made.For, made.Lost = t.step.Name, t.step.Type, t.itemID(), version, false
	if t.step.Once != "" || t.step.Sends() {
		made.Action = t.step.Action
	}
	made.RetainedAt = noTime
	made.Rank, made.Needs = slices.Index(t.program.Steps, t.step), t.entriesBefore()
	made.Retain, made.Deletes = t.step.Retains(made.Adopted), t.step.OnDelete == v1alpha1.UndoDelete
	if err := t.stageFirstState(*made); err != nil {
		return err
	}
	if t.expectsAnotherClaim() {
		t.state.Linger = claimLinger
		defer func() { t.state.Linger = 0 }()
	}
	if err := t.reserve(ctx, *made); err != nil {
		return err
	}
	t.saved.Entry = made.key
	return t.state.put(ctx, prefixRetained+made.key, nil)
}

// expectsAnotherClaim reports whether a step that runs beside this step may be about to make its first claim too.
func (t *task) expectsAnotherClaim() bool {
	claimsAtOnce := func(s *automations.Step) bool {
		return (s.Type == automations.Apply || s.Type == automations.VaultSecret) && !s.Loops() && s.KubeConfig == nil
	}
	if !t.in.Target.New || !claimsAtOnce(t.step) {
		return false
	}
	inLine := slices.Concat(t.program.Before(t.step), t.program.After(t.step))
	return slices.ContainsFunc(t.program.Steps, func(s *automations.Step) bool {
		return s != t.step && claimsAtOnce(s) && !slices.Contains(inLine, s)
	})
}

// stageFirstState lets a step's first claim carry the state with which the step will end, if nothing reads its outputs.
// That saves a write.
func (t *task) stageFirstState(made entry) error {
	if made.Type != automations.Apply || t.saved.Type != "" || t.item != nil ||
		len(t.program.OutputReads(t.step.Name)) > 0 {
		return nil
	}
	first := stepState{Type: made.Type, Entry: made.key, Outputs: map[string]any{automations.OutSkipped: false}}
	if place := made.Object; place != nil {
		first.Store = t.storeOf(place.Namespace, place.Name)
	}
	return t.state.stage(prefixStep+t.step.Name, first)
}

// neededBy returns entry.Needs for a step: the entries of the steps that it needs, directly or not.
func (j *job) neededBy(s *automations.Step) (keys []string) {
	for _, earlier := range j.program.Before(s) {
		if earlier.Loops() {
			keys = append(keys, prefixStep+earlier.Name)
		} else {
			keys = append(keys, j.state.stepState(earlier.Name).entries()...)
		}
	}
	slices.Sort(keys)
	return keys
}

// reserve stores an entry unless another object holds its resource. If two race, at least one sees the other.
func (t *task) reserve(ctx context.Context, made entry) error {
	before, existed := t.state.entry(made.key)
	if slices.Equal(before.Holds, made.Holds) {
		return t.state.putEntry(ctx, made)
	}
	if err := t.requireUnheld(ctx, made); step.HasReason(err, "Conflict") {
		return cmp.Or(t.disclaim(ctx, made), err) // No undo of this run may reach the holder's resource.
	} else if err != nil {
		return err
	}
	if err := t.state.putEntry(ctx, made); err != nil {
		return err
	}
	rival, err := t.holderOf(ctx, made)
	if rival == "" && err == nil {
		return nil
	}
	err = cmp.Or[error](err, step.Raced("%s is claiming %s at the same time", rival, made.What))
	if existed {
		return cmp.Or(t.state.putEntry(ctx, before), err)
	}
	return cmp.Or(t.disclaim(ctx, made), err)
}

// requireUnheld returns a conflict that names the resource's holder. The step is retried once that run is gone.
func (t *task) requireUnheld(ctx context.Context, made entry) error {
	holder, err := t.holderOf(ctx, made)
	if holder == "" {
		return err
	}
	if other, _ := object.ParseID(holder); other.Kind == object.AutomationRun.Name {
		if _, err := t.read(ctx, "", runResource, "", other.Name, automations.Fields{{"status", "made"}}); err != nil {
			return err
		}
		// If the holder let go just before that read, no watch event would start this run again.
		holder, err = t.holderOf(ctx, made)
		if holder == "" {
			return err
		}
	}
	return step.Permanent("Conflict", "%s belongs to %s: give each object its own", made.What, holder)
}

func (j *job) holderOf(ctx context.Context, made entry) (string, error) {
	for _, id := range made.rivalIDs() {
		if holder, err := j.record().Entry(prefixEntry+made.key).Holder(ctx, id); holder != "" || err != nil {
			return holder, err
		}
	}
	return "", nil
}

// disclaim takes back a claim under which nothing was made.
func (t *task) disclaim(ctx context.Context, made entry) error {
	t.saved.Entry = ""
	return t.state.dropEntry(ctx, made.key)
}

func (t *task) conflict(what string) error { return step.NotOurs(what, t.in.Target.Ref) }
