package trigger

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/object"
)

const (
	knownDigests   = 100_000
	digestsLastFor = 24 * time.Hour
)

// digestKey finds the digest of some fields in one version of an object, so that each is read once.
type digestKey struct {
	ref                              object.Ref
	version, fields, resourceVersion string
	// templates is the version of those that went into the digest.
	templates string
}

// groupOf stands for the caches and CRDs of an API group, among an object's dependencies.
func groupOf(group string) object.Ref { return object.Ref{Kind: "API group", Name: group} }

// changeOfRead returns a need if fields that an Automation's step has read or applied are not as it saw them.
// Only the metadata of such kinds is watched, and an object is read when its version has moved.
func (t *Trigger) changeOfRead(ctx context.Context, watched v1alpha1.WatchedObject) (need, error) {
	ref := object.WatchedRef(watched)
	running, err := t.caches.kinds.ensureInAnyScope(schema.ParseGroupKind(ref.Kind))
	if running == nil && err == nil && watched.Digest != "" {
		return need{reason: "the kind " + ref.Kind + " is no longer served", cause: ref.Kind}, nil
	}
	if running == nil || !running.HasSynced() {
		return need{}, nil // The run is looked at again once the cache is full, and has its timers until then.
	}
	key := digestKey{ref: ref, version: watched.Version, fields: watched.Fields}
	if cached, exists := lookUp(running, ref).(*entry); exists {
		key.resourceVersion, key.templates = cached.ResourceVersion, t.caches.templatesVersion(watched)
		if known, _ := t.digests.Get(key); known == watched.Digest {
			return need{}, nil
		}
	} else if watched.Digest == "" {
		return need{}, nil
	}
	resource := running.resource.GroupResource().WithVersion(watched.Version)
	live, err := t.caches.dynamic.Resource(resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	change := need{reason: ref.String() + " was deleted", drift: watched.State == automation.StateKept}
	var digest string
	if err == nil {
		digest, key.templates = t.caches.digestOfRead(watched, live)
		key.resourceVersion = live.GetResourceVersion()
		t.digests.Add(key, digest, digestsLastFor)
		change.reason = ref.String() + " was created or changed"
	} else if !apierrors.IsNotFound(err) {
		return need{}, err
	}
	if digest == watched.Digest {
		return need{}, nil
	}
	change.cause = ref.ID() + watched.Digest + digest
	return change, nil
}

// ensureInAnyScope is ensure for a kind that need not be in namespaces.
func (k *kindCaches) ensureInAnyScope(kind schema.GroupKind) (*kindCache, error) {
	if running := k.get(kind); running != nil {
		return running, nil
	}
	mapping, err := k.mappingOf(kind)
	if mapping == nil {
		return nil, err
	}
	return k.start(kind, mapping.Resource)
}

// kindsRead adds those that the runs of Automations watch.
func (c *caches) kindsRead(kinds map[schema.GroupKind]bool) {
	for _, cached := range c.objects[object.AutomationRun.Name].GetStore().List() {
		if r, ok := cached.(*v1alpha1.AutomationRun); ok {
			for _, watched := range r.Status.Watched {
				kinds[schema.ParseGroupKind(watched.Kind)] = true
			}
		}
	}
}
