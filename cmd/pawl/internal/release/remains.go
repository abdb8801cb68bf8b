package release

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/replication"
)

// Remains is what is still there of one object's work.
type Remains struct {
	object.Ref
	LeftBehind []string `json:"leftBehind"`

	uid      types.UID
	packages []string
}

// Findings are the remains of some objects.
type Findings struct {
	Objects []Remains `json:"objects"`
	// Unlisted are the kinds that could not be looked through.
	Unlisted []string `json:"unlisted,omitempty"`
}

// Find changes nothing.
func (r Releaser) Find(ctx context.Context, targets []step.Target) (all Findings, err error) {
	if all.Objects = []Remains{}; len(targets) == 0 {
		return all, nil
	}
	s := search{Releaser: r, targets: targets, marked: map[string][]string{}}
	all.Unlisted, err = r.Kube.VisitMarked(ctx, func(ref object.Ref, obj metav1.Object) {
		managedAs := obj.GetLabels()[v1alpha1.LabelManaged]
		isKept := slices.Contains([]string{object.ManagedAsRecord, object.ManagedAsBackup, object.ManagedAsArchive}, managedAs)
		if isRecord := isKept || ref.Kind == "ConfigMap" && managedAs == operators.ManagedAs; !isRecord {
			s.marked[object.OwnerOf(obj)] = append(s.marked[object.OwnerOf(obj)], ref.String())
		}
	})
	if err != nil {
		return all, err
	}
	for _, target := range targets {
		found := Remains{Ref: target.Ref, uid: target.UID, LeftBehind: slices.Concat(s.marked[target.ID()], s.marked[replication.RunFor(target.Ref).ID()])}
		if err := s.addRecorded(ctx, &found); err != nil {
			return all, err
		}
		found.LeftBehind = append([]string{}, slices.Compact(slices.Sorted(slices.Values(found.LeftBehind)))...)
		all.Objects = append(all.Objects, found)
	}
	return all, nil
}

type search struct {
	Releaser
	targets []step.Target
	// marked has what bears each owner's mark, by the owner's ID.
	marked map[string][]string
}

// addRecorded adds what bears no mark with the object's name.
func (s search) addRecorded(ctx context.Context, found *Remains) error {
	switch found.Kind {
	case object.AutomationRun.Name:
		// The status lists the same, but not after a restore, or while a step is under way.
		state := s.state(found.Ref)
		if err := state.Load(ctx); err != nil && !step.HasReason(err, "Conflict") {
			return err
		}
		found.LeftBehind = append(found.LeftBehind, madeThings(state.Object.Data)...)
		return nil
	case object.Automation.Name:
		runs, err := s.Kube.ListObjects(ctx, object.AutomationRun, "")
		for _, listed := range runs {
			if run := listed.(*v1alpha1.AutomationRun); run.Spec.Automation == found.Name && !s.releases(object.AutomationRun, run.Name) {
				found.LeftBehind = append(found.LeftBehind, "AutomationRun "+run.Name+", for "+automations.RefOf(run.Spec.Object).String())
			}
		}
		return err
	case object.Operator.Name:
		records, err := s.operatorRecords().All(ctx)
		stays := func(user operators.User) bool { return !s.releases(object.Operator, user.Name) }
		for pkg, installed := range records.Installations {
			if !installed.UsedBy(found.Name) {
				continue
			}
			if found.packages = append(found.packages, pkg); !slices.ContainsFunc(installed.Users, stays) {
				found.LeftBehind = append(found.LeftBehind, s.marked[operators.Owner(pkg).ID()]...)
			}
		}
		return err
	}
	entries, err := s.record(found.Ref).Entries(ctx)
	found.LeftBehind = append(found.LeftBehind, outsideThings(entries)...)
	return err
}

func (s search) releases(kind object.Kind, name string) bool {
	return slices.ContainsFunc(s.targets, func(target step.Target) bool { return target.Ref == kind.Ref("", name) })
}
