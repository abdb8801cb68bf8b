package automations

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// maxState leaves room below the limit of a Secret.
const maxState = 900 << 10

// All steps of a run may write at once.
var patience = wait.Backoff{Steps: 40, Duration: 10 * time.Millisecond, Factor: 1.05, Jitter: 3}

// state is the part of a run's record that may hold secrets: the outputs of its steps, and all that their undo needs.
// It is a Secret in the system namespace, with JSON under each key. A dry run keeps its changes in memory.
type state struct {
	kube.Store[*corev1.Secret]
	// record is the other part, a ConfigMap.
	record kube.Record
}

func (y *Systems) loadState(ctx context.Context, in step.Input) (*state, error) {
	ref := automations.StateRef(y.Settings.SystemNamespace, in.Target.Name)
	s := &state{
		Store:  *kube.NewStore[*corev1.Secret](y.Kube, ref, in.Target.Ref, object.ManagedAsRecord),
		record: kube.Record{Client: y.Kube, Namespace: ref.Namespace, Step: in},
	}
	s.Backoff, s.InMemory = patience, in.DryRun
	if err := s.Load(ctx); err != nil {
		return nil, err
	}
	for key, value := range s.Object.Data {
		if !json.Valid(value) {
			return nil, step.RecordDamaged(key, ref, in.Target.Ref)
		}
	}
	return s, nil
}

// inMemory returns a copy that is never stored, for a dry run.
func (s *state) inMemory() *state {
	copied := *s
	copied.InMemory = true
	return &copied
}

// get reports whether there is such an entry.
func (s *state) get(key string, entry any) bool {
	return utiljson.Unmarshal(s.Object.Data[key], entry) == nil
}

// put writes only a difference, and with nil removes the entry.
func (s *state) put(ctx context.Context, key string, entry any) (err error) {
	var encoded []byte
	if entry != nil {
		encoded, err = json.Marshal(entry)
	}
	old, value := s.Lookup(key), string(encoded)
	if err != nil || old == value {
		return err
	}
	// What was done must be noted, even if the step is being interrupted.
	ctx, cancel := step.Uninterruptible(ctx, 15*time.Second)
	defer cancel()
	err = s.Put(ctx, key, old, value, func(next *corev1.Secret) error { return s.checkWrite(key, next) })
	if step.HasReason(err, kube.ReasonOverlapping) && s.Lookup(key) == value {
		return nil // The other writer wanted the same.
	}
	return err
}

func (s *state) checkWrite(key string, next *corev1.Secret) error {
	if !s.Exists() && key != keyHead && !s.InMemory {
		return step.Superseded() // The run was undone meanwhile.
	}
	var size int
	for _, value := range next.Data {
		size += len(value)
	}
	if size > maxState && len(next.Data[key]) > len(s.Object.Data[key]) {
		return step.Permanent(automations.ReasonTooLarge, "what the steps pass on and note for their undo is over "+
			"the limit of %d KiB: refer to fields, not to whole objects", maxState>>10)
	}
	return nil
}
