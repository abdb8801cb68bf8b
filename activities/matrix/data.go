package matrix

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/bridge"
	"pawl.dev/pawl/internal/matrix/postgres"
	"pawl.dev/pawl/internal/matrix/synapse"
	"pawl.dev/pawl/internal/matrix/workload"
)

// Data is the keys, the volume claim and the database of a Synapse or bridge. Deleting a namespace deletes all that
// is in it at once, so a finalizer keeps them until their owner's teardown has run.
type Data struct {
	owned  kube.Owned
	record kube.Record
	owner  v1alpha1.Object
	names  workload.Names

	protected bool
	// stateless is set for a kind whose keys are only tokens.
	stateless, hasVolume bool
	databases            []postgres.Operator
}

// DataOf returns the data of the record's object, or nil if its kind has none.
func DataOf(r kube.Record, owner v1alpha1.Object, protectByDefault bool) *Data {
	cause, _ := object.Protection(owner, protectByDefault)
	d := &Data{owned: kube.Owned{Client: r.Client, Step: r.Step}, record: r, owner: owner, protected: cause != ""}
	switch owner := owner.(type) {
	case *v1alpha1.Synapse:
		d.names, d.hasVolume, d.databases = synapse.Names(r.Step.Target.Ref), true, postgres.Operators
	case v1alpha1.Appservice:
		b := bridge.Of(owner)
		d.names, d.hasVolume, d.stateless = b.Names, b.HasVolume, b.Data == nil
	default:
		return nil
	}
	return d
}

// Namespace returns the owner's namespace. In a plan that may not exist yet, and is then empty.
func (d *Data) Namespace(ctx context.Context) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	_, err := d.owned.Client.Get(ctx, object.Ref{Kind: "Namespace", Name: d.names.Namespace}, namespace)
	return namespace, err
}

// Guard puts the finalizer on the data. It releases what a person has deleted, unless the owner is protected.
func (d *Data) Guard(ctx context.Context) (step.Result, error) {
	namespace, err := d.Namespace(ctx)
	if err != nil {
		return step.Result{}, err
	}
	terminating := object.Deleting(namespace)
	guardsKeysAndVolume := func(deleted bool) bool { return !deleted || terminating || d.protected }
	// The database's operator deletes a claim to replace an instance. A finalizer would delay that by a pass.
	guardsDatabase := func(deleted bool) bool { return d.protected && (!deleted || terminating) }
	return step.Sequence(
		func() (step.Result, error) { return d.checkLoss(ctx) },
		func() (step.Result, error) { return d.setFinalizers(ctx, d.keysAndVolume, guardsKeysAndVolume) },
		func() (step.Result, error) { return d.setFinalizers(ctx, d.database, guardsDatabase) },
	)
}

// Release takes the finalizer off the data. If the namespace is being deleted, the keys are archived first.
func (d *Data) Release(ctx context.Context) (result step.Result, _ error) {
	namespace, err := d.Namespace(ctx)
	if err != nil {
		return result, err
	}
	if d.owned.Step.Target.Vanished && d.protected && object.Deleting(namespace) {
		result.Warn("DataKept", "It was protected, so its data holds up the deletion of the namespace %s. "+
			"To let the data go, remove the finalizer %s from it", namespace.Name, v1alpha1.FinalizerData)
		return result, nil
	}
	never := func(bool) bool { return false }
	result, err = step.Sequence(
		func() (step.Result, error) { return d.archiveKeys(ctx, namespace) },
		func() (step.Result, error) { return d.setFinalizers(ctx, d.keysAndVolume, never) },
		func() (step.Result, error) { return d.setFinalizers(ctx, d.database, never) },
	)
	result.Watched = nil
	return result, err
}

type finder func(context.Context) ([]*unstructured.Unstructured, error)

// setFinalizers returns what to watch. It returns no change, as neither a status nor a plan mentions finalizers.
func (d *Data) setFinalizers(ctx context.Context, find finder, wanted func(deleted bool) bool) (step.Result, error) {
	var result step.Result
	err := kube.RetryRaces(func() error {
		objects, err := find(ctx)
		if err != nil {
			return err
		}
		for _, live := range objects {
			guarded := wanted(object.Deleting(live))
			if err := d.setFinalizer(ctx, live, guarded); err != nil {
				return err
			}
			if guarded && d.owned.Owns(live) {
				result.Add(step.Result{Watched: []v1alpha1.WatchedObject{object.Watch(live)}})
			}
		}
		return nil
	})
	return result, err
}

func (d *Data) setFinalizer(ctx context.Context, live *unstructured.Unstructured, wanted bool) (err error) {
	var changed bool
	if !wanted {
		changed = controllerutil.RemoveFinalizer(live, v1alpha1.FinalizerData)
	} else if !object.Deleting(live) { // Kubernetes takes no new finalizer then.
		changed = controllerutil.AddFinalizer(live, v1alpha1.FinalizerData)
	}
	if changed {
		_, err = d.owned.Rewrite(ctx, live, "")
	}
	return err
}

func (d *Data) keysAndVolume(ctx context.Context) ([]*unstructured.Unstructured, error) {
	return d.existing(ctx, d.names.KeysSecret(), d.names.Volume(nil))
}

// database returns the PostgreSQL cluster that Pawl has created, and the claims that its operator has made for it.
func (d *Data) database(ctx context.Context) (found []*unstructured.Unstructured, _ error) {
	for _, operator := range d.databases {
		served, err := d.owned.Client.Serves(operator.Kind)
		if err != nil {
			return nil, err
		}
		var clusters []*unstructured.Unstructured
		if served {
			if clusters, err = d.existing(ctx, operator.Cluster(d.names, nil)); err != nil {
				return nil, err
			}
		}
		claimKind := corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")
		claims, err := d.owned.Client.List(ctx, claimKind, d.names.Namespace, operator.ClaimLabels(d.names))
		if err != nil {
			return nil, err
		}
		for _, claim := range claims {
			// A claim with the finalizer has to be found even if its cluster has gone.
			if len(clusters) > 0 || slices.Contains(claim.GetFinalizers(), v1alpha1.FinalizerData) {
				found = append(found, &claim)
			}
		}
		found = append(found, clusters...)
	}
	return found, nil
}

// existing returns the objects that exist and are the owner's.
func (d *Data) existing(ctx context.Context, objects ...client.Object) (found []*unstructured.Unstructured, _ error) {
	for _, obj := range objects {
		live, err := d.owned.Live(ctx, obj)
		if err != nil {
			return nil, err
		}
		if live != nil && d.owned.Owns(live) {
			found = append(found, live)
		}
	}
	return found, nil
}
