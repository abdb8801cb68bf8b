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
	// VaultPath is empty where there is nothing for Pawl to do.
	VaultPath string `json:"vaultPath,omitempty"`

	TokenIssued bool `json:"tokenIssued,omitempty"`
	TokenDue    bool `json:"tokenDue,omitempty"`
}

type clusterSubject struct {
	Subject
	cluster *v1alpha1.Cluster
}

func (a *Activities) withCluster(ctx context.Context, in step.Input, do func(clusterSubject) (step.Result, error)) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		c, ok := s.Object.(*v1alpha1.Cluster)
		if !ok {
			return step.Result{}, step.Permanent("InternalError", "%s was handed to a step for a Cluster", s.Ref)
		}
		return do(clusterSubject{Subject: s, cluster: c})
	})
}

// OutlineCluster returns a ClusterOutline of what the spec asks for, and the status fields of the steps that it does not.
func (a *Activities) OutlineCluster(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (step.Result, error) {
		c := s.cluster
		outline := ClusterOutline{Tenant: c.Spec.TenantRef.Name, TokenIssued: c.Status.BootstrapToken != nil, TokenDue: onboarding.IsBootstrapTokenDue(c, time.Now())}
		if s.Tenant == nil || s.TemplateErr != nil {
			return step.Result{Output: outline}, nil //nolint:nilerr // The wait for the Tenant follows, and reports it.
		}
		shared, fields, err := s.Outline(ctx, c.Spec.GitRepoURL, c.Spec.GitHostKeys)
		if err != nil {
			return step.Result{}, err
		}
		status := v1alpha1.ClusterStatus{Effective: new(onboarding.EffectiveCluster(c, s.Tenant))}
		outline.Outline, fields = shared, fields.With(step.StatusOf(&status, &status.Effective))
		if s.Vault != nil {
			outline.VaultPath = s.vaultPath()
		} else {
			fields = fields.With(step.StatusOf(&status, &status.VaultPath))
		}
		return step.Result{Output: outline, Status: fields}, nil
	})
}

// OutlineClusterTeardown returns a ClusterOutline of what the record says is Pawl's.
func (a *Activities) OutlineClusterTeardown(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (step.Result, error) {
		shared, err := s.TeardownOutline(ctx)
		if err != nil {
			return step.Result{}, err
		}
		outline := ClusterOutline{Outline: shared, Tenant: s.cluster.Spec.TenantRef.Name}
		var folder vault.Claim
		if outline.VaultPolicy == v1alpha1.DeletionPolicyRetain {
			outline.VaultPath = path.Dir(s.vaultPath())
		} else if err := s.Record().Entry(EntryVault).Load(ctx, &folder); err != nil {
			return step.Result{}, step.WithWayOut(err, LeaveSecrets)
		} else if folder.Folder == s.VaultFolder {
			outline.VaultPath = path.Join(folder.Mount, folder.Folder)
		}
		return step.Result{Output: outline, Policy: s.ArchivePolicy()}, nil
	})
}

// AwaitClusterTenant waits until the Cluster's Tenant exists and its template can be applied, and notes what the Cluster inherits.
func (a *Activities) AwaitClusterTenant(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withCluster(ctx, in, func(s clusterSubject) (step.Result, error) {
		switch {
		case s.Tenant == nil:
			return step.Result{Waiting: &step.Wait{
				Reason:  "WaitingForTenant",
				Message: fmt.Sprintf("%s does not exist: create it, or, if spec.tenantRef is wrong, delete this Cluster and apply it again", onboarding.TenantRef(s.cluster)),
			}}, nil
		case s.TemplateErr != nil:
			return step.Result{}, s.TemplateErr
		}
		return step.Result{}, s.SavePin(ctx)
	})
}
