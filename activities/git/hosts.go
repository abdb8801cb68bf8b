package git

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"pawl.dev/pawl/internal/step"
)

const (
	// A burst of new objects must not swamp a host.
	stepsPerHost = 4
	longestQueue = 20 * time.Second
)

// Hosts opens connections to git hosts, a few to each at a time.
type Hosts struct {
	// Types holds a constructor for each value of an API Secret's key "type".
	Types map[string]func(Credentials) Host

	slots sync.Map // endpoint → chan struct{}
	turns sync.Map // endpoint and repo → *sync.Mutex
}

// Open returns the host that the credentials name, and a function to call when done with it.
func (h *Hosts) Open(ctx context.Context, credentials Credentials) (Host, func(), error) {
	open, supported := h.Types[credentials.Type]
	if !supported {
		return nil, nil, step.Permanent("InvalidCredentials", "the key \"type\" of %s must be %s",
			credentials.Secret, strings.Join(slices.Sorted(maps.Keys(h.Types)), " or "))
	}
	stored, _ := h.slots.LoadOrStore(credentials.Endpoint, make(chan struct{}, stepsPerHost))
	slots := stored.(chan struct{})
	select {
	case slots <- struct{}{}:
		return open(credentials), func() { <-slots }, nil
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	case <-time.After(longestQueue):
		failure := step.Transient("GitHostBusy", "the git host at %s is slow, and other objects are ahead in the queue for it", credentials.Endpoint)
		failure.RetryAfter = longestQueue / 2
		return nil, nil, failure
	}
}
