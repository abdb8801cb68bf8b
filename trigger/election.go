package trigger

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"pawl.dev/pawl/internal/core/step"
)

// LeaseName names the Lease in the system namespace that the leading trigger holds.
const LeaseName = "pawl-trigger"

const (
	// A leader that cannot renew stops after an interval and the deadline, 5 seconds before another may take over.
	leaseDuration, renewDeadline = 15 * time.Second, 8 * time.Second
	leaseInterval                = 2 * time.Second
	leaseCallTimeout             = renewDeadline / 2
)

// Election lets one of several triggers work at a time. Two that overlap do no harm: a signal may come twice, and the
// trigger's only writes are creates by name and patches on a resource version.
type Election struct {
	lock *resourcelock.LeaseLock

	mu sync.Mutex
	// renewed is the time in the Lease when Check last saw it move, and movedAt is when that was.
	renewed, movedAt time.Time
}

// NewElection returns a candidate that does not run yet.
func NewElection(config *rest.Config, systemNamespace string) (*Election, error) {
	config = rest.CopyConfig(config)
	config.Timeout = leaseCallTimeout
	leases, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // The name only helps whoever reads the Lease.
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
		Lock:          e.lock,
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
		err = lead(leading)
		if leading.Err() != nil {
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

// release is not left to the library's ReleaseOnCancel. That calls the API server before it ends the leader's context,
// even after a failed renewal. If the API server hung, the leader would then work on for longer than 10 seconds.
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

// Check returns nil while the Lease keeps being renewed. Then some trigger leads, and this process would see it stop.
func (e *Election) Check(ctx context.Context) error {
	lease, err := e.lock.Client.Leases(e.lock.LeaseMeta.Namespace).Get(ctx, LeaseName, metav1.GetOptions{})
	e.mu.Lock()
	defer e.mu.Unlock()
	trouble := "its holder does not renew it"
	if err != nil {
		trouble = step.NetworkCause(err)
	} else if renewed := lease.Spec.RenewTime; renewed != nil && !renewed.Time.Equal(e.renewed) {
		e.renewed, e.movedAt = renewed.Time, time.Now()
	}
	if time.Since(e.movedAt) < 2*leaseDuration {
		return nil
	}
	return fmt.Errorf("cannot take part through Lease %s (%s)", e.lock.Describe(), trouble)
}
