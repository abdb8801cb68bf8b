// Package onboarding holds the steps of Clusters, Tenants and GitRepos: the repo and what is in it, the ServiceAccount,
// the bootstrap token, and the secrets in Vault.
package onboarding

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/activities/onboarding/tenants"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// The keys of a record.
const (
	EntryVault = "vault"
	EntryRepo  = "repo"

	entrySecrets   = secrets.RecordEntry
	entryPin       = "pin"
	entryBootstrap = "bootstrap-token"
	entryKeys      = "deploy-keys"
	entryGenerated = "generated-keys"
	entryFiles     = "files"
	entryVariables = "variables"
	entryTokens    = "access-tokens"
	entryToken     = "access-token-secret"

	entryArchivedFiles = "archived-files"
	entrySubjects      = "added-subjects"

	// prefixRetainedFile plus a file name is a key in a Tenant's record: the file's Cluster was deleted under Retain.
	prefixRetainedFile = "retained-file."
)

// The local activities of a pass share one read of the object, so they also share the subject built from it.
const (
	subjectTTL       = 2 * time.Second
	subjectCacheSize = 256
)

// Systems holds the clients and settings that the steps use.
type Systems struct {
	Kube   *kube.Client
	Reader kube.Reader
	Git    *git.Hosts
	// Vault is nil when none is configured.
	Vault    *vault.Client
	Settings settings.Settings

	subjects *cache.LRUExpireCache
}

// NewSystems returns s, ready for use.
func NewSystems(s Systems) *Systems {
	s.subjects = cache.NewLRUExpireCache(subjectCacheSize)
	return &s
}

// PrefetchTenant reads a Tenant and the template ahead of the steps, which report any failure.
func (y *Systems) PrefetchTenant(ctx context.Context, name string) {
	_, _, _ = tenants.WithTemplate(ctx, y.Kube, name)
}

// Activities are registered under their method names, which histories record.
type Activities struct{ Systems *Systems }

// stepOn is the body of a step that works on an S.
type stepOn[S any] func(S) (step.Result, error)

// withSubject runs a step on its target object.
func (a *Activities) withSubject(ctx context.Context, in step.Input, do stepOn[subject]) (step.Result, error) {
	s, err := a.Systems.loadSubject(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	return do(s)
}

// subject is the Cluster, Tenant or GitRepo that a step works on, with its templates applied and its record read.
type subject struct {
	*Systems
	onboarding.Pinned
	in step.Input

	// tenant is the object itself, or a Cluster's Tenant, with its template applied. It is nil if it does not exist.
	tenant *v1alpha1.Tenant
	// members are a Tenant's Clusters, by name.
	members []onboarding.Member
	// templateErr is why the Tenant's template could not be applied to a Cluster.
	templateErr error

	// recorded is the record as it was when the pass began.
	recorded map[string]string
	made     onboarding.Recorded
	claim    git.Claim
	// foreign is set while the record holds the repo of a same-named object that vanished from another Tenant.
	foreign bool
}

func (y *Systems) loadSubject(ctx context.Context, in step.Input) (subject, error) {
	written, err := y.Reader.Read(ctx, in.Target)
	if err != nil {
		return subject{}, err
	}
	if shared, ok := y.subjects.Get(in); ok {
		return shared.(subject), nil
	}
	s := subject{Systems: y, in: in}
	filled, inherited, err := s.applyTemplates(ctx, written)
	if err != nil {
		return s, err
	}
	spec := onboarding.SubjectOf(filled, y.Settings)
	if err := s.readRecord(ctx, written); err != nil {
		return s, err
	}
	s.Pinned = spec.Pinned(written, inherited, s.made, y.Settings)
	if object.Deleting(written) && onboarding.NamesNoRepo(filled) {
		s.recallRepo()
	}
	if in.Target.Vanished {
		// The object may have vanished while it was protected, so only its access ends.
		s.DeletionPolicy = v1alpha1.DeletionPolicyRetain
		if s.Repo != nil {
			s.Repo.DeletionPolicy = v1alpha1.DeletionPolicyRetain
		}
	}
	if in.Target.ReadAt != "" && !object.Deleting(written) {
		y.subjects.Add(in, s, subjectTTL)
	}
	return s, nil
}

// recallRepo lets a teardown end the access to a repo whose gitRepoTemplate has left the spec. The repo itself stays.
func (s *subject) recallRepo() {
	hadAccess := s.recorded[entryKeys]+s.recorded[entryVariables]+s.recorded[entryTokens] != ""
	if s.Repo == nil && hadAccess && s.claim.Credentials.Name != "" {
		s.Repo = &v1alpha1.GitRepoTemplate{
			APISecretRef: new(s.claim.Credentials), Path: s.claim.Path, RepoName: s.claim.Name,
			DeletionPolicy: v1alpha1.DeletionPolicyRetain,
		}
	}
}

// applyTemplates also returns the settings that the object inherits, or nil if it has no template.
func (s *subject) applyTemplates(
	ctx context.Context, written v1alpha1.Object,
) (filled v1alpha1.Object, inherited *v1alpha1.ClusterSettings, err error) {
	switch written := written.(type) {
	case *v1alpha1.Cluster:
		tenant, defaults, err := tenants.WithTemplate(ctx, s.Kube, written.Spec.TenantRef.Name)
		if err != nil || tenant == nil || object.Released(tenant) {
			return written, nil, err
		}
		s.tenant = onboarding.WithTenantTemplate(tenant, defaults)
		filled, s.templateErr = onboarding.WithClusterTemplate(written, s.tenant)
		return filled, s.tenant.Spec.ClusterTemplate, nil
	case *v1alpha1.Tenant:
		defaults, err := tenants.Template(ctx, s.Kube)
		if err != nil {
			return nil, nil, err
		}
		s.tenant = onboarding.WithTenantTemplate(written, defaults)
		if defaults != nil {
			inherited = &v1alpha1.ClusterSettings{
				DeletionPolicy: defaults.Spec.DeletionPolicy, GitRepoTemplate: defaults.Spec.GitRepoTemplate,
			}
		}
		if !s.Settings.Groups.Has(group.Onboarding) {
			return s.tenant, inherited, nil
		}
		err = tenants.VisitClusters(ctx, s.Kube, written.Name, s.in.Target.ListVersion, func(c *v1alpha1.Cluster) {
			if member, ok := onboarding.MemberOf(c); ok {
				s.members = append(s.members, member)
			}
		})
		return s.tenant, inherited, err
	}
	return written, nil, nil
}

// readRecord tolerates a damaged or foreign record, since Retain must get past one. Steps that need it report it.
func (s *subject) readRecord(ctx context.Context, written v1alpha1.Object) (err error) {
	if s.recorded, err = s.record().Entries(ctx); err != nil {
		return err
	}
	var claim git.Claim
	if json.Unmarshal([]byte(s.recorded[EntryRepo]), &claim) == nil && claim.Exists() {
		s.claim, s.made.RepoPath, s.made.RepoName, s.made.Unconfirmed = claim, claim.Path, claim.Name, claim.ID == 0
	}
	if pin := s.recorded[entryPin]; pin != "" && json.Unmarshal([]byte(pin), &s.made.Pin) != nil {
		s.made.Pin = onboarding.Pin{Policy: v1alpha1.DeletionPolicyRetain, RepoPolicy: v1alpha1.DeletionPolicyRetain}
	}
	s.foreign = claim.Exists() && claim.Owner != written.GetUID() && s.made.Tenant != object.TenantOf(written)
	if s.foreign {
		s.made.RepoPath, s.made.RepoName, s.made.Credentials = "", "", v1alpha1.NamespacedReference{}
	}
	s.made.InVault = s.recorded[EntryVault] != "" || s.recorded[entrySecrets] != ""
	return nil
}

// savePin records what the object inherits. It must run before any step creates something under those settings.
func (s subject) savePin(ctx context.Context) error {
	if s.Pin == s.made.Pin || s.foreign {
		return nil
	}
	return replaceEntry(ctx, s.record().Entry(entryPin), s.Pin)
}

func (s subject) record() kube.Record {
	return kube.Record{Client: s.Kube, Namespace: s.Settings.SystemNamespace, Step: s.in}
}

func (s subject) owned() kube.Owned { return kube.Owned{Client: s.Kube, Step: s.in, Adopt: s.Adopts} }

// retireCredentials moves Secrets to the archive, or deletes them if the teardown leaves none.
func (s subject) retireCredentials(ctx context.Context, secrets ...*corev1.Secret) (step.Result, error) {
	if s.archivePolicy() != v1alpha1.DeletionPolicyDelete {
		return s.record().Archive().StowCredentials(ctx, secrets...)
	}
	var objects []client.Object
	for _, secret := range secrets {
		objects = append(objects, secret)
	}
	return kube.Owned{Client: s.Kube, Step: s.in}.Remove(ctx, objects...)
}

// rotation returns the latest request to replace the object's tokens.
func (s subject) rotation() string { return object.RotationRequest(s.Object) }
