package secrets

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const copyPrefix = "pawl-secrets."

// copyData is the content of the Kubernetes Secret that holds a copy of all of an object's generated values.
type copyData map[string][]byte

// copyKey hashes the path, which may hold slashes and be longer than a key of a Secret.
// The hash covers the folder, so that an object of the same name in another Tenant gets none of the values.
func (k Keeper) copyKey(path, key string) string { return text.Hash(k.Folder+"/"+path) + "." + key }

func (k Keeper) copyRef() object.Ref {
	name := copyPrefix + strings.ReplaceAll(k.Step.Target.ID(), "/", ".")
	return object.Ref{Kind: "Secret", Namespace: k.Settings.SystemNamespace, Name: k.partOf(name)}
}

func (k Keeper) copySecret(data copyData) *corev1.Secret {
	ref := k.copyRef()
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}, Data: data}
}

func (k Keeper) owned() kube.Owned { return kube.Owned{Client: k.Kube, Step: k.Step} }

// HasCopy reports whether there is a copy of generated values. It is written before the record lists any secret.
func (k Keeper) HasCopy(ctx context.Context) (bool, error) {
	var live corev1.Secret
	found, err := k.Kube.Get(ctx, k.copyRef(), &live)
	return found && object.OwnerOf(&live) == k.Step.Target.ID(), err
}

// editCopy stores what edit makes of the copy. After a conflicting write, edit is called again with the new values.
// With isFirst, a create takes the place of the first read: the API server refuses it if there is a copy after all.
func (k Keeper) editCopy(ctx context.Context, isFirst bool, edit func(copyData)) (total step.Result, err error) {
	err = kube.RetryRaces(func() (err error) {
		live, data := k.copySecret(nil), copyData{}
		var watched []v1alpha1.WatchedObject
		if !isFirst {
			if watched, err = k.owned().Get(ctx, live); err != nil {
				return err
			}
		}
		isFirst = false
		maps.Copy(data, live.Data)
		if watched == nil {
			live, watched = nil, []v1alpha1.WatchedObject{object.Missing(k.copyRef())}
		}
		total = step.Result{Watched: watched}
		edit(data)
		if len(data) == 0 {
			return nil
		}
		written, err := k.owned().ReplaceSecret(ctx, live, k.copySecret(data))
		total.Add(written)
		return err
	})
	return total, err
}

// DropCopy deletes the copy of the generated values, and leaves Vault as it is.
func (k Keeper) DropCopy(ctx context.Context) error {
	_, err := k.owned().Remove(ctx, k.copySecret(nil))
	return err
}

// holdIfRewound keeps the copy from following a Vault that went backwards, as after a restore from a snapshot.
// The copy may then be the last place with the newer values.
func (k Keeper) holdIfRewound(ctx context.Context, e *entry, copied copyData) (step.Result, error) {
	differing := slices.DeleteFunc(slices.Clone(e.claim.Generated), func(key string) bool {
		inVault := e.inVault(key)
		inCopy := string(copied[k.copyKey(e.Path, key)])
		return inVault == "" || inCopy == "" || inVault == inCopy || slices.Contains(e.taken, key)
	})
	if !e.rewound || len(differing) == 0 {
		return step.Result{}, nil
	}
	target := k.Step.Target
	owner, err := k.Kube.GetObject(ctx, target.Ref)
	if err != nil {
		return step.Result{}, err
	}
	if owner == nil {
		return step.Result{}, step.Superseded()
	}
	secret := k.folder().Describe(e.Path)
	id := text.Hash(secret, e.claim.Seen.CreatedAt, e.found.WrittenAt())
	return step.Hold(owner, target.Ref, "VaultWentBack", id,
		"%s has lost version %d, as after a restore from a snapshot, and holds another value than the copy in %s. "+
			"Both are kept. To put the copy's value back, run `vault kv patch -mount=%s -remove-data=%s %s` and "+
			"`pawl replay %s`. Going ahead takes Vault's value instead, and overwrites the copy",
		secret, e.claim.Seen.Number, k.copyRef(), k.Settings.VaultMount, strings.Join(differing, " -remove-data="),
		path.Join(k.Folder, e.Path), target.Arguments())
}
