package limiter

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	// probePatience is how long after a probe began other calls wait for its outcome.
	probePatience = time.Second
	// wakeInterval spares a host that has just come back.
	wakeInterval = 50 * time.Millisecond
	// memory is how long a failure is remembered. It is longer than any backoff.
	memory = 15 * time.Minute
)

// Scope is something that fails as a whole, such as a host, one of its URLs, or a credential's quota.
type Scope struct {
	Key string
	// Part, if set, is the part of the scope that a call is for. Failures of one part do not open the circuit.
	Part string
}

// Breakers has a worker's circuit breakers, one for each scope. While a circuit is open, a few calls are sent as
// probes, and all others get the last answer. The zero value is ready for use.
type Breakers struct {
	// Wake, if set, is called for each object that was turned away, once its circuit has closed.
	Wake func(object string)

	mu       sync.Mutex
	circuits map[string]*circuit
	sweptAt  time.Time
}

// sources returns what could be to blame for a failure, other than the whole scope.
func (c *Caller) sources(scope Scope) []string {
	if scope.Part == "" {
		return []string{c.Object}
	}
	return []string{c.Object, scope.Part}
}

// Admit returns nil if a call may be sent. Otherwise it postpones the step, and returns the last answer of the first
// scope whose circuit is open.
func (c *Caller) Admit(ctx context.Context, scopes ...Scope) (last any) {
	b := c.Breakers
	b.mu.Lock()
	defer b.mu.Unlock()
	open := c.tryProbe(scopes)
	if open != nil && open.probeEnded != nil {
		ended, patience := open.probeEnded, time.After(time.Until(open.probedAt.Add(probePatience)))
		b.mu.Unlock()
		select {
		case <-ended:
		case <-patience:
		case <-ctx.Done():
		}
		b.mu.Lock()
		open = c.tryProbe(scopes)
	}
	if open == nil {
		return nil
	}
	c.Postpone(open.enqueue(c.Object))
	return open.last
}

// tryProbe returns the first circuit that is open and has no probe to spare. If there is none, the call becomes the
// probe of each open circuit.
func (c *Caller) tryProbe(scopes []Scope) *circuit {
	for _, scope := range scopes {
		if known := c.Breakers.circuits[scope.Key]; known.isOpen() && !known.mayProbe(c.sources(scope)) {
			return known
		}
	}
	for _, scope := range scopes {
		if known := c.Breakers.circuits[scope.Key]; known.isOpen() {
			known.beginProbe(c.sources(scope))
		}
	}
	return nil
}

// Failed notes the answer to a call, which other objects may be given. A pause opens the circuits at once, and allows
// no probe until it is over. If a circuit was open already, Failed postpones the step and returns true.
func (c *Caller) Failed(answer any, pause time.Duration, scopes ...Scope) (wasOpen bool) {
	b := c.Breakers
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sweep()
	for _, scope := range scopes {
		known := b.circuits[scope.Key]
		if known == nil {
			known = &circuit{suspects: map[string]time.Time{}, waiting: map[string]time.Time{}}
			b.circuits[scope.Key] = known
		}
		postpones := known.isOpen() && !wasOpen
		known.fail(c.sources(scope), answer, pause)
		if postpones {
			wasOpen = true
			c.Postpone(known.enqueue(c.Object))
		}
	}
	return wasOpen
}

// Succeeded closes the circuits, and wakes the objects that they have turned away.
func (c *Caller) Succeeded(scopes ...Scope) {
	b := c.Breakers
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, scope := range scopes {
		known := b.circuits[scope.Key]
		if known == nil {
			continue
		}
		known.succeed(c.sources(scope))
		if known.isOpen() {
			continue
		}
		delete(known.waiting, c.Object)
		if len(known.waiting) > 0 && !known.waking && b.Wake != nil {
			known.waking = true
			go b.wakeAll(known)
		}
	}
}

// LastFailure returns the scope's last answer if its circuit is open or the object's own last call failed, or else nil.
func (c *Caller) LastFailure(scope Scope) any {
	b := c.Breakers
	b.mu.Lock()
	defer b.mu.Unlock()
	if known := b.circuits[scope.Key]; known.isOpen() || known != nil && known.isSuspect(c.sources(scope)) {
		return known.last
	}
	return nil
}

func (b *Breakers) wakeAll(c *circuit) {
	for object := b.nextToWake(c); object != ""; object = b.nextToWake(c) {
		b.Wake(object)
		time.Sleep(wakeInterval)
	}
}

// nextToWake returns "" when no object is left, or the circuit has opened again.
func (b *Breakers) nextToWake(c *circuit) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !c.isOpen() {
		for object := range c.waiting {
			delete(c.waiting, object)
			return object
		}
	}
	c.waking = false
	return ""
}

// sweep forgets old failures, and the circuits that have no others.
func (b *Breakers) sweep() {
	if b.circuits == nil {
		b.circuits = map[string]*circuit{}
	}
	if time.Since(b.sweptAt) < time.Minute {
		return
	}
	b.sweptAt = time.Now()
	isOld := func(_ string, at time.Time) bool { return time.Since(at) > memory }
	maps.DeleteFunc(b.circuits, func(_ string, c *circuit) bool {
		maps.DeleteFunc(c.suspects, isOld)
		maps.DeleteFunc(c.waiting, isOld)
		return len(c.suspects) == 0 && len(c.waiting) == 0 && time.Now().After(c.notBefore)
	})
}
