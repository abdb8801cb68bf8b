package engine

import (
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// InOrder runs tasks one after another, up to the first that does not get done.
func InOrder(tasks ...Task) Task {
	return func(p Pass) bool {
		for _, next := range tasks {
			if !p.Run(next) {
				return false
			}
		}
		return true
	}
}

// InParallel runs independent tasks at once. One that fails does not stop the others.
func InParallel(tasks ...Task) Task {
	return func(p Pass) bool {
		var branches []func(Runner) bool
		for _, t := range tasks {
			if t != nil {
				branches = append(branches, func(r Runner) bool { return t(Pass{r, p.Input, p.rank}) })
			}
		}
		return p.Parallel(branches)
	}
}

// Regardless runs tasks one after another, whether or not the earlier ones got done.
func Regardless(tasks ...Task) Task {
	return func(p Pass) bool {
		done := true
		for _, next := range tasks {
			done = p.Run(next) && done
		}
		return done
	}
}

// OrElse runs a fallback if a task does not get done. The status still shows what blocked the task, ahead of anything
// that blocks the fallback.
func OrElse(first, fallback Task) Task {
	return func(p Pass) bool {
		if p.Run(first) {
			return true
		}
		p.rank++
		return fallback != nil && fallback(p)
	}
}

// Either runs then if first gets done, and otherwise the fallback. After the fallback it counts as not done.
func Either(first, then, fallback Task) Task {
	return func(p Pass) bool {
		if p.Run(first) {
			return p.Run(then)
		}
		p.rank++
		p.Run(fallback)
		return false
	}
}

// When leaves a task out unless the condition holds.
func When(condition bool, t Task) Task {
	if !condition {
		return nil
	}
	return t
}

// BasedOn runs a local step, and then the task that follows from the step's output.
// The output is in the history, so a step behind a new field of it needs no workflow.GetVersion.
func BasedOn[T any](summary string, activity step.Func, then func(T) Task) Task {
	return func(p Pass) bool {
		var output T
		return p.Do(NewCall(summary, activity, p.Input).Into(&output)).Done() && p.Run(then(output))
	}
}

// Serving runs a kind's usual steps for an object that is deleted, but whose teardown cannot start yet.
func Serving(steps Task) Task {
	return func(p Pass) bool {
		p.Input.Target.Serving = true
		return p.Run(steps)
	}
}

// Skipped is a step that is left out, for a reason that the status repeats.
func Skipped(summary, why string) Task {
	return func(p Pass) bool {
		p.Skip(summary, why)
		return true
	}
}

// Local is a step that makes a few short calls to Kubernetes. It runs as a local activity, which costs the Temporal
// server a fraction of a regular one.
func Local(summary string, activity step.Func) Task {
	return stepOf(summary, activity, Options{Executor: AsLocal})
}

// Remote is a step that may be slow. It runs as a regular activity. Temporal schedules that only once the local steps
// beside it have ended, so a remote branch starts a moment late.
func Remote(summary string, activity step.Func) Task {
	return stepOf(summary, activity, Options{Executor: AsRemote})
}

// OnGitHost is a remote step that calls a git host. All hosts share one task queue. With a queue for each, a worker
// would have to know every host beforehand, and a history would hold the address from a Secret.
func OnGitHost(summary string, activity step.Func) Task {
	return stepOf(summary, activity, Options{Executor: AsRemote, Queue: run.QueueGit})
}

// InVault is a remote step that calls Vault.
func InVault(summary string, activity step.Func) Task {
	return stepOf(summary, activity, Options{Executor: AsRemote, Queue: run.QueueVault})
}

// Bulk is a remote step whose time grows with the cluster. Its heartbeats show how far it has come.
func Bulk(summary string, activity step.Func) Task { return stepOf(summary, activity, BulkOptions()) }

// LocalFirst is a step that calls an outside system which usually answers quickly.
func LocalFirst(summary string, activity step.Func) Task {
	return stepOf(summary, activity, Options{Executor: AsLocalFirst})
}

// LocalFirstInVault is a LocalFirst step that calls Vault.
func LocalFirstInVault(summary string, activity step.Func) Task {
	return stepOf(summary, activity, Options{Executor: AsLocalFirst, Queue: run.QueueVault})
}

func stepOf(summary string, activity step.Func, options Options) Task {
	return func(p Pass) bool { return p.Do(NewCall(summary, activity, p.Input).With(options)).Done() }
}
