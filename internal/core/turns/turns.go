// Package turns lets a worker's steps use each outside server a few at a time, so that a burst does not swamp
// a server, and a slow server does not take up the worker.
package turns

import (
	"context"
	"errors"
	"sync"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

const longestWait = 20 * time.Second

var errBusy = errors.New("no turn is free")

// SortError turns an error of Wait into a failure. Server is as in "the API at https://example.com".
func SortError(err error, reason, server string) error {
	if !errors.Is(err, errBusy) {
		return err
	}
	failure := step.Transient(reason, "%s is slow, and other objects are ahead in the queue for it", server)
	failure.RetryAfter = longestWait / 2
	return failure
}

// Lines has a line for each server. The zero value is ready for use.
type Lines struct {
	// Longest is how many steps one line may hold, those that have their turn included. Zero is no limit.
	Longest int

	lines sync.Map // server → *line
}

type line struct {
	turns chan struct{}

	mu     sync.Mutex
	length int
	// usual is how long recent turns have taken, and begun when the latest began.
	usual time.Duration
	begun time.Time
}

// Wait returns once it is the caller's turn at a server that takes atOnce steps, with the function that ends the turn.
// A step that waits holds one of the worker's slots, so one that could not get its turn in time is turned away at once.
func (l *Lines) Wait(ctx context.Context, server string, atOnce int) (done func(), err error) {
	stored, _ := l.lines.LoadOrStore(server, &line{turns: make(chan struct{}, atOnce)})
	in := stored.(*line)
	if !in.join(l.Longest) {
		return nil, errBusy
	}
	select {
	case in.turns <- struct{}{}:
		return in.begin(), nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(longestWait):
		err = errBusy
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.length--
	return nil, err
}

func (l *line) join(longest int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.length == 0 {
		l.begun = time.Now()
	}
	// While steps wait, every turn under way has lasted at least since the latest began.
	roundsAhead := max(l.length/cap(l.turns)-1, 0)
	if longest > 0 && l.length >= longest || time.Duration(roundsAhead)*max(l.usual, time.Since(l.begun)) > longestWait {
		return false
	}
	l.length++
	return true
}

func (l *line) begin() (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	begun := time.Now()
	l.begun = begun
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.length--
		l.usual += (time.Since(begun) - l.usual) / 4
		<-l.turns
	}
}
