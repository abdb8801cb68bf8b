package automations

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc64"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/trigger"
)

// watchLists holds a run's unpacked lists, by their digests.
type watchLists map[string][]v1alpha1.WatchedObject

// watchedBy returns a run's status.watched, with the entries of each automations.WatchList in its place.
func (e *extension) watchedBy(
	ctx context.Context, run *v1alpha1.AutomationRun,
) (all []v1alpha1.WatchedObject, err error) {
	stored, _ := e.watchLists.Load(run.Name)
	known, _ := stored.(watchLists)
	current := watchLists{}
	for _, w := range run.Status.Watched {
		if w.State != automations.StateWatchList {
			all = append(all, w)
			continue
		}
		current[w.Digest] = known[w.Digest]
		if current[w.Digest] == nil {
			if current[w.Digest], err = e.readWatchList(ctx, w); err != nil {
				return nil, err
			}
		}
		all = append(all, current[w.Digest]...)
	}
	if len(current)+len(known) > 0 {
		e.watchLists.Store(run.Name, current)
	}
	return all, nil
}

// readWatchList returns nil if a pass has replaced the list. That pass then reports the new one.
func (e *extension) readWatchList(ctx context.Context, w v1alpha1.WatchedObject) ([]v1alpha1.WatchedObject, error) {
	secrets := e.Informers.Dynamic.Resource(kind.Secrets.GroupVersionResource).Namespace(w.Namespace)
	state, err := secrets.Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	var list automations.WatchList
	if json.Unmarshal(automations.SecretsOf(state)[w.Fields], &list) != nil || list.Digest != w.Digest {
		return nil, nil //nolint:nilerr // A pass reports a damaged state.
	}
	return list.Unpack()
}

// listDriftOf is driftOf for the list of a lookup. The list is read when the versions of its members have moved.
func (e *extension) listDriftOf(
	ctx context.Context, informer *trigger.Informer, w v1alpha1.WatchedObject,
) (trigger.Need, error) {
	selector, err := labels.Parse(w.Selector)
	if err != nil {
		return trigger.Need{}, err
	}
	cached := informer.ByIndex(cache.NamespaceIndex, w.Namespace)
	if w.Namespace == "" {
		cached = informer.All()
	}
	var versions uint64
	for _, obj := range cached {
		if selector.Matches(labels.Set(obj.GetLabels())) {
			versions += crc64.Checksum([]byte(obj.GetResourceVersion()), checksums)
		}
	}
	ref := object.WatchedRef(w)
	key := digestKey{ref: ref, version: w.Version, fields: w.Fields + w.Selector, resourceVersion: fmt.Sprint(versions)}
	digest, isKnown := e.digests.Get(key)
	if !isKnown {
		if digest, err = e.readList(ctx, informer, w, key); err != nil {
			return trigger.Need{}, err
		}
	}
	if digest == w.Digest {
		return trigger.Need{}, nil
	}
	return trigger.Need{Reason: listChanged(w), Cause: fmt.Sprint(ref.ID(), w.Digest, digest), Input: true}, nil
}

func listChanged(w v1alpha1.WatchedObject) string {
	return "the list of " + w.Kind + " objects changed"
}

// readList returns the digest that a run would now note, and keeps it for the runs that read the same list.
func (e *extension) readList(
	ctx context.Context, informer *trigger.Informer, w v1alpha1.WatchedObject, key digestKey,
) (string, error) {
	objects := e.Informers.Dynamic.Resource(informer.Resource.GroupResource().WithVersion(w.Version))
	options := metav1.ListOptions{LabelSelector: w.Selector, Limit: automations.MaxItems + 1}
	listed, err := objects.Namespace(w.Namespace).List(ctx, options)
	if err != nil {
		return "", err
	}
	var digests []string
	var versions uint64
	for _, live := range listed.Items {
		digests = append(digests, automations.DigestOf(&live, w.Fields))
		versions += crc64.Checksum([]byte(live.GetResourceVersion()), checksums)
	}
	digest := automations.DigestOfList(digests)
	key.resourceVersion = fmt.Sprint(versions)
	e.digests.Add(key, digest, digestsLastFor)
	return digest, nil
}
