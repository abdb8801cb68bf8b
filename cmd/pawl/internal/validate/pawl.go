package validate

import (
	"errors"
	"fmt"

	"pawl.dev/pawl/activities/clients/registry"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations/notify"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/operators/resolve"
	"pawl.dev/pawl/internal/trust"
)

// checkAsPawl makes the checks of a kind's steps that need no server.
func (r *run) checkAsPawl(s *subject) {
	if !s.isSound || s.admitted.GroupVersionKind().Group != v1alpha1.GroupVersion.Group {
		return
	}
	typed, err := kind.Decode(s.admitted)
	if err != nil {
		if !s.isRefused {
			r.stall(s, err)
		}
		return
	}
	if _, why := object.CheckSpec(s.admitted, typed); why != "" {
		r.stall(s, errors.New(why))
		return
	}
	if owner, keepsCopies := typed.(v1alpha1.Replicator); keepsCopies {
		r.checkCopies(s, owner)
	}
	switch obj := typed.(type) {
	case *v1alpha1.Cluster:
		r.checkCluster(s, obj)
	case *v1alpha1.Tenant:
		r.checkTenant(s, obj)
	case *v1alpha1.TenantTemplate:
		r.checkClusterTemplate(s, obj.Spec.ClusterTemplate)
	case *v1alpha1.GitRepo:
		r.checkSubject(s, obj, true)
	case *v1alpha1.Bundle:
		r.stall(s, trust.CheckSpec(obj, settings.Default())...)
	case *v1alpha1.Automation:
		r.checkAutomation(s)
	case *v1alpha1.Notifier:
		_, err := notify.PolicyOf(obj)
		r.stall(s, err)
	case *v1alpha1.Synapse:
		r.checkSynapse(s, obj)
	case v1alpha1.Appservice:
		r.checkBridge(s, obj)
	case *v1alpha1.Operator:
		r.stall(s, within("spec.version", resolve.CheckRange(obj.Spec.Version)))
	case *v1alpha1.Catalog:
		if image := obj.Spec.Source.Image; image != nil {
			r.stall(s, within("spec.source.image.ref", registry.CheckName(image.Ref)))
		}
	}
}

// stall reports the errors that are not nil, each at the field that it names.
func (r *run) stall(s *subject, errs ...error) {
	for _, err := range errs {
		if err != nil {
			r.addStall(s.Problem(err.Error()))
		}
	}
}

func (r *run) addStall(problem Problem) {
	problem.Stalls = true
	r.Problems = append(r.Problems, problem)
}

// within puts a field before an error that names none.
func within(field string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", field, err)
}

// ownObject returns one of Pawl's cluster-scoped objects from the files, or nil.
func ownObject[T any](r *run, from *subject, ref object.Ref) *T {
	ref.Kind += "." + v1alpha1.GroupVersion.Group
	found, typed := r.lookUp(from, ref), new(T)
	if found == nil || object.Decode(found.admitted.Object, typed) != nil {
		return nil
	}
	return typed
}
