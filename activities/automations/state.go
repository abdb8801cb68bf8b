package automations

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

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
// It is a Secret in the system namespace, with JSON under each key.
type state struct {
	owned  kube.Owned
	secret *corev1.Secret
}

func (s *state) ref() object.Ref {
	return object.Ref{Kind: "Secret", Namespace: s.secret.Namespace, Name: s.secret.Name}
}

func (y *Systems) loadState(ctx context.Context, in step.Input) (*state, error) {
	ref := automations.StateRef(y.Settings.SystemNamespace, in.Target.Name)
	s := &state{owned: kube.Owned{Client: y.Kube, Step: in}, secret: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}}
	if err := s.reload(ctx); err != nil {
		return nil, err
	}
	for key, value := range s.secret.Data {
		if !json.Valid(value) {
			return nil, step.RecordDamaged(key, ref, in.Target.Ref)
		}
	}
	return s, nil
}

func (s *state) reload(ctx context.Context) error {
	live := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.secret.Namespace, Name: s.secret.Name}}
	_, err := s.owned.Get(ctx, live)
	if err == nil {
		s.secret = live
	}
	return err
}

// inMemory returns a copy that is never stored, for a dry run.
func (s *state) inMemory() *state {
	copied := &state{owned: s.owned, secret: s.secret.DeepCopy()}
	copied.owned.Step.DryRun = true
	return copied
}

func (s *state) exists() bool { return s.secret.UID != "" }

// get reports whether there is such an entry.
func (s *state) get(key string, entry any) bool {
	return utiljson.Unmarshal(s.secret.Data[key], entry) == nil
}

// put writes only a difference, and with nil removes the entry. It gives way to a change of the same key,
// because an attempt that Temporal has given up may still run beside its retry.
func (s *state) put(ctx context.Context, key string, entry any) error {
	var value []byte
	if entry != nil {
		var err error
		if value, err = json.Marshal(entry); err != nil {
			return err
		}
	}
	// What was done must be noted, even if the step is being interrupted.
	ctx, cancel := step.Uninterruptible(ctx, 15*time.Second)
	defer cancel()
	before := s.secret.Data[key]
	return retry.OnError(patience, step.WasRaced, func() error {
		switch now := s.secret.Data[key]; {
		case bytes.Equal(now, value):
			return nil
		case !bytes.Equal(now, before):
			return step.Transient("OverlappingAttempt", "another attempt or step changed Secret %s/%s first", s.secret.Namespace, s.secret.Name)
		}
		err := s.write(ctx, key, value)
		if step.WasRaced(err) {
			if err := s.reload(ctx); err != nil {
				return err
			}
		}
		return err
	})
}

func (s *state) write(ctx context.Context, key string, value []byte) error {
	if !s.exists() && key != keyHead && !s.owned.Step.DryRun {
		return step.Superseded() // The run was undone meanwhile.
	}
	next := s.secret.DeepCopy()
	next.Data = map[string][]byte{}
	maps.Copy(next.Data, s.secret.Data)
	if next.Data[key] = value; value == nil {
		delete(next.Data, key)
	}
	var size int
	for _, value := range next.Data {
		size += len(value)
	}
	if size > maxState && len(value) > len(s.secret.Data[key]) {
		return step.Permanent(automations.ReasonTooLarge, "what the steps pass on and note for their undo is over the limit of %d KiB: refer to fields, not to whole objects", maxState>>10)
	}
	if !s.owned.Step.DryRun {
		if err := s.owned.StoreRecord(ctx, next); err != nil {
			return err
		}
	}
	s.secret = next
	return nil
}
