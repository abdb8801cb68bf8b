package onboarding

import (
	"context"
	"fmt"
	"path"
	"time"

	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// ClusterOutline is what the workflow needs in order to choose and name its steps.
type ClusterOutline struct {
	Outline
	Tenant string `json:"tenant"`
	// VaultPath is empty if Pawl has nothing to do in Vault.
	VaultPath string `json:"vaultPath,omitempty"`

	// New is set in the Cluster's first pass.
	New         bool `json:"new,omitempty"`
	TokenIssued bool `json:"tokenIssued,omitempty"`
	TokenDue    bool `json:"tokenDue,omitempty"`

	// KubeConfig is set if the cluster has one, and in a teardown if a join has made it.
	KubeConfig bool `json:"kubeConfig,omitempty"`
	// JoinTokenDue is set if the token of a join has to be replaced, or earlier tokens revoked.
	JoinTokenDue bool `json:"joinTokenDue,omitempty"`
}

type clusterSubject struct {
	subject
	cluster *v1alpha1.Cluster
}

func (a *Activities) withCluster(ctx context.Context, in step.Input, do stepOn[clusterSubject]) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		c, ok := s.Object.(*v1alpha1.Cluster)
		if !ok {
			return step.Result{}, step.Permanent("InternalError", "%s was handed to a step for a Cluster", s.Ref)
		}
		return do(clusterSubject{subject: s, cluster: c})
	})
}

// OutlineCluster returns a ClusterOutline of what the spec asks for, and the status fields of the skipped steps.
func (a *Activities) OutlineCluster(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (step.Result, error) {
		c := s.cluster
		outline := ClusterOutline{Tenant: c.Spec.TenantRef.Name, TokenIssued: c.Status.BootstrapToken != nil}
		outline.New, outline.TokenDue = in.Target.New, onboarding.IsBootstrapTokenDue(c, time.Now())
		if s.tenant == nil || s.templateErr != nil {
			return step.Result{Output: outline}, nil //nolint:nilerr // The wait for the Tenant follows, and reports it.
		}
		shared, fields, err := s.outline(ctx, string(c.Spec.GitRepoURL), c.Spec.GitHostKeys)
		if err != nil {
			return step.Result{}, err
		}
		status := v1alpha1.ClusterStatus{Effective: new(onboarding.EffectiveCluster(c, s.tenant))}
		outline.Outline, fields = shared, fields.With(step.StatusOf(&status, &status.Effective))
		if s.Vault != nil {
			outline.VaultPath = s.vaultPath()
		} else {
			fields = fields.With(step.StatusOf(&status, &status.VaultPath))
		}
		// Few new Clusters have a kubeconfig, so this saves a read. The trigger gives those a second pass.
		if !outline.New {
			secret, err := s.readKubeConfig(ctx)
			if err != nil {
				return step.Result{}, err
			}
			outline.KubeConfig, outline.JoinTokenDue = secret != nil, s.isJoinTokenDue(secret)
		}
		if !outline.KubeConfig {
			fields = fields.With(connectionField(nil))
		}
		return step.Result{Output: outline, Status: fields}, nil
	})
}

// OutlineClusterTeardown returns a ClusterOutline of what the record says is Pawl's.
func (a *Activities) OutlineClusterTeardown(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (step.Result, error) {
		shared, err := s.teardownOutline(ctx)
		if err != nil {
			return step.Result{}, err
		}
		outline := ClusterOutline{Outline: shared, Tenant: s.cluster.Spec.TenantRef.Name}
		secret, err := s.readKubeConfig(ctx)
		if err != nil {
			return step.Result{}, err
		}
		outline.KubeConfig = secret != nil && onboarding.IsJoined(s.cluster, secret)
		var folder vault.Claim
		if outline.VaultPolicy == v1alpha1.DeletionPolicyRetain {
			outline.VaultPath = path.Dir(s.vaultPath())
		} else if err := s.record().Entry(EntryVault).Load(ctx, &folder); err != nil {
			return step.Result{}, step.WithWayOut(err, leaveSecrets)
		} else if folder.Folder == s.VaultFolder {
			outline.VaultPath = path.Join(folder.Mount, folder.Folder)
		}
		return step.Result{Output: outline, Policy: s.archivePolicy()}, nil
	})
}

// AwaitClusterTenant waits until the Tenant exists and its template applies, and records what the Cluster inherits.
func (a *Activities) AwaitClusterTenant(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (step.Result, error) {
		switch {
		case s.tenant == nil:
			message := fmt.Sprintf("%s does not exist: create it, or, if spec.tenantRef is wrong, "+
				"delete this Cluster and apply it again", onboarding.TenantRef(s.cluster))
			return step.Result{Waiting: &step.Wait{Reason: "WaitingForTenant", Message: message}}, nil
		case s.templateErr != nil:
			return step.Result{}, s.templateErr
		}
		return step.Result{}, s.savePin(ctx)
	})
}
