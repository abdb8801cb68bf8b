package onboarding

import (
	"context"
	"path"
	"time"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/onboarding"
)

// Outline is what a workflow needs in order to choose and name the shared steps. A step with no work is left out.
type Outline struct {
	Repo string `json:"repo,omitempty"`
	// RepoVerb and TokenVerb say what the steps for the repo and its access token have to do now, as in "Check".
	RepoVerb  string `json:"repoVerb,omitempty"`
	TokenVerb string `json:"tokenVerb,omitempty"`
	// Unmoved is where a template now puts the repo, if the repo is somewhere else.
	Unmoved    string                  `json:"unmoved,omitempty"`
	RepoPolicy v1alpha1.DeletionPolicy `json:"repoPolicy,omitempty"`
	// Bare is set once the repo's template has gone.
	Bare bool `json:"bare,omitempty"`

	DeployKeys  bool `json:"deployKeys,omitempty"`
	Files       bool `json:"files,omitempty"`
	AccessToken bool `json:"accessToken,omitempty"`
	Variables   bool `json:"variables,omitempty"`

	Secrets     bool                    `json:"secrets,omitempty"`
	VaultPolicy v1alpha1.DeletionPolicy `json:"vaultPolicy,omitempty"`

	// Rights and RepoAccess are set if a teardown has to revoke the account's rights, and the access to the repo.
	Rights     bool `json:"rights,omitempty"`
	RepoAccess bool `json:"repoAccess,omitempty"`

	// Off names the group that is switched off, if one of a Tenant's two groups is.
	Off group.Name `json:"off,omitempty"`
}

// OutlineRepo returns an Outline of what a GitRepo asks for.
func (a *Activities) OutlineRepo(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		outline, status, err := s.outline(ctx, "", "")
		if err == nil {
			err = s.savePin(ctx)
		}
		return step.Result{Output: outline, Status: status}, err
	})
}

// OutlineTeardown returns an Outline of what the record of a GitRepo or a Tenant says is Pawl's.
func (a *Activities) OutlineTeardown(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		outline, err := s.teardownOutline(ctx)
		return step.Result{Output: outline, Policy: s.archivePolicy()}, err
	})
}

// archivePolicy is Delete only if the repo's policy is too: a recreated object needs the archive to reclaim the repo.
func (s subject) archivePolicy() v1alpha1.DeletionPolicy {
	if s.DeletionPolicy == v1alpha1.DeletionPolicyDelete && s.Repo != nil && s.Repo.DeletionPolicy != s.DeletionPolicy {
		return v1alpha1.DeletionPolicyArchive
	}
	return s.DeletionPolicy
}

// outline also returns the status fields of the skipped steps. url and hostKeys describe an unmanaged repo.
func (s subject) outline(ctx context.Context, url, hostKeys string) (o Outline, status step.Status, err error) {
	o.Off = s.groupOff()
	o.Secrets = s.needsSecretsStep()
	if s.Repo == nil {
		var none v1alpha1.ClusterStatus // A Tenant and a GitRepo embed the same struct.
		return o, s.urlFields(url, hostKeys).With(step.StatusOf(&none, &none.RepoStatus)), nil
	}
	r := s.Repo
	o.Repo, o.Unmoved = text.Line(r.Path+"/"+r.RepoName, 400), text.Line(s.Unmoved, 400)
	o.Files = len(r.TemplateFiles) > 0 || s.isTenant()
	o.Bare, o.RepoVerb, o.TokenVerb = s.Bare, s.repoVerb(), s.tokenVerb()
	if o.Bare {
		o.AccessToken = s.issuedTokenSecret() != ""
		if s.RepoStatus.NextKeyCheck != nil {
			status = nextKeyCheckField(time.Time{}) // No step looks at the keys.
		}
		return o, status, nil
	}
	o.DeployKeys = len(r.DeployKeys)+len(r.GeneratedDeployKeys) > 0 || len(s.RepoStatus.GeneratedDeployKeys) > 0 ||
		s.RepoStatus.NextKeyCheck != nil
	o.AccessToken = s.TokenSecret() != "" || s.RepoStatus.AccessToken != nil
	o.Variables = len(r.CIVariables) > 0 || s.isTenant() && onboarding.HasPipeline(s.tenant)
	steps := map[string]*bool{entryKeys: &o.DeployKeys, entryVariables: &o.Variables, entryTokens: &o.AccessToken}
	for entry, needed := range steps {
		if !*needed && s.recorded[entry] != "" && err == nil {
			*needed, err = git.HasInventory(ctx, s.record().Entry(entry))
		}
	}
	return o, status, err
}

func (s subject) repoVerb() string {
	known := s.claim.ID != 0 && !s.foreign
	switch {
	case known && !s.claim.Retired:
		return "Check"
	case known && s.claim.Is(git.Location{Path: s.Repo.Path, Name: s.Repo.RepoName}):
		return "Take back"
	case s.Repo.CreationPolicy == v1alpha1.CreationPolicyAdopt:
		return "Adopt or create"
	}
	return "Create"
}

func (s subject) tokenVerb() string {
	switch issued := s.RepoStatus.AccessToken; {
	case s.TokenSecret() == "" && !s.Bare:
		return "Revoke"
	case issued == nil:
		return "Issue"
	case time.Now().Before(issued.RenewAt.Time):
		return "Check"
	}
	return "Renew"
}

// teardownOutline reads no claim under Retain, so that a damaged record cannot block the teardown.
func (s subject) teardownOutline(ctx context.Context) (o Outline, err error) {
	o = Outline{VaultPolicy: s.DeletionPolicy, Secrets: s.recorded[entrySecrets] != "", Off: s.groupOff(), Rights: true}
	o.DeployKeys = s.recorded[entryGenerated] != "" || len(s.keySecrets()) > 0
	o.AccessToken = s.recorded[entryToken] != ""
	if !o.Secrets && s.VaultFolder != "" {
		if o.Secrets, err = s.keeper().HasCopy(ctx); err != nil {
			return o, err
		}
	}
	if s.Repo == nil {
		o.RepoAccess = s.listsRepoAccess(ctx)
		return o, nil
	}
	var claim git.Claim
	o.RepoPolicy = s.Repo.DeletionPolicy
	if o.RepoPolicy == v1alpha1.DeletionPolicyRetain {
		o.Repo = text.Line(path.Join(s.Repo.Path, s.Repo.RepoName), 400)
		o.RepoAccess = s.listsRepoAccess(ctx)
		if !o.RepoAccess && !s.in.Target.Vanished {
			return o, s.releaseRepo(ctx) // No later step is about the repo.
		}
	} else if err := s.record().Entry(EntryRepo).Load(ctx, &claim); err != nil {
		return o, step.WithWayOut(err, s.leaveRepo())
	} else if claim.Exists() {
		o.Repo = claim.String()
	}
	return o, nil
}

func (s subject) isTenant() bool { return s.Object == v1alpha1.Object(s.tenant) }

func (s subject) groupOff() group.Name {
	for _, name := range object.GroupsOf(s.Ref.Kind) {
		if !s.Settings.Groups.Has(name) {
			return name
		}
	}
	return ""
}

func (s subject) urlFields(url, hostKeys string) step.Status {
	if _, ok := s.Object.(*v1alpha1.GitRepo); ok {
		status := v1alpha1.GitRepoStatus{URL: url, HostKeys: hostKeys}
		return step.StatusOf(&status, &status.URL, &status.HostKeys)
	}
	status := v1alpha1.ClusterStatus{GitRepoURL: url, GitHostKeys: hostKeys} // A Tenant has the same fields.
	return step.StatusOf(&status, &status.GitRepoURL, &status.GitHostKeys)
}

// leaveRepo is the way out of a teardown that is stuck at the repo.
func (s subject) leaveRepo() string {
	return "To leave the repo behind instead, set " + s.RepoField + ".deletionPolicy to Retain"
}
