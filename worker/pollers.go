package worker

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/workflows"
)

const (
	// stopPatience is how long the steps in flight get to end by themselves, once the worker stops.
	stopPatience = 10 * time.Second
	// longestStop adds the time of a write that began just before the steps were interrupted.
	longestStop = stopPatience + git.WriteTimeout
	// pollsPerQueue is one for each partition that a task queue has by default.
	pollsPerQueue = 4
)

// Options are what a Worker works with, beside its activities.
type Options struct {
	Settings settings.Settings
	// Metrics should also be the MetricsHandler of the client, which counts the runs.
	Metrics      *Metrics
	OnFatalError func(error)
}

// Worker polls each of Pawl's task queues.
type Worker struct {
	pollers   []worker.Worker
	metrics   *Metrics
	interrupt func()
}

// New returns a worker that has not started.
func New(temporal client.Client, activities workflows.Activities, o Options) *Worker {
	interrupted, interrupt := context.WithCancel(context.Background())
	w := &Worker{metrics: o.Metrics, interrupt: interrupt}
	guard := &pauseGuard{brakes: kube.Brakes{Client: activities.Lifecycle.Kube, Namespace: o.Settings.SystemNamespace}}
	breakers := &limiter.Breakers{Wake: func(id string) { retryNow(interrupted, temporal, id) }}
	for _, queue := range run.Queues {
		name := queue.Name(o.Settings.TaskQueue)
		outer := &boundary{
			metrics: o.Metrics, running: o.Metrics.running.WithLabelValues(name), stopping: interrupted,
			breakers: breakers, slots: newSlots(o.Settings.MaxSteps),
		}
		options := pollerOptions(outer)
		options.Interceptors = append(options.Interceptors, guard, &sessions{})
		options.OnFatalError, options.DisableWorkflowWorker = o.OnFatalError, queue != run.QueueMain
		poller := worker.New(temporal, name, options)
		if queue == run.QueueMain {
			activities.Register(poller)
		}
		registerActivities(poller, activities)
		w.pollers = append(w.pollers, poller)
	}
	return w
}

func pollerOptions(outer *boundary) worker.Options {
	return worker.Options{
		Interceptors: []interceptor.WorkerInterceptor{outer},
		Tuner:        outer.slots.tuner(),

		// Only with autoscaling does the SDK keep separate polls for the shared queue and the worker's sticky queue.
		// Otherwise it moves every poll to the sticky queue when an answer from there reports a backlog. In a burst,
		// Temporal answers sticky polls from the shared queue, and reports that queue's backlog. The polls would then
		// wait a minute at the empty sticky queue, while new runs wait in the shared one.
		WorkflowTaskPollerBehavior: worker.NewPollerBehaviorAutoscaling(worker.PollerBehaviorAutoscalingOptions{
			InitialNumberOfPollers: pollsPerQueue,
			MinimumNumberOfPollers: pollsPerQueue,
			MaximumNumberOfPollers: pollsPerQueue,
		}),
		MaxConcurrentActivityTaskPollers: pollsPerQueue,

		// After a worker is killed, its workflows move to another this quickly.
		StickyScheduleToStartTimeout: time.Second,
		MaxHeartbeatThrottleInterval: heartbeatInterval,
		// A run that panics or no longer replays would otherwise stay open for ever. The trigger starts a new one.
		WorkflowPanicPolicy: worker.FailWorkflow,
		// The default of a second mistakes a starved CPU for a deadlock.
		DeadlockDetectionTimeout: 10 * time.Second,
		WorkerStopTimeout:        longestStop,
	}
}

// retryNow ends the backoff of a run. If the signal is lost, the run's own timer does that.
func retryNow(ctx context.Context, temporal client.Client, workflowID string) {
	wake := run.Wake{Reason: "what it had to wait for answers again", RetryOnly: true}
	_ = temporal.SignalWorkflow(ctx, workflowID, "", run.SignalNudge, wake)
}

// Start begins to poll. A worker that has failed to start cannot be tried again.
func (w *Worker) Start() error {
	for _, poller := range w.pollers {
		if err := poller.Start(); err != nil {
			w.Stop()
			return err
		}
	}
	w.metrics.polling.Set(1)
	return nil
}

// Stop takes no more work, and waits for the steps in flight. After stopPatience it interrupts them, and then waits
// only for their writes.
func (w *Worker) Stop() {
	w.metrics.polling.Set(0)
	defer w.interrupt()
	defer time.AfterFunc(stopPatience, w.interrupt).Stop()
	var stopping sync.WaitGroup
	for _, poller := range w.pollers {
		stopping.Go(poller.Stop)
	}
	stopped := make(chan struct{})
	go func() {
		stopping.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(longestStop): // The SDK would allow that much for each of three stages.
	}
}
