package automations

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
)

// digestKey finds the digest of some fields in one version of an object, so that each version is read once.
type digestKey struct {
	ref                              object.Ref
	version, fields, resourceVersion string
	// templates is the version of the templates that went into the digest.
	templates string
}

// watchFields makes a run depend on each object of which its steps have read or applied fields.
func watchFields(r *trigger.Request, run *v1alpha1.AutomationRun) {
	for _, watched := range run.Status.Watched {
		if watched.Version != "" {
			r.View.DependOn(object.WatchedRef(watched))
			_, _ = r.WatchMetadata(schema.ParseGroupKind(watched.Kind), "") // fieldDrift meets the same error.
			templatesVersion(r.View, watched)
		}
	}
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

// fieldDrift returns a need if fields that a step has read or applied are not as it saw them.
// Only the metadata of the object's kind is watched, and an object is read when its resource version has moved.
func (e *extension) fieldDrift(
	ctx context.Context, r *trigger.Request, watched v1alpha1.WatchedObject,
) (trigger.Need, error) {
	ref := object.WatchedRef(watched)
	informer, err := r.WatchMetadata(schema.ParseGroupKind(ref.Kind), "")
	if informer == nil && err == nil && watched.Digest != "" {
		return trigger.Need{Reason: "the kind " + ref.Kind + " is no longer served", Cause: ref.Kind}, nil
	}
	if informer == nil || !informer.HasSynced() {
		return trigger.Need{}, nil // The run is reconciled again once the cache is full, and has its timers until then.
	}
	key := digestKey{ref: ref, version: watched.Version, fields: watched.Fields}
	if cached := informer.Find(ref); cached != nil {
		key.resourceVersion, key.templates = cached.GetResourceVersion(), templatesVersion(r.View, watched)
		if known, _ := e.digests.Get(key); known == watched.Digest {
			return trigger.Need{}, nil
		}
	} else if watched.Digest == "" {
		return trigger.Need{}, nil
	}

	digest, err := e.readDigest(ctx, informer.Resource.GroupResource(), watched)
	if err != nil || digest == watched.Digest {
		return trigger.Need{}, err
	}
	reason := ref.String() + " was created or changed"
	if digest == "" {
		reason = ref.String() + " was deleted"
	}
	isDrift := watched.State == automations.StateKept
	return trigger.Need{Reason: reason, Cause: ref.ID() + watched.Digest + digest, Drift: isDrift}, nil
}

// readDigest returns the digest that a run would now note, or "" if the object is gone.
func (e *extension) readDigest(
	ctx context.Context, resource schema.GroupResource, watched v1alpha1.WatchedObject,
) (string, error) {
	objects := e.Informers.Dynamic.Resource(resource.WithVersion(watched.Version)).Namespace(watched.Namespace)
	live, err := objects.Get(ctx, watched.Name, metav1.GetOptions{})
	if err != nil {
		return "", client.IgnoreNotFound(err)
	}
	key := digestKey{object.WatchedRef(watched), watched.Version, watched.Fields, live.GetResourceVersion(), ""}
	digest := automations.DigestOf(live, watched.Fields)
	if watched.State == automations.StateInherits {
		templates := templatesOf(e.View(), object.TenantOf(live))
		digest, key.templates = templates.Digest(live, watched.Fields), templates.Version()
	}
	e.digests.Add(key, digest, digestsLastFor)
	return digest, nil
}
