package automations

import (
	"context"
	"maps"
	"slices"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// actOnce is act, unless the step has happened for the present value of its `once`.
func (t *task) actOnce(ctx context.Context) (step.Result, error) {
	if t.step.Once == "" {
		t.saved.Once, t.saved.Began = "", ""
		return t.actAndCheck(ctx)
	}
	value, err := t.step.Fill("once", t.variables)
	if err != nil {
		return step.Result{}, err
	}
	// The digest has no key, so that it outlasts a lost state. No secret can go into it.
	t.once = text.HashJSON([]any{value, t.itemID()})
	if happened, err := t.recall(ctx); err != nil {
		return step.Result{}, err
	} else if happened {
		return t.foresee(), nil
	}
	if t.saved.Began != t.once {
		t.saved.Began, t.saved.Since = t.once, noTime
	}
	t.saved.Once = ""
	result, err := t.actAndCheck(ctx)
	if err != nil || result.Waiting != nil || result.Output != nil {
		return result, err
	}
	t.saved.Once = t.once
	if made, exists := t.state.entry(t.saved.Entry); exists {
		made.Once = t.once
		err = t.state.putEntry(ctx, made)
	}
	return result, err
}

// foresee has a plan warn of a mistake that would otherwise show only when the step next happens.
func (t *task) foresee() (result step.Result) {
	if !t.in.DryRun || t.isUnknown(t.pick(t.step.Reads())) {
		return result
	}
	err := t.checkGitNames()
	if t.step.Type == automations.Apply {
		_, err = t.manifest()
	}
	if err != nil {
		result.Warn(reasonMayFail, "may fail at the next value of `once`: %v", t.sanitize(err))
	}
	return result
}

// recall reports whether the step has happened. If so, it has its outputs from then, and goes on keeping what it made.
// The entry knows that even after the step was renamed, or its run was replaced.
func (t *task) recall(ctx context.Context) (bool, error) {
	outputs := t.saved.Outputs
	made, exists := t.state.entry(t.saved.Entry)
	if wasUndone := !exists && t.saved.Entry != ""; t.saved.Once != t.once || outputs == nil || wasUndone {
		made, exists = t.ownEntry(func(e entry) bool { return e.Once == t.once && t.isAuthorOf(e) })
		_, isRetained := t.state.retained(made.key)
		outputs = t.state.stepState(made.Step).outputsOf(made)
		needsOutputs := len(t.program.OutputReads(t.step.Name)) > 0
		// A repo and a Vault secret have to be taken back in their own way, which makes nothing twice.
		mustTakeBack := isRetained && (made.Type == automations.GitRepo || made.Type == automations.VaultSecret)
		if !exists || made.Lost || mustTakeBack || outputs == nil && needsOutputs {
			return false, nil
		}
	}
	if made.Review.Removes { // The step has that request to close.
		return false, nil
	}
	t.saved.Once, t.saved.Began = t.once, t.once
	maps.Copy(t.outputs, outputs)
	if !exists {
		return true, nil
	}
	return true, t.claim(ctx, &made)
}

// isAuthorOf reports whether an entry is from this step, perhaps under an earlier name.
func (t *task) isAuthorOf(made entry) bool {
	return (made.Send != nil) == t.step.Sends() && (made.Step == t.step.Name || made.Action == t.step.Action)
}

// outputsOf returns the outputs that go with an entry, or nil.
func (s stepState) outputsOf(made entry) map[string]any {
	if i := slices.IndexFunc(s.Items, func(it itemState) bool { return it.ID == made.Item }); i >= 0 {
		s = s.Items[i].stepState
	}
	if s.Entry != made.key {
		return nil
	}
	return s.Outputs
}

// ownEntry returns the entry, perhaps a retained one, of something that is known only by its step and item.
// isSame says whether an entry is about the same thing. The entry of a removed step counts too, as it may be renamed.
func (t *task) ownEntry(isSame func(entry) bool) (entry, bool) {
	if made, exists := t.state.entry(t.saved.Entry); exists && made.Type == t.step.Type && isSame(made) {
		return made, true
	}
	for _, isRenamed := range []bool{false, true} {
		for _, known := range t.entriesByItem()[t.itemID()] {
			isOfStep := known.Step == t.step.Name
			if isRenamed {
				isOfStep = t.saved.Entry == "" && t.program.Step(known.Step) == nil
			}
			if now, exists := t.state.entry(known.key); exists {
				known = now // Another attempt may have written it since.
			}
			if isOfStep && known.Type == t.step.Type && isSame(known) {
				return known, true
			}
		}
	}
	return entry{}, false
}

// ownOrNewEntry is ownEntry that otherwise returns an entry with only a key. Attempts that overlap get the same key,
// so only one of them can note its intent.
func (t *task) ownOrNewEntry(isSame func(entry) bool) (entry, bool) {
	if made, exists := t.ownEntry(isSame); exists {
		return made, true
	}
	for key := text.Hash(string(t.step.Type), t.step.Name, t.itemID()); ; key = text.Hash(key) {
		made, exists := t.state.entry(key)
		if exists && made.Step == t.step.Name && made.Type == t.step.Type && isSame(made) {
			return made, true
		}
		if _, isRetained := t.state.retained(key); !exists && !isRetained {
			return made, false
		}
	}
}

// indexByItem returns the inventory, and after it the retained entries.
func (s *state) indexByItem() map[string][]entry {
	index := map[string][]entry{}
	for _, made := range append(s.inventory(), s.entriesUnder(prefixRetained)...) {
		index[made.Item] = append(index[made.Item], made)
	}
	return index
}
