package kube

import (
	"context"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// noObject is a resource version that no object has. A server-side apply with it can create an object, but update none.
const noObject = "1"

// Policy is what varies between the ways of applying an object. The zero Policy creates or updates with Pawl's rights.
// It sets the desired fields and leaves all others, unless the desired object has a new v1alpha1.AnnotationSpecHash.
type Policy struct {
	// ExactData also removes the keys of a Secret that are not desired.
	ExactData bool
	// Manifest is for an object that a third party has written, such as a part of an operator's bundle. It gets a spec
	// hash, and is replaced if an immutable field changes. The caller has made sure that it may be written.
	Manifest bool
	// Digest is the live object's digest from when it was last known to be right.
	Digest string
	// Replace deletes the live object and creates a new one, which is the only way to change an immutable field.
	Replace bool
	// Fence, if set, can call off a write.
	Fence func() error
	// Show, if set, renders the object for a plan in place of plan.Objects.
	Show func(before, after map[string]any) (string, string)
	// ServerSide, if set, writes by server-side apply.
	*ServerSide
}

// ServerSide is a server-side apply, which takes over the desired fields from whoever has edited them.
type ServerSide struct {
	Actor    *Actor
	Resource Resource
	Manager  string
	// MetadataOnly is for a caller that has told drift from managed fields. The live object then needs only its UID
	// and resource version. No dry run comes before the write.
	MetadataOnly bool
	// Unvalidated is for a dry run that the API server cannot take part in.
	Unvalidated bool
	// ReplaceSpec, if set, patches the live object's spec, and returns the result. An apply would leave the fields of
	// other managers. The patch comes first, so that the apply takes back any field that the patch has changed.
	ReplaceSpec func() (*unstructured.Unstructured, error)
	// Content, if set, is the desired object without its metadata, already encoded by object.Encode.
	Content []byte
}

// Write is one object to apply. Apply changes neither Desired nor Live.
type Write struct {
	Policy
	// Live is what the caller has read and may write to, or nil if the name is free.
	Desired, Live *unstructured.Unstructured
	// Detail goes into the change that is reported.
	Detail string
}

// Applied is the outcome of a Write.
type Applied struct {
	// Result has one change, or none if the write made no difference.
	step.Result
	// Object is the object as it now is, or as a dry run would leave it.
	Object   *unstructured.Unstructured
	Metadata metav1.Object
	// Deleted is set, even with an error, once Replace has deleted the live object.
	Deleted bool
}

// Apply is the applier, for owned objects, operators' manifests, copies and the objects of Automations. It fails as a
// race if the name has been taken, or Live is out of date. A dry run's change shows the object before and after.
// With ReasonWriteIgnored it also returns what was stored.
func (c *Client) Apply(ctx context.Context, w Write) (applied Applied, err error) {
	applied.Object = w.Live
	before := w.Live
	if isDryRun(ctx) && before != nil && (w.ServerSide == nil || w.MetadataOnly) {
		// The caller may have edited Live, or have read only its metadata.
		before, err = c.getLive(ctx, w.Desired)
		if before == nil {
			return applied, err
		}
	}
	if needed, err := w.preflight(ctx); err != nil {
		return applied, err
	} else if !needed {
		return applied, c.checkEffect(ctx, w, w.Live)
	}
	if w.Replace {
		if err := c.deleteLive(ctx, w); err != nil {
			return applied, err
		}
		w.Live, applied.Deleted = nil, true
	}
	written, err := c.send(ctx, w)
	if err != nil {
		return applied, err
	}
	applied.Object, applied.Metadata = written, written
	if isDryRun(ctx) {
		applied.Result = w.planned(before, applied.Object)
		return applied, nil
	}
	if w.Live == nil || written.GetResourceVersion() != w.Live.GetResourceVersion() {
		applied.Result = w.changed()
	}
	return applied, c.checkEffect(ctx, w, applied.Object)
}

// preflight reports whether a write is needed, and returns any objection to it.
func (w Write) preflight(ctx context.Context) (needed bool, err error) {
	if err := checkValues(w.Desired); err != nil {
		return false, err
	}
	switch {
	case w.ServerSide == nil:
	case w.Replace:
		// If the API server would refuse a create too, the deletion would only lose the object.
		err = w.Actor.couldCreate(ctx, w.Resource, w.Desired)
	case w.Live != nil && !w.MetadataOnly && !isDryRun(ctx):
		if predicted, err := w.Try(ctx); err != nil || w.isSame(w.Live, predicted) {
			return false, err
		}
	}
	if err == nil && w.Fence != nil {
		err = w.Fence()
	}
	return true, err
}

func (c *Client) deleteLive(ctx context.Context, w Write) error {
	if w.ServerSide == nil {
		return c.DeleteObject(ctx, object.RefOf(w.Live), w.Live)
	}
	return w.Actor.Delete(ctx, w.Resource, w.Desired.GetNamespace(), w.Desired.GetName(), w.Live.GetUID())
}

// send returns the API server's answer.
func (c *Client) send(ctx context.Context, w Write) (_ *unstructured.Unstructured, err error) {
	if w.ServerSide == nil {
		next := w.merged()
		return next, c.write(ctx, object.RefOf(next), next, w.Live == nil)
	}
	replacesSpec := w.Live != nil && w.ReplaceSpec != nil && !w.Unvalidated
	if replacesSpec {
		if w.Live, err = w.ReplaceSpec(); err != nil {
			return nil, err
		}
	}
	switch {
	case !isDryRun(ctx):
		return w.patch(ctx)
	case w.Replace:
		return w.Desired, nil // The API server still has the old object.
	}
	predicted, err := w.Try(ctx)
	if err == nil && replacesSpec {
		predicted.Object["spec"] = w.Live.Object["spec"]
	}
	if w.Live == nil {
		predicted = w.Desired // Later steps must not rely on what the API server makes up for a dry run, such as a UID.
	}
	return predicted, err
}

// Try returns the object as a server-side apply would leave it, or the API server's objection. It changes nothing.
func (w Write) Try(ctx context.Context) (*unstructured.Unstructured, error) {
	if err := checkValues(w.Desired); err != nil {
		return nil, err
	}
	if w.Unvalidated {
		return w.merged(), nil
	}
	return w.patch(ctx, metav1.DryRunAll)
}

func (w Write) patch(ctx context.Context, dryRun ...string) (answer *unstructured.Unstructured, _ error) {
	body, err := w.body()
	if err != nil {
		return nil, err
	}
	// An apply refuses unknown fields in any case. Validation would only have the API server parse the body twice.
	options := metav1.PatchOptions{
		FieldManager: w.Manager, Force: new(true), FieldValidation: metav1.FieldValidationIgnore, DryRun: dryRun,
	}
	a, r, ns, name := w.Actor, w.Resource, w.Desired.GetNamespace(), w.Desired.GetName()
	if w.MetadataOnly && r.holdsData() && len(dryRun) == 0 {
		answer, err = a.applyData(ctx, r, ns, name, body, options)
	} else {
		answer, err = a.dynamic.Resource(r.path).Namespace(ns).Patch(ctx, name, types.ApplyPatchType, body, options)
	}
	return answer, a.classify(err, "write", r.ref(ns, name))
}

// body encodes the desired object with its precondition.
func (w Write) body() (_ []byte, err error) {
	metadata := maps.Clone(w.Desired.Object["metadata"].(map[string]any))
	switch {
	case w.Live == nil:
		metadata["resourceVersion"] = noObject
	case w.MetadataOnly:
		metadata["resourceVersion"] = w.Live.GetResourceVersion()
	default:
		metadata["uid"] = w.Live.GetUID()
	}
	content := w.Content
	if content == nil {
		if content, err = object.Encode(contentOf(w.Desired)); err != nil {
			return nil, err
		}
	}
	encoded, err := object.Encode(metadata)
	return slices.Concat([]byte(`{"metadata":`), encoded, []byte(","), content[1:]), err
}

func contentOf(obj *unstructured.Unstructured) map[string]any {
	content := maps.Clone(obj.Object)
	delete(content, "metadata")
	return content
}

func (w Write) changed() step.Result {
	action := step.Update
	if w.Live == nil {
		action = step.Create
	}
	return step.Changed(action, object.RefOf(w.Desired).String(), w.Detail)
}

// planned is changed for a dry run. Before is nil for a new object.
func (w Write) planned(before, after *unstructured.Unstructured) step.Result {
	switch {
	case before == nil:
		before, after = &unstructured.Unstructured{}, w.Desired // The API server's defaults would only lengthen it.
	case w.ServerSide != nil && !w.Replace && w.isSame(before, after):
		return step.Result{}
	}
	result, show := w.changed(), w.Show
	if show == nil {
		show = plan.Objects
	}
	result.Changes[0].Before, result.Changes[0].After = show(before.Object, after.Object)
	return result
}

// isSame reports whether a server-side apply is needless. With MetadataOnly, even a change of managed fields counts.
func (w Write) isSame(live, predicted *unstructured.Unstructured) bool {
	if w.MetadataOnly {
		return reflect.DeepEqual(live, predicted)
	}
	digest := func(obj *unstructured.Unstructured) string {
		obj = obj.DeepCopy()
		delete(obj.Object, "status") // It may have moved between the two reads.
		obj.SetManagedFields(nil)
		obj.SetResourceVersion("")
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		return text.HashJSON(obj.Object)
	}
	return digest(live) == digest(predicted)
}

// merged returns the live object with the desired fields. Unlike a server-side apply, it replaces a list as a whole.
func (w Write) merged() *unstructured.Unstructured {
	if w.Live == nil {
		return w.Desired.DeepCopy()
	}
	next := w.Live.DeepCopy()
	if w.ExactData {
		delete(next.Object, "data")
	}
	if hasNewSpec(w.Desired, w.Live) {
		replaceContent(next, w.Desired)
	}
	object.Overlay(next.Object, w.Desired.Object)
	return next
}

func hasNewSpec(desired, live *unstructured.Unstructured) bool {
	hash := desired.GetAnnotations()[v1alpha1.AnnotationSpecHash]
	earlier := live.GetAnnotations()[v1alpha1.AnnotationSpecHash]
	// An adopted ConfigMap or Secret keeps its further keys, which may be the only copy of their values.
	adoptsData := earlier == "" && (live.GetKind() == "ConfigMap" || live.GetKind() == "Secret")
	return hash != "" && hash != earlier && !adoptsData
}

// isAggregated reports whether Kubernetes fills in the rules of a ClusterRole.
func isAggregated(role *unstructured.Unstructured) bool { return role.Object["aggregationRule"] != nil }

// foreignFields are filled in by others.
var foreignFields = []string{"metadata", "status", "secrets", "imagePullSecrets"}

// replaceContent drops what an earlier spec had, which a merge would keep.
func replaceContent(next, desired *unstructured.Unstructured) {
	maps.DeleteFunc(next.Object, func(field string, _ any) bool {
		return !slices.Contains(foreignFields, field) && (field != "rules" || !isAggregated(desired))
	})
	maps.Copy(next.Object, contentOf(desired))
}
