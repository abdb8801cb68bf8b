package workflows

import (
	"cmp"

	"pawl.dev/pawl/activities/onboarding"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	. "pawl.dev/pawl/workflows/engine"
)

func (a onboardingFlows) gitRepo() Definition {
	return Definition{
		Steps:    BasedOn("Read the spec", a.OutlineRepo, a.repoSteps),
		Teardown: BasedOn("Read what is Pawl's", a.OutlineTeardown, a.repoTeardown),
		Revoke:   BasedOn("Read what is Pawl's", a.OutlineTeardown, a.repoTeardown),
	}
}

// repoSteps serve a Cluster's repo and a Tenant's too.
func (a onboardingFlows) repoSteps(o onboarding.Outline) Task {
	return InOrder(When(o.Repo != "", InOrder(
		OnGitHost(cmp.Or(o.RepoVerb, "Create")+" repo "+o.Repo, a.EnsureRepo),
		When(o.Unmoved != "", Skipped("Move the repo to "+o.Unmoved, "its place was pinned when it was created")),
		When(o.Bare, Skipped("Update its keys and variables", "its template is gone, so they stay as they are")),
		InParallel(
			When(o.DeployKeys, OnGitHost("Set its deploy keys", a.SyncDeployKeys)),
			When(o.Files, OnGitHost("Sync its files", a.SyncFiles)),
			// The token comes first, because a variable may hold it.
			Regardless(
				When(o.AccessToken, OnGitHost(cmp.Or(o.TokenVerb, "Issue")+" its access token", a.SyncAccessToken)),
				When(o.Variables, OnGitHost("Set its CI variables", a.SyncVariables)),
			),
		),
	)))
}

func (a onboardingFlows) repoTeardown(o onboarding.Outline) Task {
	return InOrder(
		When(o.Repo != "", retire(o.RepoPolicy, "repo "+o.Repo, OnGitHost, a.RetireRepo)),
		When(o.RepoAccess, OnGitHost("Remove its deploy keys, variables and tokens", a.RevokeRepoAccess)),
		When(o.DeployKeys || o.AccessToken, Local("Remove the Secrets of its keys and token", a.RemoveRepoSecrets)),
	)
}

// retire calls no outside system for Retain, which makes that policy the way out of a teardown that is stuck.
func retire(policy v1alpha1.DeletionPolicy, what string, as func(string, step.Func) Task, activity step.Func) Task {
	summary := string(policy) + " " + what
	if policy == v1alpha1.DeletionPolicyRetain {
		return Skipped(summary, "left as it is")
	}
	return as(summary, activity)
}
