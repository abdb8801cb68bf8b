package vault

import (
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"
)

// A standby catches up well within this time. An index that was kept for longer could outlast a restore from a
// snapshot, after which no node has it.
const indexLifetime = time.Minute

// writeIndex keeps a standby from answering with what was there before the client's own writes.
// Only servers whose standbys answer reads send an index.
type writeIndex struct {
	mu     sync.Mutex
	states []string
	until  time.Time
}

// note takes the index from an answer.
func (w *writeIndex) note(header http.Header) {
	state := header.Get(api.HeaderIndex)
	if state == "" {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Now().After(w.until) {
		w.states = nil
	}
	w.states, w.until = api.MergeReplicationStates(w.states, state), time.Now().Add(indexLifetime)
}

// require makes a standby that is behind refuse the request, which is then retried. Asking it to forward the request
// would fail wherever that is not switched on.
func (w *writeIndex) require(r *api.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Now().Before(w.until) {
		api.RequireState(w.states...)(r)
	}
}
