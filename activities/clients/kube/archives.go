package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Archives reads the archives and backups in the system namespace.
type Archives struct {
	Client    *Client
	Namespace string
}

// Find returns an object's archive, or nil if that is missing or has expired. The tenant is object.TenantOf's.
func (a Archives) Find(ctx context.Context, ref object.Ref, tenant string) (*archive.Entry, error) {
	h, err := a.head(ctx, ref, tenant)
	if h.Entry == nil || h.Expired(time.Now()) {
		return nil, err
	}
	return h.Entry, nil
}

// AwaitsTeardown reports whether a missing object went with no teardown. Either `pawl restore` is replacing it,
// or someone has removed its finalizer.
func (a Archives) AwaitsTeardown(ctx context.Context, ref object.Ref) (bool, error) {
	backup, err := a.Backup(ctx, ref)
	return backup.Entry != nil, err
}

// Holder returns the ID of an object whose archived record holds the outside thing, or "".
func (a Archives) Holder(ctx context.Context, outsideID string) (string, error) {
	holders, err := a.List(ctx, object.ManagedAsArchive, client.HasLabels{object.HoldsLabel(outsideID)})
	if len(holders) == 0 {
		return "", err
	}
	return holders[0].Ref.ID(), nil
}

// List describes every backup, or every archive that has not expired. The entries have no manifest and no record.
func (a Archives) List(ctx context.Context, managedAs string, options ...client.ListOption) ([]*archive.Entry, error) {
	var entries []*archive.Entry
	secrets, err := a.list(ctx, "Secret", managedAs, options...)
	for _, secret := range secrets {
		if e := archive.Describe(secret); e != nil && !e.Expired(time.Now()) {
			entries = append(entries, e)
		}
	}
	return entries, err
}

// Sweep deletes the archives that have expired, and optionally the ServiceAccounts that they kept.
func (a Archives) Sweep(ctx context.Context, withAccounts bool) (err error) {
	// A head is written before the rest of its archive. So it is listed last, or the rest could look left over.
	var accounts []*metav1.PartialObjectMetadata
	if withAccounts {
		if accounts, err = a.list(ctx, "ServiceAccount", object.ManagedAsArchive); err != nil {
			return err
		}
	}
	secrets, err := a.list(ctx, "Secret", object.ManagedAsArchive)
	if err != nil {
		return err
	}
	for _, obj := range archive.Expired(append(accounts, secrets...), time.Now()) {
		ref := object.Ref{Kind: obj.Kind, Namespace: obj.Namespace, Name: obj.Name}
		err := a.Client.api.Delete(ctx, obj, client.Preconditions{ResourceVersion: &obj.ResourceVersion})
		if err = classify(err, "delete", ref); err != nil && !step.WasRaced(err) {
			return err
		}
	}
	return nil
}

func (a Archives) list(
	ctx context.Context, kind, managedAs string, options ...client.ListOption,
) ([]*metav1.PartialObjectMetadata, error) {
	options = append([]client.ListOption{client.MatchingLabels{v1alpha1.LabelManaged: managedAs}}, options...)
	listed, err := a.Client.ListMetadata(ctx, kind, a.Namespace, options...)
	items := make([]*metav1.PartialObjectMetadata, len(listed))
	for i := range listed {
		items[i] = &listed[i]
		items[i].SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	}
	return items, err
}

// head is the Secret that holds the Entry of an archive or a backup.
type head struct {
	// Entry is nil if there is no such Secret.
	*archive.Entry
	secret *corev1.Secret
}

func (a Archives) head(ctx context.Context, ref object.Ref, tenant string) (head, error) {
	return a.readHead(ctx, archive.HeadName(ref, tenant), ref)
}

func (a Archives) readHead(ctx context.Context, name string, owner object.Ref) (head, error) {
	h := head{secret: a.secret(name)}
	found, err := a.read(ctx, h.secret, owner)
	if found {
		h.Entry = archive.Decode(h.secret)
	}
	return h, err
}

func (a Archives) secret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: name}}
}

// read fills a Secret of an object's archive or backup, and reports whether it exists.
func (a Archives) read(ctx context.Context, secret *corev1.Secret, owner object.Ref) (bool, error) {
	found, err := a.Client.Get(ctx, SecretRef(secret), secret)
	if found {
		err = checkOwner(secret, owner)
	}
	return err == nil && found, err
}

func checkOwner(secret *corev1.Secret, owner object.Ref) error {
	if object.OwnerOf(secret) == owner.ID() {
		return nil
	}
	return step.Permanent("Conflict", "%s exists and is not ours: delete it and run `pawl replay %s`",
		SecretRef(secret), owner.Arguments())
}

// SecretRef names a Secret.
func SecretRef(secret metav1.Object) object.Ref {
	return object.Ref{Kind: "Secret", Namespace: secret.GetNamespace(), Name: secret.GetName()}
}

func (c *Client) deleteSecret(ctx context.Context, secret *corev1.Secret) error {
	return c.DeleteObject(ctx, SecretRef(secret), secret)
}
