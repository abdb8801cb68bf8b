package trigger

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc64"
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/text"
)

const (
	// reasonRuns is batched, as a rollout changes them all the time.
	reasonRuns = "its runs or their objects changed"
	// Each write brings the Automation back for another look, so one look need not do them all.
	writesPerLook = 25
)

var checksums = crc64.MakeTable(crc64.ISO)

// dispatch creates the runs that an Automation lacks, and gives its revision to those whose turn it is. That is all that the
// trigger writes: a run reads its object afresh, and only a run ends itself. It returns its parts of the fingerprint.
func (t *Trigger) dispatch(ctx context.Context, a *v1alpha1.Automation, held bool) ([]part, error) {
	cached, _ := t.caches.objects[object.AutomationRun.Name].GetIndexer().ByIndex(byAutomation, a.Name) // The index exists.
	runs := make([]*v1alpha1.AutomationRun, len(cached))
	var sum uint64
	for i, r := range cached {
		runs[i] = r.(*v1alpha1.AutomationRun)
		sum += crc64.Checksum([]byte(runs[i].ResourceVersion), checksums)
	}
	if held || object.Deleting(a) || a.Status.Revision == "" {
		t.caches.subjects.stop(a.Name)
		return []part{t.caches.kindsOf(a), {text.Hash(fmt.Sprint(sum)), reasonRuns}}, nil
	}
	objects, err := t.subjectsOf(ctx, a)
	var unstarted []*subject
	var undecided int
	if objects != nil {
		unstarted, undecided = t.caches.unstarted(objects)
		sum += t.caches.handOvers(objects, runs)
		rollout := automation.RolloutOf(a.Status.Revision, a.Spec.Rollout, runs, objects.newcomers(a, unstarted))
		err = cmp.Or(t.advance(ctx, a, rollout.Next), t.startRuns(ctx, a, objects, unstarted, rollout))
	}
	return []part{t.caches.kindsOf(a), {text.Hash(fmt.Sprint(sum, len(unstarted), undecided)), reasonRuns}}, err
}

// handOvers counts the runs that the limit on teardowns holds although their object matches again.
// The Automation's own run reads the objects afresh, and lets those go.
func (c *caches) handOvers(objects *subjectCache, runs []*v1alpha1.AutomationRun) (count uint64) {
	for _, r := range runs {
		if !automation.AwaitsHandOver(r) {
			continue
		}
		s, exists := lookUp(objects, automation.RefOf(r.Spec.Object)).(*subject)
		namespace, _ := c.namespace(r.Spec.Object.Namespace)
		if exists && s.matches && objects.program.MatchesNamespace(namespace.Labels) {
			count++
		}
	}
	return count
}

// kindsOf returns the part of the fingerprint that ends the wait for a CRD.
func (c *caches) kindsOf(a *v1alpha1.Automation) part {
	kind := schema.FromAPIVersionAndKind(a.Spec.For.APIVersion, a.Spec.For.Kind)
	mapping, _ := c.kinds.mappingOf(kind.GroupKind(), kind.Version) // The run meets the same error, and reports it.
	return part{text.Hash("served", fmt.Sprint(mapping != nil)), "the kind that it is for was installed or removed"}
}

// subjectsOf returns the cache for the Automation's revision, or nil if its kind is not served or the revision is not stored.
func (t *Trigger) subjectsOf(ctx context.Context, a *v1alpha1.Automation) (*subjectCache, error) {
	if running := t.caches.subjects.get(a.Name); running != nil && running.program.Revision == a.Status.Revision {
		return running, nil
	}
	t.caches.subjects.stop(a.Name)
	raw, err := t.caches.dynamic.Resource(secrets).Namespace(t.settings.SystemNamespace).Get(ctx, automation.RevisionName(a.Name, a.Status.Revision), metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	var secret corev1.Secret
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &secret); err != nil {
		return nil, err
	}
	program, err := automation.FromRevision(&secret, a.Status.Revision)
	if err != nil {
		return nil, nil //nolint:nilerr // The Automation's own run stores it again, or says why not.
	}
	return t.caches.watchSubjects(a.Name, program, secret.CreationTimestamp)
}

// unstarted returns the objects that match and have no run.
func (c *caches) unstarted(objects *subjectCache) (unstarted []*subject, undecided int) {
	for _, cached := range objects.GetStore().List() {
		s := cached.(*subject)
		c.rematch(objects, s)
		namespace, live := c.namespace(s.Namespace)
		switch {
		case s.Namespace != "" && (!live || !objects.program.MatchesNamespace(namespace.Labels)):
		case s.undecided:
			undecided++
		case s.matches && lookUp(c.objects[object.AutomationRun.Name], object.Ref{Name: s.run}) == nil:
			unstarted = append(unstarted, s)
		}
	}
	// In a fixed order, a cache that lags behind the runs lets no more in than the rollout allows.
	slices.SortFunc(unstarted, func(a, b *subject) int { return cmp.Compare(a.run, b.run) })
	return unstarted, undecided
}

func (c *subjectCache) newcomers(a *v1alpha1.Automation, unstarted []*subject) (count int) {
	for _, s := range unstarted {
		if automation.IsNewcomer(s, a, a.Status.Revision, c.stored) {
			count++
		}
	}
	return count
}

// advance writes on the version that was judged, so a cache that lags behind lets no more through than the rollout allows.
func (t *Trigger) advance(ctx context.Context, a *v1alpha1.Automation, next []*v1alpha1.AutomationRun) error {
	for _, r := range next[:min(len(next), writesPerLook)] {
		patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "spec": {"revision": %q}}`, r.ResourceVersion, a.Status.Revision)
		_, err := t.caches.metadata.Resource(object.AutomationRun.Resource()).Patch(ctx, r.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("give AutomationRun %s its revision: %w", r.Name, err)
		}
	}
	return nil
}

// startRuns paces the objects that an edit brings in as the last part of its rollout. A new object waits only while that is paused.
func (t *Trigger) startRuns(ctx context.Context, a *v1alpha1.Automation, objects *subjectCache, unstarted []*subject, rollout automation.Rollout) error {
	var written int
	for _, s := range unstarted {
		isNewcomer := automation.IsNewcomer(s, a, a.Status.Revision, objects.stored)
		if isNewcomer {
			rollout.Admits--
		}
		if rollout.Paused || isNewcomer && rollout.Admits < 0 {
			continue
		}
		if written++; written > writesPerLook {
			t.caches.changed(object.Automation.Ref("", a.Name))
			break
		}
		kind := objects.program.Kind
		r := automation.NewRun(a.Name, a.Status.Revision, v1alpha1.MatchedObject{Group: kind.Group, Kind: kind.Kind, Namespace: s.Namespace, Name: s.Name})
		if isNewcomer {
			r.Annotations[v1alpha1.AnnotationBroughtInBy] = a.Status.Revision
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(r)
		if err == nil {
			_, err = t.caches.dynamic.Resource(object.AutomationRun.Resource()).Create(ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{})
		}
		if client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("create AutomationRun %s: %w", r.Name, err)
		}
		slog.DebugContext(ctx, "Started", "object", object.AutomationRun.Ref("", r.Name).ID())
	}
	return nil
}

// tenantOfRun lets a Tenant's runs include those for it and its Clusters.
func (c *caches) tenantOfRun(r *v1alpha1.AutomationRun) string {
	matched := r.Spec.Object
	switch {
	case matched.Group != v1alpha1.GroupVersion.Group:
	case matched.Kind == object.Tenant.Name:
		return matched.Name
	case matched.Kind == object.Cluster.Name:
		if cluster, ok := lookUp(c.objects[matched.Kind], automation.RefOf(matched)).(*v1alpha1.Cluster); ok {
			return cluster.Spec.TenantRef.Name
		}
	}
	if home, _ := c.namespace(matched.Namespace); home.Tenant != nil {
		return home.Tenant.Name
	}
	return ""
}
