package secrets

import (
	"context"
	"maps"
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
// With the folder in it, a namesake in another Tenant gets none of the values.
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

// editCopy stores what edit makes of the copy. If another attempt gets in between, edit is called again with its values.
func (k Keeper) editCopy(ctx context.Context, edit func(copyData)) (total step.Result, err error) {
	err = kube.RetryRaces(func() error {
		live, data := k.copySecret(nil), copyData{}
		watched, err := k.owned().Get(ctx, live)
		if err != nil {
			return err
		}
		maps.Copy(data, live.Data)
		if watched == nil {
			live, watched = nil, []v1alpha1.WatchedObject{object.Missing(k.copyRef())}
		}
		total = step.Result{Watched: watched}
		if edit(data); len(data) == 0 {
			return nil
		}
		written, err := k.owned().ReplaceSecret(ctx, live, k.copySecret(data))
		total.Add(written)
		return err
	})
	return total, err
}
