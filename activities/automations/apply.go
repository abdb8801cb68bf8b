package automations

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/kubeconfig"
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
	// Cluster is nil in Pawl's own cluster.
	Cluster *workloadCluster `json:"cluster,omitempty"`
	// AppliedFor is the UID of the matched Cluster, for an object in a workload cluster.
	AppliedFor types.UID `json:"appliedFor,omitempty"`
}

// apply keeps a Kubernetes object by server-side apply, and waits until it is ready.
func (t *task) apply(ctx context.Context) (step.Result, error) {
	desired, err := t.manifest()
	if err != nil {
		return step.Result{}, err
	}
	var result step.Result
	d, err := t.destination(ctx)
	if err == nil {
		result, err = t.ensureObject(ctx, d, desired)
	}
	// An approver must see the object that would follow once the obstacle has gone.
	if t.mayBeFixed(err) || t.in.DryRun && step.HasReason(err, kubeconfig.ReasonMissing) {
		t.setOutput(desired)
		if len(result.Changes) == 0 {
			result = step.Changed(step.Create, d.describe(object.RefOf(desired)), "")
			result.Changes[0].Before, result.Changes[0].After = show(nil, desired.Object)
		}
	}
	return t.awaitKubeConfig(result, err)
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
	if err := t.encodeStringData(desired); err != nil {
		return nil, err
	}
	object.Mark(desired, t.in.Target.Ref, object.ManagedAsApplied)
	setMadeThrough(desired, append(automations.MadeThrough(t.object), t.run.Spec.Automation))
	t.markOnce(desired)
	return desired, nil
}

// encodeStringData moves a Secret's stringData to its data. The API server would not remove a key that has left
// stringData, and a plan could not compare it.
func (t *task) encodeStringData(desired *unstructured.Unstructured) error {
	plain, isMap := desired.Object["stringData"].(map[string]any)
	if !isMap || !automations.IsSecret(t.step.Kind) {
		return nil
	}
	delete(desired.Object, "stringData")
	for key, value := range plain {
		value, isText := value.(string)
		if !isText {
			return step.Permanent(automations.ReasonExpression, "%s: the value of %.60q must be text: "+
				"quote it, or use string()", t.step.Place("apply.stringData"), key)
		}
		encoded := base64.StdEncoding.EncodeToString([]byte(value))
		if err := unstructured.SetNestedField(desired.Object, encoded, "data", key); err != nil {
			return step.Permanent(automations.ReasonInvalid, "%s: it must be a map", t.step.Place("apply.data"))
		}
	}
	return nil
}

func setMadeThrough(obj *unstructured.Unstructured, chain []string) {
	annotations := obj.GetAnnotations()
	annotations[v1alpha1.AnnotationMadeThrough] = strings.Join(chain, " ")
	if len(chain) == 0 {
		delete(annotations, v1alpha1.AnnotationMadeThrough)
	}
	obj.SetAnnotations(annotations)
}

func (t *task) ensureObject(
	ctx context.Context, d destination, desired *unstructured.Unstructured,
) (step.Result, error) {
	resource, namespace, err := t.locate(ctx, d, desired.GetNamespace(), desired.GetName())
	if err != nil {
		return step.Result{}, err
	}
	desired.SetNamespace(namespace)
	made, isOwn := t.entryFor(d, resource, desired)
	live, err := t.readIn(ctx, d, resource, namespace, desired.GetName())
	if err != nil {
		return step.Result{}, err
	}
	// Whatever the outcome, watch the object. A dry run watches it as it is stored, not as it would become.
	stored := live
	defer func() {
		kept := d.watch(resource, namespace, desired.GetName(), automations.FieldsOf(desired.Object), stored)
		kept.State = automations.StateKept
		t.watched = append(t.watched, kept)
	}()
	if err := cmp.Or(t.admit(ctx, live, made), t.checkVanished(live, desired, made)); err != nil {
		return step.Result{}, err
	}
	// An object with the run's owner annotation but no entry was retained, so a later run must not delete it.
	made.Adopted = live != nil && (!isOwn || object.OwnerOf(live) != t.in.Target.ID())
	if made.Adopted {
		// It may be the matched object itself, which has to go on matching.
		setMadeThrough(desired, automations.MadeThrough(live))
	}
	var result step.Result
	digest := t.digest(desired.Object)
	if live == nil || !t.mustStay(live) && (made.Digest != digest || !object.Covers(live.Object, desired.Object)) {
		// Noting the digest with the claim saves a write. After a failed create the object is missing or differs,
		// and is written again. Only a webhook's addition would not show.
		if live == nil && !kube.ControlsAccess(desired) {
			made.Digest = digest
		}
		if live, result, err = t.write(ctx, d, resource, &made, live, desired); err != nil {
			return result, d.explain(t.noteRefusal(ctx, made, live, t.takeBackStart(ctx, made, err)))
		}
		if result.Waiting != nil {
			t.watched = append(t.watched, d.watch(resource, namespace, live.GetName(), jobFields, live))
			return t.waitOn(live, result)
		}
		made.Digest = digest
		if !t.in.DryRun {
			stored = live
		}
	}
	if err := t.noteApplied(ctx, made, len(result.Changes) > 0); err != nil {
		return result, err
	}
	return t.awaitReady(result, d, resource, live, stored)
}

// refusals are the reasons of the writes that the API server has turned down.
var refusals = []string{
	kube.ReasonRefused, kube.ReasonDenied, kube.ReasonNamespaceGone, kube.ReasonWebhookUnavailable,
	kube.ReasonInvalidItem, step.ReasonNotServed,
}

// noteRefusal follows a write that has failed. The entry stays, in case the write of an earlier attempt still lands.
func (t *task) noteRefusal(ctx context.Context, made entry, live *unstructured.Unstructured, err error) error {
	stored, exists := t.state.entry(made.key)
	isRefusal := slices.ContainsFunc(refusals, func(reason string) bool { return step.HasReason(err, reason) })
	if !exists || live == nil && !isRefusal {
		return err
	}
	stored.Refused = live == nil
	return cmp.Or(t.state.put(ctx, prefixEntry+made.key, stored), err)
}

// noteApplied stores the entry of an object that is as the step wants it.
func (t *task) noteApplied(ctx context.Context, made entry, wasWritten bool) error {
	made.Refused = false
	if made.Started != (jobStart{}) {
		made.Started.WasSeen, made.Started.Replay = true, object.RetryRequest(t.run)
	}
	if wasWritten {
		t.saved.Since = noTime
	}
	if wasWritten && !t.in.DryRun {
		return t.state.stage(prefixEntry+made.key, made) // The write has made the claim.
	}
	return t.claim(ctx, &made)
}

// entryFor returns the inventory entry for an object, and reports whether the run has created that object.
func (t *task) entryFor(d destination, r kube.Resource, desired *unstructured.Unstructured) (_ entry, isOwn bool) {
	matched := automations.Matched(desired)
	made, noted := t.state.entry(d.entryKey(matched))
	made.Object = &objectPlace{MatchedObject: matched, CRD: r.CRDName(), Account: d.account, Cluster: d.cluster}
	made.What, made.KubeConfig = d.describe(object.RefOf(desired)), nil
	if t.matchesCluster() && d.cluster != nil {
		made.Object.AppliedFor = t.object.GetUID()
		if t.step.OnDelete == v1alpha1.UndoDelete {
			made.KubeConfig = d.file
		}
	}
	// What a deleted Cluster or a wrong kubeconfig has left in a workload cluster comes back as it was.
	left, wasLeft := t.state.retained(made.key)
	return made, noted && !made.Adopted || wasLeft && d.cluster != nil && !left.Adopted
}

// admit fails for a live object that is someone else's, unless it may be adopted.
func (t *task) admit(ctx context.Context, live *unstructured.Unstructured, made entry) error {
	if live == nil {
		return nil
	}
	owner, key := object.OwnerOf(live), made.key
	if object.Deleting(live) {
		return step.StillDeleting(object.RefOf(live))
	}
	if owner == t.in.Target.ID() {
		// The run for a Cluster of the same name in another Tenant writes the same owner annotation.
		_, noted := t.state.entry(key)
		_, retained := t.state.retained(key)
		if noted || retained || object.TenantOf(t.object) == "" || t.step.Adopts() {
			return nil
		}
		return t.conflict(made.What)
	}
	switch taken, err := t.isKeptBy(ctx, owner, key); {
	case err != nil:
		return err
	case taken:
		return step.Permanent("Conflict", "%s exists and belongs to %s: choose another name",
			made.What, text.Line(owner, 200))
	case !t.step.Adopts():
		return t.conflict(made.What)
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
	ctx context.Context, d destination, r kube.Resource, made *entry, live, desired *unstructured.Unstructured,
) (*unstructured.Unstructured, step.Result, error) {
	w := kube.Write{Desired: desired, Live: live}
	w.Show, w.ServerSide = show, &kube.ServerSide{
		Actor: d.actor, Resource: r, Manager: fieldManager, Unvalidated: t.isUnknown(t.pick(t.step.Reads())),
	}
	if live != nil && object.OwnerOf(live) != t.in.Target.ID() {
		w.Detail = "adopted"
	}
	if !t.in.DryRun {
		w.Fence = func() error {
			t.noteStart(made, desired)
			return t.claimForWrite(ctx, made)
		}
	}
	outcome, err := t.applyOrReplace(ctx, w, *made)
	if step.HasReason(err, kube.ReasonNamespaceGone) {
		err = step.Transient(kube.ReasonNamespaceGone,
			"cannot write %s, because its namespace does not exist or is being deleted", made.What)
	}
	if len(outcome.Changes) == 0 {
		return live, outcome.Result, err
	}
	outcome.Changes[0].What = made.What
	if err == nil && w.Unvalidated {
		// The API server cannot try an object that holds placeholders, but it can tell who may write it.
		err = d.actor.MayApply(ctx, r, desired, live == nil)
	}
	return outcome.Object, outcome.Result, err
}

// show is plan.Objects without the bookkeeping that every new object gets.
func show(before, after map[string]any) (string, string) {
	if before == nil {
		after = runtime.DeepCopyJSON(after)
		unstructured.RemoveNestedField(after, "metadata", "annotations", v1alpha1.AnnotationMadeThrough)
		unstructured.RemoveNestedField(after, "metadata", "annotations", v1alpha1.AnnotationOnce)
	}
	return plan.Objects(before, after)
}
