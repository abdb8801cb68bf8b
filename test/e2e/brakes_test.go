package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/operators/olm"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/registry"
	"pawl.dev/pawl/test/stack"
)

func (s *scene) pause(flags ...string) string {
	s.Helper()
	s.Cleanup(func() { s.must("pawl", "resume") })
	return s.must("pawl", append([]string{"pause"}, flags...)...)
}

func TestPauseStopsEveryWriteAndResumeLosesNothing(t *testing.T) {
	w := newWorkshop(alone(t))
	proxy, viaProxy := w.GiteaProxy()
	edited, deleted := w.Cluster("edited", viaProxy), w.Cluster("deleted", viaProxy, deleting)
	w.automate(noteStep)
	w.awaitReady(edited, deleted, w.automation)
	// This one's run is open throughout, and would try again every few seconds.
	proxy.Always(http.MethodPost, "/repos", faults.Answer(http.StatusServiceUnavailable, ""))
	retrying := w.Cluster("retrying", viaProxy)
	w.await(retrying, "GitHostUnavailable")

	const withoutTemporal = "--temporal-address=127.0.0.1:0"
	assert.Contains(t, w.pause("-m", "an upgrade", withoutTemporal), "Pawl is paused")
	assert.Regexp(t, `already paused, since \S+ by \S+: an upgrade`, w.must("pawl", "pause"))
	w.eventually(func(t *assert.CollectT) {
		require.Contains(t, w.tryPawl("describe", id(retrying)).stdout, "Pawl is paused: `pawl resume`")
	})
	observe := func() []any {
		return []any{
			slices.DeleteFunc(w.writesByPawl(""),
				func(write stack.Write) bool { return write.DryRun || strings.HasSuffix(write.Resource, "reviews") }),
			proxy.Writes(),
		}
	}
	before := observe()
	proxy.Heal()
	w.Patch(edited, `{"spec": {"displayName": "edited"}}`)
	w.Delete(deleted)
	added := w.Cluster("added", viaProxy)
	_, run := w.subject("a", "one")

	w.kill(stack.Pawl)
	w.revive()
	_, metrics := w.get(env.PawlURL(stack.PawlProcess{}) + "/metrics")
	assert.Contains(t, metrics, "\npawl_paused 1\n")
	assert.Contains(t, w.tryPawl("status").stdout, "an upgrade")
	assert.Contains(t, w.must("pawl", "confirm", "--held", "--dry-run"), id(deleted)+" would be torn down")
	assert.Contains(t, w.tryPawl("plan", id(edited)).stdout, "update repo catalogs/"+edited.Name)
	// Even a run that is started past the trigger does nothing.
	w.must("temporal", "workflow", "signal-with-start", "--workflow-id", id(added), "--type", "Cluster",
		"--task-queue", "pawl", "--signal-name", "wake", "--signal-input", `{"reason": "by hand"}`, "--input",
		`{"object": {"kind": "Cluster", "name": "`+added.Name+`"}}`)
	w.eventually(func(t *assert.CollectT) {
		require.Contains(t, w.tryPawl("describe", id(added)).stdout, "Pawl is paused: `pawl resume`")
	})
	assert.Equal(t, before, observe())

	assert.Contains(t, w.must("pawl", "resume", withoutTemporal), "Pawl is resumed")
	w.awaitSignal(id(retrying), "Pawl was resumed")
	w.awaitReady(edited, retrying, added, run)
	w.awaitGone(deleted)
	assert.Equal(t, "edited", w.Repo(edited.Name).Description)
	assert.Nil(t, w.Repo(deleted.Name))
}

func TestPauseInterruptsARollout(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Numbered(10, 20)
	e.Numbered(20, 60, "hold", e.Tenant)
	e.awaitCounts(e.owner, 50, 0)
	gate := e.holdWrites()
	e.Set(e.owner, versioned(1))
	e.awaitBar("tenant/"+e.Tenant, "10/50 namespaces")

	e.pause()
	e.eventually(func(t *assert.CollectT) {
		require.Contains(t, e.tryPawl("describe", "tenant/"+e.Tenant).stdout, "Pawl is paused: `pawl resume`")
	})
	gate.Open()
	e.Namespace("new")
	assert.LessOrEqual(t, len(e.configMapsOf(e.owner)), 10+16, "only the writes that were in flight")
	e.must("pawl", "resume")
	e.awaitCounts(e.owner, 51, 51)
}

func TestPauseInTheWrongNamespaceDoesNotPassForOne(t *testing.T) {
	e := withNamespaces(parallel(t))
	for _, wrong := range []string{e.Namespace("other").Name, e.NS("absent")} {
		o := e.tryPawl("pause", "--system-namespace", wrong)
		assert.Equal(t, []any{2, ""}, []any{o.code, o.stdout})
		assert.Contains(t, o.stderr, "set --system-namespace")
	}
}

// withRoomForTwoTeardowns returns a scene in which none has been counted yet.
func withRoomForTwoTeardowns(t *testing.T) *scene {
	s := alone(t)
	s.must("kubectl", "delete", "configmap", "pawl-teardowns", "-n", namespace, "--ignore-not-found")
	s.restartPawl(stack.PawlProcess{Env: []string{"PAWL_TEARDOWN_LIMIT=2", "PAWL_TEARDOWN_WINDOW=1h"}})
	return s
}

func TestConfirmingAnAutomationLetsItsHeldRunsGo(t *testing.T) {
	w := newWorkshop(withRoomForTwoTeardowns(t))
	w.automate(noteStep)
	for _, name := range []string{"a", "b", "c", "d"} {
		_, run := w.subject(name, name)
		w.awaitReady(run)
	}
	w.Delete(w.automation)
	w.eventually(func(t *assert.CollectT) {
		require.Equal(t, "TeardownHeld TeardownHeld",
			w.must("kubectl", "get", "automationruns", "-l", v1alpha1.LabelAutomation+"="+w.home,
				`-o=jsonpath={..conditions[?(@.type=="Ready")].reason}`))
	})
	w.letTriggerCatchUp()
	w.must("pawl", "confirm", "automation/"+w.home)
	w.awaitGone(w.automation)
	assert.NotContains(t, w.must("kubectl", "get", "configmaps", "-n", w.home), "-note")
}

func TestTeardownsAboveTheLimitWaitAndCanBeTakenBack(t *testing.T) {
	s := withRoomForTwoTeardowns(t)
	exempt := s.Cluster("exempt", noRepo,
		func(c *v1alpha1.Cluster) { c.Annotations = map[string]string{"pawl.dev/teardown": "confirmed"} })
	var pruned []*v1alpha1.Cluster
	for _, stem := range []string{"a", "b", "c", "d", "e"} {
		pruned = append(pruned, s.Cluster(stem, deleting))
	}
	for _, c := range append(pruned, exempt) {
		s.awaitReady(c)
	}
	s.must("kubectl", "delete", "clusters", "-l", "scene="+s.Tenant, "--wait=false")
	s.awaitGone(exempt)
	var held []*v1alpha1.Cluster
	s.eventually(func(t *assert.CollectT) {
		held = slices.DeleteFunc(slices.Clone(pruned), func(c *v1alpha1.Cluster) bool { return !s.Exists(c) })
		require.False(t,
			slices.ContainsFunc(held,
				func(c *v1alpha1.Cluster) bool { return status.Ready(c.Status.RunStatus).Reason != "TeardownHeld" }))
	})
	require.Len(t, held, 3)
	assert.Contains(t, s.await(held[0], "TeardownHeld"), "`pawl confirm "+id(held[0])+"`")

	// Room under the limit lets none go that is held, and no question is answered for a script.
	s.must("kubectl", "delete", "configmap", "pawl-teardowns", "-n", namespace)
	assert.Equal(t, 1, s.tryPawl("replay", id(held[0])).code)
	unasked := s.tryPawl("confirm", "--held", "cluster")
	assert.Equal(t, []any{2, 3}, []any{unasked.code, strings.Count(unasked.stdout, "would be torn down")})
	for _, c := range held {
		assert.NotNil(t, s.Repo(c.Name))
	}
	s.must("pawl", "confirm", id(held[0]))
	s.awaitGone(held[0])
	assert.Nil(t, s.Repo(held[0].Name))

	// The limit lets the Tenant's teardown start, which then waits for the Clusters.
	tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}
	s.Delete(tenant)
	s.await(tenant, "WaitingForClusters")
	token, repo := s.RequireTokenInVault(held[1], 1), s.Repo(held[1].Name)
	s.pause()
	assert.Contains(t, s.must("pawl", "release", "--held", "--keep-record", "--yes"), "repo catalogs/"+held[1].Name)
	require.False(t, s.Exists(tenant))
	again := []v1alpha1.Object{&v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}}}
	s.Create(again[0])
	for _, c := range held[1:] {
		require.False(t, s.Exists(c))
		again = append(again, s.Cluster(c.Name[:1], deleting))
	}
	s.must("pawl", "resume")
	s.awaitReady(again...)
	assert.Equal(t, []any{token, repo.ID}, []any{s.RequireTokenInVault(held[1], 1), s.Repo(held[1].Name).ID})
}

func TestReleaseListsWhatIsLeftBehind(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	stuck, protected := s.Cluster("stuck", viaProxy, deleting), s.Cluster("protected", noRepo,
		func(c *v1alpha1.Cluster) {
			c.Annotations = map[string]string{v1alpha1.AnnotationProtectedDelete: "true"}
		})
	s.awaitReady(stuck, protected)
	assert.Contains(t, s.tryPawl("release", id(stuck)).stderr, "is not being deleted")

	proxy.Always(http.MethodDelete, "/"+stuck.Name, faults.Answer(http.StatusServiceUnavailable, ""))
	s.Delete(stuck)
	s.await(stuck, "GitHostUnavailable")
	require.Nil(t, s.Stored(vaultPath(stuck, "steward")))
	want := "Cluster " + stuck.Name + " leaves behind:\n  repo catalogs/" + stuck.Name + " at " + proxy.URL + ", with its keys, tokens and variables\n"
	assert.Equal(t, want, s.must("pawl", "release", id(stuck), "--dry-run"))
	api, kubeconfig := s.kubernetesProxy(stack.AdminUser)
	api.Always(http.MethodGet, "/poddisruptionbudgets",
		faults.Answer(http.StatusInternalServerError, "its webhook is down"))
	assert.Equal(t, want+"There may be more among the kinds that cannot be listed: PodDisruptionBudget.\n",
		s.must("pawl", "release", id(stuck), "--dry-run", "--kubeconfig", kubeconfig))
	assert.Contains(t, s.tryPawl("release", id(stuck), "--dry-run", "--system-namespace=default").stderr,
		"the list may lack what records name")
	require.True(t, s.Exists(stuck))
	assert.Equal(t, want, s.must("pawl", "release", id(stuck)))
	assert.False(t, s.Exists(stuck) || s.Exists(recordOf(stuck)))
	assert.NotNil(t, s.Repo(stuck.Name))
	s.AwaitEvent(stuck, "Released")

	s.Delete(protected)
	left := s.must("pawl", "release", id(protected), "-o", "json")
	assert.Contains(t, left, "Vault still holds under kv/"+s.Tenant+"/"+protected.Name)
	for _, made := range madeFor(protected) {
		if made.GetName() != recordOf(protected).Name {
			require.True(t, s.Exists(made))
			assert.Contains(t, left, made.GetName()+`"`)
			assert.Equal(t, id(protected), object.OwnerOf(made))
		}
	}
}

// release returns what each object leaves behind, by its name.
func (s *scene) release(args ...string) map[string][]string {
	s.Helper()
	var printed struct {
		Objects []struct {
			Name       string
			LeftBehind []string
		}
	}
	require.NoError(s,
		json.Unmarshal([]byte(s.must("pawl", append([]string{"release", "-o=json"}, args...)...)), &printed))
	left := map[string][]string{}
	for _, released := range printed.Objects {
		left[released.Name] = released.LeftBehind
	}
	return left
}

func TestReleaseOfAnAutomationRunGoesByItsRecord(t *testing.T) {
	w := newWorkshop(parallel(t))
	w.automate(noteStep, heartbeatStep)
	subject, run := w.subject("a", "one")
	w.awaitReady(run)
	var made []string
	for _, thing := range run.Status.Made {
		made = append(made, thing.What)
	}
	require.Len(t, made, 2)
	w.Patch(run, `{"metadata": {"annotations": {%q: "true"}}}`, v1alpha1.AnnotationProtectedDelete)
	w.Delete(subject)
	w.await(run, "DeletionProtected")
	w.must("kubectl", "patch", "automationrun", run.Name, "--subresource=status", "--type=merge",
		`-p={"status": {"made": null}}`)

	assert.ElementsMatch(t, made, w.release("automationrun/" + run.Name)[run.Name])
	w.requireNoTrace(run.Name)
	assert.True(t, w.Exists(w.configMap("a-note")))
}

func TestReleaseOfOperatorsListsWhatTheyShare(t *testing.T) {
	s := withRegistry(alone(t), registry.Options{})
	base, left, right := s.Uniq("base"), s.Uniq("left"), s.Uniq("right")
	needs := map[string]string{base: ">=1.0.0"}
	stock := s.stock(offer{pkg: base, version: "1.0.0"}, offer{pkg: left, version: "1.0.0", needs: needs},
		offer{pkg: right, version: "1.0.0", needs: needs})
	a, b := s.request(left, `{}`), s.request(right, `{}`)
	s.awaitVersion(a, "1.0.0")
	s.awaitVersion(b, "1.0.0")
	installed, shared := s.objectsOf(base, left, right), "CustomResourceDefinition "+crdOf(base).GetName()

	s.pause()
	s.Delete(a)
	s.Delete(b)
	s.Delete(stock)
	own := s.release("operator/"+left, "--dry-run")[left]
	assert.Contains(t, own, "CustomResourceDefinition "+crdOf(left).GetName())
	assert.NotContains(t, own, shared)
	together := s.release("--held", "-l", "scene="+s.Tenant, "--yes")
	assert.Contains(t, together[left], shared)
	assert.Len(t, together[stock.Name], 1, "its stored content")
	assert.False(t, s.Exists(a) || s.Exists(b) || s.Exists(stock))
	assert.NotRegexp(t, `\.(`+strings.Join([]string{base, left, right, stock.Name}, "|")+`)\b`,
		s.must("kubectl", "get", "configmaps", "-n", namespace, "-o=name"))

	s.must("pawl", "resume")
	s.awaitResolved()
	assert.Equal(t, installed, s.objectsOf(base, left, right))
	s.must("kubectl", "delete", "deployments,crds", "-A",
		"--selector="+olm.LabelPackage+" in ("+base+","+left+","+right+")")
}
