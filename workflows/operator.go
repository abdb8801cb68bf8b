package workflows

import (
	"context"

	"pawl.dev/pawl/activities/operators"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
	. "pawl.dev/pawl/workflows/engine"
)

func (a operatorFlows) operator() Definition {
	return Definition{
		// The installed packages are kept running even while the request cannot be met.
		Steps: Regardless(
			Local("Wait for the resolution", a.AwaitResolution),
			a.onRecords("Read what is selected", a.OutlineOperator, a.operatorSteps),
			Local("List the bundles", a.ListOperatorBundles),
		),
		Teardown: a.onRecords("Read what is installed", a.OutlineOperatorTeardown, func(o operators.Outline) Task {
			return a.release(o.Others)
		}),
	}
}

// onRecords is like BasedOn. If records of packages are missing, it restores them and reads the outline again.
func (a operatorFlows) onRecords(summary string, outline step.Func, then func(operators.Outline) Task) Task {
	return BasedOn(summary, outline, func(o operators.Outline) Task {
		if len(o.Missing) == 0 {
			return then(o)
		}
		var steps []Task
		for _, name := range o.Missing {
			p := operators.Package{Name: name}
			steps = append(steps, a.onPackage("Restore the record of "+name, a.RestorePackage, p))
		}
		return InOrder(InOrder(steps...), BasedOn(summary+" now", outline, then))
	})
}

// operatorSteps checks every bundle before it installs any, so that no dependency moves for an upgrade that then fails.
func (a operatorFlows) operatorSteps(o operators.Outline) Task {
	var checks []Task
	for _, p := range o.Wanted {
		checks = append(checks, When(p.Changes, a.onPackage("Pull and check "+p.Name+" "+p.Version, a.CheckPackage, p)))
	}
	return Either(InOrder(checks...), a.install(o), a.keep(o.Wanted, o.Others))
}

// install goes through the packages in dependency order. If a package is not done, the later ones stay as they are.
func (a operatorFlows) install(o operators.Outline) Task {
	if len(o.Wanted) == 0 && o.Met {
		return a.release(o.Others)
	}
	if len(o.Wanted) == 0 {
		return a.keep(o.Others)
	}
	p := o.Wanted[0]
	o.Wanted = o.Wanted[1:]
	first := a.onPackage("Install "+p.Name+" "+p.Version, a.InstallPackage, p)
	return Either(first, a.install(o), a.keep(o.Wanted, o.Others))
}

func (a operatorFlows) keep(lists ...[]operators.Package) Task {
	var steps []Task
	for _, packages := range lists {
		for _, p := range packages {
			keep := a.onPackage("Keep "+p.Name+" "+p.Kept+" running", a.KeepPackage, p)
			steps = append(steps, When(p.Kept != "", keep))
		}
	}
	return Regardless(steps...)
}

func (a operatorFlows) release(packages []operators.Package) Task {
	var steps []Task
	for _, p := range packages {
		summary := "Uninstall " + p.Name + " " + p.Version + " unless others need it"
		if p.Shared {
			summary = "Release " + p.Name + ", which others use too"
		}
		steps = append(steps, a.onPackage(summary, a.ReleasePackage, p))
	}
	return InOrder(steps...)
}

// onPackage is a remote step for one package.
func (operatorFlows) onPackage(
	summary string, activity func(context.Context, operators.PackageInput) (step.Result, error), pkg operators.Package,
) Task {
	return func(p Pass) bool {
		call := NewCall(summary, activity, operators.PackageInput{Input: p.Input, Package: pkg.Name})
		return p.Do(call.With(Options{Executor: AsRemote})).Done()
	}
}

// resolution resolves all Operators together. The cluster has one such workflow, so no two resolutions race.
// It answers in a record, from which each Operator's run reports its own part.
func (a operatorFlows) resolution() Standalone {
	return Standalone{Steps: func(run.Wake) Task { return Remote("Resolve all Operators", a.ResolveOperators) }}
}
