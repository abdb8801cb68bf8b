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

// Subject is what every step starts from.
type Subject struct {
	*Systems
	onboarding.Pinned
	In step.Input

	// Tenant is the object itself, or a Cluster's. It has its template applied, and is nil if it does not exist.
	Tenant *v1alpha1.Tenant
	// Members are a Tenant's Clusters, by name.
	Members []onboarding.Member
	// TemplateErr is why a Cluster has only its own spec to go by.
	TemplateErr error

	// recorded is the record as it was when the pass began, where that was read.
	recorded map[string]string
	made     onboarding.Recorded
	claim    git.Claim
	// foreign is set while the record holds the repo of a namesake that vanished from another Tenant.
	foreign bool
}

func (y *Systems) subject(ctx context.Context, in step.Input) (Subject, error) {
	written, err := y.Reader.Read(ctx, in.Target)
	if err != nil {
		return Subject{}, err
	}
	if shared, ok := y.subjects.Get(in); ok {
		return shared.(Subject), nil
	}
	s := Subject{Systems: y, In: in}
	filled, inherited, err := s.applyTemplates(ctx, written)
	if err != nil {
		return s, err
	}
	subject := onboarding.SubjectOf(filled, y.Settings)
	inheritsNothing := inherited == nil && y.Settings.DeletionPolicy == v1alpha1.DeletionPolicyArchive
	// A new object that asks for no repo and inherits nothing can do without this read.
	if !in.Target.New || object.Deleting(written) || subject.Repo != nil || !inheritsNothing {
		if err := s.readRecord(ctx, written); err != nil {
			return s, err
		}
	}
	s.Pinned = subject.Pinned(written, inherited, s.made, y.Settings)
	if object.Deleting(written) && onboarding.NamesNoRepo(filled) {
		s.recallRepo()
	}
	if in.Target.Vanished {
		s.retain()
	}
	if in.Target.ReadAt != "" && !object.Deleting(written) {
		y.subjects.Add(in, s, sharedFor)
	}
	return s, nil
}

// recallRepo lets a teardown end the access to a repo whose gitRepoTemplate has left the spec. The repo itself stays.
func (s *Subject) recallRepo() {
	hadAccess := s.recorded[entryKeys]+s.recorded[entryVariables]+s.recorded[entryTokens] != ""
	if s.Repo == nil && hadAccess && s.claim.Credentials.Name != "" {
		s.Repo = &v1alpha1.GitRepoTemplate{
			APISecretRef: new(s.claim.Credentials), Path: s.claim.Path, RepoName: s.claim.Name,
			DeletionPolicy: v1alpha1.DeletionPolicyRetain,
		}
	}
}

// retain is for an object that vanished, perhaps while it was protected. Only its access ends.
func (s *Subject) retain() {
	s.DeletionPolicy = v1alpha1.DeletionPolicyRetain
	if s.Repo != nil {
		s.Repo.DeletionPolicy = v1alpha1.DeletionPolicyRetain
	}
}

// applyTemplates also returns what those give for the policies, or nil if there is none.
func (s *Subject) applyTemplates(ctx context.Context, written v1alpha1.Object) (filled v1alpha1.Object, inherited *v1alpha1.ClusterSettings, err error) {
	switch written := written.(type) {
	case *v1alpha1.Cluster:
		tenant, err := s.Kube.GetObject(ctx, object.Tenant.Ref("", written.Spec.TenantRef.Name))
		if tenant == nil || object.Released(tenant) {
			return written, nil, err
		}
		defaults, err := tenants.Template(ctx, s.Kube)
		s.Tenant = onboarding.WithTenantTemplate(tenant.(*v1alpha1.Tenant), defaults)
		filled, s.TemplateErr = onboarding.WithClusterTemplate(written, s.Tenant)
		return filled, s.Tenant.Spec.ClusterTemplate, err
	case *v1alpha1.Tenant:
		defaults, err := tenants.Template(ctx, s.Kube)
		if err != nil {
			return nil, nil, err
		}
		if s.Tenant = onboarding.WithTenantTemplate(written, defaults); defaults != nil {
			inherited = &v1alpha1.ClusterSettings{DeletionPolicy: defaults.Spec.DeletionPolicy, GitRepoTemplate: defaults.Spec.GitRepoTemplate}
		}
		if !s.Settings.Groups.Has(group.Onboarding) {
			return s.Tenant, inherited, nil
		}
		return s.Tenant, inherited, tenants.VisitClusters(ctx, s.Kube, written.Name, s.In.Target.ListVersion, func(c *v1alpha1.Cluster) {
			if member, ok := onboarding.MemberOf(c); ok {
				s.Members = append(s.Members, member)
			}
		})
	}
	return written, nil, nil
}

// readRecord leaves a record that is damaged, or not Pawl's, to the steps that need it: Retain must get past one.
func (s *Subject) readRecord(ctx context.Context, written v1alpha1.Object) (err error) {
	if s.recorded, err = s.Record().Entries(ctx); err != nil {
		return err
	}
	var claim git.Claim
	if json.Unmarshal([]byte(s.recorded[EntryRepo]), &claim) == nil && claim.Exists() {
		s.claim, s.made.RepoPath, s.made.RepoName, s.made.Unconfirmed = claim, claim.Path, claim.Name, claim.ID == 0
	}
	if pin := s.recorded[entryPin]; pin != "" && json.Unmarshal([]byte(pin), &s.made.Pin) != nil {
		s.made.Pin = onboarding.Pin{Policy: v1alpha1.DeletionPolicyRetain, RepoPolicy: v1alpha1.DeletionPolicyRetain}
	}
	if s.foreign = claim.Exists() && claim.Owner != written.GetUID() && s.made.Tenant != object.TenantOf(written); s.foreign {
		s.made.RepoPath, s.made.RepoName, s.made.Credentials = "", "", v1alpha1.NamespacedReference{}
	}
	s.made.InVault = s.recorded[EntryVault] != "" || s.recorded[entrySecrets] != ""
	return nil
}

// SavePin comes before any step makes something under what the object inherits.
func (s Subject) SavePin(ctx context.Context) error {
	if s.Pin == s.made.Pin || s.foreign {
		return nil
	}
	ledger := s.Record().Entry(entryPin)
	if err := ledger.Load(ctx, &onboarding.Pin{}); err != nil {
		return err
	}
	return ledger.Save(ctx, s.Pin)
}

// Record returns the object's record.
func (s Subject) Record() kube.Record {
	return kube.Record{Client: s.Kube, Namespace: s.Settings.SystemNamespace, Step: s.In}
}

// Owned makes the object's things in Kubernetes.
func (s Subject) Owned() kube.Owned { return kube.Owned{Client: s.Kube, Step: s.In, Adopt: s.Adopts} }

// RetireCredentials moves Secrets to the archive, or deletes them if the teardown leaves none.
func (s Subject) RetireCredentials(ctx context.Context, secrets ...*corev1.Secret) (total step.Result, _ error) {
	if s.ArchivePolicy() != v1alpha1.DeletionPolicyDelete {
		return s.Record().Archive().StowCredentials(ctx, secrets...)
	}
	for _, secret := range secrets {
		removed, err := kube.Owned{Client: s.Kube, Step: s.In}.Remove(ctx, secret)
		if total.Add(removed); err != nil {
			return total, err
		}
	}
	return total, nil
}

// Rotation returns the latest request to replace the object's tokens.
func (s Subject) Rotation() string { return object.RotationRequest(s.Object) }
