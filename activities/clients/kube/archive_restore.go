package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// TakeBack gives an object what its predecessor has left in the archive, and then deletes that archive.
// If the archive is the object's own, and closed, TakeBack reports that the object's teardown has ended.
func (a Archive) TakeBack(ctx context.Context, obj v1alpha1.Object) (result step.Result, tornDown bool, _ error) {
	h, err := a.all().head(ctx, a.Step.Target.Ref, object.TenantOf(obj))
	switch {
	case h.Entry == nil:
		return result, false, err
	case h.UID == obj.GetUID():
		return result, h.Closed(), nil
	case h.Expired(time.Now()):
		return result, false, nil
	}
	secrets, entries, detail := h.Secrets, map[string]string{}, "taken back"
	if obj.GetCreationTimestamp().Time.Before(h.CredentialsUntil) {
		secrets, entries = slices.Concat(secrets, h.Credentials), h.CredentialEntries
	} else if len(h.Credentials) > 0 {
		detail = "taken back without its credentials, as it came over an hour later"
	}
	for _, ref := range secrets {
		created, err := a.restoreSecret(ctx, h.Entry, ref)
		if err != nil {
			return result, false, err
		}
		if created {
			result.Add(step.Changed(step.Create, ref.String(), "from the archive"))
		}
	}
	if err := Record(a).restore(ctx, h.Record, entries); err != nil {
		return result, false, err
	}
	// The head goes first. If a crash leaves parts without a head, Sweep deletes them.
	if err := a.Client.deleteSecret(ctx, h.secret); err != nil {
		return result, false, err
	}
	result.Add(step.Changed(step.Delete, "the archive of "+h.Ref.Parent().String(), detail))
	return result, false, a.all().deleteParts(ctx, h.Entry, slices.Concat(h.Secrets, h.Credentials))
}

// restoreSecret creates an archived Secret again, unless a Secret of that name exists.
func (a Archive) restoreSecret(ctx context.Context, entry *archive.Entry, ref object.Ref) (created bool, _ error) {
	part := a.all().secret(entry.PartName(ref))
	if found, err := a.all().read(ctx, part, entry.Ref); !found {
		return false, err // The teardown was cut short before it had moved this Secret.
	}
	secret, err := archive.DecodePart(part)
	if err != nil {
		return false, step.RecordDamaged("pawl.dev/original", SecretRef(part), entry.Ref)
	}
	hasAccount, err := a.markAccount(ctx, secret, func(account *corev1.ServiceAccount) {
		delete(account.Labels, archive.LabelArchiveOf)
		object.Mark(account, entry.Ref, object.ManagedAsObject)
	})
	if err != nil || secret.Type == corev1.SecretTypeServiceAccountToken && !hasAccount {
		return false, err
	}
	live := &corev1.Secret{}
	found, err := a.Client.Get(ctx, ref, live)
	switch {
	case err != nil:
		return false, err
	case !found:
		return true, a.Client.write(ctx, ref, secret, true)
	case object.Deleting(live):
		return false, step.StillDeleting(ref)
	case object.OwnerOf(live) != object.OwnerOf(secret):
		return false, step.Permanent("Conflict", "%s exists and is not ours, so the archived one cannot return: "+
			"delete it and run `pawl replay %s`", ref, entry.Ref.Arguments())
	}
	return false, nil
}

// restore creates the record from an archive. A record that still exists is newer, and only gains the extra entries.
func (r Record) restore(ctx context.Context, archived archive.Record, extra map[string]string) error {
	store := r.store()
	if err := store.Load(ctx); err != nil {
		return err
	}
	record := store.Object.DeepCopy()
	isNew := !store.Exists() && len(record.Data) == 0
	if isNew {
		r.fill(record, archived)
	}
	if len(record.Data) == 0 || !isNew && len(extra) == 0 {
		return nil
	}
	for key, entry := range extra {
		if isUnset(record.Data[key]) {
			record.Data[key] = entry
		}
	}
	return r.Client.write(ctx, r.ref(), record, !store.Exists())
}

// Reopen prepares an archive for `pawl restore`: the next successor within an hour gets the credentials too.
// The archive is started if the teardown has not got that far, so that the manifest is safe before its object goes.
func (a Archives) Reopen(ctx context.Context, entry *archive.Entry) error {
	_, err := a.editHead(ctx, entry, func(e *archive.Entry) {
		e.CredentialsUntil = time.Now().Add(archive.CredentialsWindow)
		if e.Closed() && e.Manifest != nil && e.ExpiresAt.Before(e.CredentialsUntil) {
			e.ExpiresAt = e.CredentialsUntil
		}
	})
	return err
}

// KeepFile stores the last content of a Cluster's file beside its archive, and reports whether it fits.
func (a Archives) KeepFile(ctx context.Context, cluster *archive.Entry, content string) (bool, error) {
	secret := a.secret(archive.FileName(cluster.Ref, cluster.Tenant))
	found, err := a.read(ctx, secret, cluster.Ref)
	if err != nil || !cluster.EncodeFile(secret, content) {
		return false, err
	}
	return true, a.Client.write(ctx, SecretRef(secret), secret, !found)
}

// File returns what KeepFile has stored, and whether that is still there.
func (a Archives) File(ctx context.Context, cluster object.Ref, tenant string) (string, bool, error) {
	secret := a.secret(archive.FileName(cluster, tenant))
	if found, err := a.read(ctx, secret, cluster); !found {
		return "", false, err
	}
	content, ok := archive.DecodeFile(secret, time.Now())
	return content, ok, nil
}

// DropFile deletes what KeepFile has stored.
func (a Archives) DropFile(ctx context.Context, cluster object.Ref, tenant string) error {
	return a.Client.deleteSecret(ctx, a.secret(archive.FileName(cluster, tenant)))
}
