package onboarding

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/onboarding/joined"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

const joinAgain = "If the cluster was made anew, `pawl join` it again. If it is gone for good, delete %s"

// needsJoinToken reports whether a rotation has yet to replace the token of a join.
func (s clusterSubject) needsJoinToken(secret *corev1.Secret) bool {
	return s.rotation() != "" && object.RotationRequest(secret) != s.rotation()
}

// isJoinTokenDue reports whether RotateClusterJoinToken has work to do. The Secret may be nil.
func (s clusterSubject) isJoinTokenDue(secret *corev1.Secret) bool {
	return secret != nil && onboarding.IsJoined(s.cluster, secret) &&
		(s.needsJoinToken(secret) || secret.Annotations[onboarding.AnnotationOldTokens] != "")
}

// RotateClusterJoinToken replaces the token of a join. The old token ends only once the new one is stored and has been
// seen to work, so no crash can lock Pawl out. After a join, it only revokes the tokens of earlier joins.
func (a *Activities) RotateClusterJoinToken(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (step.Result, error) {
		secret, err := s.readKubeConfig(ctx)
		switch {
		case !s.isJoinTokenDue(secret):
			return step.Result{}, err
		case in.DryRun && s.needsJoinToken(secret):
			return step.Changed(step.Update, kube.SecretRef(secret).String(), "with a new token"), nil
		case in.DryRun:
			return step.Result{}, nil
		}
		result, err := step.Sequence(
			func() (step.Result, error) { return s.replaceJoinToken(ctx, secret) },
			func() (step.Result, error) { return s.revokeOldJoinTokens(ctx) },
		)
		if step.HasReason(err, kubeconfig.ReasonUnreachable) || step.HasReason(err, kubeconfig.ReasonDenied) {
			err = step.WithWayOut(
				err,
				"Its old token may still be valid. "+fmt.Sprintf(joinAgain, kube.SecretRef(secret)),
			)
		}
		return result, err
	})
}

// joinedCluster is a workload cluster that has just accepted a kubeconfig.
type joinedCluster struct {
	*kube.Remote
	client   *kube.Client
	endpoint kubeconfig.Endpoint
	token    string
}

func (s clusterSubject) enterCluster(ctx context.Context, secret *corev1.Secret) (c joinedCluster, err error) {
	if c.Remote, err = s.openCluster(secret); err != nil {
		return c, err
	}
	if _, err := c.Identify(ctx); err != nil {
		return c, err
	}
	config, err := kubeconfig.Parse(secret.Data[kubeconfig.DefaultKey])
	if err != nil {
		return c, err
	}
	c.endpoint, c.token = kubeconfig.EndpointOf(config), config.BearerToken
	c.client, err = c.Client()
	return c, err
}

func (s clusterSubject) replaceJoinToken(ctx context.Context, secret *corev1.Secret) (step.Result, error) {
	if !s.needsJoinToken(secret) {
		return step.Result{}, nil
	}
	cluster, err := s.enterCluster(ctx, secret)
	if err != nil {
		return step.Result{}, err
	}
	// Kubernetes signs the same token for the same name. With the old token in it, a reused request revives none.
	token, err := joined.IssueToken(ctx, cluster.client, s.rotation(), cluster.token)
	if err != nil {
		return step.Result{}, cluster.Explain(err)
	}
	if err := onboarding.SetJoinToken(secret, s.cluster, cluster.endpoint, token); err != nil {
		return step.Result{}, err
	}
	if _, err := s.enterCluster(ctx, secret); err != nil {
		return step.Result{}, err
	}
	result, err := s.neverAdopting().Update(ctx, secret)
	return step.Result{Changes: result.Changes}, err
}

func (s clusterSubject) revokeOldJoinTokens(ctx context.Context) (result step.Result, _ error) {
	secret, err := s.readKubeConfig(ctx)
	if !s.isJoinTokenDue(secret) {
		return result, err
	}
	cluster, err := s.enterCluster(ctx, secret)
	if err != nil {
		return result, err
	}
	revoked, err := joined.RevokeOthers(ctx, cluster.client, cluster.token)
	for _, ref := range revoked {
		result.Add(step.Changed(step.Delete, ref.String()+" in "+cluster.Ref.Cluster(), "an old token"))
	}
	if err != nil {
		return result, cluster.Explain(err)
	}
	delete(secret.Annotations, onboarding.AnnotationOldTokens)
	_, err = s.neverAdopting().Update(ctx, secret)
	return result, err
}
