package automations

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const fieldManager = "pawl-automation"

// objectPlace is where an applied object is.
type objectPlace struct {
	v1alpha1.MatchedObject
	CRD     string `json:"crd,omitempty"`
	Account string `json:"account"`
}

// apply keeps a Kubernetes object by server-side apply, and waits until it is ready.
func (t *task) apply(ctx context.Context) (step.Result, error) {
	desired, err := t.manifest()
	if err != nil {
		return step.Result{}, err
	}
	result, err := t.keepObject(ctx, desired)
	if t.mayBeMended(err) {
		t.seen(desired)
		return shown(step.Create, nil, desired, ""), nil
	}
	return result, err
}

func (t *task) manifest() (*unstructured.Unstructured, error) {
	filled, err := t.step.Fill("apply", t.variables)
	if err != nil {
		return nil, err
	}
	desired := &unstructured.Unstructured{Object: filled.(map[string]any)}
	metadata, _ := desired.Object["metadata"].(map[string]any)
	if t.isUnknown(metadata["name"]) || t.isUnknown(metadata["namespace"]) {
		return nil, errUnknown
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(metadata, &metav1.ObjectMeta{}); err != nil {
		return nil, step.Permanent(automations.ReasonExpression, "%s: names, labels and annotations must be text: quote them, or use string()", t.step.Place("apply.metadata"))
	}
	// The API server would not remove a key that has left stringData, and a plan could not compare it.
	if plain, isMap := desired.Object["stringData"].(map[string]any); isMap && t.step.Kind.GroupKind() == secretResource.Kind.GroupKind() {
		for key, value := range plain {
			value, isText := value.(string)
			if !isText {
				return nil, step.Permanent(automations.ReasonExpression, "%s: the value of %.60q must be text: quote it, or use string()", t.step.Place("apply.stringData"), key)
			}
			if err := unstructured.SetNestedField(desired.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key); err != nil {
				return nil, step.Permanent(automations.ReasonInvalid, "%s: it must be a map", t.step.Place("apply.data"))
			}
		}
		delete(desired.Object, "stringData")
	}
	object.Mark(desired, t.in.Target.Ref, object.ManagedAsApplied)
	setMadeThrough(desired, append(automations.MadeThrough(t.object), t.run.Spec.Automation))
	return desired, nil
}

func setMadeThrough(obj *unstructured.Unstructured, chain []string) {
	annotations := obj.GetAnnotations()
	if annotations[v1alpha1.AnnotationMadeThrough] = strings.Join(chain, " "); len(chain) == 0 {
		delete(annotations, v1alpha1.AnnotationMadeThrough)
	}
	obj.SetAnnotations(annotations)
}

func (t *task) keepObject(ctx context.Context, desired *unstructured.Unstructured) (step.Result, error) {
	resource, namespace, err := t.locate(desired.GetNamespace(), desired.GetName())
	if err != nil {
		return step.Result{}, err
	}
	desired.SetNamespace(namespace)
	place := &objectPlace{MatchedObject: automations.Matched(desired), CRD: resource.CRDName(), Account: t.program.Definition.ServiceAccountName}
	made, noted := t.state.thing(text.Hash("object", place.Group, place.Kind, namespace, place.Name))
	made.What, made.Object = object.RefOf(desired).String(), place
	live, err := t.read(ctx, place.Account, resource, namespace, place.Name, nil)
	if err != nil {
		return step.Result{}, err
	}
	// Whatever comes of it, the run goes on when the object changes or goes. In a dry run, what is stored stays as it was read.
	stored := live
	defer func() {
		kept := automations.Watch(resource.Kind, namespace, place.Name, automations.FieldsOf(desired.Object), stored)
		kept.State = automations.StateKept
		t.watched = append(t.watched, kept)
	}()
	if err := t.admit(ctx, live, made.key); err != nil {
		return step.Result{}, err
	}
	// One that has the run's mark and no note was retained, which a later run must not go back on.
	if made.Adopted = live != nil && (made.Adopted || !noted || object.OwnerOf(live) != t.in.Target.ID()); made.Adopted {
		setMadeThrough(desired, automations.MadeThrough(live)) // It may be the matched object itself, which has to go on matching.
	}
	var result step.Result
	if digest := t.digest(desired.Object); live == nil || made.Digest != digest || !object.Covers(live.Object, desired.Object) {
		if live, result, err = t.write(ctx, resource, &made, live, desired); err != nil {
			return result, err
		}
		if made.Digest = digest; !t.in.DryRun {
			stored = live
		}
	}
	if err := t.claim(ctx, &made); err != nil {
		return result, err
	}
	if len(result.Changes) > 0 {
		t.memo.Since = noTime
	}
	return t.awaitReady(result, resource, live, stored)
}

// admit fails for a live object that is someone else's, unless it may be adopted.
func (t *task) admit(ctx context.Context, live *unstructured.Unstructured, key string) error {
	if live == nil {
		return nil
	}
	owner, ref := object.OwnerOf(live), object.RefOf(live)
	if object.Deleting(live) {
		return step.StillDeleting(ref)
	}
	if owner == t.in.Target.ID() {
		// The run for a Cluster of the same name in another Tenant leaves the same mark.
		_, noted := t.state.thing(key)
		_, retained := t.state.retained(key)
		if noted || retained || object.TenantOf(t.object) == "" || t.step.Adopts() {
			return nil
		}
		return t.conflict(ref.String())
	}
	switch taken, err := t.isKeptBy(ctx, owner, key); {
	case err != nil:
		return err
	case taken:
		return step.Permanent("Conflict", "%s exists and belongs to %s: choose another name", ref, text.Line(owner, 200))
	case !t.step.Adopts():
		return t.conflict(ref.String())
	}
	return nil
}

// isKeptBy reports whether the owner that an object names still has it. What a run has retained keeps its mark.
func (t *task) isKeptBy(ctx context.Context, owner, key string) (bool, error) {
	run, isRun := strings.CutPrefix(owner, strings.ToLower(object.AutomationRun.Name)+"/")
	if !isRun || validation.IsDNS1123Label(run) != nil {
		return owner != "", nil
	}
	var theirs corev1.Secret
	_, err := t.Kube.Get(ctx, automations.StateRef(t.Settings.SystemNamespace, run), &theirs)
	return theirs.Data[prefixThing+key] != nil, err
}

// write applies the object unless that would change nothing, and returns it as it then is. After an error it returns live.
func (t *task) write(ctx context.Context, r kube.Resource, made *thing, live, desired *unstructured.Unstructured) (*unstructured.Unstructured, step.Result, error) {
	actor, err := t.actor(made.Object.Account)
	if err != nil {
		return live, step.Result{}, err
	}
	sent, action, detail := desired.DeepCopy(), step.Create, ""
	if live == nil {
		sent.SetResourceVersion(kube.NoObject)
	} else {
		sent.SetUID(live.GetUID())
		if action = step.Update; object.OwnerOf(live) != t.in.Target.ID() {
			detail = "adopted"
		}
	}
	body, err := json.Marshal(sent)
	if err != nil {
		return live, step.Result{}, err
	}
	after := desired
	switch unknown := t.isUnknown(t.step.Reads().Pick(map[string]any(t.variables))); {
	case unknown && live != nil:
		after = live.DeepCopy()
		object.Overlay(after.Object, desired.Object)
	case !unknown && (live != nil || t.in.DryRun):
		if after, err = actor.ApplyWhole(ctx, r, sent.GetNamespace(), sent.GetName(), fieldManager, body, metav1.DryRunAll); err != nil {
			return live, step.Result{}, explainWrite(sent, err)
		}
	}
	switch {
	case live != nil && sameContent(live, after):
		return live, step.Result{}, nil
	case t.in.DryRun && live == nil:
		return desired, shown(action, nil, desired, ""), nil // The API server's defaults would only lengthen it.
	case t.in.DryRun:
		return after, shown(action, live.Object, after, detail), nil
	}
	if err := t.claim(ctx, made); err != nil {
		return live, step.Result{}, err
	}
	if after, err = actor.ApplyWhole(ctx, r, sent.GetNamespace(), sent.GetName(), fieldManager, body); err != nil {
		return live, step.Result{}, explainWrite(sent, err)
	}
	return after, step.Changed(action, made.What, detail), nil
}

func explainWrite(sent *unstructured.Unstructured, err error) error {
	if step.HasReason(err, kube.ReasonNamespaceGone) {
		return step.Transient(kube.ReasonNamespaceGone, "cannot write %s, because its namespace does not exist or is being deleted", object.RefOf(sent))
	}
	return err
}

func sameContent(a, b *unstructured.Unstructured) bool {
	const all = "/"
	a, b = a.DeepCopy(), b.DeepCopy()
	delete(a.Object, "status") // It may have moved between the two reads.
	delete(b.Object, "status")
	return automations.DigestOf(a, all) == automations.DigestOf(b, all)
}

func shown(action step.Action, before map[string]any, after *unstructured.Unstructured, detail string) step.Result {
	result := step.Changed(action, object.RefOf(after).String(), detail)
	after = after.DeepCopy()
	if before == nil {
		unstructured.RemoveNestedField(after.Object, "metadata", "annotations", v1alpha1.AnnotationMadeThrough)
	}
	result.Changes[0].Before, result.Changes[0].After = plan.Objects(before, after.Object)
	return result
}
