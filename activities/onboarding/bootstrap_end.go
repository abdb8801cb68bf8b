package onboarding

import (
	"context"
	"time"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// RevokeClusterBootstrapToken moves the bootstrap token to the archive, and with it the note that one was issued.
// So a Cluster that is restored has the token that it had, or none, and a later namesake gets a new one.
// Since every teardown of a Cluster has this step, and no other step waits for it, it also marks a retained file.
func (a *Activities) RevokeClusterBootstrapToken(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (result step.Result, err error) {
		if onboarding.IsBootstrapTokenDue(s.cluster, time.Now()) {
			result, err = s.neverAdopting().Remove(ctx, s.bootstrapSecret())
		} else {
			result, err = s.RetireCredentials(ctx, s.bootstrapSecret())
		}
		if err == nil {
			err = s.Record().Archive().StowCredentialEntry(ctx, entryBootstrap)
		}
		if err == nil {
			err = s.markRetainedFile(ctx)
		}
		return result, err
	})
}

// ExpireClusterBootstrapToken ends the token of a Cluster that is on hold, for which no other step runs.
func (a *Activities) ExpireClusterBootstrapToken(ctx context.Context, in step.Input) (step.Result, error) {
	obj, err := a.Systems.Kube.GetObject(ctx, in.Target.Ref)
	c, _ := obj.(*v1alpha1.Cluster)
	if c == nil || !onboarding.IsBootstrapTokenDue(c, time.Now()) {
		return step.Result{}, err
	}
	over := v1alpha1.BootstrapToken{ValidUntil: c.Status.BootstrapToken.ValidUntil, Rotation: c.Status.BootstrapToken.Rotation}
	owned, secret := kube.Owned{Client: a.Systems.Kube, Step: in}, onboarding.BootstrapSecret(c, a.Systems.Settings.SystemNamespace)
	if _, err := a.Systems.Kube.Get(ctx, object.Ref{Kind: "Secret", Namespace: secret.Namespace, Name: secret.Name}, secret); err != nil {
		return step.Result{}, err
	}
	var result step.Result
	// A rotation that the hold has cut short may have put a newer token there.
	if object.RotationRequest(secret) == over.Rotation {
		result, err = owned.Remove(ctx, secret)
	}
	if err == nil {
		status := v1alpha1.ClusterStatus{BootstrapToken: &over}
		result.Status = step.StatusOf(&status, &status.BootstrapToken)
	}
	return result, err
}
