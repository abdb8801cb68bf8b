package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/cluster"
	"pawl.dev/pawl/internal/step"
)

// Kubernetes fills a token Secret within milliseconds as a rule. Looking again a few times
// costs much less than a wait for the trigger's signal, which is what follows.
var tokenPolls = []time.Duration{20 * time.Millisecond, 60 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond}

// EnsureClusterAccount creates the ServiceAccount and its token Secret.
func (a *Activities) EnsureClusterAccount(ctx context.Context, in step.Input) (step.Result, error) {
	c, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	namespace := a.Settings.SystemNamespace
	result, err := a.owned(c, in).Apply(ctx, cluster.ServiceAccount(c, namespace), cluster.TokenSecret(c, namespace))
	if err == nil {
		result.Status = map[string]any{"serviceAccountRef": v1alpha1.NamespacedReference{Name: c.Name, Namespace: namespace}}
	}
	return result, err
}

// GrantClusterAccess gives the ServiceAccount its rights.
func (a *Activities) GrantClusterAccess(ctx context.Context, in step.Input) (step.Result, error) {
	c, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	return a.owned(c, in).Apply(ctx, cluster.Role(c), cluster.RoleBinding(c, a.Settings.SystemNamespace))
}

// AwaitClusterToken waits until Kubernetes has put the token in its Secret.
func (a *Activities) AwaitClusterToken(ctx context.Context, in step.Input) (step.Result, error) {
	c, err := a.read(ctx, in)
	if err != nil || in.DryRun {
		return step.Result{}, err
	}
	token, result, err := a.accountToken(ctx, c, in)
	for _, pause := range tokenPolls {
		if token != "" || err != nil {
			break
		}
		time.Sleep(pause)
		token, result, err = a.accountToken(ctx, c, in)
	}
	return result, err
}

// accountToken returns the ServiceAccount's token, or a result that waits for it.
func (a *Activities) accountToken(ctx context.Context, c *v1alpha1.Cluster, in step.Input) (string, step.Result, error) {
	secret := cluster.TokenSecret(c, a.Settings.SystemNamespace)
	watched, err := a.owned(c, in).Get(ctx, secret)
	if err != nil {
		return "", step.Result{}, err
	}
	token, result := string(secret.Data[corev1.ServiceAccountTokenKey]), step.Result{Watched: watched}
	if token == "" {
		result.Waiting = &step.Wait{
			Reason: "WaitingForToken",
			Message: "Kubernetes has not put a token in Secret " + secret.Namespace + "/" + secret.Name +
				" yet: if that lasts, check that kube-controller-manager runs",
		}
	}
	return token, result, nil
}

// RemoveClusterAccount takes away the rights, the token and the ServiceAccount, whatever the deletion policy.
func (a *Activities) RemoveClusterAccount(ctx context.Context, in step.Input) (step.Result, error) {
	c, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	namespace := a.Settings.SystemNamespace
	return a.owned(c, in).Remove(ctx,
		cluster.RoleBinding(c, namespace), cluster.Role(c), cluster.TokenSecret(c, namespace), cluster.ServiceAccount(c, namespace))
}
