package onboarding

import (
	"cmp"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

// Pin is the record entry that stores what an object has inherited from templates and settings. Thanks to it, no later
// edit of a template or setting makes a deletion more destructive, and a teardown needs no template. An empty policy
// means Archive, or that none was inherited.
type Pin struct {
	Policy     v1alpha1.DeletionPolicy `json:"policy,omitempty"`
	RepoPolicy v1alpha1.DeletionPolicy `json:"repoPolicy,omitempty"`
	// RepoHasOwn is set if a template gave the repo its own policy, separate from the object's.
	RepoHasOwn bool `json:"repoHasOwn,omitempty"`
	// Credentials is the apiSecretRef that a template named.
	Credentials v1alpha1.NamespacedReference `json:"credentials,omitzero"`
	// Tenant names the Tenant whose template a Cluster followed. A Cluster recreated in another inherits nothing.
	Tenant string `json:"tenant,omitempty"`
}

// Recorded is what the record says that Pawl has created for an object.
type Recorded struct {
	Pin
	// RepoPath and RepoName are where the repo was created, if it was.
	RepoPath, RepoName string
	// Unconfirmed is set until the git host confirms that it has created the repo.
	Unconfirmed bool
	InVault     bool
}

func milder(a, b v1alpha1.DeletionPolicy) v1alpha1.DeletionPolicy {
	order := []v1alpha1.DeletionPolicy{
		v1alpha1.DeletionPolicyRetain, v1alpha1.DeletionPolicyArchive, v1alpha1.DeletionPolicyDelete,
	}
	rank := func(policy v1alpha1.DeletionPolicy) int {
		return slices.Index(order, cmp.Or(policy, v1alpha1.DeletionPolicyArchive))
	}
	return order[min(rank(a), rank(b))]
}

// Pinned is a Subject whose inherited policies, credentials and repo location follow its record.
type Pinned struct {
	Subject
	// Pin is what the record should now hold.
	Pin Pin
	// NamesCredentials is set if the object's own spec has an apiSecretRef.
	NamesCredentials bool
	// ChoseAdopt is set if the object's own spec says Adopt. Only then may a teardown delete what others wrote.
	ChoseAdopt bool
	// Unmoved is the location that a template now asks for, if the repo stays elsewhere.
	Unmoved string
	// Bare is set once the repo's template is gone. The keys and variables from that template stay.
	Bare bool
}

// Pinned applies the record to the subject. written is the object without templates, and inherited is what its template
// sets, or nil if it has none.
func (s Subject) Pinned(
	written v1alpha1.Object, inherited *v1alpha1.ClusterSettings, recorded Recorded, defaults settings.Settings,
) Pinned {
	tenant := recorded.Tenant
	if inherited != nil {
		tenant = object.TenantOf(written)
	}
	own, inherited := fieldsOf(written), cmp.Or(inherited, &v1alpha1.ClusterSettings{})
	ownRepo := cmp.Or(own.repo, &v1alpha1.GitRepoTemplate{})
	inheritedRepo := cmp.Or(inherited.GitRepoTemplate, &v1alpha1.GitRepoTemplate{})
	policy := cmp.Or(inherited.DeletionPolicy, defaults.DeletionPolicy)
	p := Pinned{Subject: s, Pin: Pin{Tenant: tenant, Policy: policy, RepoHasOwn: inheritedRepo.DeletionPolicy != ""}}
	p.Pin.RepoPolicy = cmp.Or(inheritedRepo.DeletionPolicy, policy)
	p.NamesCredentials, p.ChoseAdopt = ownRepo.APISecretRef != nil, own.creation == v1alpha1.CreationPolicyAdopt
	hasRepo := recorded.RepoName != ""
	if recorded.InVault {
		p.Pin.Policy = milder(recorded.Policy, policy)
	}
	if hasRepo {
		p.Pin.RepoPolicy = milder(recorded.RepoPolicy, p.Pin.RepoPolicy)
		p.Pin.RepoHasOwn, p.Pin.Credentials = recorded.RepoHasOwn || p.Pin.RepoHasOwn, recorded.Credentials
		p.keepRepo(ownRepo, recorded)
		if p.Repo == nil && ownRepo.Managed() && !inheritedRepo.Managed() {
			// The template made the repo unmanaged. The repo is retained even if a later template manages it again.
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

// keepRepo leaves a repo where it is, unless the object's own spec moves it. The repo stays managed if its template is
// removed.
func (p *Pinned) keepRepo(own *v1alpha1.GitRepoTemplate, recorded Recorded) {
	if p.Repo == nil && NamesNoRepo(p.Object) && recorded.Credentials.Name != "" {
		p.Repo = &v1alpha1.GitRepoTemplate{CreationPolicy: v1alpha1.CreationPolicyCreate}
		p.Repo.APISecretRef = &v1alpha1.NamespacedReference{}
	}
	if p.Repo == nil {
		return
	}
	asked := *p.Repo
	if recorded.Unconfirmed && !object.Deleting(p.Object) {
		recorded.RepoPath = cmp.Or(asked.Path, recorded.RepoPath)
		recorded.RepoName = cmp.Or(asked.RepoName, recorded.RepoName)
	}
	p.Repo = new(asked)
	p.Repo.Path, p.Repo.RepoName = cmp.Or(own.Path, recorded.RepoPath), cmp.Or(own.RepoName, recorded.RepoName)
	if asked.APISecretRef.Name == "" {
		p.Repo.APISecretRef, p.Bare = new(recorded.Credentials), true
	}
	if asked.Path != "" && asked.RepoName != "" && (asked.Path != p.Repo.Path || asked.RepoName != p.Repo.RepoName) {
		p.Unmoved = asked.Path + "/" + asked.RepoName
	}
}
