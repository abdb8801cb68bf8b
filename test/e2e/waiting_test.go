package e2e

import (
	"flag"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
)

const (
	// patience only bounds how long a failing test takes. No test measures time with it.
	// The longest wait spans seven starts of Synapse, each of which can take 20 seconds on a busy machine.
	patience = 5 * time.Minute
	// Every check takes the processor from what it waits for, so the pause between two grows with the wait.
	glance, longestPause = 100 * time.Millisecond, time.Second
)

var longestWait = flag.Duration("patience", patience, "how long a test waits for a condition before it fails")

// eventually repeats check until it passes.
func (s *scene) eventually(check func(*assert.CollectT)) {
	s.Helper()
	began, pause := time.Now(), time.Duration(0)
	require.EventuallyWithT(s, func(t *assert.CollectT) {
		<-time.After(pause)
		pause = min(max(glance, time.Since(began)/8), longestPause)
		check(t)
	}, *longestWait, time.Millisecond)
}

// onEachChange is eventually for a check that reads only obj. For Pawl's kinds it waits for a change between checks.
func (s *scene) onEachChange(obj client.Object, check func(*assert.CollectT)) {
	s.Helper()
	if _, isWatched := obj.(v1alpha1.Object); !isWatched {
		s.eventually(check)
		return
	}
	var changed <-chan struct{}
	require.EventuallyWithT(s, func(t *assert.CollectT) {
		if changed != nil {
			select {
			case <-changed:
			case <-time.After(2 * longestPause): // The watch may be down.
			}
		}
		changed = env.changes.next(obj)
		check(t)
	}, *longestWait, time.Millisecond)
}

// changes is an informer's handler that tells tests when an object has changed.
type changes struct{ byName sync.Map }

// next returns a channel that is closed when an object with the name of obj is next changed.
func (c *changes) next(obj client.Object) <-chan struct{} {
	changed, _ := c.byName.LoadOrStore(obj.GetName(), make(chan struct{}))
	return changed.(chan struct{})
}

func (c *changes) OnAdd(obj any, _ bool) { c.OnDelete(obj) }
func (c *changes) OnUpdate(_, obj any)   { c.OnDelete(obj) }

func (c *changes) OnDelete(obj any) {
	name, _ := cache.DeletionHandlingObjectToName(obj) // Every object has a name.
	if changed, isAwaited := c.byName.LoadAndDelete(name.Name); isAwaited {
		close(changed.(chan struct{}))
	}
}
