package automations

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// workloadCluster is the cluster that a kubeconfig led to when an object was applied there.
type workloadCluster struct {
	KubeConfig kubeconfig.Ref `json:"kubeConfig"`
	// UID is that of its namespace kube-system.
	UID types.UID `json:"uid"`
}

// destination is the cluster in which an apply, a wait or a lookup acts, with the rights that the step has there.
type destination struct {
	actor *kube.Actor
	// account is set for Pawl's own cluster, and the rest for a workload cluster.
	account string
	remote  *kube.Remote
	cluster *workloadCluster
	file    []byte
}

func (j *job) ownCluster(account string) (destination, error) {
	actor, err := j.actor(account)
	return destination{actor: actor, account: account}, err
}

// destination connects to the step's cluster. After a failure, it can still describe an object there.
func (t *task) destination(ctx context.Context) (destination, error) {
	if t.step.KubeConfig == nil {
		return t.ownCluster(t.program.Definition.ServiceAccountName)
	}
	name, err := t.secretNamedBy(t.step, "kubeConfig.secretRef.name", t.variables)
	if err != nil {
		return destination{}, err
	}
	ref := kubeconfig.RefTo(name, t.step.KubeConfig.SecretRef.Key)
	if t.item != nil && t.item.destinations[ref].actor != nil {
		return t.item.destinations[ref], nil
	}
	d, err := t.connect(ctx, ref, nil)
	if t.item != nil {
		t.item.destinations[ref] = d
	}
	return d, err
}

// connect uses spare, if there is one, in place of a Secret that is gone.
func (j *job) connect(ctx context.Context, ref kubeconfig.Ref, spare []byte) (destination, error) {
	d := destination{cluster: &workloadCluster{KubeConfig: ref}, file: spare}
	secret := ref.Secret(j.Settings.SystemNamespace)
	live, err := j.read(ctx, "", secretResource, secret.Namespace, secret.Name, automations.Fields{{"data"}})
	switch {
	case err != nil:
		return d, err
	case live != nil:
		d.file = automations.SecretsOf(live)[ref.Key()]
	case spare == nil:
		return d, step.Permanent(kubeconfig.ReasonMissing, "%s does not exist", secret)
	}
	if d.remote, err = kube.OpenRemote(ref, d.file); err != nil {
		return d, err
	}
	if err := j.outages[ref]; err != nil {
		return d, err
	}
	system, err := d.remote.Identify(ctx)
	if j.outages == nil {
		j.outages = map[kubeconfig.Ref]error{}
	}
	j.outages[ref] = err
	// This starts a run when the cluster is replaced, and after a failure when it answers again.
	uid := automations.Fields{{"metadata", "uid"}}
	j.watched = append(j.watched, d.watch(kube.Namespaces, "", metav1.NamespaceSystem, uid, system))
	if err == nil {
		d.actor, d.cluster.UID = d.remote.Actor, system.GetUID()
	}
	return d, err
}

// awaitKubeConfig turns the error for a missing kubeconfig into a wait, which the Secret's creation ends.
func (t *task) awaitKubeConfig(result step.Result, err error) (step.Result, error) {
	if !step.HasReason(err, kubeconfig.ReasonMissing) {
		return result, err
	}
	const message = "%v: check the name, `pawl join` the cluster, or create the Secret with a kubeconfig"
	result.Waiting = waiting(kubeconfig.ReasonMissing, message, err).Waiting
	return t.within(result)
}

// entryKey goes by a cluster's UID, so that renaming its Secret deletes nothing, and a new cluster starts afresh.
func (d destination) entryKey(obj v1alpha1.MatchedObject) string {
	parts := []string{"object", obj.Group, obj.Kind, obj.Namespace, obj.Name}
	if d.cluster != nil {
		parts = append(parts, string(d.cluster.UID))
	}
	return text.Hash(parts...)
}

// describe names an object, as in "ConfigMap default/hello in cluster c-prod".
func (d destination) describe(ref object.Ref) string {
	if d.cluster == nil {
		return ref.String()
	}
	return ref.String() + " in " + d.cluster.KubeConfig.Cluster()
}

func (d destination) explain(err error) error {
	if d.remote == nil {
		return err
	}
	return d.remote.Explain(err)
}

func (d destination) watch(
	r kube.Resource, namespace, name string, fields automations.Fields, obj *unstructured.Unstructured,
) v1alpha1.WatchedObject {
	watched := automations.Watch(r.Kind, namespace, name, fields, obj)
	if d.cluster != nil {
		watched.KubeConfig = string(d.cluster.KubeConfig)
	}
	return watched
}

func (j *job) resolveIn(ctx context.Context, d destination, kind schema.GroupVersionKind) (kube.Resource, error) {
	if d.remote == nil {
		return j.resolve(kind)
	}
	resource, err := d.remote.Resolve(ctx, kind)
	return resource, d.explain(err)
}

// readIn returns nil for an object that does not exist.
func (j *job) readIn(
	ctx context.Context, d destination, r kube.Resource, namespace, name string,
) (*unstructured.Unstructured, error) {
	if d.remote == nil {
		return j.read(ctx, d.account, r, namespace, name, nil)
	}
	live, err := d.actor.ReadStrictly(ctx, r, namespace, name)
	if step.HasReason(err, step.ReasonNotServed) {
		d.remote.ForgetKinds()
	}
	return live, d.explain(err)
}

// destinationOf connects to the cluster in which an entry was applied. It returns errStays if the entry has to be left
// there, because the cluster was replaced or a person has given up on it.
func (j *job) destinationOf(ctx context.Context, made entry) (d destination, result step.Result, err error) {
	cluster := made.cluster()
	if cluster == nil {
		account := made.Object.Account
		if j.program != nil && j.program.Definition.ServiceAccountName != "" {
			account = j.program.Definition.ServiceAccountName
		}
		d, err = j.ownCluster(account)
		return d, result, err
	}
	id := text.Hash("unreachable", string(j.run.UID), j.run.Spec.Revision, string(cluster.UID))
	if !j.outlivedCluster(made) {
		made.KubeConfig = nil
	}
	d, err = j.connect(ctx, cluster.KubeConfig, made.KubeConfig)
	cannotReach := []string{
		kubeconfig.ReasonMissing, kubeconfig.ReasonInvalid, kubeconfig.ReasonUnreachable, kubeconfig.ReasonDenied,
	}
	switch failure, _ := errors.AsType[*step.Failure](err); {
	case err == nil && d.cluster.UID != cluster.UID:
		result.Warn(
			"ClusterReplaced",
			"%s was not undone, because the kubeconfig now leads to another cluster",
			made.What,
		)
		return d, result, errStays
	case failure == nil || !slices.Contains(cannotReach, failure.Reason):
		return d, result, err
	case object.IsConfirmed(j.run, id):
		result.Warn("LeftBehind", "%s was not undone, because %s", made.What, failure.Message)
		return d, result, errStays
	default:
		result, err = j.holdForCluster(cluster.UID, id, failure)
		return d, result, err
	}
}

// holdForCluster goes on retrying, and offers to leave all that the run has in a cluster.
func (j *job) holdForCluster(uid types.UID, id string, cause *step.Failure) (step.Result, error) {
	var left []string
	for _, made := range j.state.inventory() {
		if j.needsCluster(made) && made.cluster().UID == uid {
			left = append(left, made.What)
		}
	}
	result, err := step.Hold(
		j.run,
		j.in.Target.Ref,
		cause.Reason,
		id,
		"the undo cannot reach its cluster, because %s. "+
			"Still there: %s. Pawl keeps trying, and can go ahead without that cluster",
		cause.Message,
		text.Some(left, 8),
	)
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		failure.Class, failure.RetryAfter = cause.Class, cause.RetryAfter
	}
	return result, err
}
