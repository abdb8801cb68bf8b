package preview

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/bridge"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/onboard"
	"pawl.dev/pawl/internal/plan"
	"pawl.dev/pawl/internal/replica"
	"pawl.dev/pawl/internal/synapse"
)

// wake has an object walked, or walked again. It returns nil if there is no such object.
func (p *planner) wake(ctx context.Context, ref object.Ref, because string) (*job, error) {
	if j := p.byRef[ref]; j != nil {
		j.settled = false
		return j, nil
	}
	var versions [2]*unstructured.Unstructured
	for i, sketch := range []*kube.Sketch{nil, p.sketch} {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(ref.Kind))
		if found, err := p.Kube.Get(kube.WithSketch(ctx, sketch), ref, obj); err != nil {
			return nil, err
		} else if found {
			versions[i] = obj
		}
	}
	if versions[1] == nil {
		return nil, nil
	}
	// It stays this version for the whole plan.
	p.sketch.Put(versions[1], versions[0] == nil)
	return p.add(plan.Subject{Live: versions[0], Object: versions[1]}, because), nil
}

// wakeWhere wakes the objects of some kinds for which the condition holds.
func (p *planner) wakeWhere(ctx context.Context, because string, holds func(v1alpha1.Object) bool, kinds ...object.Kind) error {
	for _, kind := range kinds {
		objects, err := p.then.list(ctx, kind)
		if err != nil {
			return err
		}
		for _, obj := range objects {
			if !holds(obj) {
				continue
			}
			if _, err := p.wake(ctx, kind.Ref(obj.GetNamespace(), obj.GetName()), because); err != nil {
				return err
			}
		}
	}
	return nil
}

// wakeReaders wakes those that read an object which the user changes.
func (p *planner) wakeReaders(ctx context.Context, j *job) error {
	if len(j.steps[0].result.Changes) == 0 {
		return nil
	}
	switch ref := j.Ref(); {
	case ref == object.TenantTemplate:
		return p.wakeHeirs(ctx, ref, object.Tenant, object.Cluster)
	case ref.Kind == object.Tenant.Name:
		return p.wakeHeirs(ctx, ref, object.Cluster)
	case isPawls(j.Object):
		return nil
	}
	if err := cmp.Or(p.then.readTemplates(ctx), p.then.readHomes(ctx, p.Settings)); err != nil {
		return err
	}
	return p.wakeWhere(ctx, "it reads "+j.Ref().String(), func(obj v1alpha1.Object) bool {
		if p.filled[obj] == nil {
			p.filled[obj], _ = p.then.filled(obj)
		}
		return p.reads(p.filled[obj], j.Object) || j.Live != nil && p.reads(p.filled[obj], j.Live)
	}, object.Kinds...)
}

// wakePartners wakes those that take up what a walk has done.
func (p *planner) wakePartners(ctx context.Context, j *job) error {
	before, after, err := p.versions(ctx, j)
	if err != nil {
		return err
	}
	comesOrGoes := before == nil || after == nil
	switch obj := cmp.Or(after, before).(type) {
	case *v1alpha1.Cluster:
		if comesOrGoes || memberOf(before) != memberOf(after) {
			_, err = p.wake(ctx, object.Tenant.Ref("", obj.Spec.TenantRef.Name), "its Clusters change")
		}
	case *v1alpha1.Tenant:
		if comesOrGoes || !replica.MetadataOf(before).Equal(replica.MetadataOf(after)) {
			err = p.wakeResources(ctx, j.Ref())
		}
	case *v1alpha1.Catalog, *v1alpha1.Operator:
		err = p.wakeOperators(ctx, j)
	case v1alpha1.Appservice:
		err = p.wakeSynapse(ctx, bridge.Of(obj))
	case *v1alpha1.Synapse:
		if !j.Deleting && p.sketch.Touches(appsv1.GroupName, synapse.Names(j.Ref()).Ref("Deployment")) {
			err = p.wakeWhere(ctx, "its Synapse changes", func(b v1alpha1.Object) bool { return bridge.Of(b.(v1alpha1.Appservice)).Serves() == j.Ref() }, object.BridgeKinds...)
		}
	}
	return err
}

// versions returns an object as it is, and as the plan has left it so far. Either may be nil.
func (p *planner) versions(ctx context.Context, j *job) (before, after v1alpha1.Object, err error) {
	if j.Live != nil {
		before = j.kind.New()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(j.Live.Object, before); err != nil {
			return nil, nil, err
		}
	}
	after, err = p.Kube.GetObject(ctx, j.Ref())
	return before, after, err
}

func (p *planner) wakeResources(ctx context.Context, tenant object.Ref) error {
	if err := p.then.readHomes(ctx, p.Settings); err != nil {
		return err
	}
	return p.wakeWhere(ctx, "it may reach the namespaces of "+tenant.String(), func(obj v1alpha1.Object) bool {
		return obj.GetNamespace() == "" || p.then.homes[obj.GetNamespace()] == tenant.Name
	}, object.GlobalTenantResource, object.TenantResource)
}

func (p *planner) wakeSynapse(ctx context.Context, b bridge.Bridge) (err error) {
	if offer := b.OfferSecret(nil); b.Serves().Name != "" && p.sketch.Touches("", object.Ref{Kind: "Secret", Namespace: offer.Namespace, Name: offer.Name}) {
		_, err = p.wake(ctx, b.Serves(), "its bridges change")
	}
	return err
}

func memberOf(cluster v1alpha1.Object) onboard.Member {
	member, _ := onboard.MemberOf(cluster.(*v1alpha1.Cluster))
	return member
}

// wakeWritten wakes Pawl's own objects that a step has created, edited or deleted, as a Synapse's teardown does its bridges.
func (p *planner) wakeWritten(ctx context.Context) error {
	for _, obj := range p.sketch.Objects(v1alpha1.GroupVersion.Group) {
		j := p.byRef[object.RefOf(obj)]
		if j != nil && (j.Deleting || !object.Deleting(obj)) || !slices.ContainsFunc(object.Kinds, func(k object.Kind) bool { return k.Name == obj.GetKind() }) {
			continue
		}
		because := "a step writes it"
		if object.Deleting(obj) {
			because = "a step deletes it"
		}
		if _, err := p.wake(ctx, object.RefOf(obj), because); err != nil {
			return err
		}
	}
	return nil
}
