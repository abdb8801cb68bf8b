package operators

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/resolve"
)

// maxBundles is the schema's limit on status.bundles.
const maxBundles = 100

var awaitingResolution = &step.Wait{
	Reason:  "WaitingForResolution",
	Message: "all Operators are being resolved together: see `pawl describe resolution/operators`",
}

// AwaitResolution waits for the verdict on the spec, and fails if the request cannot be met.
func (a *Activities) AwaitResolution(ctx context.Context, in step.Input) (step.Result, error) {
	if in.DryRun {
		// No run will come to answer an object that was never applied.
		if _, err := a.ResolveOperators(ctx, in); err != nil {
			return step.Result{}, err
		}
	}
	v, err := a.observe(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	resolved := step.Condition{Type: v1alpha1.ConditionResolved, Status: metav1.ConditionTrue, Reason: "Success"}
	unknown := step.Condition{
		Type: v1alpha1.ConditionInstalled, Status: metav1.ConditionUnknown,
		Reason: "InstallationStatusUnknown", Message: "No bundle is selected",
	}
	switch {
	case !v.answered:
		resolved.Status, resolved.Reason = metav1.ConditionUnknown, "ResolutionUnknown"
		resolved.Message = "Not resolved yet"
		return step.Result{Conditions: []step.Condition{resolved, unknown}, Waiting: awaitingResolution}, nil
	case !v.met():
		resolved.Status, resolved.Reason = metav1.ConditionFalse, "ResolutionFailed"
		resolved.Message = v.verdict.Failure
		conditions := []step.Condition{resolved, unknown, deprecated(v.verdict)}
		return step.Result{Conditions: conditions}, step.Permanent(resolved.Reason, "%s", resolved.Message)
	}
	var selected, notes []string
	for _, pkg := range slices.Backward(v.verdict.Packages) {
		choice := v.Resolution.Choices[pkg]
		selected, notes = append(selected, pkg+" "+choice.Version), append(notes, choice.Note)
	}
	resolved.Message = "Selected " + strings.Join(selected, ", ") + ". " + strings.Join(notes, " ")
	return step.Result{Conditions: []step.Condition{resolved, deprecated(v.verdict)}}, nil
}

func deprecated(verdict operators.Verdict) step.Condition {
	c := step.Condition{Type: v1alpha1.ConditionDeprecated, Status: metav1.ConditionFalse, Reason: "NotDeprecated"}
	var warnings []string
	for _, d := range verdict.Deprecations {
		message := strings.TrimSuffix(text.Line(d.Message, 400), ".")
		warnings = append(warnings, fmt.Sprintf("The %s %s is deprecated: %s", d.Kind, d.Name, message))
	}
	if len(warnings) > 0 {
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "Deprecated", strings.Join(warnings, ". ")
	}
	return c
}

// ListOperatorBundles returns the fields of the status that say what is selected and what is installed.
// It notes what is installed in the Operator's own record too.
func (a *Activities) ListOperatorBundles(ctx context.Context, in step.Input) (step.Result, error) {
	v, err := a.observe(ctx, in)
	if err == nil {
		err = a.editUsages(ctx, in, func(u operators.Usages) operators.Usages { return u.Updated(v.object, v.Records) })
	}
	if err != nil {
		return step.Result{}, err
	}
	var installed resolve.Bundle
	own := v.object.Spec.PackageName
	if i := v.Installations[own]; i.UsedBy(v.object.Name) && i.Settled != nil {
		installed = i.Settled.Bundle
	}
	s := v1alpha1.OperatorStatus{InstalledVersion: installed.Version, InstalledBundleResource: installed.Image}
	fields := step.StatusOf(&s, &s.InstalledVersion, &s.InstalledBundleResource)
	if !v.answered {
		return step.Result{Status: fields}, nil
	}
	var resolved operators.Choice
	if v.met() {
		resolved = v.Resolution.Choices[own]
	}
	for _, pkg := range v.verdict.Packages[max(len(v.verdict.Packages)-maxBundles, 0):] {
		c := v.Resolution.Choices[pkg]
		bundle := v1alpha1.SelectedBundle{
			Catalog: c.Catalog, Package: pkg, Version: c.Version, Image: c.Image, DependsOn: c.DependsOn, Note: c.Note,
		}
		if i := v.Installations[pkg]; i != nil {
			bundle.Namespace = i.Current.Placement.Namespace
			if i.Settled != nil {
				bundle.InstalledVersion = i.Settled.Version
			}
		}
		s.Bundles = append(s.Bundles, bundle)
	}
	s.ResolvedVersion, s.ResolvedBundleResource = resolved.Version, resolved.Image
	fields = fields.With(step.StatusOf(&s, &s.ResolvedVersion, &s.ResolvedBundleResource, &s.Bundles))
	return step.Result{Status: fields}, nil
}
