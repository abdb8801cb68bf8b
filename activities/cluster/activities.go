// Package cluster holds the steps of the Cluster workflow. Each reads the Cluster, and hands
// what its spec asks for to the package of an outside system.
package cluster

import (
	"context"
	"fmt"
	"path"
	"time"

	"pawl.dev/pawl/activities/git"
	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/activities/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/cluster"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/step"
)

// The keys of a Cluster's record.
const (
	entryRepo      = "repo"
	entryVault     = "vault"
	entryBootstrap = "bootstrap-token"
)

// The ways out of a teardown that is stuck.
const (
	leaveRepo    = "To leave the repo behind instead, set spec.gitRepoTemplate.deletionPolicy to Retain"
	leaveSecrets = "To leave the secrets behind instead, set spec.deletionPolicy to Retain"
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	Kube   *kube.Client
	Reader kube.Reader
	Git    *git.Hosts
	// Vault is nil when none is configured.
	Vault    *vault.Client
	Settings settings.Settings
}

// Outline is what the workflow needs in order to choose and name its steps.
type Outline struct {
	Tenant string `json:"tenant"`

	// Repo and VaultPath are empty where there is nothing for Pawl to do.
	Repo        string                  `json:"repo,omitempty"`
	RepoPolicy  v1alpha1.DeletionPolicy `json:"repoPolicy,omitempty"`
	VaultPath   string                  `json:"vaultPath,omitempty"`
	VaultPolicy v1alpha1.DeletionPolicy `json:"vaultPolicy,omitempty"`

	TokenIssued bool `json:"tokenIssued,omitempty"`
	TokenDue    bool `json:"tokenDue,omitempty"`
}

// OutlineCluster returns an Outline of what the spec asks for, and the status fields of the steps that it does not.
func (a *Activities) OutlineCluster(ctx context.Context, in step.Input) (step.Result, error) {
	c, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	due, isDue := cluster.BootstrapTokenDue(c)
	outline := Outline{Tenant: c.Spec.TenantRef.Name, TokenIssued: c.Status.BootstrapToken != nil, TokenDue: isDue && !time.Now().Before(due)}
	status := map[string]any{}
	if template := c.Spec.GitRepoTemplate; template.Managed() {
		outline.Repo = path.Join(template.Path, template.RepoName)
	} else {
		status["gitRepoURL"], status["gitHostKeys"] = c.Spec.GitRepoURL, c.Spec.GitHostKeys
	}
	if a.Vault != nil {
		outline.VaultPath = a.vaultPath(c)
	} else {
		status["vaultPath"] = nil
	}
	return step.Result{Output: outline, Status: status}, nil
}

// OutlineClusterTeardown returns an Outline of what the record says is Pawl's.
func (a *Activities) OutlineClusterTeardown(ctx context.Context, in step.Input) (step.Result, error) {
	c, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	// Under Retain not even the record is read, so that nothing can stand in its way.
	outline := Outline{Tenant: c.Spec.TenantRef.Name, VaultPolicy: cluster.DeletionPolicy(c)}
	if template := cluster.RepoTemplate(c, a.Settings.SystemNamespace); template != nil {
		outline.RepoPolicy = template.DeletionPolicy
		var repo git.Claim
		if outline.RepoPolicy == v1alpha1.DeletionPolicyRetain {
			outline.Repo = path.Join(template.Path, template.RepoName)
		} else if err := a.record(in).Entry(entryRepo).Load(ctx, &repo); err != nil {
			return step.Result{}, step.WithWayOut(err, leaveRepo)
		} else if repo.Exists() {
			outline.Repo = repo.String()
		}
	}
	var folder vault.Claim
	if outline.VaultPolicy == v1alpha1.DeletionPolicyRetain {
		outline.VaultPath = path.Dir(a.vaultPath(c))
	} else if err := a.record(in).Entry(entryVault).Load(ctx, &folder); err != nil {
		return step.Result{}, step.WithWayOut(err, leaveSecrets)
	} else if folder.Folder == cluster.VaultFolder(c) {
		outline.VaultPath = path.Join(folder.Mount, folder.Folder)
	}
	return step.Result{Output: outline}, nil
}

// AwaitClusterTenant waits until the Cluster's Tenant exists.
func (a *Activities) AwaitClusterTenant(ctx context.Context, in step.Input) (step.Result, error) {
	c, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	tenant, err := a.Kube.GetObject(ctx, cluster.Tenant(c))
	if tenant != nil || err != nil {
		return step.Result{}, err
	}
	return step.Result{Waiting: &step.Wait{
		Reason:  "WaitingForTenant",
		Message: fmt.Sprintf("%s does not exist: create it, or, if spec.tenantRef is wrong, delete this Cluster and apply it again", cluster.Tenant(c)),
	}}, nil
}

func (a *Activities) read(ctx context.Context, in step.Input) (*v1alpha1.Cluster, error) {
	return kube.ReadAs[*v1alpha1.Cluster](ctx, a.Reader, in.Target)
}

func (a *Activities) record(in step.Input) kube.Record {
	return kube.Record{Client: a.Kube, Namespace: a.Settings.SystemNamespace, Step: in}
}

func (a *Activities) owned(c *v1alpha1.Cluster, in step.Input) kube.Owned {
	return kube.Owned{Client: a.Kube, Step: in, Adopt: cluster.Adopts(c)}
}
