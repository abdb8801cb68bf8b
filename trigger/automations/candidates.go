package automations

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/trigger"
)

// revision is one revision of an Automation.
type revision struct {
	*automations.Program
	automation string
	// storedAt is when the revision's Secret was written.
	storedAt metav1.Time
}

// candidate is all that is kept of an object that an Automation may match.
type candidate struct {
	metav1.ObjectMeta
	// run is the name that its AutomationRun has, or would have.
	run string
	// matches ignores the namespace's labels. undecided is set if spec.for.when fails.
	matches, undecided bool

	// written is the object before templates, and is kept only if they can decide the match. The two verdicts then
	// hold for the templates in evaluatedWith.
	written       *unstructured.Unstructured
	evaluatedWith *automations.Templates
}

// revisionOf returns nil if the Automation's current revision is not stored.
func (e *extension) revisionOf(ctx context.Context, a *v1alpha1.Automation) (*revision, error) {
	if known, ok := e.revisions.Load(a.Name); ok && known.(*revision).Revision == a.Status.Revision {
		return known.(*revision), nil
	}
	e.dropRevision(a.Name)
	secrets := e.Informers.Dynamic.Resource(kind.Secrets.GroupVersionResource).Namespace(e.Settings.SystemNamespace)
	raw, err := secrets.Get(ctx, automations.RevisionName(a.Name, a.Status.Revision), metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	var secret corev1.Secret
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &secret); err != nil {
		return nil, err
	}
	program, err := automations.FromRevision(&secret, a.Status.Revision)
	if err != nil {
		return nil, nil //nolint:nilerr // The Automation's own run stores it again, or says why not.
	}
	current := &revision{Program: program, automation: a.Name, storedAt: secret.CreationTimestamp}
	e.revisions.Store(a.Name, current)
	return current, nil
}

func candidatesID(automation string) string { return "candidates of Automation " + automation }

func (e *extension) dropRevision(automation string) {
	if _, known := e.revisions.LoadAndDelete(automation); known {
		e.Informers.StopIf(func(i *trigger.Informer) bool { return i.ID == candidatesID(automation) })
	}
}

// watchCandidates returns nil if the revision's kind is not served.
func (e *extension) watchCandidates(r *trigger.Request, rev *revision) (*trigger.Informer, error) {
	r.View.DependOn(kind.APIGroup(rev.Kind.Group))
	mapping, err := e.Informers.Mapping(rev.Kind.GroupKind(), rev.Kind.Version)
	if mapping == nil {
		return nil, err
	}
	owner, inherits := r.Ref, rev.DependsOnTemplates(e.Settings.Groups)
	return r.Watch(trigger.Watch{
		ID: candidatesID(rev.automation), Resource: mapping.Resource, Selector: rev.Selector(), Whole: true,
		Reduce: func(obj metav1.Object) metav1.Object { return rev.reduce(obj.(*unstructured.Unstructured), inherits) },
		Changed: func(before, after metav1.Object, _ bool) {
			was, _ := before.(*candidate)
			is, _ := after.(*candidate)
			if was == nil || is == nil || was.differs(is) {
				e.Enqueue(owner)
			}
		},
	}), nil
}

func (rev *revision) reduce(obj *unstructured.Unstructured, inherits bool) *candidate {
	c := &candidate{run: automations.RunName(rev.automation, automations.Matched(obj)), ObjectMeta: metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(),
		ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
	}}
	if !inherits {
		rev.evaluate(c, obj)
		return c
	}
	needed := append(automations.Fields{{"apiVersion"}, {"kind"}, {"metadata"}, {"spec"}}, rev.Reads...)
	c.written = &unstructured.Unstructured{Object: needed.Pick(automations.Visible(obj)).(map[string]any)}
	return c
}

func (rev *revision) evaluate(c *candidate, obj *unstructured.Unstructured) {
	mismatch, err := rev.OwnMismatch(rev.automation, obj)
	c.matches, c.undecided = mismatch == "" && err == nil && !object.Deleting(obj), err != nil
}

// reevaluate follows a change of a candidate's templates. Only its Automation's reconciliation may call it.
func (rev *revision) reevaluate(view *kind.View, c *candidate) {
	if c.written == nil {
		return
	}
	templates := templatesOf(view, object.TenantOf(c.written))
	if c.evaluatedWith != nil && *c.evaluatedWith == templates {
		return
	}
	c.evaluatedWith = &templates
	if filled, err := templates.Fill(c.written); err != nil {
		c.matches, c.undecided = false, true
	} else {
		rev.evaluate(c, filled)
	}
}

// differs runs in the informer's goroutine, so it reads no verdict that reevaluate may be writing.
func (c *candidate) differs(other *candidate) bool {
	if c.written != nil {
		return !reflect.DeepEqual(c.written, other.written)
	}
	return c.matches != other.matches || c.undecided != other.undecided
}
