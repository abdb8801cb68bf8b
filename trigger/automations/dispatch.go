package automations

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc64"
	"log/slog"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/replication"
	"pawl.dev/pawl/trigger"
)

// Each write has the Automation reconciled again, so one reconciliation need not do them all.
const writesAtOnce = 25

var checksums = crc64.MakeTable(crc64.ISO)

// dispatch creates the runs that an Automation lacks, and gives its revision to the runs whose turn it is. That is all
// that the trigger writes: a run reads its object afresh, and only a run ends itself.
func (e *extension) dispatch(ctx context.Context, r *trigger.Request, a *v1alpha1.Automation) error {
	served := r.View.Scope(automations.KindFor(a.Spec.For)) != ""
	r.Inputs.Add("the kind that it is for was installed or removed", "served", fmt.Sprint(served))
	var runs []*v1alpha1.AutomationRun
	addRuns := func(state ...any) {
		sampled := e.sampleOf(a.Name).take(fmt.Sprint(state...), len(runs), r.Now)
		r.Inputs.Add("its runs or their objects changed", sampled)
		r.Inputs.Parts[len(r.Inputs.Parts)-1].Batched = true // A rollout changes the runs all the time.
	}

	var sum uint64
	for _, run := range r.View.Lookup(automations.RunsByAutomation, a.Name) {
		runs = append(runs, run.(*v1alpha1.AutomationRun))
		sum += crc64.Checksum([]byte(run.GetResourceVersion()), checksums)
	}
	if r.Held || object.Deleting(a) || a.Status.Revision == "" {
		e.dropRevision(a.Name)
		addRuns(sum)
		return nil
	}
	var candidates *trigger.Informer
	rev, err := e.revisionOf(ctx, a)
	if rev != nil {
		candidates, err = e.watchCandidates(r, rev)
	}
	if candidates == nil {
		addRuns(sum, 0, 0)
		return err
	}
	view := e.View() // The index of runs and e.changed already cover each candidate's run and namespace.
	unstarted, undecided := rev.unstarted(view, candidates)
	addRuns(sum+rev.handOvers(view, candidates, runs), len(unstarted), undecided)
	var newcomers int
	for _, c := range unstarted {
		if rev.isNewcomer(a, c) {
			newcomers++
		}
	}
	rollout := automations.RolloutOf(rev.Revision, a.Spec.Rollout, runs, newcomers)
	return cmp.Or(e.advance(ctx, rev, rollout.Next), e.startRuns(ctx, a, rev, unstarted, rollout))
}

func (rev *revision) isNewcomer(a *v1alpha1.Automation, c *candidate) bool {
	return automations.IsNewMatch(c, a, rev.Revision, rev.storedAt)
}

// handOvers counts the runs that the teardown limit holds although their object matches again.
// The Automation's own run reads the objects afresh, and lets those runs go.
func (rev *revision) handOvers(view *kind.View, candidates *trigger.Informer, runs []*v1alpha1.AutomationRun) uint64 {
	var count uint64
	for _, r := range runs {
		if !automations.AwaitsHandOver(r) {
			continue
		}
		c, exists := candidates.Find(automations.RefOf(r.Spec.Object)).(*candidate)
		namespace, _ := replication.NamespaceIn(view, r.Spec.Object.Namespace)
		if exists && c.matches && rev.MatchesNamespace(namespace.Labels) {
			count++
		}
	}
	return count
}

// unstarted returns the objects that match and have no run, and counts those for which spec.for.when fails.
func (rev *revision) unstarted(view *kind.View, candidates *trigger.Informer) (unstarted []*candidate, undecided int) {
	for _, obj := range candidates.All() {
		c, wasReduced := obj.(*candidate)
		if !wasReduced {
			undecided++
			continue
		}
		rev.reevaluate(view, c)
		namespace, live := replication.NamespaceIn(view, c.Namespace)
		switch {
		case c.Namespace != "" && (!live || !rev.MatchesNamespace(namespace.Labels)):
		case c.undecided:
			undecided++
		case c.matches && view.Get(object.AutomationRun.Ref("", c.run)) == nil:
			unstarted = append(unstarted, c)
		}
	}
	// In a fixed order, a cache that lags behind the runs lets no more in than the rollout allows.
	slices.SortFunc(unstarted, func(a, b *candidate) int { return cmp.Compare(a.run, b.run) })
	return unstarted, undecided
}

// advance patches each run on its cached version, so a cache that lags advances no more runs than the rollout allows.
func (e *extension) advance(ctx context.Context, rev *revision, next []*v1alpha1.AutomationRun) error {
	const format = `{"metadata": {"resourceVersion": %q}, "spec": {"revision": %q}}`
	runs := e.Informers.Metadata.Resource(object.AutomationRun.Resource())
	for _, r := range next[:min(len(next), writesAtOnce)] {
		patch := fmt.Appendf(nil, format, r.ResourceVersion, rev.Revision)
		_, err := runs.Patch(ctx, r.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("give AutomationRun %s its revision: %w", r.Name, err)
		}
	}
	return nil
}

// startRuns paces the objects that an edit brings in as the last part of its rollout. A new object waits only while
// the rollout is paused.
func (e *extension) startRuns(
	ctx context.Context, a *v1alpha1.Automation, rev *revision, unstarted []*candidate, rollout automations.Rollout,
) error {
	runs := e.Informers.Dynamic.Resource(object.AutomationRun.Resource())
	var written int
	for _, c := range unstarted {
		isNewcomer := rev.isNewcomer(a, c)
		if isNewcomer {
			rollout.Admits--
		}
		if rollout.Paused || isNewcomer && rollout.Admits < 0 {
			continue
		}
		if written == writesAtOnce {
			e.Enqueue(object.Automation.RefTo(a))
			break
		}
		written++
		r := automations.NewRun(a.Name, rev.Revision, v1alpha1.MatchedObject{
			Group: rev.Kind.Group, Kind: rev.Kind.Kind, Namespace: c.Namespace, Name: c.Name,
		})
		if isNewcomer {
			r.Annotations[v1alpha1.AnnotationBroughtInBy] = rev.Revision
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(r)
		if err == nil {
			_, err = runs.Create(ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{})
		}
		if client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("create AutomationRun %s: %w", r.Name, err)
		}
		slog.DebugContext(ctx, "Started", "object", object.AutomationRun.RefTo(r).ID())
	}
	return nil
}
