package onboarding

import (
	"cmp"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

// Pin is the entry of an object's record that holds what it has inherited from templates and settings. With it,
// no edit of those makes a deletion more destructive, and a teardown needs none of them. What is empty was Archive, or not inherited.
type Pin struct {
	Policy     v1alpha1.DeletionPolicy `json:"policy,omitempty"`
	RepoPolicy v1alpha1.DeletionPolicy `json:"repoPolicy,omitempty"`
	// RepoHasOwn is set if a template gave the repo a policy apart from its owner's.
	RepoHasOwn bool `json:"repoHasOwn,omitempty"`
	// Credentials are those that a template named.
	Credentials v1alpha1.NamespacedReference `json:"credentials,omitzero"`
	// Tenant is the one whose template a Cluster followed. A namesake in another Tenant inherits nothing.
	Tenant string `json:"tenant,omitempty"`
}

// Made is what the record says that Pawl has made for an object.
type Made struct {
	Pin
	// RepoPath and RepoName are where the repo was created, if it was.
	RepoPath, RepoName string
	// Unconfirmed is set while the host has not answered that it made the repo.
	Unconfirmed bool
	InVault     bool
}

func milder(a, b v1alpha1.DeletionPolicy) v1alpha1.DeletionPolicy {
	order := []v1alpha1.DeletionPolicy{v1alpha1.DeletionPolicyRetain, v1alpha1.DeletionPolicyArchive, v1alpha1.DeletionPolicyDelete}
	rank := func(policy v1alpha1.DeletionPolicy) int {
		return slices.Index(order, cmp.Or(policy, v1alpha1.DeletionPolicyArchive))
	}
	return order[min(rank(a), rank(b))]
}

// Pinned is a Subject that keeps to what was made for it.
type Pinned struct {
	Subject
	// Pin is what the record should now hold.
	Pin Pin
	// NamesCredentials is set if the object's own spec does.
	NamesCredentials bool
	// ChoseAdopt is set if the object's own spec does. Only that lets a deletion reach what others wrote.
	ChoseAdopt bool
	// Unmoved is where a template now puts the repo, if that is not where it is.
	Unmoved string
	// Bare is set once the repo's template has gone. What that put in the repo stays.
	Bare bool
}

// Pinned takes the object as it was written, and what its templates give for the policies, which it may override.
// Those are nil if there is no template.
func (s Subject) Pinned(written v1alpha1.Object, inherited *v1alpha1.ClusterSettings, made Made, chosen settings.Settings) Pinned {
	tenant := made.Tenant
	if inherited != nil {
		tenant = object.TenantOf(written)
	}
	own, inherited := fieldsOf(written), cmp.Or(inherited, &v1alpha1.ClusterSettings{})
	ownRepo, inheritedRepo := cmp.Or(own.repo, &v1alpha1.GitRepoTemplate{}), cmp.Or(inherited.GitRepoTemplate, &v1alpha1.GitRepoTemplate{})
	policy := cmp.Or(inherited.DeletionPolicy, chosen.DeletionPolicy)
	p := Pinned{Subject: s, Pin: Pin{Policy: policy, RepoPolicy: cmp.Or(inheritedRepo.DeletionPolicy, policy), RepoHasOwn: inheritedRepo.DeletionPolicy != ""}}
	p.Pin.Tenant, p.NamesCredentials, p.ChoseAdopt = tenant, ownRepo.APISecretRef != nil, own.creation == v1alpha1.CreationPolicyAdopt
	hasRepo := made.RepoName != ""
	if made.InVault {
		p.Pin.Policy = milder(made.Policy, policy)
	}
	if hasRepo {
		p.Pin.RepoPolicy, p.Pin.RepoHasOwn = milder(made.RepoPolicy, p.Pin.RepoPolicy), made.RepoHasOwn || p.Pin.RepoHasOwn
		p.Pin.Credentials = made.Credentials
		if p.keepRepo(ownRepo, made); p.Repo == nil && ownRepo.Managed() && !inheritedRepo.Managed() {
			// An unmanaged repo is left behind, and a template that takes it back cannot undo that.
			p.Pin.RepoPolicy, p.Pin.RepoHasOwn = v1alpha1.DeletionPolicyRetain, true
		}
	}
	p.DeletionPolicy = cmp.Or(own.deletion, p.Pin.Policy)
	if p.Repo != nil {
		p.Repo.DeletionPolicy = cmp.Or(ownRepo.DeletionPolicy, own.deletion, p.Pin.RepoPolicy)
		if ownRepo.DeletionPolicy == "" && p.Pin.RepoHasOwn {
			p.Repo.DeletionPolicy = milder(p.Repo.DeletionPolicy, p.Pin.RepoPolicy)
		}
		if ownRepo.APISecretRef == nil && (!hasRepo || p.Pin.Credentials.Name == "") {
			p.Pin.Credentials = *p.Repo.APISecretRef
		}
	}
	for _, stored := range []*v1alpha1.DeletionPolicy{&p.Pin.Policy, &p.Pin.RepoPolicy} {
		if *stored == v1alpha1.DeletionPolicyArchive {
			*stored = ""
		}
	}
	return p
}

// NamesNoRepo tells an object that has no gitRepoTemplate from one whose repo is unmanaged.
func NamesNoRepo(obj v1alpha1.Object) bool { return fieldsOf(obj).repo == nil }

// keepRepo leaves a repo where it is, unless the object's own spec says otherwise. It stays managed when its template goes.
func (p *Pinned) keepRepo(own *v1alpha1.GitRepoTemplate, made Made) {
	if p.Repo == nil && NamesNoRepo(p.Object) && made.Credentials.Name != "" {
		p.Repo = &v1alpha1.GitRepoTemplate{APISecretRef: &v1alpha1.NamespacedReference{}, CreationPolicy: v1alpha1.CreationPolicyCreate}
	}
	if p.Repo == nil {
		return
	}
	asked := *p.Repo
	if made.Unconfirmed && !object.Deleting(p.Object) {
		made.RepoPath, made.RepoName = cmp.Or(asked.Path, made.RepoPath), cmp.Or(asked.RepoName, made.RepoName)
	}
	p.Repo = new(asked)
	p.Repo.Path, p.Repo.RepoName = cmp.Or(own.Path, made.RepoPath), cmp.Or(own.RepoName, made.RepoName)
	if asked.APISecretRef.Name == "" {
		p.Repo.APISecretRef, p.Bare = new(made.Credentials), true
	}
	if asked.Path != "" && asked.RepoName != "" && (asked.Path != p.Repo.Path || asked.RepoName != p.Repo.RepoName) {
		p.Unmoved = asked.Path + "/" + asked.RepoName
	}
}
