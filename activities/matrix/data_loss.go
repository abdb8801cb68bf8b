package matrix

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// entryLostNamespace holds the UID of a namespace that was deleted with the data in it.
const entryLostNamespace = "lostNamespace"

// spareKeys names the copy of the keys that returns from the archive to the system namespace. Only an administrator
// can hand it to a recreated object, because a later namespace of that name may be another team's.
func (d *Data) spareKeys() *corev1.Secret {
	name := "pawl-keys." + strings.ReplaceAll(d.owned.Step.Target.ID(), "/", ".")
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: d.record.Namespace, Name: name}}
}

// archiveKeys saves the keys if they go with their namespace, and records the loss of the other data.
func (d *Data) archiveKeys(ctx context.Context, namespace *corev1.Namespace) (step.Result, error) {
	if d.stateless {
		return step.Result{}, nil
	}
	archive, keys, spare := d.record.Archive(), d.names.KeysSecret(), d.spareKeys()
	found, err := d.owned.Client.Get(ctx, kube.SecretRef(keys), keys)
	if err != nil {
		return step.Result{}, err
	}
	if !found || !d.owned.Owns(keys) || !object.Deleting(namespace) {
		return archive.Stow(ctx, spare)
	}
	ledger := d.record.Entry(entryLostNamespace)
	if err := ledger.Load(ctx, new(types.UID)); err != nil {
		return step.Result{}, err
	}
	spare.Data = keys.Data
	return step.Sequence(
		func() (step.Result, error) { return step.Result{}, ledger.Save(ctx, namespace.UID) },
		func() (step.Result, error) { return d.owned.ApplyWith(ctx, kube.Policy{ExactData: true}, spare) },
		func() (step.Result, error) { return archive.Stow(ctx, spare) },
		func() (step.Result, error) { return archive.StowCredentials(ctx, keys) },
	)
}

// checkLoss keeps a recreated object from starting empty if its data went with a namespace, until a person agrees.
func (d *Data) checkLoss(ctx context.Context) (step.Result, error) {
	var lost types.UID
	ledger := d.record.Entry(entryLostNamespace)
	if err := ledger.Load(ctx, &lost); lost == "" || err != nil {
		return step.Result{}, err
	}
	advice, err := d.recoverySteps(ctx)
	if err != nil {
		return step.Result{}, err
	}
	var result step.Result
	if len(advice) == 0 {
		result, err = d.owned.Remove(ctx, d.spareKeys())
	} else {
		ref := d.owned.Step.Target.Ref
		result, err = step.Hold(d.owner, ref, "DataLost", text.Hash(entryLostNamespace, string(lost)),
			"an earlier %s was deleted together with its namespace. To go on with its data, %s, "+
				"and set spec.creationPolicy to Adopt. Otherwise this one starts without that data, and with "+
				"the earlier keys if Secret %s exists", ref, strings.Join(advice, ", "), d.names.KeysSecret().Name)
	}
	if err != nil {
		return result, err
	}
	return result, ledger.Save(ctx, types.UID(""))
}

// recoverySteps says how to bring back each part of the data that is still missing.
func (d *Data) recoverySteps(ctx context.Context) (advice []string, _ error) {
	keys, volume := d.names.KeysSecret(), d.names.Volume(nil)
	found, err := d.owned.Client.Get(ctx, kube.SecretRef(keys), keys)
	if err != nil {
		return nil, err
	}
	if !found {
		spare := kube.SecretRef(d.spareKeys())
		advice = append(advice, "have an administrator copy "+spare.String()+" to "+kube.SecretRef(keys).String())
	}
	claim := object.Ref{Kind: "PersistentVolumeClaim", Namespace: volume.Namespace, Name: volume.Name}
	found, err = d.owned.Client.Get(ctx, claim, volume)
	if !found && d.hasVolume {
		advice = append(advice, "create "+claim.String()+" on the old volume")
	}
	return advice, err
}

// AdviceOnHold returns what the status of a deleted object on hold adds if the namespace of its data is going too.
// It is the hook lifecycle.Activities.AdviceOnHold.
func AdviceOnHold(ctx context.Context, record kube.Record, obj v1alpha1.Object) (string, error) {
	d := DataOf(record, obj, false)
	if d == nil {
		return "", nil
	}
	namespace, err := d.Namespace(ctx)
	if !object.Deleting(namespace) {
		return "", err
	}
	return ". Its namespace is being deleted, so `pawl restore` works only once that has gone and you have " +
		"created it again. Until you go ahead, the finalizer " + v1alpha1.FinalizerData + " keeps its keys and " +
		"volume claims. Before you do, set persistentVolumeReclaimPolicy to Retain on their PersistentVolumes: " +
		"see \"A deleted namespace\" in docs/reference/synapse.md", nil
}
