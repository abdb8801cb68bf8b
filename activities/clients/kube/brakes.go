package kube

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/object"
)

// Brakes reads and writes the pause, and the count of teardowns.
type Brakes struct {
	Client    *Client
	Namespace string
}

func (b Brakes) ref(name string) object.Ref {
	return object.Ref{Kind: "ConfigMap", Namespace: b.Namespace, Name: name}
}

// Paused returns the pause, or nil if Pawl is not paused.
func (b Brakes) Paused(ctx context.Context) (*brake.Pause, error) {
	var stored corev1.ConfigMap
	if found, err := b.Client.Get(ctx, b.ref(brake.PauseName), &stored); !found {
		return nil, err
	}
	return brake.PauseOf(&stored), nil
}

// Pause stores a pause unless there is one already, and reports whether it did.
func (b Brakes) Pause(ctx context.Context, pause brake.Pause) (bool, error) {
	err := b.Client.api.Create(ctx, pause.ConfigMap(b.Namespace))
	return err == nil, classify(client.IgnoreAlreadyExists(err), "create", b.ref(brake.PauseName))
}

// Resume reports whether there was a pause to end.
func (b Brakes) Resume(ctx context.Context) (bool, error) {
	err := b.Client.api.Delete(ctx, brake.Pause{}.ConfigMap(b.Namespace))
	return err == nil, classify(client.IgnoreNotFound(err), "delete", b.ref(brake.PauseName))
}

// Admit counts a teardown if the limit has room for it. It fails as a race if another worker has counted one meanwhile.
func (b Brakes) Admit(ctx context.Context, next brake.Teardown, limit int, window time.Duration) (bool, error) {
	const key = "started"
	ref := b.ref(brake.TeardownsName)
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
	found, err := b.Client.Get(ctx, ref, stored)
	if err != nil {
		return false, err
	}
	var started []brake.Teardown
	_ = json.Unmarshal([]byte(stored.Data[key]), &started) // A damaged count starts afresh.
	started, admitted := brake.Admit(started, next, limit, window)
	encoded, err := json.Marshal(started)
	if err != nil || !admitted {
		return false, err
	}
	stored.Data = map[string]string{key: string(encoded)}
	err = b.Client.write(ctx, ref, stored, !found)
	return err == nil, err
}
