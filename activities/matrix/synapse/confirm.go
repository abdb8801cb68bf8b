package synapse

import (
	"context"
	"maps"
	"slices"
	"time"

	"pawl.dev/pawl/internal/core/readiness"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/appservice"
	"pawl.dev/pawl/internal/matrix/synapse"
	"pawl.dev/pawl/internal/matrix/workload"
)

// immediately is the wait of a step that has left work for the next pass.
const immediately = 100 * time.Millisecond

// withRunning runs a step on the revision that the Deployment has.
func (a *Activities) withRunning(
	ctx context.Context, in step.Input, do func(server, *recordedRollout) (step.Result, error),
) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		rollout, err := s.loadRollout(ctx)
		if err != nil {
			return step.Result{}, err
		}
		if rollout.Running() == nil {
			return step.Result{}, step.Superseded()
		}
		return do(s, rollout)
	})
}

// AwaitSynapse waits for the running revision's pod. If the pod fails, the next pass rolls back.
func (a *Activities) AwaitSynapse(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withRunning(ctx, in, func(s server, rollout *recordedRollout) (step.Result, error) {
		running := rollout.Running()
		pod, err := s.workload.Rollout(ctx, running.Meta(s.names).Name)
		if err != nil {
			return step.Result{}, err
		}
		if pod.ExitCode == synapse.ExitEmptyDatabase {
			return s.holdEmptyDatabase(ctx, rollout, pod)
		}
		var wait *step.Wait
		if pod.Ready {
			rollout.Healthy()
		} else {
			files, _, err := s.filesOf(ctx, running)
			if err != nil {
				return step.Result{}, err
			}
			if files.Secret == nil {
				pod.Detail = "" // Without the Secret, the log cannot be redacted.
			}
			wait = waitForPod(&rollout.Rollout, pod.Progress, pod.Describe(files.Secrets()))
		}
		return step.Sequence(
			func() (step.Result, error) { return s.save(ctx, rollout) },
			func() (step.Result, error) { return step.Result{Watched: pod.Watched, Waiting: wait}, nil },
			func() (step.Result, error) { return s.annotateDatabase(ctx, running.Base.Database) },
			func() (step.Result, error) { return s.pinImage(ctx, running.Base.Pod.Image) },
		)
	})
}

// waitForPod returns the wait for a pod that is not ready, and notes in the rollout if the pod has failed.
func waitForPod(rollout *synapse.Rollout, progress readiness.Progress, description string) *step.Wait {
	wait := &step.Wait{Reason: "WaitingForPod", Message: description}
	if rollout.HasFailed(progress, time.Now()) {
		if !progress.Crashing && !progress.Refused && progress.Exits == 0 {
			description = "it did not get ready in time: " + description
		}
		wait = &step.Wait{Reason: "SynapseFailing", Message: description}
		if rollout.Failed(description) {
			wait.For = immediately
		}
	} else {
		wait.Until = rollout.StartsBy()
	}
	if rollout.Batch != nil && wait.For == 0 {
		wait.For = batchWait(rollout.Batch, time.Now()).For // The batched changes may fix the pod.
	}
	if rollout.Suspicion != nil {
		wait.Reason = "RollingBack"
		wait.Message = "the last good revision is coming back, because the new one failed: " + rollout.Suspicion.Failure
	}
	return wait
}

// pinImage pins the image with which Synapse has started.
func (s server) pinImage(ctx context.Context, image string) (step.Result, error) {
	result, err := s.workload.PinImage(ctx, image)
	result.Conditions = []step.Condition{workload.UpgradeAvailable(s.Spec.Image, image, synapse.DefaultImage)}
	return result, err
}

// ConfirmSynapseTokens asks the restarted Synapse whether it accepts the new tokens and has dropped the old ones.
// Only then is the revision good, and its bridges may start.
func (a *Activities) ConfirmSynapseTokens(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withRunning(ctx, in, func(s server, rollout *recordedRollout) (step.Result, error) {
		if rollout.Trial == nil {
			return step.Result{}, nil
		}
		before, err := s.tokensOf(ctx, rollout.Good)
		if err != nil {
			return step.Result{}, err
		}
		after, err := s.tokensOf(ctx, rollout.Trial)
		if err != nil {
			return step.Result{}, err
		}
		maps.Copy(before, after)
		if in.DryRun {
			clear(before) // Synapse has not restarted, so there is nothing to ask it.
		}
		for _, token := range slices.Sorted(maps.Keys(before)) {
			known, err := s.Matrix.Knows(ctx, s.names.URL(synapse.Port), token)
			if err != nil {
				return step.Result{}, err
			}
			if known != (after[token] != "") {
				return step.Result{}, step.Transient("TokenNotConfirmed", "Synapse's answer to the token of %s "+
					"is not that of the new revision: check that spec.image passes its arguments on, "+
					"and that the Service leads to no other pod", before[token])
			}
		}
		changes := rollout.Confirmed()
		result, err := s.save(ctx, rollout)
		if err == nil {
			result.Changes = changes
		}
		return result, err
	})
}

// tokensOf returns the bridge of each as_token in a revision.
func (s server) tokensOf(ctx context.Context, revision *synapse.Revision) (map[string]synapse.BridgeKey, error) {
	tokens := map[string]synapse.BridgeKey{}
	files, found, err := s.filesOf(ctx, revision)
	if !found {
		return tokens, err
	}
	for bridge := range revision.Bridges {
		if registration, err := appservice.Parse(files.Registration(bridge), revision.Base.ServerName); err == nil {
			tokens[registration.ASToken] = bridge
		}
	}
	return tokens, nil
}

// SettleSynapse removes the revisions that will not run again, and reports whether the desired revision is running.
func (a *Activities) SettleSynapse(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withRunning(ctx, in, func(s server, rollout *recordedRollout) (step.Result, error) {
		good, trial := rollout.Good.Meta(s.names).Name, rollout.Trial.Meta(s.names).Name
		result, err := s.workload.RemoveRevisions(ctx, good, trial)
		switch failure := rollout.Rejected[rollout.Wanted]; {
		case err != nil:
		case rollout.Batch != nil:
			result.Waiting = batchWait(rollout.Batch, time.Now())
		case rollout.Behind:
			const message = "more changes are left, for another restart"
			result.Waiting = &step.Wait{Reason: "Batching", Message: message, For: immediately}
		case failure != "":
			err = step.Permanent("ConfigRejected", "Synapse did not start with the new config, "+
				"and is back on its last good revision: %s. "+
				"Correct it, or run `pawl replay %s` to try it again", failure, in.Target.Arguments())
		}
		return result, err
	})
}
