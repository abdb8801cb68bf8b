// Package bundle holds the steps that build and remove a Bundle's prototype, from which its copies are made.
package bundle

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/plan"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/trust"
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	Kube     *kube.Client
	Reader   kube.Reader
	Settings settings.Settings
	Defaults *trust.Defaults
}

// BuildBundle brings the prototype up to date with the spec, the sources and the time.
// If it fails, the last good prototype stays, and the result describes that one.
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

func (a *Activities) build(ctx context.Context, in step.Input, bundle *v1alpha1.Bundle) (step.Result, error) {
	owned, last, now := a.owned(in), a.prototype(in), time.Now()
	watched, err := owned.Get(ctx, last)
	if err != nil {
		return step.Result{}, err
	}
	if watched == nil {
		last, watched = nil, []v1alpha1.WatchedObject{object.Missing(trust.PrototypeRef(bundle.Name, a.Settings.SystemNamespace))}
	}
	result := step.Result{Watched: watched, Status: trust.Status(bundle.Name, last, now)}
	next, err := trust.Builder{Objects: a.Kube, Settings: a.Settings, Defaults: a.Defaults}.Build(ctx, bundle, last, now)
	if err != nil {
		return result, err
	}
	for _, builtFrom := range next.Annotations {
		plan.StandIn(ctx, builtFrom) // It follows from the versions that the sources will have.
	}
	written, err := owned.ReplaceSecret(ctx, last, next)
	result.Add(written)
	if err == nil {
		result.Status = trust.Status(bundle.Name, next, now)
	}
	return result, err
}

// RemoveBundlePrototype deletes the prototype. A Secret of its name that is not the Bundle's stays.
func (a *Activities) RemoveBundlePrototype(ctx context.Context, in step.Input) (step.Result, error) {
	if _, err := a.Reader.Read(ctx, in.Target); err != nil {
		return step.Result{}, err
	}
	return a.owned(in).Remove(ctx, a.prototype(in))
}

func (a *Activities) owned(in step.Input) kube.Owned { return kube.Owned{Client: a.Kube, Step: in} }

func (a *Activities) prototype(in step.Input) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: a.Settings.SystemNamespace, Name: trust.PrototypeName(in.Target.Name)}}
}
