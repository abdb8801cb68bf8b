package automations

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/trigger"
)

// watchRemote follows an entry of status.watched in a workload cluster. A sighting is the digest that a run would note.
func watchRemote(r *trigger.Request, w v1alpha1.WatchedObject) *trigger.Sighting {
	kind := schema.ParseGroupKind(w.Kind).WithVersion(w.Version)
	observe := func(ctx context.Context, cluster *kube.Remote) (string, error) {
		digest, err := remoteDigestOf(ctx, cluster, kind, w)
		if step.HasReason(err, step.ReasonNotServed) {
			return "", nil
		}
		return digest, err
	}
	var lastRun string
	if last := r.Object.GetRunStatus().LastRun; last != nil && w.State == automations.StateKept {
		lastRun = last.RunID // A repair leaves the digest as it was.
	}
	return r.WatchRemote(trigger.RemoteWatch{
		KubeConfig: kubeconfig.Ref(w.KubeConfig), Kind: kind, Namespace: w.Namespace, Name: w.Name,
		Selector: w.Selector, After: fmt.Sprintln(w.Fields, w.Digest, lastRun), Observe: observe,
	})
}

func remoteDigestOf(
	ctx context.Context, cluster *kube.Remote, kind schema.GroupVersionKind, w v1alpha1.WatchedObject,
) (string, error) {
	resource, err := cluster.Resolve(ctx, kind)
	if err != nil {
		return "", err
	}
	if w.Name != "" {
		live, err := cluster.ReadStrictly(ctx, resource, w.Namespace, w.Name)
		return automations.DigestOf(live, w.Fields), err
	}
	var digests []string
	query := kube.Query{Resource: resource, Namespace: w.Namespace, Selector: w.Selector, Whole: true}
	_, err = cluster.Visit(ctx, query, func(live metav1.Object) {
		digests = append(digests, automations.DigestOf(live.(*unstructured.Unstructured), w.Fields))
	})
	return automations.DigestOfList(digests), err
}

// remoteDriftOf is driftOf in a workload cluster.
func remoteDriftOf(r *trigger.Request, w v1alpha1.WatchedObject) trigger.Need {
	seen := watchRemote(r, w)
	// Each step there notes kube-system. What a run has seen in a cluster cannot be vouched for once that is cut off.
	isIdentity := w.Kind == kube.Namespaces.Kind.Kind && w.Name == metav1.NamespaceSystem
	if seen != nil && seen.Failed && isIdentity && w.Digest != "" {
		reason := kubeconfig.Ref(w.KubeConfig).Cluster() + " does not answer"
		return trigger.Need{Reason: reason, Cause: reason + w.Digest, Input: true}
	}
	if seen == nil || seen.Failed || seen.Value == w.Digest {
		return trigger.Need{}
	}
	ref := object.WatchedRef(w)
	ref.Name += " in " + kubeconfig.Ref(w.KubeConfig).Cluster()
	n := trigger.Need{Reason: ref.String() + " was deleted", Damage: trigger.Damage{Object: ref, Deleted: true}}
	if seen.Value != "" {
		n.Reason, n.Damage = ref.String()+" was created or changed", trigger.Damage{Object: ref, Wanted: w.Digest}
	}
	if w.Name == "" {
		n = trigger.Need{Reason: listChanged(w) + ref.Name}
	}
	isKept := w.State == automations.StateKept
	n.Cause, n.Drift, n.Input = ref.ID()+w.Digest+seen.Value, isKept, !isKept
	return n
}
