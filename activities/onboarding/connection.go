package onboarding

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// readKubeConfig returns the Secret of the Cluster's kubeconfig, whoever made it, or nil.
func (s clusterSubject) readKubeConfig(ctx context.Context) (*corev1.Secret, error) {
	return kube.Read(ctx, s.Kube, kubeconfig.Of(s.Ref.Name).Secret(s.Settings.SystemNamespace), &corev1.Secret{})
}

func (s clusterSubject) openCluster(secret *corev1.Secret) (*kube.Remote, error) {
	return kube.OpenRemote(kubeconfig.Of(s.Ref.Name), secret.Data[kubeconfig.DefaultKey])
}

// CheckClusterConnection reports whether the cluster answers. A cluster that is down is no failure of its onboarding.
func (a *Activities) CheckClusterConnection(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (result step.Result, _ error) {
		secret, err := s.readKubeConfig(ctx)
		if secret == nil {
			return step.Result{Status: connectionField(nil)}, err
		}
		var before v1alpha1.ClusterConnection
		if known := s.cluster.Status.Connection; known != nil {
			before = *known
		}
		now := v1alpha1.ClusterConnection{UID: before.UID, Version: before.Version, Since: before.Since}
		err = s.observe(ctx, secret, &now)
		if failure, ok := errors.AsType[*step.Failure](err); ok && ctx.Err() == nil {
			now.Message, result.Notes = failure.Message, []string{failure.Message}
		} else if err != nil {
			return result, err
		}
		isReplaced := before.UID != "" && now.UID != before.UID
		if isReplaced {
			result.Warn("ClusterReplaced", "The kubeconfig leads to another cluster than before: "+
				"its namespace kube-system has the UID %s, and had %s", now.UID, before.UID)
		}
		if isReplaced || before.Since.IsZero() || now.Reachable != before.Reachable {
			now.Since = metav1.Now().Rfc3339Copy()
		}
		result.Status = connectionField(&now)
		return result, nil
	})
}

func (s clusterSubject) observe(ctx context.Context, secret *corev1.Secret, into *v1alpha1.ClusterConnection) error {
	cluster, err := s.openCluster(secret)
	if err != nil {
		return err
	}
	uid, version, err := cluster.Describe(ctx)
	if err == nil {
		into.Reachable, into.UID, into.Version = true, uid, version
	}
	return err
}

func connectionField(connection *v1alpha1.ClusterConnection) step.Status {
	status := v1alpha1.ClusterStatus{Connection: connection}
	return step.StatusOf(&status, &status.Connection)
}

// ArchiveClusterKubeConfig moves the kubeconfig of a join to the archive. It touches nothing in the cluster.
func (a *Activities) ArchiveClusterKubeConfig(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (step.Result, error) {
		secret := onboarding.KubeConfigSecret(s.cluster, s.Settings.SystemNamespace)
		// Its token stays valid, so it must not go into an archive that is kept only for the repo.
		if s.DeletionPolicy == v1alpha1.DeletionPolicyDelete {
			return kube.Owned{Client: s.Kube, Step: s.in}.Remove(ctx, secret)
		}
		return s.retireCredentials(ctx, secret)
	})
}
