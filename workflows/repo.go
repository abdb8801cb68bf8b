package workflows

import (
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/onboard"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

// shared only names the activities. The worker supplies the instance that runs them.
var shared *onboard.Activities

func gitRepoWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		steps:    basedOn("Read the spec", shared.OutlineRepo, repoSteps),
		teardown: basedOn("Read what is Pawl's", shared.OutlineTeardown, repoTeardown),
		revoke:   basedOn("Read what is Pawl's", shared.OutlineTeardown, repoTeardown),
	})
}

// repoSteps serve a Cluster's repo and a Tenant's too.
func repoSteps(o onboard.Outline) task {
	return inOrder(when(o.Repo != "", inOrder(
		onGitHost("Create repo "+o.Repo, shared.EnsureRepo),
		when(o.Unmoved != "", skipped("Move the repo to "+o.Unmoved, "its place was pinned when it was created")),
		when(o.Bare, skipped("Update its keys and variables", "its template is gone, so they stay as they are")),
		sideBySide(
			when(o.DeployKeys, onGitHost("Set its deploy keys", shared.SyncDeployKeys)),
			when(o.Files, onGitHost("Commit its files", shared.SyncFiles)),
			// A variable may hold the token.
			regardless(
				when(o.AccessToken, onGitHost("Issue its access token", shared.SyncAccessToken)),
				when(o.Variables, onGitHost("Set its CI variables", shared.SyncVariables)),
			),
		),
	)))
}

func repoTeardown(o onboard.Outline) task {
	return inOrder(
		when(o.Repo != "", retire(o.RepoPolicy, "repo "+o.Repo, onGitHost, shared.RetireRepo)),
		when(o.RepoAccess, onGitHost("Remove its deploy keys, variables and tokens", shared.RevokeRepoAccess)),
		when(o.DeployKeys || o.AccessToken, local("Remove the Secrets of its keys and token", shared.RemoveRepoSecrets)),
	)
}

// retire calls no outside system for Retain, which makes that policy the way out of a teardown that is stuck.
func retire(policy v1alpha1.DeletionPolicy, what string, as func(string, step.Func) task, activity step.Func) task {
	summary := string(policy) + " " + what
	if policy == v1alpha1.DeletionPolicyRetain {
		return skipped(summary, "left as it is")
	}
	return as(summary, activity)
}
