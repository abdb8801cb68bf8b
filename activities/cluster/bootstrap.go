package cluster

import (
	"context"
	"time"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/cluster"
	"pawl.dev/pawl/internal/step"
)

// issuedToken is the entry of a Cluster's record that keeps its bootstrap token from being issued twice.
type issuedToken struct {
	At time.Time `json:"issued,omitzero"`
}

// SyncClusterBootstrapToken issues the bootstrap token once, and deletes its value when it is over.
func (a *Activities) SyncClusterBootstrapToken(ctx context.Context, in step.Input) (step.Result, error) {
	c, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	lifeTime, err := cluster.TokenLifeTime(c)
	if err != nil {
		return step.Result{}, err
	}
	ledger := a.record(in).Entry(entryBootstrap)
	var issued issuedToken
	if err := ledger.Load(ctx, &issued); err != nil {
		return step.Result{}, err
	}
	// A stranger's Secret is never adopted as a credential.
	owned, namespace := kube.Owned{Client: a.Kube, Step: in}, a.Settings.SystemNamespace
	secret := cluster.BootstrapSecret(c, namespace)
	var result step.Result
	if result.Watched, err = owned.Get(ctx, secret); err != nil {
		return result, err
	}
	stored, created := result.Watched != nil, secret.CreationTimestamp.Time
	if !stored && issued.At.IsZero() && c.Status.BootstrapToken == nil {
		if result, err = owned.Create(ctx, cluster.NewBootstrapSecret(c, namespace)); err != nil {
			return result, err
		}
		stored, created = true, time.Now()
	}
	// The Secret comes first: a record without one means a token that is over.
	if stored && issued.At.IsZero() {
		issued.At = created.UTC().Truncate(time.Second)
		if err := ledger.Save(ctx, issued); err != nil {
			return result, err
		}
	}

	token := cluster.BootstrapTokenAt(time.Now(), c.Status.BootstrapToken, issued.At, lifeTime, stored)
	if token.TokenValid {
		token.SecretRef = &v1alpha1.NamespacedReference{Name: secret.Name, Namespace: namespace}
	} else if stored {
		if result, err = owned.Remove(ctx, secret); err != nil {
			return result, err
		}
	}
	result.Status = map[string]any{"bootstrapToken": token}
	return result, nil
}

// RevokeClusterBootstrapToken deletes the bootstrap token's value.
func (a *Activities) RevokeClusterBootstrapToken(ctx context.Context, in step.Input) (step.Result, error) {
	c, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	return a.owned(c, in).Remove(ctx, cluster.BootstrapSecret(c, a.Settings.SystemNamespace))
}
