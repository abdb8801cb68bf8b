package onboarding

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/onboarding/tenants"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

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

	// recorded is the record as it was when the pass began, or nil if it was not read.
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
	inheritsNothing := inherited == nil && y.Settings.DeletionPolicy == v1alpha1.DeletionPolicyArchive
	// A new object that asks for no repo and inherits nothing can do without this read.
	if !in.Target.New || object.Deleting(written) || spec.Repo != nil || !inheritsNothing {
		if err := s.readRecord(ctx, written); err != nil {
			return s, err
		}
	}
	s.Pinned = spec.Pinned(written, inherited, s.made, y.Settings)
	if object.Deleting(written) && onboarding.NamesNoRepo(filled) {
		s.recallRepo()
	}
	if in.Target.Vanished {
		s.retain()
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

// retain is for an object that vanished, perhaps while it was protected. Only its access ends.
func (s *subject) retain() {
	s.DeletionPolicy = v1alpha1.DeletionPolicyRetain
	if s.Repo != nil {
		s.Repo.DeletionPolicy = v1alpha1.DeletionPolicyRetain
	}
}

// applyTemplates also returns the settings that the object inherits, or nil if it has no template.
func (s *subject) applyTemplates(
	ctx context.Context, written v1alpha1.Object,
) (filled v1alpha1.Object, inherited *v1alpha1.ClusterSettings, err error) {
	switch written := written.(type) {
	case *v1alpha1.Cluster:
		tenant, err := s.Kube.GetObject(ctx, object.Tenant.Ref("", written.Spec.TenantRef.Name))
		if tenant == nil || object.Released(tenant) {
			return written, nil, err
		}
		defaults, err := tenants.Template(ctx, s.Kube)
		s.tenant = onboarding.WithTenantTemplate(tenant.(*v1alpha1.Tenant), defaults)
		filled, s.templateErr = onboarding.WithClusterTemplate(written, s.tenant)
		return filled, s.tenant.Spec.ClusterTemplate, err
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
func (s subject) retireCredentials(ctx context.Context, secrets ...*corev1.Secret) (total step.Result, _ error) {
	if s.archivePolicy() != v1alpha1.DeletionPolicyDelete {
		return s.record().Archive().StowCredentials(ctx, secrets...)
	}
	for _, secret := range secrets {
		removed, err := kube.Owned{Client: s.Kube, Step: s.in}.Remove(ctx, secret)
		total.Add(removed)
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// rotation returns the latest request to replace the object's tokens.
func (s subject) rotation() string { return object.RotationRequest(s.Object) }
