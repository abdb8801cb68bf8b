package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Keep is Apply for an object that holds data. It creates the object at most once, leaves its content alone after
// that, and fills obj with what is there. If mustExist is set, a missing object is reported: an empty one would hide the loss.
func (o Owned) Keep(ctx context.Context, obj client.Object, mustExist bool) (result step.Result, err error) {
	desired, live, err := o.look(ctx, obj)
	if err != nil {
		return result, err
	}
	ref := object.RefOf(desired)
	marks := &unstructured.Unstructured{}
	marks.SetLabels(desired.GetLabels())
	object.Mark(marks, o.Step.Target.Ref, object.ManagedAsObject)
	switch {
	case live == nil && mustExist:
		result.Watched = []v1alpha1.WatchedObject{object.Missing(ref)}
		return result, step.Permanent("DataLost", "%s is gone, and Pawl makes no new one in its place: restore it from a backup", ref)
	case live == nil:
		live = desired
		result, err = o.write(ctx, step.Create, live, "")
	case object.Deleting(live):
		result.Watched = []v1alpha1.WatchedObject{object.Watch(live)}
		err = step.Transient("StillDeleting", "%s is being deleted: if its data is needed, save that now", ref)
		if slices.Contains(live.GetFinalizers(), v1alpha1.FinalizerData) {
			err = step.WithWayOut(err, "It stays for as long as the "+o.Step.Target.Kind+" is protected")
		}
	default:
		result, err = o.apply(ctx, marks, live)
	}
	if err != nil {
		return result, err
	}
	return result, runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, obj)
}

// Keys returns the keys in a Secret. They are empty if there is none, or it is not the owner's and may not be adopted.
func (o Owned) Keys(ctx context.Context, secret *corev1.Secret) (keyring.Keys, error) {
	keys := keyring.Keys{}
	found, err := o.Client.Get(ctx, object.Ref{Kind: "Secret", Namespace: secret.Namespace, Name: secret.Name}, secret)
	if found && (o.Adopt || object.OwnerOf(secret) == o.Step.Target.ID()) {
		for name, value := range secret.Data {
			keys[name] = string(value)
		}
	}
	return keys, err
}

// KeepKeys is Keep for a Secret of keys, to which fill may add. Of two attempts at once, the second sees the keys of the first.
func (o Owned) KeepKeys(ctx context.Context, empty *corev1.Secret, mustExist bool, fill func(keyring.Keys) error) (step.Result, error) {
	return RetryStep(func() (step.Result, error) {
		read := empty.DeepCopy()
		stored, err := o.Keys(ctx, read)
		if err != nil {
			return step.Result{}, err
		}
		keys, secret := maps.Clone(stored), empty.DeepCopy()
		fillErr := fill(keys)
		if mustExist && len(stored) == 0 {
			fillErr = step.Permanent("DataLost", "Secret %s/%s is empty, and Pawl makes no new keys in place of the old: restore it from a backup", secret.Namespace, secret.Name)
		}
		if fillErr != nil && read.UID == "" && !mustExist {
			return step.Result{}, fillErr
		}
		secret.Data = bytesOf(keys)
		result, err := o.Keep(ctx, secret, mustExist)
		if err != nil || fillErr != nil || maps.EqualFunc(secret.Data, keys, sameText) {
			return result, cmp.Or(err, fillErr)
		}
		if !maps.EqualFunc(secret.Data, stored, sameText) {
			return result, step.Raced("someone else changed Secret %s/%s at the same time", secret.Namespace, secret.Name)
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
