package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Archive is where the teardown of one object puts what exists nowhere else.
// A successor, which is an object recreated under the same name, takes it back.
type Archive struct {
	Client    *Client
	Namespace string
	Step      step.Input
}

// Archive returns the archive of the record's object.
func (r Record) Archive() Archive { return Archive(r) }

func (a Archive) all() Archives { return Record(a).Archives() }

// Stow moves each of the named Secrets that the owner has to the archive.
func (a Archive) Stow(ctx context.Context, secrets ...*corev1.Secret) (step.Result, error) {
	return a.stow(ctx, secrets, false)
}

// StowCredentials is Stow for what a successor gets only within an hour, or by `pawl restore`.
// A token's ServiceAccount stays, with no rights, because the token is valid only for that account's UID.
func (a Archive) StowCredentials(ctx context.Context, secrets ...*corev1.Secret) (step.Result, error) {
	return a.stow(ctx, secrets, true)
}

func (a Archive) stow(ctx context.Context, secrets []*corev1.Secret, isCredential bool) (total step.Result, _ error) {
	for _, named := range secrets {
		live, err := a.copySecret(ctx, named, isCredential)
		if err != nil {
			return total, err
		}
		if live == nil || object.Deleting(live) {
			continue
		}
		if err := a.Client.deleteSecret(ctx, live); err != nil {
			return total, err
		}
		total.Add(step.Changed(step.Delete, SecretRef(live).String(), "kept in the archive"))
		if account, isToken := accountOf(live); isToken {
			total.Add(step.Changed(step.Update, account.String(), "kept for the archived token"))
		}
	}
	return total, nil
}

// copySecret copies a Secret to the archive and returns it. It returns nil if the owner has no such Secret.
func (a Archive) copySecret(ctx context.Context, named *corev1.Secret, isCredential bool) (*corev1.Secret, error) {
	ref, live := SecretRef(named), &corev1.Secret{}
	if found, err := a.Client.Get(ctx, ref, live); !found {
		return nil, err
	}
	// Whoever made it, a token of the owner's ServiceAccount ends with the teardown.
	if object.OwnerOf(live) != a.Step.Target.ID() {
		if account, err := a.ownAccount(ctx, live); account == nil {
			return nil, err
		}
	}
	entry, err := a.edit(ctx, func(e *archive.Entry) {
		list := &e.Secrets
		if isCredential {
			list = &e.Credentials
		}
		if !slices.Contains(*list, ref) {
			*list = append(*list, ref)
		}
	})
	if err != nil {
		return nil, err
	}
	return live, RetryRaces(func() error {
		part := a.all().secret(entry.PartName(ref))
		found, err := a.all().read(ctx, part, entry.Ref)
		if err != nil {
			return err
		}
		entry.EncodePart(part, live)
		if err := a.Client.write(ctx, SecretRef(part), part, !found); err != nil {
			return err
		}
		_, err = a.markAccount(ctx, live, func(account *corev1.ServiceAccount) { entry.Mark(account) })
		return err
	})
}

// markAccount edits the owner's ServiceAccount that a token belongs to, and reports whether that account exists.
func (a Archive) markAccount(
	ctx context.Context, token *corev1.Secret, mark func(*corev1.ServiceAccount),
) (bool, error) {
	account, err := a.ownAccount(ctx, token)
	if account == nil {
		return false, err
	}
	mark(account)
	ref, _ := accountOf(token)
	return true, a.Client.write(ctx, ref, account, false)
}

// ownAccount returns the owner's ServiceAccount that a token belongs to, or nil.
func (a Archive) ownAccount(ctx context.Context, token *corev1.Secret) (*corev1.ServiceAccount, error) {
	ref, isToken := accountOf(token)
	if !isToken {
		return nil, nil
	}
	account := &corev1.ServiceAccount{}
	found, err := a.Client.Get(ctx, ref, account)
	isSame := string(account.UID) == token.Annotations[corev1.ServiceAccountUIDKey]
	if !found || !isSame || object.OwnerOf(account) != a.Step.Target.ID() {
		return nil, err
	}
	return account, nil
}

// accountOf names the ServiceAccount whose token a Secret holds, if it holds one.
func accountOf(secret *corev1.Secret) (object.Ref, bool) {
	name, uid := secret.Annotations[corev1.ServiceAccountNameKey], secret.Annotations[corev1.ServiceAccountUIDKey]
	ref := object.Ref{Kind: "ServiceAccount", Namespace: secret.Namespace, Name: name}
	return ref, secret.Type == corev1.SecretTypeServiceAccountToken && uid != ""
}

// StowCredentialEntry moves an entry of the record to the archive, from where it returns only with the credentials.
func (a Archive) StowCredentialEntry(ctx context.Context, key string) error {
	entry := Record(a).entry(key)
	err := entry.read(ctx)
	if step.HasReason(err, "Conflict") {
		return nil // Retain must get past a record that is not Pawl's.
	}
	if isUnset(entry.seen) {
		return err
	}
	_, err = a.edit(ctx, func(e *archive.Entry) {
		e.CredentialEntries = withValue(e.CredentialEntries, key, entry.seen)
	})
	if err != nil {
		return err
	}
	// A record with no entry at all would look lost.
	return entry.Save(ctx, json.RawMessage(unset))
}

const unset = "null"

func isUnset(entry string) bool { return entry == "" || entry == unset }

// Closing is how a teardown ends its archive.
type Closing struct {
	// Policy, if set, overrides the manifest's policy.
	Policy    v1alpha1.DeletionPolicy
	Retention time.Duration
	Record    archive.Record
}

// Close adds the record and starts the retention, once. Under Delete it leaves only an expired head, which tells a
// repeated teardown that the record has gone on purpose.
func (a Archive) Close(ctx context.Context, c Closing) (*archive.Entry, error) {
	var discarded []object.Ref
	entry, err := a.edit(ctx, func(e *archive.Entry) {
		if e.Closed() {
			return
		}
		e.Policy, e.Record, e.ExpiresAt = cmp.Or(c.Policy, e.WrittenPolicy()), c.Record, time.Now().Add(c.Retention)
		if e.Policy == v1alpha1.DeletionPolicyDelete {
			discarded = slices.Concat(e.Secrets, e.Credentials)
			e.Manifest, e.Record, e.Contents, e.ExpiresAt = nil, archive.Record{}, archive.Contents{}, time.Now()
		}
	})
	if err != nil {
		return nil, err
	}
	return entry, a.all().deleteParts(ctx, entry, discarded)
}

// Discard deletes the head of an archive that Close has left empty.
func (a Archive) Discard(ctx context.Context, closed *archive.Entry) error {
	if closed.Policy != v1alpha1.DeletionPolicyDelete {
		return nil
	}
	return a.Client.deleteSecret(ctx, a.all().secret(archive.HeadName(closed.Ref, closed.Tenant)))
}

// edit changes the head of the target's archive, and creates the head if need be. It writes only a difference.
func (a Archive) edit(ctx context.Context, change func(*archive.Entry)) (*archive.Entry, error) {
	fresh, err := a.all().entryOf(ctx, a.Step.Target)
	if err != nil {
		return nil, err
	}
	return a.all().editHead(ctx, fresh, change)
}

// entryOf describes the target as it is now, or as its backup has it.
func (a Archives) entryOf(ctx context.Context, target step.Target) (*archive.Entry, error) {
	obj, err := a.Client.GetObject(ctx, target.Ref)
	if err != nil {
		return nil, err
	}
	if obj != nil && obj.GetUID() == target.UID {
		return archive.EntryOf(target.Ref, obj)
	}
	backup, err := a.Backup(ctx, target.Ref)
	if backup.Entry == nil || backup.UID != target.UID {
		return nil, cmp.Or[error](err, step.Superseded())
	}
	return backup.Entry, nil
}

func (a Archives) editHead(
	ctx context.Context, fresh *archive.Entry, change func(*archive.Entry),
) (entry *archive.Entry, _ error) {
	err := RetryRaces(func() error {
		h, err := a.head(ctx, fresh.Ref, fresh.Tenant)
		if err != nil {
			return err
		}
		entry = h.Entry
		if now := time.Now(); entry == nil || entry.UID != fresh.UID {
			entry = new(*fresh)
			entry.DeletedAt, entry.CredentialsUntil = cmp.Or(fresh.DeletedAt, now), now.Add(archive.CredentialsWindow)
		} else if !entry.Closed() && fresh.Manifest != nil {
			entry.Manifest = fresh.Manifest
		}
		change(entry)
		next := h.secret.DeepCopy()
		entry.Encode(next, object.ManagedAsArchive)
		if equality.Semantic.DeepEqual(next, h.secret) {
			return nil
		}
		return a.Client.write(ctx, SecretRef(next), next, next.UID == "")
	})
	return entry, err
}

func (a Archives) deleteParts(ctx context.Context, entry *archive.Entry, secrets []object.Ref) error {
	for _, ref := range secrets {
		if err := a.Client.deleteSecret(ctx, a.secret(entry.PartName(ref))); err != nil {
			return err
		}
	}
	return nil
}
