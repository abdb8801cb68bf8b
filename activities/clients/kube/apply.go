package kube

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// A worker remembers this many updates that changed nothing, each for this long.
const (
	maxNoOps   = 4096
	noOpExpiry = 24 * time.Hour
)

// Policy is what varies between the ways of applying an object. The zero Policy sets the desired fields and leaves
// all others. If the desired object has a new v1alpha1.AnnotationSpecHash, the other fields are removed too.
type Policy struct {
	// ExactData also removes the keys of a Secret that are not desired.
	ExactData bool
	// Manifest is for an object that a third party has written, such as a part of an operator's bundle. It gets a spec
	// hash, and is replaced if an immutable field changes. The caller has made sure that it may be written.
	Manifest bool
	// Digest is the live object's digest from when it was last known to be right.
	Digest string
	// Fence, if set, can call off a write. A write that passes the fence cannot be interrupted.
	Fence func() error
}

// Apply makes each object exist as desired, in order.
func (o Owned) Apply(ctx context.Context, objects ...client.Object) (step.Result, error) {
	return o.ApplyWith(ctx, Policy{}, objects...)
}

// ApplyWith is Apply under a policy.
func (o Owned) ApplyWith(ctx context.Context, p Policy, objects ...client.Object) (step.Result, error) {
	return each(objects, func(obj client.Object) (step.Result, error) {
		// For a new owner the create saves the read: the API server refuses it if the name is taken.
		if o.Step.Target.New && !isDryRun(ctx) {
			if _, result, err := o.Converge(ctx, p, obj, nil); !step.WasRaced(err) {
				return result, err
			}
		}
		live, err := o.Live(ctx, obj)
		if err != nil {
			return step.Result{}, err
		}
		_, result, err := o.Converge(ctx, p, obj, live)
		return result, err
	})
}

// Validate returns the API server's objection to Apply. It changes nothing, not even a dry run's overlay.
func (o Owned) Validate(ctx context.Context, obj client.Object) error {
	o.Client = newClient(client.NewDryRunClient(o.Client.api), o.Client.config)
	_, err := o.Apply(WithOverlay(ctx, nil), obj)
	return err
}

// ReplaceSecret is Converge with ExactData, for a Secret that Get has filled, or nil.
// A write of metadata alone is bookkeeping, and has no result.
func (o Owned) ReplaceSecret(ctx context.Context, live, desired *corev1.Secret) (step.Result, error) {
	if live == nil {
		return o.Create(ctx, desired)
	}
	read, err := toUnstructured(o.Client.api, live)
	if err != nil {
		return step.Result{}, err
	}
	_, result, err := o.Converge(ctx, Policy{ExactData: true}, desired, read)
	if maps.EqualFunc(live.Data, desired.Data, bytes.Equal) {
		return step.Result{}, err
	}
	return result, err
}

// Converge compares obj with the live object that the caller has read, or nil, and writes the difference.
// It returns the object as it then is, and fails as a race if the live object has changed meanwhile.
func (o Owned) Converge(
	ctx context.Context, p Policy, obj client.Object, live *unstructured.Unstructured,
) (*unstructured.Unstructured, step.Result, error) {
	desired, err := o.marked(obj)
	if err != nil {
		return nil, step.Result{}, err
	}
	if p.Manifest {
		addSpecHash(desired)
	}
	return o.converge(ctx, p, desired, live)
}

// converge is the applier.
func (o Owned) converge(
	ctx context.Context, p Policy, desired, live *unstructured.Unstructured,
) (_ *unstructured.Unstructured, result step.Result, err error) {
	var detail string
	switch {
	case live == nil:
	case object.IsArchived(live) && live.GetKind() == rbacv1.ServiceAccountKind:
		// It was kept for a token that has not come back. With this UID, Kubernetes could sign that token again.
		_, err = o.Delete(ctx, live, "")
		live = nil
	case !o.Owns(live) && !p.Manifest:
		detail, err = "adopted", o.checkAdoption(ctx, desired, live)
		live.SetOwnerReferences(nil) // Its former owner's garbage collection must not take it.
	case object.Deleting(live):
		err = step.StillDeleting(object.RefOf(live))
	case o.isConverged(p, desired, live):
		return live, step.Result{Watched: watched(live)}, nil
	}
	if err == nil && p.Fence != nil {
		err = p.Fence()
		var cancel context.CancelFunc
		ctx, cancel = step.Uninterruptible(ctx, WriteTimeout)
		defer cancel()
	}
	switch {
	case err != nil:
	case live == nil:
		result, err = o.write(ctx, step.Create, desired, "")
	case o.Owns(live) && p.mustReplace(desired, live):
		result, err = o.replace(ctx, desired, live)
	default:
		return o.update(ctx, p, desired, live, detail)
	}
	return desired, result, err
}

// isConverged also knows an object that the API server stores in another form, as it does under a mutating webhook.
func (o Owned) isConverged(p Policy, desired, live *unstructured.Unstructured) bool {
	switch {
	case object.Covers(live.Object, desired.Object) && !p.hasStaleData(desired, live):
		return true
	case !object.Covers(live.Object["metadata"], desired.Object["metadata"]):
		return false
	}
	_, isNoOp := o.Client.noOps.Get(updateKey(desired, live))
	return isNoOp || object.Watch(live).Digest == p.Digest
}

// updateKey changes with the desired object, and with the live object's UID and content.
func updateKey(desired, live *unstructured.Unstructured) string {
	return text.HashJSON([]any{desired.Object, object.Watch(live).Digest})
}

func (o Owned) update(
	ctx context.Context, p Policy, desired, live *unstructured.Unstructured, detail string,
) (*unstructured.Unstructured, step.Result, error) {
	next := live.DeepCopy()
	if p.ExactData {
		delete(next.Object, "data")
	}
	if hasNewSpec(desired, live) {
		replaceContent(next, desired)
	}
	object.Overlay(next.Object, desired.Object)
	result, err := o.write(ctx, step.Update, next, detail)
	if err == nil && !isDryRun(ctx) && next.GetResourceVersion() == live.GetResourceVersion() {
		// The API server has turned the update back into what it had.
		result.Changes = nil
		o.Client.noOps.Add(updateKey(desired, live), nil, noOpExpiry)
	}
	return next, result, err
}

func (o Owned) replace(ctx context.Context, desired, live *unstructured.Unstructured) (step.Result, error) {
	if _, err := o.Delete(ctx, live, ""); err != nil {
		return step.Result{}, err
	}
	result, err := o.write(ctx, step.Create, desired, "replaced")
	if err == nil && isDryRun(ctx) {
		result.Changes[0].Before, result.Changes[0].After = plan.Objects(live.Object, desired.Object)
	}
	return result, err
}

func (p Policy) hasStaleData(desired, live *unstructured.Unstructured) bool {
	return p.ExactData && !object.Covers(desired.Object["data"], live.Object["data"])
}

// immutableFields are those for which a manifest's object is replaced. Pawl's own objects are replaced only for a
// binding's role, since the others may hold data.
var immutableFields = map[string][]string{
	"Deployment": {"spec", "selector"}, "Secret": {"type"}, "PriorityClass": {"value"},
}

// mustReplace reports whether the API server would refuse the update.
func (p Policy) mustReplace(desired, live *unstructured.Unstructured) bool {
	differs := func(from, to *unstructured.Unstructured, field ...string) bool {
		has, _, _ := unstructured.NestedFieldNoCopy(from.Object, field...)
		wanted, _, _ := unstructured.NestedFieldNoCopy(to.Object, field...)
		return !object.Covers(has, wanted)
	}
	switch field := immutableFields[live.GetKind()]; {
	case live.Object["immutable"] == true:
		return differs(live, desired, "data") || p.hasStaleData(desired, live) || hasNewSpec(desired, live)
	case p.Manifest && field != nil:
		return differs(live, desired, field...) || live.GetKind() == "Deployment" && differs(desired, live, field...)
	}
	return differs(live, desired, "roleRef")
}

func addSpecHash(desired *unstructured.Unstructured) {
	if isAggregated(desired) {
		delete(desired.Object, "rules")
	}
	content := maps.Clone(desired.Object)
	delete(content, "metadata")
	annotations := desired.GetAnnotations()
	annotations[v1alpha1.AnnotationSpecHash] = text.HashJSON(content)
	desired.SetAnnotations(annotations)
}

func hasNewSpec(desired, live *unstructured.Unstructured) bool {
	hash := desired.GetAnnotations()[v1alpha1.AnnotationSpecHash]
	return hash != "" && hash != live.GetAnnotations()[v1alpha1.AnnotationSpecHash]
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
	for field, value := range desired.Object {
		if field != "metadata" {
			next.Object[field] = value
		}
	}
}
