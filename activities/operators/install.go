package operators

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
)

// reasonFailing is also the reason of a wait for an object that reports a failure, and may still recover.
const reasonFailing = "InstallationFailed"

// CheckPackage pulls the selected bundle and finds what would keep it from being installed. It writes nothing.
func (a *Activities) CheckPackage(ctx context.Context, in PackageInput) (step.Result, error) {
	return a.workOnChoice(ctx, in, func(j *packageJob, choice operators.Choice) error {
		if !choice.Changes(j.record.Value) {
			return nil
		}
		if _, err := j.prepare(ctx, choice); err != nil {
			return err
		}
		return j.checkDependants(ctx)
	})
}

// InstallPackage makes the Operator a user of the package. It then installs the selected bundle, or waits for the
// Operator that does.
func (a *Activities) InstallPackage(ctx context.Context, in PackageInput) (step.Result, error) {
	return a.workOnChoice(ctx, in, func(j *packageJob, choice operators.Choice) error {
		configures, err := j.checkConfig(ctx)
		if err == nil {
			err = j.retryOnConflict(ctx, func() error { return j.claim(ctx, choice, configures) })
		}
		if err != nil || j.result.Waiting != nil {
			return err
		}
		if i := j.record.Value; i.Keeper() == j.object.Name {
			if err := j.apply(ctx); err != nil {
				return err
			}
		} else if !i.Ready {
			const format = "Operator %[1]s looks after it, and is not done: see `pawl describe operator/%[1]s`"
			j.result.Waiting = &step.Wait{Reason: "WaitingForDependency", Message: fmt.Sprintf(format, i.Keeper())}
		}
		if j.result.Waiting == nil && j.pkg == j.object.Spec.PackageName {
			namespace := j.record.Value.Current.Placement.Namespace
			j.result.Conditions = []step.Condition{{
				Type: v1alpha1.ConditionInstalled, Status: metav1.ConditionTrue, Reason: "Success",
				Message: fmt.Sprintf("Installed %s %s in the namespace %s", j.pkg, choice.Version, namespace),
			}}
		}
		return nil
	})
}

// KeepPackage repairs an installed package and renews its certificate, while the selected bundles are held up.
func (a *Activities) KeepPackage(ctx context.Context, in PackageInput) (step.Result, error) {
	return a.work(ctx, in, func(j *packageJob) error {
		if i := j.record.Value; i.Keeper() != j.object.Name || i.Removing {
			return nil
		}
		return j.apply(ctx)
	})
}

// workOnChoice runs a job on a selected package, and reports a failure or a wait in the condition Installed.
func (a *Activities) workOnChoice(
	ctx context.Context, in PackageInput, do func(*packageJob, operators.Choice) error,
) (step.Result, error) {
	result, err := a.work(ctx, in, func(j *packageJob) error {
		if !slices.Contains(j.wanted(), j.pkg) {
			return step.Superseded()
		}
		choice := j.Resolution.Choices[j.pkg]
		if choice.Awaits != "" && choice.Changes(j.record.Value) {
			j.result.Waiting = awaitingCatalog(choice)
			return nil
		}
		return do(j, choice)
	})
	installed := step.Condition{Type: v1alpha1.ConditionInstalled, Status: metav1.ConditionFalse, Reason: reasonFailing}
	if failure, failed := errors.AsType[*step.Failure](err); failed {
		installed.Message = in.Package + ": " + failure.Message
	} else if wait := result.Waiting; wait != nil {
		installed.Message = in.Package + ": " + wait.Message
		if wait.Reason != reasonFailing {
			installed.Reason = "Installing"
		}
	} else {
		return result, err
	}
	result.Conditions = []step.Condition{installed}
	return result, err
}

func awaitingCatalog(choice operators.Choice) *step.Wait {
	const format = "Catalog %[1]s has not loaded yet, and has a higher priority than %[2]s, which offers it: " +
		"see `pawl describe catalog/%[1]s`. To install without it, suspend it or lower its priority"
	return &step.Wait{Reason: "WaitingForCatalog", Message: fmt.Sprintf(format, choice.Awaits, choice.Catalog)}
}

// checkConfig reports whether the package has this Operator's config. It fails if the Operator names a package that has
// another config.
func (j *packageJob) checkConfig(ctx context.Context) (configures bool, _ error) {
	if j.pkg != j.object.Spec.PackageName {
		return false, nil
	}
	world, err := j.world(ctx)
	if err != nil {
		return false, err
	}
	other, _ := world.Configurer(j.pkg)
	if other != nil && !operators.SameConfig(j.object, other) {
		return false, step.Permanent("Conflict", "Operator %s installs the package too, with another spec.config. "+
			"A package is installed once: make the two agree, or delete one", other.Name)
	}
	return other == j.object, nil
}

// claim records the intent. The Operator that brings a change becomes the package's keeper, so that no Operator waits
// for a keeper that is stuck on something else. So does the Operator that configures it, which may have a new config.
func (j *packageJob) claim(ctx context.Context, choice operators.Choice, configures bool) error {
	was := j.record.Value
	next := *cmp.Or(was, &operators.Installation{})
	keeps, err := j.shouldKeep(ctx)
	switch {
	case err != nil:
		return err
	case choice.Outdated(was):
		j.result.Waiting = awaitingResolution
		return nil
	case choice.Changes(was) && (keeps || !was.Removing):
		release, err := j.prepare(ctx, choice)
		if err != nil {
			return err
		}
		next.KeepCRDs = next.KeepCRDs || was == nil && j.foundCRD && j.pkg != j.object.Spec.PackageName
		keeps, next.Current, next.Ready, next.Removing = true, release, false, false
	case !was.Removing:
		keeps, next.Current.DependsOn = keeps || configures, choice.DependsOn
	}
	next.Join(operators.User{Name: j.object.Name, Requests: j.pkg == j.object.Spec.PackageName}, keeps)
	return j.record.Save(ctx, &next)
}

// shouldKeep reports whether this Operator should be the package's keeper, even with nothing to change.
func (j *packageJob) shouldKeep(ctx context.Context) (bool, error) {
	i := j.record.Value
	if i == nil || i.Keeper() == j.object.Name {
		return true, nil
	}
	obj, err := j.kube.GetObject(ctx, object.Operator.Ref("", i.Keeper()))
	keeper, _ := obj.(*v1alpha1.Operator)
	return i.PassesTo(j.object, keeper, j.settings.ProtectByDefault), err
}
