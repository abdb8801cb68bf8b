package operators

import (
	"context"
	"maps"
	"slices"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/operators"
)

func (a *Activities) readUsages(ctx context.Context, in step.Input) (operators.Usages, step.Ledger, error) {
	usages := operators.Usages{}
	ledger := kube.Record{Client: a.kube, Namespace: a.settings.SystemNamespace, Step: in}.Entry(operators.UsagesEntry)
	err := ledger.Load(ctx, &usages)
	return usages, ledger, err
}

// editUsages writes the Operator's own record only if the edit changes it.
func (a *Activities) editUsages(ctx context.Context, in step.Input, do func(operators.Usages) operators.Usages) error {
	before, ledger, err := a.readUsages(ctx, in)
	if err != nil {
		return err
	}
	after := do(maps.Clone(before))
	if text.HashJSON(after) == text.HashJSON(before) {
		return nil
	}
	return ledger.Save(ctx, after)
}

// noteLeft is called before the Operator leaves a package, so that the deleted record is not taken for a lost record.
func (j *packageJob) noteLeft(ctx context.Context) error {
	return j.editUsages(ctx, j.in, func(usages operators.Usages) operators.Usages {
		usage := usages[j.pkg]
		usage.Left, usage.Asked = true, ""
		if object.Deleting(j.object) && !j.deletesCRDs() {
			usage.Asked = operators.Asked(j.object)
		}
		usages[j.pkg] = usage
		return usages
	})
}

// holdWithoutRecords stops the teardown if the status shows an installed package, and both its records are gone.
func (v view) holdWithoutRecords(in step.Input, usages operators.Usages) (step.Result, error) {
	pkg := v.object.Spec.PackageName
	if _, noted := usages[pkg]; noted || v.Installations[pkg] != nil || v.object.Status.InstalledVersion == "" {
		return step.Result{}, nil
	}
	return step.Hold(v.object, in.Target.Ref, string(object.RecordLost), text.Hash(pkg, string(v.object.UID)),
		"ConfigMap %s and this Operator's own record are gone, so Pawl cannot uninstall %s. Restore the ConfigMap "+
			"if you have a copy. Without it, the teardown leaves the operator running",
		operators.PackageRecord(pkg), pkg)
}

// RestorePackage makes the record of a package again, from the Operator's own.
func (a *Activities) RestorePackage(ctx context.Context, in PackageInput) (step.Result, error) {
	return a.work(ctx, in, func(j *packageJob) error {
		usages, _, err := a.readUsages(ctx, in.Input)
		if err != nil || j.record.Value != nil || !slices.Contains(usages.Missing(j.object, j.Records), j.pkg) {
			return err
		}
		if usage := usages[j.pkg]; !usage.Left {
			return j.rebuild(ctx, usage)
		}
		return j.reinstate(ctx, usages[j.pkg])
	})
}

// reinstate continues from the version that a deleted Operator of the same name had, so that the retained objects
// skip no upgrade edge.
func (j *packageJob) reinstate(ctx context.Context, usage operators.Usage) error {
	release, err := j.check(ctx, *usage.Settled)
	if step.IsPermanent(err) {
		j.result.Warn("NotTakenBack", "%s %s, which an earlier Operator of this name had, cannot be installed again, "+
			"so a version is selected afresh: %v", j.pkg, release.Version, err)
		return j.noteLeft(ctx)
	}
	if err != nil {
		return err
	}
	i := &operators.Installation{Current: release, Settled: usage.Settled, KeepCRDs: usage.KeepCRDs}
	i.Join(operators.User{Name: j.object.Name, Requests: j.pkg == j.object.Spec.PackageName}, true)
	return j.record.Save(ctx, i)
}

// rebuild takes the users from all Operators' own records, and the objects from the bundle.
func (j *packageJob) rebuild(ctx context.Context, usage operators.Usage) error {
	rendered, _, err := j.loadAndRender(ctx, usage.Current)
	if err != nil {
		return err
	}
	all, err := byName[*v1alpha1.Operator](ctx, j.kube, object.Operator)
	if err != nil {
		return err
	}
	i := &operators.Installation{Current: usage.Current, Settled: usage.Settled, KeepCRDs: usage.KeepCRDs}
	i.Track(rendered.Objects())
	for _, name := range slices.Sorted(maps.Keys(all)) {
		theirs := step.Input{Target: step.Target{Ref: object.Operator.Ref("", name)}}
		usages, _, err := j.readUsages(ctx, theirs)
		if err != nil {
			return err
		}
		if used, noted := usages[j.pkg]; noted && !used.Left {
			requests := all[name].Spec.PackageName == j.pkg
			i.Join(operators.User{Name: name, Requests: requests}, requests)
		}
	}
	if err = j.record.Save(ctx, i); err == nil {
		j.result.Warn("RecordRebuilt", "%s was gone, and is made again from this Operator's own record", j.record.Ref)
	}
	return err
}
