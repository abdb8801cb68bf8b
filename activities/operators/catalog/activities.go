// Package catalog holds the steps of a Catalog, and the worker's cache of what they have loaded.
package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/operators/storage"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/catalog"
)

const (
	fetchTimeout = 15 * time.Minute
	staleNote    = "The Catalog is stale: its last good content stays in use"
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	Kube     *kube.Client
	Reader   kube.Reader
	Cache    *Cache
	Settings settings.Settings
}

// catalogState is a Catalog with its record.
type catalogState struct {
	*v1alpha1.Catalog
	records storage.Records
	record  *storage.Record[operators.Revision]
	content storage.ContentStore
	// good is the record's revision, or nil if any of its pieces is missing. watched lists the pieces.
	good    *operators.Revision
	watched []v1alpha1.WatchedObject
}

func (s catalogState) what() string { return "the content of Catalog " + s.Name }

func (a *Activities) open(ctx context.Context, in step.Input) (s catalogState, err error) {
	if s.Catalog, err = kube.ReadAs[*v1alpha1.Catalog](ctx, a.Reader, in.Target); err != nil {
		return s, err
	}
	s.records = storage.Records{Client: a.Kube, Namespace: a.Settings.SystemNamespace, DryRun: in.DryRun}
	s.content = s.records.Content(in.Target.Ref)
	name := operators.CatalogRecord(s.Name)
	s.record, err = storage.OpenRecord[operators.Revision](ctx, s.records, name, in.Target.Ref)
	if err != nil || s.record.Value == nil {
		return s, err
	}
	var packed []byte
	packed, s.watched, err = s.content.Get(ctx, s.record.Value.Stored)
	if packed != nil {
		s.good = s.record.Value
	}
	return s, err
}

// LoadCatalog reads the source, and stores its content if that is a new revision.
func (a *Activities) LoadCatalog(ctx context.Context, in step.Input) (step.Result, error) {
	s, err := a.open(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	fetchCtx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	got, err := a.fetch(fetchCtx, s.Catalog, a.Cache.lastSeen(s))
	if err != nil && s.good != nil {
		err = step.WithWayOut(err, staleNote)
	}
	if err != nil {
		return step.Result{}, err
	}
	var changes []step.Change
	if got.content != nil {
		if changes, err = a.store(ctx, &s, got); err != nil {
			return step.Result{}, err
		}
	}
	if err := a.Cache.publish(ctx, s, got); err != nil {
		return step.Result{}, err
	}
	result := s.report(false)
	result.Changes, result.NewInput = changes, len(changes) > 0
	return result, s.content.Prune(ctx, s.good.Stored)
}

// store writes the pieces, and sets the revision that the record is to switch to.
func (a *Activities) store(ctx context.Context, s *catalogState, got fetched) (changes []step.Change, err error) {
	next := operators.Revision{Origin: got.origin}
	if s.good != nil && s.good.Revision == got.content.Digest() {
		if s.good.Image == got.image && slices.Equal(s.good.Warnings, got.content.Warnings()) {
			return nil, nil
		}
		next.CatalogContent, next.Stored = s.good.CatalogContent, s.good.Stored
	} else {
		packages, bundles := got.content.Size()
		next.CatalogContent = v1alpha1.CatalogContent{
			Revision: got.content.Digest(), Packages: int32(packages), Bundles: int32(bundles), LoadedAt: metav1.Now(),
		}
		change, err := a.describe(ctx, s, got.content)
		if err != nil {
			return nil, err
		}
		packed, err := pack(got.content)
		if err != nil {
			return nil, err
		}
		if next.Stored, s.watched, err = s.content.Put(ctx, packed); err != nil {
			return nil, err
		}
		changes = []step.Change{change}
	}
	next.Image, next.Warnings = got.image, got.content.Warnings()
	s.good = &next
	return changes, nil
}

func (a *Activities) describe(ctx context.Context, s *catalogState, content *catalog.Catalog) (step.Change, error) {
	packages, bundles := content.Size()
	detail := fmt.Sprintf("packages: %d, bundles: %d", packages, bundles)
	change := step.Change{Action: step.Update, What: s.what(), Detail: detail}
	if s.good == nil {
		change.Action = step.Create
	}
	if !s.records.DryRun {
		return change, nil
	}
	change.After = listing(content)
	if s.good == nil {
		return change, nil
	}
	before, err := a.Cache.Content(ctx, s.records, operators.Source{Name: s.Name, Revision: s.good})
	change.Before = listing(before)
	return change, err
}

// KeepCatalog reports what is served while the source cannot be read.
func (a *Activities) KeepCatalog(ctx context.Context, in step.Input) (step.Result, error) {
	s, err := a.open(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	return s.report(true), nil
}

func (s catalogState) report(failed bool) step.Result {
	serving := step.Condition{Type: v1alpha1.ConditionServing, Status: metav1.ConditionTrue, Reason: "Available"}
	stale := step.Condition{Type: v1alpha1.ConditionStale, Status: metav1.ConditionFalse, Reason: "UpToDate"}
	var status v1alpha1.CatalogStatus
	if s.good == nil {
		serving.Status, serving.Reason, serving.Message = metav1.ConditionFalse, "Unavailable", "No content is stored"
		stale.Reason = serving.Reason
	} else {
		status.Content = new(s.good.CatalogContent)
	}
	if s.good != nil && failed {
		stale.Status, stale.Reason = metav1.ConditionTrue, "SourceFailed"
		stale.Message = "The content that was loaded at " + s.good.LoadedAt.UTC().Format(time.RFC3339) + " stays in use"
	}
	fields := step.StatusOf(&status, &status.Content)
	return step.Result{Status: fields, Conditions: []step.Condition{serving, stale}, Watched: s.watched}
}

// RemoveCatalog deletes the stored content. What was installed from it stays.
func (a *Activities) RemoveCatalog(ctx context.Context, in step.Input) (result step.Result, err error) {
	s, err := a.open(ctx, in)
	if err == nil {
		err = s.record.Delete(ctx)
	}
	if err != nil {
		return result, err
	}
	if s.record.Value != nil {
		result = step.Changed(step.Delete, s.what(), "")
	}
	a.Cache.Retain(func(name string) bool { return name != s.Name || in.DryRun })
	return result, s.content.Prune(ctx, operators.Stored{})
}

// listing shows a catalog to someone who reads a plan: a line for each bundle, with its channels.
func listing(content *catalog.Catalog) string {
	var lines strings.Builder
	for pkg := range content.Packages() {
		for _, bundle := range pkg.Bundles {
			var channels []string
			for _, entry := range bundle.Entries {
				channels = append(channels, entry.Channel)
			}
			lines.WriteString(pkg.Name + " " + bundle.Version + " (" + strings.Join(channels, ", ") + ")\n")
		}
	}
	return lines.String()
}
