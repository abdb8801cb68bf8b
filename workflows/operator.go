package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/operator"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

// operators only names the activities. The worker supplies the instance that runs them.
var operators *operator.Activities

func operatorWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		// What is installed is looked after even while the request cannot be met.
		steps: eachRegardless(
			local("Wait for the resolution", operators.AwaitResolution),
			onRecords("Read what is selected", operators.OutlineOperator, operatorSteps),
			local("List the bundles", operators.ListOperatorBundles),
		),
		teardown: onRecords("Read what is installed", operators.OutlineOperatorTeardown, func(o operator.Outline) task {
			return release(o.Others)
		}),
	})
}

// onRecords is basedOn for an outline, which it reads again if records of packages first have to be made again.
func onRecords(summary string, outline step.Func, then func(operator.Outline) task) task {
	return basedOn(summary, outline, func(o operator.Outline) task {
		if len(o.Missing) == 0 {
			return then(o)
		}
		var steps []task
		for _, name := range o.Missing {
			p := operator.Package{Name: name}
			steps = append(steps, onPackage("Restore the record of "+name, operators.RestorePackage, p))
		}
		return inOrder(inOrder(steps...), basedOn(summary+" now", outline, then))
	})
}

// operatorSteps checks every bundle before it changes the first, so that no dependency moves for an upgrade that is then refused.
func operatorSteps(o operator.Outline) task {
	var checks []task
	for _, p := range o.Wanted {
		checks = append(checks, when(p.Changes, onPackage("Pull and check "+p.Name+" "+p.Version, operators.CheckPackage, p)))
	}
	return either(inOrder(checks...), install(o), keep(o.Wanted, o.Others))
}

// install goes through the packages in dependency order. Those after one that is not done are kept as they are.
func install(o operator.Outline) task {
	if len(o.Wanted) == 0 && o.Met {
		return release(o.Others)
	}
	if len(o.Wanted) == 0 {
		return keep(o.Others)
	}
	p := o.Wanted[0]
	o.Wanted = o.Wanted[1:]
	return either(onPackage("Install "+p.Name+" "+p.Version, operators.InstallPackage, p), install(o), keep(o.Wanted, o.Others))
}

func keep(lists ...[]operator.Package) task {
	var steps []task
	for _, packages := range lists {
		for _, p := range packages {
			steps = append(steps, when(p.Kept != "", onPackage("Keep "+p.Name+" "+p.Kept+" running", operators.KeepPackage, p)))
		}
	}
	return eachRegardless(steps...)
}

func release(packages []operator.Package) task {
	var steps []task
	for _, p := range packages {
		summary := "Uninstall " + p.Name + " " + p.Version + " unless others need it"
		if p.Shared {
			summary = "Release " + p.Name + ", which others use too"
		}
		steps = append(steps, onPackage(summary, operators.ReleasePackage, p))
	}
	return inOrder(steps...)
}

// onPackage is a remote step for one package.
func onPackage(summary string, activity step.Func, pkg operator.Package) task {
	return func(ctx workflow.Context, p *pass) bool {
		return p.do(ctx, call{summary: summary, activity: activity, input: step.Input{Target: p.target, Item: pkg.Name}}, callRemote)
	}
}

// either goes on with one task if the first gets done, and else with another. What blocked the first shows ahead of the rest.
func either(first, then, otherwise task) task {
	return func(ctx workflow.Context, p *pass) bool {
		var done bool
		noting := func(ctx workflow.Context, p *pass) bool {
			done = first(ctx, p)
			return done
		}
		return orElse(noting, otherwise)(ctx, p) && done && then(ctx, p)
	}
}

func eachRegardless(tasks ...task) task {
	if len(tasks) == 0 {
		return inOrder()
	}
	return regardless(tasks[0], eachRegardless(tasks[1:]...))
}
