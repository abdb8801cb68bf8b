package automations

import (
	"cmp"
	"context"
	"encoding/base64"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	result, err := t.ensureObject(ctx, desired)
	if t.mayBeFixed(err) {
		t.setOutput(desired)
		if len(result.Changes) == 0 {
			result = step.Changed(step.Create, object.RefOf(desired).String(), "")
			result.Changes[0].Before, result.Changes[0].After = show(nil, desired.Object)
		}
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
		return nil, step.Permanent(automations.ReasonExpression, "%s: names, labels and annotations must be text: "+
			"quote them, or use string()", t.step.Place("apply.metadata"))
	}
	// The API server would not remove a key that has left stringData, and a plan could not compare it.
	if plain, isMap := desired.Object["stringData"].(map[string]any); isMap && automations.IsSecret(t.step.Kind) {
		for key, value := range plain {
			value, isText := value.(string)
			if !isText {
				return nil, step.Permanent(automations.ReasonExpression, "%s: the value of %.60q must be text: "+
					"quote it, or use string()", t.step.Place("apply.stringData"), key)
			}
			encoded := base64.StdEncoding.EncodeToString([]byte(value))
			if err := unstructured.SetNestedField(desired.Object, encoded, "data", key); err != nil {
				field := t.step.Place("apply.data")
				return nil, step.Permanent(automations.ReasonInvalid, "%s: it must be a map", field)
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
	annotations[v1alpha1.AnnotationMadeThrough] = strings.Join(chain, " ")
	if len(chain) == 0 {
		delete(annotations, v1alpha1.AnnotationMadeThrough)
	}
	obj.SetAnnotations(annotations)
}

func (t *task) ensureObject(ctx context.Context, desired *unstructured.Unstructured) (step.Result, error) {
	resource, namespace, err := t.locate(desired.GetNamespace(), desired.GetName())
	if err != nil {
		return step.Result{}, err
	}
	desired.SetNamespace(namespace)
	account := t.program.Definition.ServiceAccountName
	place := &objectPlace{MatchedObject: automations.Matched(desired), CRD: resource.CRDName(), Account: account}
	made, noted := t.state.entry(text.Hash("object", place.Group, place.Kind, namespace, place.Name))
	made.What, made.Object = object.RefOf(desired).String(), place
	live, err := t.read(ctx, place.Account, resource, namespace, place.Name, nil)
	if err != nil {
		return step.Result{}, err
	}
	// Whatever the outcome, watch the object. A dry run watches it as it is stored, not as it would become.
	stored := live
	defer func() {
		kept := automations.Watch(resource.Kind, namespace, place.Name, automations.FieldsOf(desired.Object), stored)
		kept.State = automations.StateKept
		t.watched = append(t.watched, kept)
	}()
	if err := t.admit(ctx, live, made.key); err != nil {
		return step.Result{}, err
	}
	// An object with the run's owner annotation but no entry was retained, so a later run must not delete it.
	made.Adopted = live != nil && (made.Adopted || !noted || object.OwnerOf(live) != t.in.Target.ID())
	if made.Adopted {
		// It may be the matched object itself, which has to go on matching.
		setMadeThrough(desired, automations.MadeThrough(live))
	}
	var result step.Result
	digest := t.digest(desired.Object)
	if live == nil || made.Digest != digest || !object.Covers(live.Object, desired.Object) {
		// Noting the digest with the claim saves a write. After a failed create the object is missing or differs,
		// and is written again. Only a webhook's addition would not show.
		if live == nil && !kube.ControlsAccess(desired) {
			made.Digest = digest
		}
		if live, result, err = t.write(ctx, resource, &made, live, desired); err != nil {
			return result, err
		}
		made.Digest = digest
		if !t.in.DryRun {
			stored = live
		}
	}
	if len(result.Changes) > 0 && !t.in.DryRun {
		err = t.state.stage(prefixEntry+made.key, made) // The write has made the claim.
	} else {
		err = t.claim(ctx, &made)
	}
	if err != nil {
		return result, err
	}
	if len(result.Changes) > 0 {
		t.saved.Since = noTime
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
		// The run for a Cluster of the same name in another Tenant writes the same owner annotation.
		_, noted := t.state.entry(key)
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
		return step.Permanent("Conflict", "%s exists and belongs to %s: choose another name",
			ref, text.Line(owner, 200))
	case !t.step.Adopts():
		return t.conflict(ref.String())
	}
	return nil
}

// isKeptBy reports whether an object's owner still manages it. A retained object keeps its owner annotation.
func (t *task) isKeptBy(ctx context.Context, owner, key string) (bool, error) {
	run, isRun := strings.CutPrefix(owner, strings.ToLower(object.AutomationRun.Name)+"/")
	if !isRun || validation.IsDNS1123Label(run) != nil {
		return owner != "", nil
	}
	var theirs corev1.Secret
	_, err := t.Kube.Get(ctx, automations.StateRef(t.Settings.SystemNamespace, run), &theirs)
	return theirs.Data[prefixEntry+key] != nil, err
}

// write applies the object unless that would change nothing, and returns the result. Otherwise it returns live.
func (t *task) write(
	ctx context.Context, r kube.Resource, made *entry, live, desired *unstructured.Unstructured,
) (*unstructured.Unstructured, step.Result, error) {
	actor, err := t.actor(made.Object.Account)
	if err != nil {
		return live, step.Result{}, err
	}
	w := kube.Write{Desired: desired, Live: live}
	w.Show, w.ServerSide = show, &kube.ServerSide{
		Actor: actor, Resource: r, Manager: fieldManager, Unvalidated: t.isUnknown(t.pick(t.step.Reads())),
	}
	if live != nil && object.OwnerOf(live) != t.in.Target.ID() {
		w.Detail = "adopted"
	}
	if !t.in.DryRun {
		w.Fence = func() error { return t.claim(ctx, made) }
	}
	outcome, err := t.Kube.Apply(ctx, w)
	if step.HasReason(err, kube.ReasonNamespaceGone) {
		err = step.Transient(kube.ReasonNamespaceGone,
			"cannot write %s, because its namespace does not exist or is being deleted", made.What)
	}
	if len(outcome.Changes) == 0 {
		return live, step.Result{}, err
	}
	if err == nil && w.Unvalidated {
		// The API server cannot try an object that holds placeholders, but it can tell who may write it.
		err = actor.MayApply(ctx, r, desired, live == nil)
	}
	return outcome.Object, outcome.Result, err
}

// show is plan.Objects without the bookkeeping that every new object gets.
func show(before, after map[string]any) (string, string) {
	if before == nil {
		after = runtime.DeepCopyJSON(after)
		unstructured.RemoveNestedField(after, "metadata", "annotations", v1alpha1.AnnotationMadeThrough)
	}
	return plan.Objects(before, after)
}

// applied is the observed state of an object that a step has applied.
type applied struct {
	resource kube.Resource
	account  string
	// live is nil if it is gone, or is no longer the run's.
	live *unstructured.Unstructured
}

func (j *job) findApplied(ctx context.Context, made entry) (found applied, err error) {
	place := made.Object
	found.account = place.Account
	if j.program != nil {
		found.account = cmp.Or(j.program.Definition.ServiceAccountName, place.Account)
	}
	found.resource, err = j.resolve(schema.GroupVersionKind{Group: place.Group, Kind: place.Kind})
	if err == nil {
		found.live, err = j.read(ctx, found.account, found.resource, place.Namespace, place.Name, nil)
	}
	if found.live == nil || object.OwnerOf(found.live) != j.in.Target.ID() {
		return applied{}, j.unlessLongGone(ctx, place, err)
	}
	return found, nil
}

// watch starts a run when the object goes.
func (a applied) watch() v1alpha1.WatchedObject {
	fields := automations.Fields{{"metadata", "uid"}}
	return automations.Watch(a.resource.Kind, a.live.GetNamespace(), a.live.GetName(), fields, a.live)
}

// deleteObject waits until the object is gone, because until then it may need what earlier steps made.
func (j *job) deleteObject(ctx context.Context, made entry) (result step.Result, _ error) {
	place := made.Object
	found, err := j.findApplied(ctx, made)
	if found.live == nil {
		return result, err
	}
	if !object.Deleting(found.live) {
		actor, err := j.actor(found.account)
		if err == nil {
			err = actor.Delete(ctx, found.resource, place.Namespace, place.Name, found.live.GetUID())
		}
		if err != nil {
			return result, err
		}
		result = step.Changed(step.Delete, made.What, "")
		if j.in.DryRun {
			return result, nil
		}
		found, err = j.findApplied(ctx, made)
		if found.live == nil {
			return result, err
		}
	}
	j.watched = append(j.watched, found.watch())
	result.Waiting = waiting("WaitingForDeletion", "%s is being deleted", made.What).Waiting
	return result, nil
}

// unlessLongGone drops an error if the object cannot exist, because its CRD or its namespace is gone.
// The ServiceAccount's rights often go with them.
func (j *job) unlessLongGone(ctx context.Context, place *objectPlace, err error) error {
	own, ownErr := j.actor("")
	if ownErr != nil || !step.HasReason(err, step.ReasonNotServed) && !step.HasReason(err, kube.ReasonDenied) {
		return err
	}
	isGone := func(r kube.Resource, name string) bool {
		found, err := own.ReadMetadata(ctx, r, "", name)
		return found == nil && err == nil
	}
	if place.Namespace != "" && isGone(kube.Namespaces, place.Namespace) ||
		place.CRD != "" && step.HasReason(err, step.ReasonNotServed) && isGone(kube.CRDs, place.CRD) {
		return nil
	}
	return err
}
