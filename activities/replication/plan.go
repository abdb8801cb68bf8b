package replication

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
	"pawl.dev/pawl/internal/trust"
)

// readPlan sets r.plan to what the owner asks for. The plan stays nil for a Bundle that has never been built.
func (r *rollout) readPlan(ctx context.Context) (*step.Wait, error) {
	if r.tearsDown {
		r.plan = replication.EmptyPlan(r.owner)
		// Within its Tenant, a TenantResource also prunes the copies whose stamps prove nothing.
		return nil, r.confine(ctx, r.plan)
	}
	plan, err := replication.Parse(r.object, r.settings.SystemNamespace)
	if err != nil {
		return nil, err
	}
	switch r.object.(type) {
	case *v1alpha1.Bundle:
		if built, err := r.addTargets(ctx, plan); !built {
			return nil, err
		}
	case *v1alpha1.TenantResource:
		if wait, err := r.findTenant(ctx, plan); wait != nil || err != nil {
			return wait, err
		}
	}
	r.resolveKinds(plan)
	for _, source := range plan.Sources {
		if err := r.addSource(ctx, plan, source); err != nil {
			plan.AddUnread(source, err)
		}
	}
	r.plan = plan
	return nil, nil
}

func (r *rollout) addTargets(ctx context.Context, plan *replication.Plan) (bool, error) {
	var prototype corev1.Secret
	ref := trust.PrototypeRef(r.owner.Ref.Name, r.settings.SystemNamespace)
	if found, err := r.kube.Get(ctx, ref, &prototype); !found || object.OwnerOf(&prototype) != r.owner.Ref.ID() {
		return false, err
	}
	targets, err := trust.Targets(r.owner.Ref.Name, &prototype)
	if err == nil {
		err = plan.AddTargets(targets)
	}
	return err == nil, err
}

// confine limits the plan of a TenantResource to the Tenant of its own namespace.
func (r *rollout) confine(ctx context.Context, plan *replication.Plan) error {
	if r.owner.Ref.Namespace == "" {
		return nil
	}
	home, err := r.pawl.ReadMetadata(ctx, kube.Namespaces, "", r.owner.Ref.Namespace)
	if home != nil {
		plan.Reach.Tenant = replication.TenantNameOf(replication.MetadataOf(home), r.settings)
	}
	return err
}

// findTenant confines a TenantResource, and waits if its Tenant does not exist.
func (r *rollout) findTenant(ctx context.Context, plan *replication.Plan) (*step.Wait, error) {
	if err := r.confine(ctx, plan); err != nil {
		return nil, err
	}
	if plan.Reach.Tenant == "" {
		plan.Sources = nil
		plan.Problems = append(plan.Problems, step.Permanent("NoTenant", "namespace %s belongs to no Tenant, "+
			"so this reaches no namespace: a namespace that is not a system's joins one by the label %s",
			r.owner.Ref.Namespace, r.settings.TenantLabel))
		return nil, nil
	}
	// Without its Tenant the account has lost the rights that pruning would take.
	if tenant, err := r.tenant(ctx, plan.Reach.Tenant); tenant != nil || err != nil {
		return nil, err
	}
	message := "namespace " + r.owner.Ref.Namespace + " names Tenant " + plan.Reach.Tenant +
		", which does not exist: create it"
	return &step.Wait{Reason: "WaitingForTenant", Message: message}, nil
}

// resolveKinds looks up every kind that the plan names, and withholds those that cannot be copied.
func (r *rollout) resolveKinds(plan *replication.Plan) {
	for _, kind := range plan.Kinds() {
		resource, served, err := r.kube.Resolve(kind)
		switch {
		case err != nil:
			plan.Withhold(kind, func(string) error { return err })
		case !served:
			plan.Withhold(kind, func(field string) error {
				return step.Transient(step.ReasonNotServed, "%s: Kubernetes does not serve the kind %s of %s: "+
					"install its CRD, or correct the item. Case counts, as in ConfigMap",
					field, kind.Kind, kind.GroupVersion())
			})
		case !resource.Namespaced:
			plan.Withhold(kind, func(field string) error {
				return step.Permanent("InvalidItem",
					"%s: a %s is cluster-scoped, and only what lives in a namespace can be copied", field, kind.Kind)
			})
		default:
			r.resources[kind] = resource
		}
	}
}

func (r *rollout) addSource(ctx context.Context, plan *replication.Plan, source replication.Source) error {
	if r.owner.Account != "" && source.Namespace != r.owner.Ref.Namespace {
		ns, live, err := r.namespace(ctx, source.Namespace, plan.Reach)
		if !live || !plan.Reach.Includes(ns) {
			return cmp.Or[error](err, step.Permanent("InvalidItem", "%s: %s is no namespace of Tenant %s, "+
				"and a TenantResource reads only from those", source.Field, source.Namespace, plan.Reach.Tenant))
		}
	}
	resource := r.resources[source.Kind]
	if source.Selector != nil {
		var refusal error
		selector := source.Selector.String()
		query := kube.Query{Resource: resource, Namespace: source.Namespace, Selector: selector, Whole: true}
		_, err := r.actorIn(ctx, source.Namespace).Visit(ctx, query, func(obj metav1.Object) {
			refusal = cmp.Or(refusal, r.addSourceObject(ctx, plan, source, obj.(*unstructured.Unstructured)))
		})
		return cmp.Or(err, refusal)
	}
	live, err := r.actorIn(ctx, source.Namespace).Read(ctx, resource, source.Namespace, source.Name)
	if live != nil {
		return r.addSourceObject(ctx, plan, source, live)
	}
	missing := object.Ref{Kind: source.Kind.Kind, Namespace: source.Namespace, Name: source.Name}
	return cmp.Or[error](err, step.Permanent("SourceNotFound",
		"%s: %s does not exist. Any copies of it stay: create it, or remove the entry", source.Field, missing))
}

// addSourceObject refuses a Secret that Pawl's own rights must not carry into a Tenant's namespaces.
func (r *rollout) addSourceObject(
	ctx context.Context, plan *replication.Plan, source replication.Source, live *unstructured.Unstructured,
) error {
	// The copy of a token's Secret has no data.
	isToken := live.Object["type"] == string(corev1.SecretTypeServiceAccountToken)
	if r.owner.Account == "" && source.Kind.GroupKind().String() == "Secret" && !isToken {
		var secret corev1.Secret
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &secret); err != nil {
			return err
		}
		guard := secrets.NewGuard(r.kube, r.vault, r.settings, r.owner.Ref, plan.Reach.Tenant)
		if err := guard.Check(ctx, &secret, source.Field); err != nil {
			return err
		}
	}
	return plan.AddSource(source, live)
}
