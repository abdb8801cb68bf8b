package operators

import (
	"context"
	"slices"
	"strings"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/operators/storage"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/catalog"
)

// ResolveOperators answers all Operators together, and writes the answer to its record.
func (a *Activities) ResolveOperators(ctx context.Context, in step.Input) (result step.Result, err error) {
	records := a.recordsFor(in)
	if !a.settings.Groups.Has(group.Operators) {
		return result, nil // The run was open when the group was switched off.
	}
	// The record is opened first, so that an attempt with an older view of the world cannot overwrite a newer answer.
	owner := object.TheResolution
	record, err := storage.OpenRecord[operators.Resolution](ctx, records, operators.ResolutionRecord, owner)
	if err != nil {
		return result, err
	}
	world, err := a.readWorld(ctx, records)
	if err != nil {
		return result, err
	}
	question := world.Question()
	// The records were read last, so they may name a Catalog that was created after the list.
	a.catalogs.Retain(func(name string) bool {
		return world.Catalogs[name] != nil || world.Revisions[name] != nil || in.DryRun
	})
	if len(question.Requests) == 0 {
		return result, record.Delete(ctx)
	}
	content := map[string]*catalog.Catalog{}
	for _, source := range question.Sources {
		if content[source.Name], err = a.contentOf(ctx, records, source); err != nil {
			return result, err
		} else if content[source.Name] == nil {
			delete(world.Revisions, source.Name)
		}
	}
	// The trigger knows only the question that was asked, and not that a revision has turned out to be unreadable.
	readable := world.Question()
	solved, err := a.resolver.Resolve(ctx, readable.Problem(content))
	if err != nil {
		return result, err
	}
	answer := readable.Answer(solved)
	answer.Question = question.Digest()
	if err := record.Save(ctx, &answer); err != nil {
		return result, err
	}
	return step.Result{Changes: newVerdicts(world.Resolution, answer)}, nil
}

func (a *Activities) readWorld(ctx context.Context, records storage.Records) (w operators.World, err error) {
	w.ProtectByDefault = a.settings.ProtectByDefault
	if w.Operators, err = byName[*v1alpha1.Operator](ctx, a.kube, object.Operator); err != nil {
		return w, err
	}
	if w.Catalogs, err = byName[*v1alpha1.Catalog](ctx, a.kube, object.Catalog); err != nil {
		return w, err
	}
	w.Records, err = records.All(ctx)
	return w, err
}

func byName[T v1alpha1.Object](ctx context.Context, client *kube.Client, kind object.Kind) (map[string]T, error) {
	listed, err := client.ListObjects(ctx, kind, "")
	objects := map[string]T{}
	for _, obj := range listed {
		objects[obj.GetName()] = obj.(T)
	}
	return objects, err
}

// contentOf returns nil for a Catalog that has no content, or whose stored content is lost or unusable. That Catalog's
// own run repairs or reports the loss, and the resolution goes on without it.
func (a *Activities) contentOf(ctx context.Context, r storage.Records, s operators.Source) (*catalog.Catalog, error) {
	if s.Revision == nil {
		return nil, nil
	}
	content, err := a.catalogs.Content(ctx, r, s)
	if content != nil || err != nil {
		return content, err
	}
	now, err := r.All(ctx)
	if latest := now.Revisions[s.Name]; err == nil && latest != nil && latest.Stored != s.Revision.Stored {
		err = step.Raced("Catalog %s got a new revision while the last was read", s.Name)
	}
	return nil, err
}

func newVerdicts(before, after operators.Resolution) (changes []step.Change) {
	for _, verdict := range after.Verdicts {
		name := verdict.Operator
		at := slices.IndexFunc(before.Verdicts, func(v operators.Verdict) bool { return v.Operator == name })
		change := step.Change{Action: step.Update, What: "the verdict on Operator " + name, Detail: "cannot be met"}
		if at < 0 {
			change.Action = step.Create
		} else if before.Digest(before.Verdicts[at]) == after.Digest(verdict) {
			continue
		}
		if verdict.Failure == "" {
			var selected []string
			for _, pkg := range verdict.Packages {
				selected = append(selected, pkg+" "+after.Choices[pkg].Version)
			}
			change.Detail = strings.Join(selected, ", ")
		}
		changes = append(changes, change)
	}
	return changes[:min(len(changes), status.MaxChanges)]
}
