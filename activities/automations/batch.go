package automations

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/step"
)

// reasonUnclaimed ends the first turn of an item whose claim has to be stored before its write.
const reasonUnclaimed = "NotClaimedYet"

// batch holds back the writes to a state. Otherwise each item of a loop would write all items' entries again.
type batch struct {
	// stored is the state as Kubernetes has it.
	stored *corev1.Secret
	edited map[string]bool
	// listed has the entries for the run's ConfigMap, and nil for those that leave it.
	listed map[string]any
}

// inBatch does some work on items, and then writes the state. The steps that call outside systems write it as they
// go, because each of their calls must find its intent stored.
func (j *job) inBatch(ctx context.Context, of automations.Type, work func()) error {
	s := j.state
	canWait := []automations.Type{automations.Apply, automations.Wait, automations.Lookup, automations.Activity}
	if !s.InMemory && !slices.Contains(canWait, of) {
		work()
		return nil
	}
	b := &batch{stored: s.Object, edited: map[string]bool{}, listed: map[string]any{}}
	scratch := *s.Object
	scratch.Data = map[string][]byte{}
	maps.Copy(scratch.Data, s.Object.Data)
	s.Object, s.batch = &scratch, b
	work()
	b.hold(s, slices.Collect(maps.Values(s.staged)))
	clear(s.staged)
	s.Object, s.batch = b.stored, nil
	return s.flush(ctx, b, &scratch)
}

func (b *batch) hold(s *state, edits []kube.Edit) {
	for _, edit := range edits {
		s.Object.Data[edit.Key], b.edited[edit.Key] = []byte(edit.Value), true
		if edit.Value == "" {
			delete(s.Object.Data, edit.Key)
		}
	}
}

// flush keeps the order of single writes: an entry enters the state first, and leaves it last.
func (s *state) flush(ctx context.Context, b *batch, scratch *corev1.Secret) error {
	ctx, cancel := step.Uninterruptible(ctx, 30*time.Second)
	defer cancel()
	entering, leaving := maps.Clone(b.listed), b.listed
	maps.DeleteFunc(entering, func(_ string, entry any) bool { return entry == nil })
	maps.DeleteFunc(leaving, func(_ string, entry any) bool { return entry != nil })
	if err := s.record.Put(ctx, leaving); err != nil {
		return err
	}
	for key := range b.edited {
		s.staged[key] = kube.Edit{Key: key, Old: s.Lookup(key), Value: string(scratch.Data[key])}
	}
	if err := s.commit(ctx, false); err != nil {
		return err
	}
	return s.record.Put(ctx, entering)
}

// claimForWrite is claim that also fails while a batch holds the claim back.
func (t *task) claimForWrite(ctx context.Context, made *entry) error {
	err := t.claim(ctx, made)
	if b := t.state.batch; b != nil && b.listed[prefixEntry+made.key] != nil {
		return cmp.Or[error](err, step.Transient(reasonUnclaimed, "%s changed while it was being claimed", made.What))
	}
	return err
}
