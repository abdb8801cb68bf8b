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

// reasonFailing is also that of a wait for something that reports a failure, and may yet get over it.
const reasonFailing = "InstallationFailed"

// CheckPackage pulls the selected bundle and finds what would keep it from being installed. It writes nothing.
func (a *Activities) CheckPackage(ctx context.Context, in PackageInput) (step.Result, error) {
	return a.workOnChoice(ctx, in, func(j *job, choice operators.Choice) error {
		if !choice.Changes(j.slot.Value) {
			return nil
		}
		if _, err := j.prepare(ctx, choice); err != nil {
			return err
		}
		return j.checkDependants(ctx)
	})
}

// InstallPackage makes the Operator a user of the package. It then installs the selected bundle, or waits for the Operator that does.
func (a *Activities) InstallPackage(ctx context.Context, in PackageInput) (step.Result, error) {
	return a.workOnChoice(ctx, in, func(j *job, choice operators.Choice) error {
		if err := j.retrying(ctx, func() error { return j.claim(ctx, choice) }); err != nil || j.did.Waiting != nil {
			return err
		}
		if i := j.slot.Value; i.Keeper() == j.object.Name {
			if err := j.apply(ctx); err != nil {
				return err
			}
		} else if !i.Ready {
			j.did.Waiting = &step.Wait{Reason: "WaitingForDependency", Message: fmt.Sprintf("Operator %[1]s looks after it, and is not done: see `pawl describe operator/%[1]s`", i.Keeper())}
		}
		if j.did.Waiting == nil && j.pkg == j.object.Spec.PackageName {
			message := fmt.Sprintf("Installed %s %s in the namespace %s", j.pkg, choice.Version, j.slot.Value.Current.Placement.Namespace)
			j.did.Conditions = []step.Condition{{Type: v1alpha1.ConditionInstalled, Status: metav1.ConditionTrue, Reason: "Success", Message: message}}
		}
		return nil
	})
}

// KeepPackage repairs what is installed of a package, and renews its certificate, while something holds up the selected bundles.
func (a *Activities) KeepPackage(ctx context.Context, in PackageInput) (step.Result, error) {
	return a.work(ctx, in, func(j *job) error {
		if i := j.slot.Value; i.Keeper() != j.object.Name || i.Removing {
			return nil
		}
		return j.apply(ctx)
	})
}

// workOnChoice is work for a selected package, and says in the condition Installed what holds that up.
func (a *Activities) workOnChoice(ctx context.Context, in PackageInput, do func(*job, operators.Choice) error) (step.Result, error) {
	result, err := a.work(ctx, in, func(j *job) error {
		if !slices.Contains(j.wanted(), j.pkg) {
			return step.Superseded()
		}
		return do(j, j.Resolution.Choices[j.pkg])
	})
	installed := step.Condition{Type: v1alpha1.ConditionInstalled, Status: metav1.ConditionFalse, Reason: reasonFailing}
	if failure, failed := errors.AsType[*step.Failure](err); failed {
		installed.Message = in.Package + ": " + failure.Message
	} else if wait := result.Waiting; wait != nil {
		if installed.Message = in.Package + ": " + wait.Message; wait.Reason != reasonFailing {
			installed.Reason = "Installing"
		}
	} else {
		return result, err
	}
	result.Conditions = []step.Condition{installed}
	return result, err
}

// claim writes the intent. Whoever brings a change becomes the keeper, so that no Operator waits for one that is stuck on something else.
func (j *job) claim(ctx context.Context, choice operators.Choice) error {
	was := j.slot.Value
	next := *cmp.Or(was, &operators.Installation{})
	keeps, err := j.keeps(ctx)
	switch {
	case err != nil:
		return err
	case choice.Outdated(was):
		j.did.Waiting = awaitingResolution
		return nil
	case choice.Changes(was) && (keeps || !was.Removing):
		release, err := j.prepare(ctx, choice)
		if err != nil {
			return err
		}
		next.KeepCRDs = next.KeepCRDs || was == nil && j.foundCRD && j.pkg != j.object.Spec.PackageName
		keeps, next.Current, next.Ready, next.Removing = true, release, false, false
	case !was.Removing:
		next.Current.DependsOn = choice.DependsOn
	}
	next.Join(operators.User{Name: j.object.Name, Requests: j.pkg == j.object.Spec.PackageName}, keeps)
	return j.slot.Save(ctx, &next)
}

// keeps reports whether the package is this Operator's to look after, even with nothing to change.
func (j *job) keeps(ctx context.Context) (bool, error) {
	i := j.slot.Value
	if i == nil || i.Keeper() == j.object.Name {
		return true, nil
	}
	obj, err := j.kube.GetObject(ctx, object.Operator.Ref("", i.Keeper()))
	keeper, _ := obj.(*v1alpha1.Operator)
	return i.PassesTo(j.object, keeper, j.settings.ProtectByDefault), err
}
