package git

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/turns"
)

// A burst of new objects must not swamp a host.
const stepsPerHost = 4

// Hosts opens connections to git hosts, a few to each at a time.
type Hosts struct {
	// Types holds a constructor for each value of an API Secret's key "type".
	Types map[string]func(Credentials) Host
	// Turns has a line for each endpoint.
	Turns turns.Lines

	repos sync.Map // endpoint and repo → *sync.Mutex
}

// Open returns the host that the credentials name, and a function to call when done with it.
func (h *Hosts) Open(ctx context.Context, credentials Credentials) (Host, func(), error) {
	open, supported := h.Types[credentials.Type]
	if !supported {
		return nil, nil, step.Permanent("InvalidCredentials", "the key \"type\" of %s must be %s",
			credentials.Secret, strings.Join(slices.Sorted(maps.Keys(h.Types)), " or "))
	}
	done, err := h.Turns.Wait(ctx, credentials.Endpoint, stepsPerHost)
	if err != nil {
		return nil, nil, turns.SortError(err, "GitHostBusy", "the git host at "+credentials.Endpoint)
	}
	return open(credentials), done, nil
}

// TakeTurn keeps the steps of one worker from committing to a repo at once, which most of them would lose.
// It returns the end of the turn. The caller holds one of the host's few slots, so the wait is short.
func (h *Hosts) TakeTurn(endpoint string, location Location) func() {
	stored, _ := h.repos.LoadOrStore(endpoint+" "+strings.ToLower(location.String()), &sync.Mutex{})
	turn := stored.(*sync.Mutex)
	turn.Lock()
	return turn.Unlock
}
