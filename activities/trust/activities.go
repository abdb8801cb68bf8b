// Package trust holds the steps that build and remove a Bundle's prototype, from which its copies are made.
package trust

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
	"pawl.dev/pawl/internal/trust"
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	Kube     *kube.Client
	Reader   kube.Reader
	Settings settings.Settings
}

// BuildBundle brings the prototype up to date with the spec, the sources and the time.
// If the build fails, the last good prototype stays, and the result describes it.
func (a *Activities) BuildBundle(ctx context.Context, in step.Input) (step.Result, error) {
	bundle, err := kube.ReadAs[*v1alpha1.Bundle](ctx, a.Reader, in.Target)
	if err != nil {
		return step.Result{}, err
	}
	var result step.Result
	err = kube.RetryRaces(func() (err error) {
		result, err = a.build(ctx, in, bundle)
		return err
	})
	return result, err
}

func (a *Activities) build(ctx context.Context, in step.Input, bundle *v1alpha1.Bundle) (result step.Result, _ error) {
	owned, now := kube.Owned{Client: a.Kube, Step: in}, time.Now()
	prototypeName, spareName := trust.PrototypeName(bundle.Name), trust.SpareName(bundle.Name)
	last, watched, err := read(ctx, owned, a.secret(prototypeName))
	if err != nil {
		return result, err
	}
	if last == nil {
		watched = []v1alpha1.WatchedObject{object.Missing(trust.PrototypeRef(bundle.Name, a.Settings.SystemNamespace))}
	}
	spare, spareWatched, err := read(ctx, owned, a.secret(spareName))
	if err != nil {
		return result, err
	}
	result.Watched, result.Status = slices.Concat(watched, spareWatched), trust.Status(bundle.Name, last, now)
	builder := trust.Builder{Objects: sources{a.Kube}, Settings: a.Settings}
	next, err := builder.Build(ctx, bundle, trust.LastBuilt(bundle.Name, last, spare), now)
	if err != nil {
		return result, err
	}
	next = trust.CopyAs(prototypeName, next)
	for _, builtFrom := range next.Annotations {
		plan.MarkPlaceholder(ctx, builtFrom) // The value depends on the versions that the sources will have.
	}
	written, err := owned.ReplaceSecret(ctx, last, next)
	result.Add(written)
	if err != nil {
		return result, err
	}
	result.Status = trust.Status(bundle.Name, next, now)
	switch {
	case bundle.Spec.KeepRemovedFor != "":
		written, err = owned.ReplaceSecret(ctx, spare, trust.CopyAs(spareName, next))
		result.Add(written)
	case spare != nil:
		result.Watched = result.Watched[:1]
		written, err = owned.Remove(ctx, spare)
		result.Add(written)
	}
	return result, err
}

// read returns nil for a Secret that does not exist.
func read(ctx context.Context, o kube.Owned, secret *corev1.Secret) (*corev1.Secret, []v1alpha1.WatchedObject, error) {
	watched, err := o.Get(ctx, secret)
	if watched == nil {
		return nil, nil, err
	}
	return secret, watched, err
}

// RemoveBundlePrototype archives the prototype, so that a recreated Bundle gets the kept certificates back.
// A Secret of the same name that the Bundle does not own stays.
func (a *Activities) RemoveBundlePrototype(ctx context.Context, in step.Input) (step.Result, error) {
	if _, err := a.Reader.Read(ctx, in.Target); err != nil {
		return step.Result{}, err
	}
	archive := kube.Archive{Client: a.Kube, Namespace: a.Settings.SystemNamespace, Step: in}
	return archive.Stow(ctx, a.secret(trust.PrototypeName(in.Target.Name)), a.secret(trust.SpareName(in.Target.Name)))
}

func (a *Activities) secret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: a.Settings.SystemNamespace, Name: name}}
}

// sources implements trust.Objects.
type sources struct{ *kube.Client }

func (s sources) FindSource(ctx context.Context, source replication.Source) ([]metav1.PartialObjectMetadata, error) {
	ref := object.Ref{Kind: source.Kind.Kind, Namespace: source.Namespace, Name: source.Name}
	if source.Selector == nil {
		var metadata metav1.PartialObjectMetadata
		metadata.SetGroupVersionKind(source.Kind)
		if found, err := s.Get(ctx, ref, &metadata); !found {
			return nil, err
		}
		return []metav1.PartialObjectMetadata{metadata}, nil
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(source.Kind.GroupVersion().WithKind(ref.Kind + "List"))
	err := s.ListInto(ctx, &list, "list the kind", object.Ref{Kind: ref.Kind, Name: "in " + ref.Namespace},
		client.InNamespace(ref.Namespace), client.MatchingLabelsSelector{Selector: source.Selector})
	return list.Items, err
}
