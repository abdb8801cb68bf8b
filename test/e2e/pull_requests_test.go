package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestTwentyClustersGetTheirEntriesThroughPullRequests(t *testing.T) {
	const (
		above = "\uFEFF# The fleet.\r\nversion: 010   # not eight\r\nclusters:\r\n    a-legacy: {tenant: 'none'}\r\n"
		below = "    # Ask before you touch this one.\r\n    z-lab:\r\n        tenant: \"lab\"\r\n\r\nowner: platform"
	)
	s := alone(t)
	// The first entries have no line between them, so their requests conflict. More of those would only take longer.
	const adjacent = 3
	nameOf := func(i int) string { return s.Uniq(fmt.Sprintf("c%02d-", i)) }
	fileWith := func(clusters ...*v1alpha1.Cluster) string {
		file := above
		for i := range 20 {
			if slices.ContainsFunc(clusters, func(c *v1alpha1.Cluster) bool { return c.Name == nameOf(i) }) {
				file += "    " + nameOf(i) + ":\r\n        region: unknown\r\n        tenant: " + s.Tenant + "\r\n"
			}
			if i >= adjacent-1 {
				file += fmt.Sprintf("    c%02d-old: {tenant: 'none'}   # by hand\r\n", i)
			}
		}
		return file + below
	}
	repo := s.SharedRepo("fleet", "clusters.yaml", fileWith())
	repo.Protect()

	// Pawl is first killed after Gitea has opened a request, and before Pawl has heard of it.
	proxy, gate := faults.NewProxy(t, env.GiteaURL()), faults.NewGate(t)
	proxy.Once(http.MethodPost, "/pulls", gate.After)
	s.Patch(secret(stack.GiteaSecret), `{"stringData": {"endpoint": %q}}`, proxy.URL)
	t.Cleanup(func() { s.Patch(secret(stack.GiteaSecret), `{"stringData": {"endpoint": %q}}`, env.GiteaURL()) })
	s.example("fleet-entry.yaml", "fleet-entry")
	var clusters []*v1alpha1.Cluster
	for i := range 20 {
		clusters = append(clusters, s.Cluster(fmt.Sprintf("c%02d-", i), noRepo, withFact("fleet", "true")))
	}
	restart := func() {
		s.kill(stack.Pawl)
		s.revive()
	}
	gate.AwaitRequest()
	restart()

	runOf := func(c *v1alpha1.Cluster) *v1alpha1.AutomationRun { return runForCluster("fleet-entry", c) }
	requestOf := func(c *v1alpha1.Cluster) (number int64) {
		_, shown, _ := strings.Cut(s.await(runOf(c), step.ReasonAwaitsMerge), "/catalogs/fleet/pulls/")
		_, err := fmt.Sscan(shown, &number)
		require.NoError(t, err)
		return number
	}
	merge := func(number int64) {
		s.eventually(func(t *assert.CollectT) { require.True(t, repo.TryMerge(number)) })
	}
	var numbers []int64
	for _, c := range clusters {
		numbers = append(numbers, requestOf(c))
	}
	automation := &v1alpha1.Automation{}
	automation.Name = "fleet-entry"
	s.eventually(func(t *assert.CollectT) {
		require.True(t, s.Exists(automation))
		require.Equal(t, &v1alpha1.AutomationRunCounts{Total: 20, Waiting: 20}, automation.Status.Runs)
	})

	s.kill(stack.Pawl)
	var conflicting []int64
	var metOne bool
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(clusters)) {
		if i < adjacent && metOne {
			conflicting = append(conflicting, numbers[i])
			continue
		}
		merge(numbers[i])
		metOne = metOne || i < adjacent
	}
	require.False(t, repo.TryMerge(conflicting[0]))
	// Nothing tells Pawl of a merge. The other requests merge only once Pawl has rebuilt them.
	s.revive()
	merge(conflicting[0])
	restart()
	merge(conflicting[1])
	for _, c := range clusters {
		s.awaitReady(runOf(c))
	}
	require.Equal(t, fileWith(clusters...), repo.File("clusters.yaml"))
	require.Len(t, repo.Pulls(), 20)
	require.Empty(t, repo.Branches())

	// A closed request is a rejection, which a replay asks about again.
	changed, leaving := clusters[3], clusters[11]
	s.Patch(changed, `{"spec": {"facts": {"region": "north"}}}`)
	repo.SetState(requestOf(changed), gitea.StateClosed)
	s.awaitMessage(runOf(changed), "Rejected", "/pulls/21 was closed without a merge")
	s.tryPawl("replay", "automationrun/"+runOf(changed).Name, "--timeout=1ms")
	require.EqualValues(t, 22, requestOf(changed))
	s.Patch(changed, `{"spec": {"facts": {"region": null}}}`)
	s.awaitReady(runOf(changed))

	// The undo proposes the removal, and waits for it.
	s.Patch(leaving, `{"spec": {"facts": null}}`)
	removal := requestOf(leaving)
	require.Equal(t, fileWith(clusters...), repo.File("clusters.yaml"))
	merge(removal)
	s.awaitGone(runOf(leaving))
	clusters = slices.Delete(clusters, 11, 12)
	assert.Equal(t, fileWith(clusters...), repo.File("clusters.yaml"))
	pulls := repo.Pulls()
	require.Len(t, pulls, 23)
	assert.False(
		t,
		slices.ContainsFunc(pulls, func(pull *gitea.PullRequest) bool { return pull.State == gitea.StateOpen }),
	)
	assert.Empty(t, repo.Branches())

	// With the repo gone, nothing is left to undo.
	_, err := s.Gitea().DeleteRepo(stack.GiteaOrg, "fleet")
	require.NoError(t, err)
}
