package trigger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"pawl.dev/pawl/internal/step"
)

// LeaseName is that of the Lease in the system namespace which the leading trigger holds.
const LeaseName = "pawl-trigger"

const (
	// A leader that cannot renew stops after an interval and the deadline, 5 seconds before another may take over.
	leaseDuration, renewDeadline = 15 * time.Second, 8 * time.Second
	leaseInterval                = 2 * time.Second
	leaseCallTimeout             = renewDeadline / 2
)

// Election lets one of several triggers work at a time.
type Election struct {
	lock *resourcelock.LeaseLock

	mu sync.Mutex
	// renewed is the time in the Lease when this process last saw it move, and movedAt when that was.
	renewed, movedAt time.Time
	trouble          string
}

// NewElection returns a candidate that does not run yet.
func NewElection(config *rest.Config, systemNamespace string) (*Election, error) {
	config = rest.CopyConfig(config)
	config.Timeout = leaseCallTimeout
	leases, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // It only helps whoever reads the Lease.
	return &Election{lock: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: LeaseName}, Client: leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + strings.ToLower(rand.Text()[:8])},
	}}, nil
}

// Run calls lead for each term that this process wins, with a context that ends with the term.
// It returns once ctx has ended or lead has failed, and the Lease is free for the next.
func (e *Election) Run(ctx context.Context, lead func(context.Context) error) error {
	defer e.release(ctx)
	for ctx.Err() == nil {
		slog.InfoContext(ctx, "The trigger is standing by", "lease", e.lock.Describe(), "identity", e.lock.Identity())
		if err := e.term(ctx, lead); err != nil {
			return err
		}
	}
	return nil
}

func (e *Election) term(ctx context.Context, lead func(context.Context) error) error {
	electing, stop := context.WithCancel(ctx)
	defer stop()
	won, over := make(chan context.Context, 1), make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          &observedLock{Interface: e.lock, election: e, deposed: stop},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: leaseInterval,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { won <- leading },
			OnStoppedLeading: func() { close(over) },
		},
	})
	if err != nil {
		return err
	}
	go elector.Run(electing)
	select {
	case <-over:
	case leading := <-won:
		slog.InfoContext(ctx, "The trigger is leading", "lease", e.lock.Describe())
		if err = lead(leading); leading.Err() != nil {
			err = nil
		}
		if err == nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "The trigger has lost its lease, and has stopped", "lease", e.lock.Describe())
		}
	}
	stop()
	<-over
	return err
}

// release is not left to the library, which would give the Lease up before the trigger has stopped.
func (e *Election) release(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	record, _, err := e.lock.Get(ctx)
	if err != nil || record.HolderIdentity != e.lock.Identity() {
		return
	}
	record.HolderIdentity, record.LeaseDurationSeconds = "", 1
	if err := e.lock.Update(ctx, *record); err != nil {
		slog.WarnContext(ctx, "Cannot release the lease, so the next trigger waits until it runs out", "error", err)
	}
}

// Check returns nil while the Lease keeps moving, which shows that some trigger leads and that this one would see it stop.
func (e *Election) Check(context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case time.Since(e.movedAt) < 2*leaseDuration:
		return nil
	case e.movedAt.IsZero() && e.trouble == "":
		return errors.New("has not started yet")
	}
	return fmt.Errorf("cannot take part through Lease %s (%s)", e.lock.Describe(), cmp.Or(e.trouble, "its holder does not renew it"))
}

func (e *Election) observe(record *resourcelock.LeaderElectionRecord, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
	case err != nil:
		e.trouble = step.NetworkCause(err)
	case e.movedAt.IsZero() || !record.RenewTime.Time.Equal(e.renewed):
		e.renewed, e.movedAt, e.trouble = record.RenewTime.Time, time.Now(), ""
	}
}

// observedLock tells what the library sees in one term. By itself, that would lead on for some seconds after it has seen another holder.
type observedLock struct {
	resourcelock.Interface
	election *Election
	deposed  func()
	held     bool
}

func (l *observedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	l.election.observe(record, err)
	if err == nil && l.held && record.HolderIdentity != l.Identity() {
		l.deposed()
	}
	return record, raw, err
}

func (l *observedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.wrote(record, l.Interface.Create(ctx, record))
}

func (l *observedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.wrote(record, l.Interface.Update(ctx, record))
}

func (l *observedLock) wrote(record resourcelock.LeaderElectionRecord, err error) error {
	l.held = l.held || err == nil
	l.election.observe(&record, err)
	return err
}
