package synapse

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// EnsureSynapseRoute makes the route that the spec asks for, removes any other, and says what the host of the server
// name must serve. It never calls the public address.
func (a *Activities) EnsureSynapseRoute(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		public := *cmp.Or(s.Spec.Public, &v1alpha1.SynapsePublic{})
		rollout, err := s.loadRollout(ctx)
		if err != nil {
			return step.Result{}, err
		}
		running := rollout.Running()
		var status v1alpha1.SynapseStatus
		if running != nil && public.URL != "" {
			status.Delegation = synapse.Delegation(running.Base.ServerName, public)
		}
		result := step.Result{Status: step.StatusOf(&status, &status.Delegation)}
		// The new route comes first, so that a switch to a kind that is not installed leaves the old one serving.
		routed, err := step.Sequence(
			func() (step.Result, error) { return s.applyRoute(ctx, public, running) },
			func() (step.Result, error) { return s.removeRoutes(ctx, public) },
		)
		result.Add(routed)
		return result, err
	})
}

func (s server) applyRoute(
	ctx context.Context, public v1alpha1.SynapsePublic, running *synapse.Revision,
) (step.Result, error) {
	// Until a revision runs, the Service of that name may be someone else's.
	if running == nil || public.Ingress == nil && public.HTTPRoute == nil {
		return step.Result{}, nil
	}
	route := synapse.Route{Names: s.names, Public: public}
	if public.Ingress != nil {
		return kube.RetryStep(func() (step.Result, error) { return s.applyIngress(ctx, route) })
	}
	if served, err := s.Kube.Serves(synapse.HTTPRouteKind); err != nil {
		return step.Result{}, err
	} else if !served {
		// Installing the kind triggers no run, so this is retried.
		return step.Result{}, step.Transient("NoGatewayAPI", "the cluster has no kind HTTPRoute: "+
			"install the Gateway API, or use spec.public.ingress")
	}
	httpRoute, err := route.HTTPRoute()
	if err != nil {
		return step.Result{}, err
	}
	return s.workload.Kept.Apply(ctx, httpRoute)
}

func (s server) applyIngress(ctx context.Context, route synapse.Route) (step.Result, error) {
	ingress := route.Ingress()
	live, err := s.workload.Kept.Live(ctx, ingress)
	if err != nil {
		return step.Result{}, err
	}
	if live != nil {
		synapse.PrepareIngressUpdate(ingress, live)
	}
	_, result, err := s.workload.Kept.Converge(ctx, kube.Policy{}, ingress, live)
	return result, err
}

// removeRoutes removes Pawl's routes, except the one that keep asks for.
func (s server) removeRoutes(ctx context.Context, keep v1alpha1.SynapsePublic) (step.Result, error) {
	remove := func(kind schema.GroupVersionKind, isWanted bool) (step.Result, error) {
		if isWanted {
			return step.Result{}, nil
		}
		live, err := s.Kube.Find(ctx, synapse.NamedRoute(s.names, kind))
		if live == nil {
			return step.Result{}, err
		}
		return s.workload.Owned.Prune(ctx, live)
	}
	return step.Sequence(
		func() (step.Result, error) { return remove(synapse.IngressKind, keep.Ingress != nil) },
		func() (step.Result, error) { return remove(synapse.HTTPRouteKind, keep.HTTPRoute != nil) },
	)
}
