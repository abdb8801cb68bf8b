package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/onboarding"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
)

// deletionTimeout is how long an object may take to disappear once only Kubernetes' own finalizers are left.
const deletionTimeout = 30 * time.Second

// ErrExists is what Restore returns if something else has applied the object again.
var ErrExists = errors.New("is back already")

// ErrLeftToRun is what Restore returns for an object that it leaves to an Automation.
var ErrLeftToRun = errors.New("comes back when its Automation applies it again; to restore it now, name it")

// Restore applies an object again. Kubernetes cannot undo a deletion, so an object that is still terminating is
// recreated. Its manifest is archived first, so that an interrupted restore can be run again.
// The loss names what a deletion policy has destroyed, if anything.
func (r Restorer) Restore(ctx context.Context, d Deleted, dryRun bool) (loss string, _ error) {
	live, err := r.Client.GetObject(ctx, d.Ref)
	switch {
	case err != nil:
		return "", err
	case live != nil && object.TenantOf(live) != d.Tenant:
		return "", fmt.Errorf("its namesake in Tenant %s has the name: once that is deleted and gone, "+
			"run `pawl restore %s --tenant %s`", object.TenantOf(live), d.Arguments(), d.Tenant)
	case live != nil && !object.Deleting(live):
		return "", ErrExists
	}
	entry, err := r.entryOf(ctx, d, live)
	if err != nil {
		return "", err
	}
	if onboarding.RepoIsGone(entry.Record.Entries) {
		loss = "its repo was deleted, so it gets a new and empty one"
	}
	return loss, r.apply(ctx, entry, live, dryRun)
}

func (r Restorer) apply(ctx context.Context, entry *archive.Entry, live v1alpha1.Object, dryRun bool) (err error) {
	if r.LeaveToRuns && live == nil && len(automations.MadeThrough(entry.Manifest)) > 0 {
		if !dryRun {
			err = r.Reopen(ctx, entry)
		}
		return cmp.Or(err, ErrLeftToRun)
	}
	// The dry run comes first, so that the old object stays if the API server would refuse the new one.
	if _, err := r.Client.CreateObject(ctx, entry.Manifest, metav1.DryRunAll); err != nil || dryRun {
		return err
	}
	if err := r.Reopen(ctx, entry); err != nil {
		return err
	}
	if live != nil {
		if err := r.freeName(ctx, entry.Ref, live); err != nil {
			return err
		}
	}
	created, err := r.Client.CreateObject(ctx, entry.Manifest)
	if err == nil && !created {
		return ErrExists
	}
	return err
}

func (r Restorer) entryOf(ctx context.Context, d Deleted, live v1alpha1.Object) (*archive.Entry, error) {
	if live != nil {
		if others := foreignFinalizers(live); len(others) > 0 {
			return nil, fmt.Errorf("it cannot make way for its namesake while it has the finalizers %s: "+
				"wait for their controllers, or remove them", strings.Join(others, ", "))
		}
		return archive.EntryOf(d.Ref, live)
	}
	backup, err := r.Backup(ctx, d.Ref)
	if err != nil {
		return nil, err
	}
	entry := backup.Entry
	if entry == nil || entry.Tenant != d.Tenant {
		entry, err = r.Archives.Find(ctx, d.Ref, d.Tenant)
	}
	switch {
	case entry == nil:
		return nil, cmp.Or(err, errors.New("it has no archive: that has expired, or its deletionPolicy was Delete"))
	case entry.Manifest == nil:
		return nil, errors.Join(r.Reopen(ctx, entry), errors.New("its archive has no manifest, which was too large "+
			"or is damaged: apply it yourself within an hour, and it gets everything back"))
	}
	return entry, nil
}

func foreignFinalizers(obj metav1.Object) []string {
	own := []string{v1alpha1.Finalizer, metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents}
	return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(f string) bool { return slices.Contains(own, f) })
}

// freeName removes the finalizer, and waits until the old object is gone.
func (r Restorer) freeName(ctx context.Context, ref object.Ref, old v1alpha1.Object) error {
	isGone := func(ctx context.Context) (gone bool, _ error) {
		err := kube.RetryRaces(func() error {
			obj, err := r.Client.GetObject(ctx, ref)
			gone = obj == nil || obj.GetUID() != old.GetUID()
			if gone || object.Released(obj) {
				return err
			}
			remove := func() { controllerutil.RemoveFinalizer(obj, v1alpha1.Finalizer) }
			return r.Client.EditMetadata(ctx, ref, obj, remove)
		})
		return gone, err
	}
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, deletionTimeout, true, isGone)
	if wait.Interrupted(err) && ctx.Err() == nil {
		return errors.New("it has not gone yet, so its name is not free: run this again")
	}
	return err
}
