package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/stack"
)

// released is the commit of the last release.
const released = "b3590fb"

const signoff = `{apiVersion: pawl.dev/v1alpha1, kind: Automation, metadata: {name: signoff}, spec: {
  for: {apiVersion: v1, kind: Namespace, selector: {matchLabels: {kubernetes.io/metadata.name: team00-b}}}, serviceAccountName: chaos,
  steps: [{name: ask, approval: {}},
    {name: note, after: [ask], apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: approved, namespace: team00-b}}}]}}`

// buildRelease returns the path of the released binary.
func buildRelease(t *testing.T) string {
	source := t.TempDir()
	build := exec.CommandContext(t.Context(), "sh", "-ec",
		`git archive "$0" | tar -x -C "$1"; go build -C "$1" -o pawl ./cmd/pawl`, released, source)
	build.Dir = env.Root()
	output, err := build.CombinedOutput()
	require.NoError(t, err, "the checkout needs the commit %s:\n%s", released, output)
	return filepath.Join(source, "pawl")
}

func TestUpgradeFromTheRelease(t *testing.T) {
	old := buildRelease(t)
	c := newChaos(t, chaosSize{teams: 1, clusters: 3, homeservers: 1}, old)
	doomed := c.fleet[slices.IndexFunc(c.fleet, func(m *member) bool { return m.Kind == object.Cluster.Name })]
	c.leaveDeletionPolicies(true)
	doomed.atDefaults = false
	c.createAll()
	run := c.approveWith(old)
	c.requireOrder()
	require.NotContains(t, c.must("kubectl", "get", "secrets", "-n", namespace, "-o=name"), "pawl-backup",
		"the release has stored all this")

	requireChatSurvived := c.useChat()

	t.Log("runs are left open: edits that cannot reach the git host, and half a teardown")
	c.git.Always(http.MethodGet, "/", unavailable)
	c.remove(doomed)
	for _, m := range c.wanted(object.Cluster, object.GitRepo) {
		c.edit(m)
		c.eventually(func(t *assert.CollectT) {
			require.Contains(t, fmt.Sprint(c.live(m).Object["status"]), "GitHostUnavailable")
		})
	}
	c.eventually(func(t *assert.CollectT) { require.False(t, c.Exists(secret(doomed.Name))) })
	c.must("pawl", "replay", "--verify", "--limit=0")
	made, repos := c.madeExcept(doomed), c.repoIDs()
	delete(repos, doomed.Name)

	for _, p := range c.processes() {
		require.NoError(t, env.Stop(p.Name()))
	}
	c.git.Heal()
	c.must("pawl", "install")
	for _, processes := range [][]stack.PawlProcess{c.triggers, c.workers} {
		for i := range processes {
			processes[i].Binary = ""
			require.NoError(t, env.StartPawl(c.Ctx, configured(processes[i])))
		}
	}
	c.must("pawl", "replay", "--all", "--yes")
	// The Automation retains its secret by default, which the model of the fleet does not expect.
	c.awaitGone(&v1alpha1.AutomationRun{ObjectMeta: byName(runFor(doomed, c.automationOf(doomed)).Name)})
	require.NotNil(t, c.Stored("automations/"+doomed.Name))
	require.NoError(t, env.vault.KVv2("kv").DeleteMetadata(c.Ctx, "automations/"+doomed.Name))
	c.requireOrder()
	assert.Subset(t, c.madeExcept(doomed), made, "nothing is lost or made again")
	assert.Equal(t, repos, c.repoIDs())
	c.awaitReady(run)
	requireChatSurvived()

	t.Log("all that the release has stored can be deleted and restored")
	for _, m := range c.wanted(object.Kinds...) {
		c.deleteFamily(m)
	}
	for _, m := range c.wanted(object.Kinds...) {
		c.awaitFamilyGone(m)
	}
	c.must("pawl", "restore", "--since", "10m")
	c.requireOrder()
	assert.Equal(t, repos, c.repoIDs())
}

// useChat signs up on the fleet's Synapse. It returns a check that the server and its bridges have since kept their
// keys, data and images, and have restarted once at most.
func (c *chaos) useChat() func() {
	m := watchMatrix(c.scene, c.wanted(object.Synapse)[0].Namespace)
	workloads := []string{"chat", "irc-heisenbridge", "signal-mautrixsignal", "own-bridge"}
	state := func() (state []any) {
		for _, name := range workloads {
			state = append(state, m.imageOf(name), m.secretData(name+"-keys"))
		}
		return append(state, m.publishedKeys())
	}
	alice, before := m.user("alice"), state()
	return func() {
		irc := &v1alpha1.Heisenbridge{ObjectMeta: m.meta("irc")}
		m.settled(&v1alpha1.Synapse{ObjectMeta: m.meta("chat")}, irc)
		assert.Equal(c, before, state())
		// The real Heisenbridge exits if Synapse goes down for its own restart while the bridge is still starting.
		mayExit := map[string]int{}
		if strings.Contains(m.podLogs(), "MatrixConnectionError") {
			mayExit["irc-heisenbridge"] = 1
		}
		for _, name := range workloads {
			assert.Contains(c, []int{1, 2}, m.starts(name), "pods of %s", name)
			assert.LessOrEqual(c, m.exits(name), mayExit[name], name)
		}
		_, err := alice.AskVersion(c.Ctx, irc.Status.BotUserID)
		assert.NoError(c, err, "the account and its token are still there, and the bridge answers")
	}
}

// approveWith has a binary store an Approval, and returns the run that it is for.
func (c *chaos) approveWith(binary string) *v1alpha1.AutomationRun {
	require.NoError(c, env.Apply(c.Ctx, "---\n"+signoff))
	run := runOf("signoff", v1alpha1.MatchedObject{Kind: "Namespace", Name: "team00-b"})
	c.others = []string{"automation/signoff", "automationrun/" + run.Name}
	c.eventually(func(t *assert.CollectT) {
		require.True(t, c.Exists(run))
		require.NotEmpty(t, run.Status.Approvals)
	})
	c.must(binary, "approve", "automationrun/"+run.Name, "--yes")
	return run
}

// madeExcept returns the UID of all that bears Pawl's mark, but for what a Cluster and its run have, and for a Synapse's
// revision, which its one restart replaces.
func (c *chaos) madeExcept(except *member) map[object.Ref]types.UID {
	made, going := map[object.Ref]types.UID{}, []string{except.ID(), runFor(except, c.automationOf(except)).ID()}
	_, err := c.pawlClient(c).VisitMarked(c.Ctx, func(ref object.Ref, obj metav1.Object) {
		isRevision := obj.GetAnnotations()[v1alpha1.AnnotationRevision] == ref.Name
		if !isRevision && !slices.Contains(going, object.OwnerOf(obj)) {
			made[ref] = obj.GetUID()
		}
	})
	require.NoError(c, err)
	return made
}

// forgetTodaysPawl stops the process that every stack starts with, and deletes what only that knows how to store.
func (c *chaos) forgetTodaysPawl() {
	require.NoError(c, env.Stop(stack.Pawl))
	c.must("kubectl", "delete", "secrets", "-n", namespace, "-l", v1alpha1.LabelManaged+"="+object.ManagedAsBackup)
}
