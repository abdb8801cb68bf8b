package release

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/activities/onboarding"
	"pawl.dev/pawl/activities/onboarding/secrets"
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
	// Unlisted are the kinds that could not be listed.
	Unlisted []string `json:"unlisted,omitempty"`
}

// Find returns what releasing the targets would leave behind. It changes nothing.
func (r Releaser) Find(ctx context.Context, targets []step.Target) (all Findings, err error) {
	all.Objects = []Remains{}
	if len(targets) == 0 {
		return all, nil
	}
	s := search{Releaser: r, targets: targets, marked: map[string][]string{}}
	all.Unlisted, err = r.Kube.VisitMarked(ctx, func(ref object.Ref, obj metav1.Object) {
		if !isRecord(ref, obj.GetLabels()[v1alpha1.LabelManaged]) {
			s.marked[object.OwnerOf(obj)] = append(s.marked[object.OwnerOf(obj)], ref.String())
		}
	})
	if err != nil {
		return all, err
	}
	for _, target := range targets {
		marked := slices.Concat(s.marked[target.ID()], s.marked[replication.RunFor(target.Ref).ID()])
		found := Remains{Ref: target.Ref, uid: target.UID, LeftBehind: marked}
		if err := s.addRecorded(ctx, &found); err != nil {
			return all, err
		}
		found.LeftBehind = append([]string{}, slices.Compact(slices.Sorted(slices.Values(found.LeftBehind)))...)
		all.Objects = append(all.Objects, found)
	}
	return all, nil
}

func isRecord(ref object.Ref, managedAs string) bool {
	records := []string{object.ManagedAsRecord, object.ManagedAsBackup, object.ManagedAsArchive}
	return slices.Contains(records, managedAs) || ref.Kind == "ConfigMap" && managedAs == operators.ManagedAs
}

// search is one call of Find.
type search struct {
	Releaser
	targets []step.Target
	// marked names the objects that bear an owner's mark, by the owner's ID.
	marked map[string][]string
}

// addRecorded adds what only a record or a list tells of, because it does not bear the object's mark.
func (s search) addRecorded(ctx context.Context, found *Remains) error {
	switch found.Kind {
	case object.AutomationRun.Name:
		// The status lists the same, but not after a restore, or while a step is under way.
		state := s.state(found.Ref)
		if err := state.Load(ctx); err != nil && !step.HasReason(err, "Conflict") {
			return err
		}
		found.LeftBehind = append(found.LeftBehind, listedInState(state.Object.Data)...)
		return nil
	case object.Automation.Name:
		runs, err := s.Kube.ListObjects(ctx, object.AutomationRun, "")
		for _, listed := range runs {
			run := listed.(*v1alpha1.AutomationRun)
			if run.Spec.Automation == found.Name && !s.releases(object.AutomationRun, run.Name) {
				matched := automations.RefOf(run.Spec.Object)
				found.LeftBehind = append(found.LeftBehind, "AutomationRun "+run.Name+", for "+matched.String())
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
			found.packages = append(found.packages, pkg)
			if !slices.ContainsFunc(installed.Users, stays) {
				found.LeftBehind = append(found.LeftBehind, s.marked[operators.Owner(pkg).ID()]...)
			}
		}
		return err
	}
	entries, err := s.record(found.Ref, "").Entries(ctx)
	found.LeftBehind = append(found.LeftBehind, listedInRecord(entries)...)
	return err
}

func (s search) releases(kind object.Kind, name string) bool {
	return slices.ContainsFunc(s.targets, func(target step.Target) bool { return target.Ref == kind.Ref("", name) })
}

// listedInRecord names what an object's record says that Pawl has made outside Kubernetes.
func listedInRecord(entries map[string]string) (listed []string) {
	read := func(key string, entry any) bool {
		value, exists := entries[key]
		if exists && json.Unmarshal([]byte(value), entry) != nil {
			listed = append(listed, damaged(key))
			return false
		}
		return exists
	}
	var repo git.Claim
	if read(onboarding.EntryRepo, &repo) && repo.Name != "" {
		listed = append(listed, "repo "+repo.String()+" at "+repo.Endpoint+", with its keys, tokens and variables")
	}
	var folder vault.Claim
	if read(onboarding.EntryVault, &folder) && folder.Folder != "" {
		listed = append(listed, "whatever Vault still holds under "+path.Join(folder.Mount, folder.Folder))
	}
	var claims map[string]vault.Claim
	if read(secrets.RecordEntry, &claims) {
		for name, claim := range claims {
			listed = append(listed, "Vault secret "+path.Join(claim.Mount, claim.Folder, name))
		}
	}
	return listed
}

// listedInState names what the state of an AutomationRun says that its steps have made.
func listedInState(state map[string][]byte) (listed []string) {
	for key, value := range state {
		if !strings.HasPrefix(key, automations.MadePrefix) {
			continue
		}
		var made struct{ What string }
		if json.Unmarshal(value, &made) != nil {
			made.What = damaged(key)
		}
		listed = append(listed, made.What)
	}
	return listed
}

func damaged(key string) string {
	return "whatever the damaged key " + key + " of its record stood for"
}
