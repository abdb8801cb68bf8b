package contract

import (
	"net/http"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/faults"
)

func TestTheRuleThatRefusesACommitIsNamed(t *testing.T) {
	t.Parallel()
	type giteaRule = gitea.CreateBranchProtectionOption
	for name, c := range map[string]struct {
		host, says string
		fake       forge.Rules
		gitea      giteaRule
	}{
		"Gitea's protection":      {host: onGitea, says: "cannot commit"},
		"Gitea's signed commits":  {host: onGitea, says: "cannot commit", gitea: giteaRule{EnablePush: true, RequireSignedCommits: true}},
		"Gitea's protected files": {host: onGitea, says: "is protected", gitea: giteaRule{EnablePush: true, ProtectedFilePatterns: "*.yml"}},
		"GitHub's protection":     {host: onGitHub, says: "through a pull request", fake: forge.Rules{Protected: true}},
		"GitHub's ruleset":        {host: onGitHub, says: "verified signatures", fake: forge.Rules{Signed: true}},
		"GitLab's protection":     {host: onGitLab, says: "not allowed to push", fake: forge.Rules{Protected: true}},
		"GitLab's push rule":      {host: onGitLab, says: "pattern '^JIRA'", fake: forge.Rules{MessagePrefix: "JIRA"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, c.host).created()
			s.push(s.name, "first", "1")
			if g, isReal := s.person.(atGitea); isReal {
				c.gitea.RuleName = "main"
				g.got(g.api.CreateBranchProtection(org, s.name, c.gitea))
			} else {
				s.edit(func(r *forge.Repo) { r.Rules = c.fake })
			}
			message := s.stalls("BranchProtected", errorOf(s.syncFiles(git.File{Path: "a.yml"})))
			assert.Regexp(t, "(branch protection|ruleset|push rule).* branch main of repo "+org+"/"+s.name, message)
			assert.Contains(t, message, c.says)
			assert.NotContains(t, message, "use one that may")
		})
	}
}

func TestATokenThatMayNotPushIsNotTakenForAProtection(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created().push(s.name, "first", "1")
		s.proxy.Once(s.committing(), "", faults.Answer(http.StatusForbidden, map[string]string{
			onGitea:  `{"message": "user should have a permission to write to the target branch"}`,
			onGitHub: `{"message": "Resource not accessible by personal access token"}`,
			onGitLab: `{"message": "403 Forbidden - You are not allowed to push into this branch"}`,
		}[s.host]))
		s.stalls("GitHostDenied", errorOf(s.syncFiles(git.File{Path: "a"})))
	})
}

func TestCommitsPassARuleThatAsksForAKnownAuthor(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		s.created().edit(func(r *forge.Repo) { r.Rules.KnownAuthors = true })
		assert.Len(s, s.changes(s.syncFiles(git.File{Path: "a"})), 1)
	})
}

func TestARulesetForSignedCommitsStopsATokenAndNotAnApp(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.fake.Advance(headStart) // In a new repo too, the refusal is not taken for a delay.
		s.created().edit(func(r *forge.Repo) { r.Rules.Signed = true })
		files := []git.File{{Path: "a"}, {Path: "b"}}
		s.stalls("BranchProtected", errorOf(s.syncFiles(files...)))
		s.signInAsApp(org)
		s.changes(s.syncFiles(files...))
		assert.Equal(s, contents(files...), s.files(s.name))
	})
}
