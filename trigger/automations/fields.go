package automations

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/trigger"
)

const (
	knownDigests   = 100_000
	digestsLastFor = 24 * time.Hour
	// readingTime is how long one reconciliation reads objects. The next goes on with the rest.
	readingTime = time.Second
)

// digestKey finds the digest of some fields in one version of an object, so that each version is read once.
type digestKey struct {
	ref                              object.Ref
	version, fields, resourceVersion string
	// templates is the version of the templates that went into the digest.
	templates string
}

// watchFields makes a run depend on each object of which its steps have read or applied fields.
func (e *extension) watchFields(ctx context.Context, r *trigger.Request, run *v1alpha1.AutomationRun) error {
	all, err := e.watchedBy(ctx, run)
	for _, watched := range all {
		switch ref := object.WatchedRef(watched); {
		case watched.KubeConfig != "":
			watchRemote(r, watched)
			continue
		case watched.Version == "": // The trigger follows these itself, but knows only those of the status.
			r.View.DependOn(ref)
			r.Inputs.Watched = append(r.Inputs.Watched, watched)
			continue
		case watched.Name == "":
			r.View.DependOnList(ref.Kind, ref.Namespace)
		default:
			r.View.DependOn(ref)
		}
		// driftOf meets the same error.
		_, _ = r.WatchMetadataIn(schema.ParseGroupKind(watched.Kind), watched.Namespace)
		templatesVersion(r.View, watched)
	}
	return err
}

// templatesVersion returns "" for an entry whose digest no template goes into.
func templatesVersion(view *kind.View, watched v1alpha1.WatchedObject) string {
	if watched.State != automations.StateInherits {
		return ""
	}
	var tenant string
	inheritor := object.Ref{Kind: schema.ParseGroupKind(watched.Kind).Kind, Name: watched.Name}
	if cluster := kind.Get[*v1alpha1.Cluster](view, inheritor); cluster != nil {
		tenant = cluster.Spec.TenantRef.Name
	}
	return templatesOf(view, tenant).Version()
}

// driftOf returns a need if fields that a step has read or applied are not as it saw them.
// Only the metadata of the object's kind is watched, and an object is read when its resource version has moved.
func (e *extension) driftOf(ctx context.Context, r *trigger.Request, w v1alpha1.WatchedObject) (trigger.Need, error) {
	if w.KubeConfig != "" {
		return remoteDriftOf(r, w), nil
	}
	ref := object.WatchedRef(w)
	informer, err := r.WatchMetadataIn(schema.ParseGroupKind(ref.Kind), ref.Namespace)
	if informer == nil && err == nil && w.Digest != "" {
		return trigger.Need{Reason: "the kind " + ref.Kind + " is no longer served", Cause: ref.Kind}, nil
	}
	if informer == nil || !informer.HasSynced() {
		return trigger.Need{}, nil // The run is reconciled again once the cache is full, and has its timers until then.
	}
	if w.Name == "" {
		return e.listDriftOf(ctx, informer, w)
	}
	key := digestKey{ref: ref, version: w.Version, fields: w.Fields}
	if cached := informer.Find(ref); cached != nil {
		key.resourceVersion, key.templates = cached.GetResourceVersion(), templatesVersion(r.View, w)
		if known, _ := e.digests.Get(key); known == w.Digest {
			return trigger.Need{}, nil
		}
	} else if w.Digest == "" {
		return trigger.Need{}, nil
	}

	objects := e.Informers.Dynamic.Resource(informer.Resource.GroupResource().WithVersion(w.Version))
	live, err := objects.Namespace(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return trigger.Need{}, err
	}
	var digest string
	n := trigger.Need{Reason: ref.String() + " was deleted", Damage: trigger.Damage{Object: ref, Deleted: true}}
	if err == nil {
		digest, n.Reason = e.digestOf(live, w), ref.String()+" was created or changed"
		n.Damage = trigger.Damage{Object: ref, Wanted: w.Digest, Writer: object.OtherWriter(live)}
	}
	if digest == w.Digest {
		return trigger.Need{}, nil
	}
	isKept := w.State == automations.StateKept
	n.Cause, n.Drift, n.Input = ref.ID()+w.Digest+digest, isKept, !isKept
	return n, nil
}

// digestOf returns the digest that a run would now note.
func (e *extension) digestOf(live *unstructured.Unstructured, w v1alpha1.WatchedObject) string {
	key := digestKey{object.WatchedRef(w), w.Version, w.Fields, live.GetResourceVersion(), ""}
	digest := automations.DigestOf(live, w.Fields)
	if w.State == automations.StateInherits {
		templates := templatesOf(e.View(), object.TenantOf(live))
		digest, key.templates = templates.Digest(live, w.Fields), templates.Version()
	}
	e.digests.Add(key, digest, digestsLastFor)
	return digest
}
