package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

// task is a step, or an arrangement of steps. It reports whether what comes after it may start.
// Why not is noted on the pass.
type task func(workflow.Context, *pass) bool

// inOrder runs tasks one after another, up to the first that does not get done.
func inOrder(tasks ...task) task {
	return func(ctx workflow.Context, p *pass) bool {
		for _, next := range tasks {
			if next != nil && !next(ctx, p) {
				return false
			}
		}
		return true
	}
}

// sideBySide runs independent tasks at once. One that fails does not stop the others.
func sideBySide(tasks ...task) task {
	return func(ctx workflow.Context, p *pass) bool {
		if p.visitor != nil {
			return len(tasks) == 0 || regardless(tasks[0], sideBySide(tasks[1:]...))(ctx, p)
		}
		done, branches := true, workflow.NewWaitGroup(ctx)
		for _, branch := range slices.DeleteFunc(slices.Clone(tasks), func(t task) bool { return t == nil }) {
			branches.Go(ctx, func(ctx workflow.Context) {
				if !branch(ctx, p) {
					done = false
				}
			})
		}
		branches.Wait(ctx)
		return done
	}
}

// orElse runs a fallback if a task does not get done. What blocked the task still shows on the object,
// ahead of what blocks the fallback.
func orElse(first, fallback task) task {
	return func(ctx workflow.Context, p *pass) bool {
		if done := first(ctx, p); done || fallback == nil {
			return done
		}
		causes := len(p.blockers)
		done := fallback(ctx, p)
		for i := causes; i < len(p.blockers); i++ {
			p.blockers[i].rank++
		}
		return done
	}
}

// regardless runs a second task after the first, whether or not that got done.
func regardless(first, second task) task {
	return func(ctx workflow.Context, p *pass) bool {
		done := inOrder(first)(ctx, p)
		return inOrder(second)(ctx, p) && done
	}
}

// when leaves a task out unless the condition holds.
func when(condition bool, t task) task {
	if !condition {
		return nil
	}
	return t
}

// basedOn runs a local step, and then the task that follows from its output.
func basedOn[T any](summary string, activity step.Func, then func(T) task) task {
	return func(ctx workflow.Context, p *pass) bool {
		var output T
		return p.do(ctx, call{summary: summary, activity: activity, output: &output}, callLocal) && then(output)(ctx, p)
	}
}

// once is the task that makes one call.
func once(c call, how caller) task {
	return func(ctx workflow.Context, p *pass) bool { return p.do(ctx, c, how) }
}

// local is a step that makes a few short calls to Kubernetes. It runs as a local activity,
// at a fraction of what a regular one costs the Temporal server.
func local(summary string, activity step.Func) task {
	return once(call{summary: summary, activity: activity}, callLocal)
}

// remote is a step that may be slow. It runs as a regular activity.
func remote(summary string, activity step.Func) task {
	return once(call{summary: summary, activity: activity}, callRemote)
}

// onGitHost is a remote step that calls a git host.
func onGitHost(summary string, activity step.Func) task {
	return once(call{summary: summary, activity: activity, queue: run.QueueGit}, callRemote)
}

// inVault is a remote step that calls Vault.
func inVault(summary string, activity step.Func) task {
	return once(call{summary: summary, activity: activity, queue: run.QueueVault}, callRemote)
}

// lengthy is a remote step whose time grows with the cluster. Its heartbeats show that it is alive, and how far it has come.
func lengthy(summary string, activity step.Func) task {
	return once(call{summary: summary, activity: activity, timeout: lengthyTimeout, queue: run.QueueBulk}, callRemote)
}

// localFirst is a step that calls an outside system which is quick as a rule. It gets one short try
// as a local activity; after that it runs as a regular one, and so holds up no other workflow.
func localFirst(summary string, activity step.Func) task {
	return once(call{summary: summary, activity: activity}, callLocalFirst)
}

// localFirstInVault is such a step that calls Vault.
func localFirstInVault(summary string, activity step.Func) task {
	return once(call{summary: summary, activity: activity, queue: run.QueueVault}, callLocalFirst)
}

// skipped is a step that is not done, for a reason that the status repeats.
func skipped(summary, why string) task {
	return func(_ workflow.Context, p *pass) bool {
		p.skip(summary, why)
		return true
	}
}
