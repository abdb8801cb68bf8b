package release

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/activities/git"
	"pawl.dev/pawl/activities/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/operator"
	"pawl.dev/pawl/internal/replica"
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
func (r Releaser) Find(ctx context.Context, objects map[object.Ref]v1alpha1.Object) (all Findings, err error) {
	if all.Objects = []Remains{}; len(objects) == 0 {
		return all, nil
	}
	marked := map[string][]string{}
	all.Unlisted, err = r.Kube.VisitMarked(ctx, func(ref object.Ref, obj metav1.Object) {
		managedAs := obj.GetLabels()[v1alpha1.LabelManaged]
		if isRecord := ref.Kind == "ConfigMap" && (managedAs == object.ManagedAsRecord || managedAs == operator.ManagedAs); !isRecord {
			marked[object.OwnerOf(obj)] = append(marked[object.OwnerOf(obj)], ref.String())
		}
	})
	if err != nil {
		return all, err
	}
	for _, ref := range slices.SortedFunc(maps.Keys(objects), func(a, b object.Ref) int { return strings.Compare(a.ID(), b.ID()) }) {
		found := Remains{Ref: ref, uid: objects[ref].GetUID(), LeftBehind: slices.Clone(marked[ref.ID()])}
		if part := replica.RunFor(ref); part != ref {
			found.LeftBehind = append(found.LeftBehind, marked[part.ID()]...)
		}
		if err := r.addRecorded(ctx, &found, objects[ref], marked); err != nil {
			return all, err
		}
		found.LeftBehind = append([]string{}, slices.Compact(slices.Sorted(slices.Values(found.LeftBehind)))...)
		all.Objects = append(all.Objects, found)
	}
	return all, nil
}

// addRecorded adds what bears no mark with the object's name.
func (r Releaser) addRecorded(ctx context.Context, found *Remains, obj v1alpha1.Object, marked map[string][]string) error {
	switch obj := obj.(type) {
	case *v1alpha1.AutomationRun:
		for _, made := range obj.Status.Made {
			found.LeftBehind = append(found.LeftBehind, made.What)
		}
	case *v1alpha1.Automation:
		runs, err := r.Kube.ListObjects(ctx, object.AutomationRun, "")
		for _, listed := range runs {
			if run := listed.(*v1alpha1.AutomationRun); run.Spec.Automation == obj.Name {
				found.LeftBehind = append(found.LeftBehind, "AutomationRun "+run.Name+", for "+automation.RefOf(run.Spec.Object).String())
			}
		}
		return err
	case *v1alpha1.Operator:
		records, err := r.operatorRecords().All(ctx)
		for pkg, installed := range records.Installations {
			if !installed.UsedBy(obj.Name) {
				continue
			}
			if found.packages = append(found.packages, pkg); len(installed.Users) == 1 {
				found.LeftBehind = append(found.LeftBehind, marked[operator.Owner(pkg).ID()]...)
			}
		}
		return err
	default:
		entries, err := r.record(found.Ref).Entries(ctx)
		found.LeftBehind = append(found.LeftBehind, outsideThings(entries)...)
		return err
	}
	return nil
}

// outsideThings reads a record. An entry that is missing or damaged names nothing.
func outsideThings(entries map[string]string) (things []string) {
	var repo git.Claim
	if json.Unmarshal([]byte(entries["repo"]), &repo) == nil && repo.Name != "" {
		things = append(things, "repo "+repo.String()+" at "+repo.Endpoint+", with its keys, tokens and variables")
	}
	var folder vault.Claim
	if json.Unmarshal([]byte(entries["vault"]), &folder) == nil && folder.Folder != "" {
		things = append(things, "whatever Vault still holds under "+path.Join(folder.Mount, folder.Folder))
	}
	var secrets map[string]vault.Claim
	if json.Unmarshal([]byte(entries["secrets"]), &secrets) == nil {
		for name, claim := range secrets {
			things = append(things, "Vault secret "+path.Join(claim.Mount, claim.Folder, name))
		}
	}
	return things
}
