package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Keep is Apply for an object that holds data. It creates the object at most once, leaves its content alone after
// that, and fills obj with what is there. With mustExist a missing object is reported: a new one would hide the loss.
func (o Owned) Keep(ctx context.Context, obj client.Object, mustExist bool) (result step.Result, _ error) {
	desired, err := o.marked(obj)
	if err != nil {
		return result, err
	}
	live, err := o.Live(ctx, desired)
	switch ref := object.RefOf(desired); {
	case err != nil:
		return result, err
	case live == nil && mustExist:
		result.Watched = []v1alpha1.WatchedObject{object.Missing(ref)}
		return result, step.Permanent("DataLost",
			"%s is gone, and Pawl makes no new one in its place: restore it from a backup", ref)
	case live != nil && object.Deleting(live):
		err = step.Transient("StillDeleting", "%s is being deleted: if its data is needed, save that now", ref)
		if slices.Contains(live.GetFinalizers(), v1alpha1.FinalizerData) {
			err = step.WithWayOut(err, "It stays for as long as the "+o.Step.Target.Kind+" is protected")
		}
		return step.Result{Watched: watched(live)}, err
	case live != nil:
		marks := named(live.GroupVersionKind(), live.GetNamespace(), live.GetName())
		marks.SetLabels(desired.GetLabels())
		desired = marks
	}
	if live, result, err = o.Converge(ctx, Policy{}, desired, live); err != nil {
		return result, err
	}
	return result, fill(obj, live)
}

// Keys fills a Secret and returns its keys. They are empty if the Secret is missing, or is foreign and not adopted.
func (o Owned) Keys(ctx context.Context, secret *corev1.Secret) (keyring.Keys, error) {
	keys := keyring.Keys{}
	found, err := o.Client.Get(ctx, SecretRef(secret), secret)
	if found && (o.Adopt || o.Owns(secret)) {
		for name, value := range secret.Data {
			keys[name] = string(value)
		}
	}
	return keys, err
}

// KeepKeys is Keep for a Secret of keys, to which addKeys may add.
// Of two attempts at once, the second sees the keys of the first.
func (o Owned) KeepKeys(
	ctx context.Context, empty *corev1.Secret, mustExist bool, addKeys func(keyring.Keys) error,
) (step.Result, error) {
	return RetryStep(func() (step.Result, error) {
		read := empty.DeepCopy()
		stored, err := o.Keys(ctx, read)
		if err != nil {
			return step.Result{}, err
		}
		keys, secret := maps.Clone(stored), empty.DeepCopy()
		keysErr := addKeys(keys)
		if mustExist && len(stored) == 0 {
			keysErr = step.Permanent("DataLost", "%s is empty, and Pawl makes no new keys in place of the old: "+
				"restore it from a backup", SecretRef(secret))
		}
		if keysErr != nil && read.UID == "" && !mustExist {
			return step.Result{}, keysErr
		}
		secret.Data = bytesOf(keys)
		result, err := o.Keep(ctx, secret, mustExist)
		if err != nil || keysErr != nil || maps.EqualFunc(secret.Data, keys, sameText) {
			return result, cmp.Or(err, keysErr)
		}
		if !maps.EqualFunc(secret.Data, stored, sameText) {
			return result, step.Raced("someone else changed %s at the same time", SecretRef(secret))
		}
		secret.Data = bytesOf(keys)
		updated, err := o.Update(ctx, secret)
		result.Add(updated)
		return result, err
	})
}

func sameText(a []byte, b string) bool { return string(a) == b }

func bytesOf(keys map[string]string) map[string][]byte {
	data := map[string][]byte{}
	for name, value := range keys {
		data[name] = []byte(value)
	}
	return data
}
