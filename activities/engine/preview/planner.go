// Package preview works out a plan. It walks the steps of the real workflows as a dry run, on an overlay of Kubernetes.
package preview

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/kinds"
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	Kube     *kube.Client
	Settings settings.Settings

	// Walk is workflows.Activities.Walk, which cannot be imported because workflows imports this package.
	Walk func(target step.Target, teardown bool, visitor Visitor) (sum step.Result, done bool)

	Extensions []Extension
}

// Extension supplies further sections of a plan. After all walks, it is asked about every object that was named or
// woken. Through ctx, a kube.Client reads the cluster as the plan leaves it, and cannot write.
//
// A section or an error for the subject itself joins the subject's section. Of several sections for another object,
// the first is shown. Another project's object is listed as skipped unless an extension has a section for it.
type Extension func(ctx context.Context, subject plan.Subject) ([]plan.Section, error)

// MakePlan returns the sealed plan for a sealed plan.Request as its output.
func (a *Activities) MakePlan(ctx context.Context, sealed []byte) (step.Result, error) {
	key, err := Key(ctx, a.Kube, a.Settings.SystemNamespace)
	if err != nil {
		return step.Result{}, err
	}
	request, err := key.OpenRequest(sealed)
	if err != nil {
		return step.Result{}, step.Permanent("InvalidRequest", "the worker cannot read the request: %v", err)
	}
	live := newLiveCluster(a)
	p := &planner{Activities: a, overlay: kube.NewOverlay(), byRef: map[object.Ref]*plannedObject{}, live: live}
	planned, err := p.plan(ctx, request)
	if err != nil {
		return step.Result{}, err
	}
	answer, err := key.SealAnswer(planned, sealed)
	if err != nil {
		return step.Result{}, step.Permanent("TooLarge", "the plan cannot be sent: %v", err)
	}
	return step.Result{Output: answer}, nil
}

// Key reads the key that seals plans. The right to read the key is the right to plan.
func Key(ctx context.Context, client *kube.Client, systemNamespace string) (plan.Key, error) {
	var secret corev1.Secret
	ref := object.Ref{Kind: "Secret", Namespace: systemNamespace, Name: plan.KeySecret}
	found, err := client.Get(ctx, ref, &secret)
	if err != nil {
		return plan.Key{}, err
	}
	if !found {
		return plan.Key{}, step.Permanent("NotInstalled",
			"%s does not exist: run `pawl install`, or set --system-namespace", ref)
	}
	key, err := plan.ParseKey(secret.Data[plan.KeyField])
	if err != nil {
		return key, step.Permanent("NotInstalled", "%s %v", ref, err)
	}
	return key, nil
}

const (
	objectsAtOnce = 8
	// The longest exchange, that of a Synapse and its bridges, takes three rounds.
	maxRounds = 6
)

// planner does what the trigger and the run loop would. It walks the steps of each object, and wakes the objects whose
// inputs change. An object that has waited or failed is walked again, for as long as the walks write anything.
type planner struct {
	*Activities
	overlay *kube.Overlay
	objects []*plannedObject
	byRef   map[object.Ref]*plannedObject
	live    *liveCluster
	readers readers
}

func (p *planner) plan(ctx context.Context, request plan.Request) (plan.Plan, error) {
	ctx = kube.WithOverlay(ctx, p.overlay)
	for _, subject := range request.Subjects {
		p.admit(subject)
	}
	if err := p.wakeReaders(ctx, p.objects); err != nil {
		return plan.Plan{}, err
	}
	for round := 0; round < maxRounds && slices.ContainsFunc(p.objects, p.isDue); round++ {
		for _, k := range kinds.All {
			if err := p.walkAll(ctx, k); err != nil {
				return plan.Plan{}, err
			}
		}
	}
	return p.report(ctx), ctx.Err()
}

// admit adds an object that the user named.
func (p *planner) admit(subject plan.Subject) {
	o := p.add(subject, "")
	summary, change := ownChange(subject)
	o.record(summary, change, nil, nil)
	switch of := subject.Object.GetKind(); {
	case o.kind.New != nil && object.Deleting(subject.Object) && object.IsTeardownHeld(subject.Object):
		// The user wants to know what a confirmation would set off.
		confirmed := subject.Object.DeepCopy()
		object.ConfirmTeardown(confirmed)
		p.overlay.Put(confirmed, false)
		note := "the teardown is held back until you run `pawl confirm " + subject.Ref().Arguments() + "`"
		o.record("Wait for a confirmation", step.Result{}, nil, []string{note})
	case subject.Deleting:
		p.overlay.Delete(subject.Object)
		if of == object.Namespace.Name {
			o.notes = []string{"all that is in the namespace goes with it, which the plan does not show"}
		}
	case len(change.Changes) > 0 && (of == "Secret" || of == "ConfigMap"):
		// A dry run leaves the version as it is, and a step could take that to mean the same content.
		edited := subject.Object.DeepCopy()
		edited.SetResourceVersion("planned")
		p.overlay.Put(edited, true)
	case len(change.Changes) > 0 || o.kind.New != nil:
		p.overlay.Put(subject.Object, subject.Live == nil)
	}
}

func (p *planner) add(subject plan.Subject, because string) *plannedObject {
	o := &plannedObject{Subject: subject, because: because, seen: map[step.Change]int{}}
	o.Deleting = o.Deleting || object.Deleting(subject.Object)
	k := kinds.Named(subject.Ref().Kind)
	switch {
	case k.Inputs == nil || !isPawls(subject.Object) || k.PlannedByExtension:
	case p.Settings.Serves(k.Name):
		o.kind = k.Kind
	default:
		o.notes = []string{"nothing follows from it, because the group " + k.Groups.Join(" or ") + " is off"}
	}
	p.live.before[storedRef(subject.Object)] = subject.Live
	p.objects, p.byRef[subject.Ref()] = append(p.objects, o), o
	return o
}

func isPawls(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().Group == v1alpha1.GroupVersion.Group
}

func (p *planner) isDue(o *plannedObject) bool {
	return o.kind.New != nil && (o.walks == 0 || !o.settled && o.edits != p.overlay.Edits())
}

func (p *planner) walkAll(ctx context.Context, k kind.Kind) error {
	canWait := func(o *plannedObject) bool { return o.kind.Name != k.Name || !p.isDue(o) }
	due := slices.DeleteFunc(slices.Clone(p.objects), canWait)
	if len(due) == 0 {
		return nil
	}
	var walks errgroup.Group
	walks.SetLimit(objectsAtOnce)
	if k.PlannedSerially {
		walks.SetLimit(1)
	}
	for _, o := range due {
		o.begin(p.overlay.Edits())
		walks.Go(func() error {
			o.failure = recoverPanic(func() error { return p.walk(ctx, o) })
			return ctx.Err()
		})
	}
	if err := walks.Wait(); err != nil {
		return err
	}
	if err := p.wakeWritten(ctx); err != nil {
		return err
	}
	return p.wakeReaders(ctx, due)
}

// wakeReaders wakes the objects whose inputs differ, now that some objects were admitted or walked.
func (p *planner) wakeReaders(ctx context.Context, latest []*plannedObject) error {
	var causes []object.Ref
	for _, o := range latest {
		if o.hasJustChanged() {
			causes = append(causes, storedRef(o.Object))
		}
	}
	changes := p.overlay.Changes()
	if len(changes) == 0 {
		return nil
	}
	for _, w := range p.readers.find(p.live.store(ctx, changes, false), p.live.store(ctx, changes, true), causes) {
		o, err := p.wake(ctx, w.ref.Parent(), w.because)
		if err != nil {
			return err
		}
		if o != nil && o.Live != nil && !o.Deleting && len(w.inherited.Changes) > 0 {
			o.record("Inherit", w.inherited, nil, nil)
		}
	}
	return p.live.err
}

// wake has an object walked, or walked again. It returns nil if there is no such object.
func (p *planner) wake(ctx context.Context, ref object.Ref, because string) (*plannedObject, error) {
	if o := p.byRef[ref]; o != nil {
		o.settled = false
		return o, nil
	}
	var versions [2]*unstructured.Unstructured
	for i, overlay := range []*kube.Overlay{nil, p.overlay} {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(ref.Kind))
		if found, err := p.Kube.Get(kube.WithOverlay(ctx, overlay), ref, obj); err != nil {
			return nil, err
		} else if found {
			versions[i] = obj
		}
	}
	if versions[1] == nil {
		return nil, nil
	}
	// The plan keeps this version, even if the live object changes meanwhile.
	p.overlay.Put(versions[1], versions[0] == nil)
	return p.add(plan.Subject{Live: versions[0], Object: versions[1]}, because), nil
}

// wakeWritten wakes Pawl's own objects that a step has created, edited or deleted.
func (p *planner) wakeWritten(ctx context.Context) error {
	for _, obj := range p.overlay.Objects(v1alpha1.GroupVersion.Group) {
		o := p.byRef[object.RefOf(obj)]
		if o != nil && (o.Deleting || !object.Deleting(obj)) || kinds.Named(obj.GetKind()).Inputs == nil {
			continue
		}
		because := "a step writes it"
		if object.Deleting(obj) {
			because = "a step deletes it"
		}
		if o != nil && o.because != "" {
			o.because = because // That says more than the reason for which it was first woken.
		}
		if _, err := p.wake(ctx, object.RefOf(obj), because); err != nil {
			return err
		}
	}
	return nil
}
