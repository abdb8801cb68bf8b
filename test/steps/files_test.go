package steps

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/fixture"
	"pawl.dev/pawl/test/stack"
)

const tenantRepo = `gitRepoTemplate: {apiSecretRef: {name: TENANT-gitlab}, path: acme, repoName: tenant}`

func TestPipelineFilesFollowTheSpecUntilSomeoneEditsThem(t *testing.T) {
	s := parallel(t)
	host := s.GitLab()
	apply := func(spec string, want map[string]string) string {
		t.Helper()
		s.Set(s.owner, spec)
		message := s.await(s.owner, run.ReasonSucceeded)
		for name, content := range want {
			assert.Equal(t, content, host.Repo("acme/tenant").Files[name], name)
		}
		return message
	}
	pipeline := func(content string) string {
		return `compilePipeline: {enabled: true, pipelineFiles: {a.yml: ` + content + `, ci/b.yml: ` + content + `}}`
	}
	s.Set(s.owner, tenantRepo)
	apply(pipeline("one"), map[string]string{"a.yml": "one", "ci/b.yml": "one"})
	apply(pipeline("two"), map[string]string{"a.yml": "two", "ci/b.yml": "two"})

	host.Push("acme/tenant", "a.yml", "theirs")
	assert.NotContains(t, s.await(s.owner, run.ReasonSucceeded), "a.yml", "the spec asks for nothing new")
	message := apply(pipeline("three"), map[string]string{"a.yml": "theirs", "ci/b.yml": "three"})
	assert.Contains(t, message, "Pawl did not write what is there: a.yml in repo acme/tenant")

	writes, requests := host.Writes(), len(host.Requests())
	assert.Equal(t, message, s.await(s.owner, run.ReasonSucceeded))
	assert.Equal(t, writes, host.Writes())
	assert.NotContains(t, strings.Join(host.Requests()[requests:], " "), "blobs", "a left file is read once")

	host.Push("acme/tenant", "a.yml", "two")
	assert.NotContains(t, apply(`{}`, map[string]string{"a.yml": "three"}), "a.yml", "the edit was taken back")

	t.Log("with no digests on record, only a file that equals the spec counts as untouched")
	record := kube.Record{Client: s.activities.Lifecycle.Kube, Namespace: namespace}
	record.Step.Target = step.Target{Ref: s.ref(s.owner), UID: s.owner.UID, Generation: s.owner.Generation}
	require.NoError(t, record.Remove(s.Ctx, "file-digests"))
	host.Push("acme/tenant", "a.yml", "two")
	assert.Contains(t, s.await(s.owner, run.ReasonSucceeded), "there: a.yml in")
	apply(pipeline("four"), map[string]string{"a.yml": "two", "ci/b.yml": "four"})

	t.Log("templateFiles can fill a file that Pawl created empty")
	apply(`gitRepoTemplate: {templateFiles: {common.yml: filled}}`, map[string]string{"common.yml": "filled"})
}

func TestTemplateFilesFollowTheSpecPastALostReply(t *testing.T) {
	h := newByHand(t, deleting, func(c *v1alpha1.Cluster) {
		c.Spec.GitRepoTemplate.TemplateFiles = map[string]string{"a": "one\r\n"}
	})
	requireContent := func(want string) {
		t.Helper()
		content, _, err := h.Gitea().GetFile(stack.GiteaOrg, h.cluster.Name, "", "a")
		require.NoError(t, err)
		require.Equal(t, want, string(content))
	}
	h.run(false, h.Onboarding.EnsureRepo, h.Onboarding.SyncFiles)

	h.Patch(h.cluster, `{"spec": {"gitRepoTemplate": {"templateFiles": {"a": "two"}}}}`)
	h.gitProxy.Once(http.MethodPost, "/contents", faults.LoseReply)
	_, err := recorded(h.Onboarding.SyncFiles(h.Ctx, h.input(false)))
	require.Error(t, err)
	requireContent("two")

	h.Patch(h.cluster, `{"spec": {"gitRepoTemplate": {"templateFiles": {"a": "three"}}}}`)
	planned := h.run(true, h.Onboarding.SyncFiles)
	requireContent("two")
	assert.Equal(t, []step.Change{{Action: step.Update, What: "file a in repo catalogs/" + h.cluster.Name}}, planned)
	assert.Equal(t, planned, h.run(false, h.Onboarding.SyncFiles))
	requireContent("three")

	writes := h.kubeWrites.Load()
	assert.Empty(t, h.run(false, h.Onboarding.SyncFiles))
	assert.Equal(t, writes, h.kubeWrites.Load())
}

func TestPipelineGetsAnAPIURLOnlyIfOneIsSet(t *testing.T) {
	s := parallel(t)
	host := s.GitLab()
	variables := func() map[string]string { return fixture.VariablesOf(host.Repo("acme/tenant")) }
	s.Set(s.owner, tenantRepo+"\ncompilePipeline: {enabled: true}")
	s.reconfigure(func(chosen *settings.Settings) { chosen.CommodoreAPIURL = "https://api.example.com" })
	assert.NotContains(t, s.await(s.owner, run.ReasonSucceeded), "COMMODORE")
	assert.Equal(t, "https://api.example.com", variables()["COMMODORE_API_URL"])

	s.activities = env.activities
	s.awaitMessage(s.owner, run.ReasonSucceeded, "has no COMMODORE_API_URL: set --commodore-api-url")
	assert.NotContains(t, variables(), "COMMODORE_API_URL")

	s.Set(s.owner, `gitRepoTemplate: {ciVariables: [{name: COMMODORE_API_URL, value: own}]}`)
	assert.NotContains(t, s.await(s.owner, run.ReasonSucceeded), "COMMODORE")
	assert.Equal(t, "own", variables()["COMMODORE_API_URL"])
}
