package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"google.golang.org/protobuf/proto"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/test/kubelet"
	"pawl.dev/pawl/test/registry"
	"pawl.dev/pawl/test/stack"
)

// It runs alone, as a failure names every Catalog that cannot be read, those of other tests too.
func TestRequestThatCannotBeMetFailsAloneAndOnce(t *testing.T) {
	s := withRegistry(alone(t), registry.Options{})
	app, p1, p2, api, needy := s.Uniq("app"), s.Uniq("p1-"), s.Uniq("p2-"), s.Uniq("api"), s.Uniq("needy")
	offers := []offer{
		{
			pkg:      app,
			version:  "1.0.0",
			needsAPI: api,
		},
		{pkg: app, version: "2.0.0", replaces: "1.0.0", needsAPI: s.Uniq("absent")},
		{
			pkg:     p2,
			version: "3.0.0",
			api:     api,
		},
		{pkg: p1, version: "1.0.0", api: api},
		{pkg: p1, version: "2.0.0", api: api, channel: "beta"},
		{pkg: needy, version: "1.0.0", needsAPI: s.Uniq("absent")},
	}
	s.stock(offers...)
	good, unmet, unknown := s.request(app, `{}`), s.request(needy, `{}`), s.request(s.Uniq("unknown"), `{}`)
	s.awaitVersion(good, "1.0.0")
	assert.Equal(t, []string{p1 + " 1.0.0", app + " 1.0.0"}, bundlesOf(good))
	assert.Contains(t, good.Status.Bundles[1].Note, s.Uniq("absent"))
	assert.Contains(t, conditionOf(good, "Resolved"), good.Status.Bundles[1].Note)
	assert.Contains(t, s.await(unmet, "ResolutionFailed"), s.Uniq("absent")+".example.com/v1 Thing")
	assert.Contains(t, s.await(unknown, "ResolutionFailed"), unknown.Name)
	assert.Contains(t, conditionOf(unknown, "Installed"), "Unknown InstallationStatusUnknown")

	rival := s.request(p2, `{}`)
	message := s.await(rival, "ResolutionFailed")
	for _, part := range []string{"Operator " + p2, "Operator " + app, api + ".example.com/v1 Thing"} {
		assert.Contains(t, message, part)
	}
	assert.NotContains(t, message, needy)

	// A new revision that changes no outcome starts no run of theirs.
	observe := func() (seen []any) {
		s.awaitResolved()
		s.letTriggerCatchUp()
		for _, o := range []*v1alpha1.Operator{good, unmet, unknown, rival} {
			require.True(t, s.Exists(o))
			seen = append(seen, o.ResourceVersion, s.latestRun("operator/"+o.Name).GetExecution().GetRunId())
		}
		return seen
	}
	before := observe()
	slices.Reverse(offers[:3])
	s.stock(append(offers, offer{pkg: s.Uniq("unrelated"), version: "1.0.0"})...)
	assert.Equal(t, before, observe())
	assert.Contains(t, s.must("pawl", "describe", "resolution/operators"), "Resolve all Operators")
}

func TestInstalledOperatorsOutliveTheirCatalogs(t *testing.T) {
	s := withRegistry(alone(t), registry.Options{})
	one, two, late, spare, rival := s.Uniq("one"), s.Uniq("two"), s.Uniq("late"), s.Uniq("spare"), s.Uniq("rival")
	flaky := s.serveCatalog(s.publish(offer{pkg: one, version: "1.0.0"}, offer{pkg: spare, version: "1.0.0"}))
	failing := s.catalog("flaky", `{source: {http: {url: %q}}, priority: 1}`, flaky.URL)
	others := []offer{
		{pkg: one, version: "1.0.0"},
		{pkg: late, version: "1.0.0"},
		{pkg: rival, version: "1.0.0", api: two},
	}
	s.stock(append(others, offer{pkg: two, version: "1.0.0"})...)
	first, second := s.request(one, `{}`), s.request(two, `{}`)
	s.awaitVersion(first, "1.0.0")
	s.awaitVersion(second, "1.0.0")
	installed := s.objectsOf(one, two)
	spoilt := s.catalog("spoilt", `source: {http: {url: %q}}`,
		s.serveCatalog(s.publish(offer{pkg: s.Uniq("unused"), version: "1.0.0"})).URL)
	s.awaitReady(spoilt)

	// One catalog is down, the other drops an installed bundle, a third never loads, the stored content of a fourth
	// has lost its mark, and the worker is a new one.
	s.must("kubectl", "annotate", "-n", namespace, piecesOf(s.scene, spoilt)[0], v1alpha1.AnnotationOwner+"-")
	t.Cleanup(func() {
		s.must("kubectl", "delete", "secrets", "-n", namespace,
			"--selector="+contentOf(object.Catalog.Ref("", spoilt.Name)))
	})
	flaky.with(func() { flaky.failure = http.StatusServiceUnavailable })
	s.restartPawl(stack.PawlProcess{Command: "trigger"}, stack.PawlProcess{Command: "worker"})
	s.Patch(failing, `{"spec": {"pollInterval": "1s"}}`)
	never := s.catalog("never", `{source: {configMap: {name: absent}}, priority: 9}`)
	s.await(never, "ConfigMapNotFound")
	s.stock(others...)
	assert.Contains(t, s.await(failing, "SourceUnavailable"), "answers 503 Service Unavailable. The Catalog is stale")
	assert.Regexp(t, failing.Name+` +1 +2 +True +False`, s.must("kubectl", "get", "catalogs"))
	fromHealthy, fromStale, clashing := s.request(late, `{}`), s.request(spare, `{}`), s.request(rival, `{}`)
	s.awaitMessage(fromHealthy, "WaitingForCatalog", "Catalog "+never.Name+" has not loaded yet")
	s.awaitVersion(first, "1.0.0")
	s.Patch(never, `{"spec": {"priority": -1}}`)
	s.awaitVersion(fromHealthy, "1.0.0")
	s.awaitVersion(fromStale, "1.0.0")
	assert.Contains(t, s.await(clashing, "ResolutionFailed"), two+".example.com/v1 Thing")
	assert.Equal(t, installed, s.objectsOf(one, two))

	// What came from a deleted Catalog moves to no other. What has left its catalog is upgraded once an edge covers it.
	installed = s.objectsOf(one)
	s.deleteAndWait(failing)
	assert.Empty(t, piecesOf(s.scene, failing))
	s.stock(
		append(others, offer{pkg: two, version: "1.1.0", skipRange: "<1.1.0"},
			offer{pkg: one, version: "1.1.0", replaces: "1.0.0"})...)
	s.awaitVersion(second, "1.1.0")
	s.awaitVersion(first, "1.0.0")
	assert.Equal(t, failing.Name, first.Status.Bundles[0].Catalog)
	assert.Equal(t, installed, s.objectsOf(one))
}

func TestInstallSurvivesACrashAndARestore(t *testing.T) {
	s := withRegistry(alone(t), registry.Options{})
	base, top := s.Uniq("base"), s.Uniq("top")
	stock := s.stock(offer{pkg: base, version: "1.0.0"},
		offer{pkg: top, version: "1.0.0", needsAPI: base, webhooks: true})
	ns := s.annotatedNamespace("crash", kubelet.Hold, top)
	const spec = `installNamespace: %s`
	o := s.request(top, spec, ns.Name)

	// The bundle is applied, and no status says so. Then Temporal forgets the run too.
	s.eventually(func(t *assert.CollectT) { require.True(t, s.Exists(deploymentOf(top, ns.Name))) })
	s.kill(stack.Pawl)
	require.NoError(t, env.temporal.TerminateWorkflow(s.Ctx, "operator/"+top, "", "as if the database were lost"))
	s.must("kubectl", "patch", "operator", top, "--subresource=status", "--type=json", "-p",
		`[{"op": "replace", "path": "/status", "value": {}}]`)
	applied := s.objectsOf(base, top)
	s.Patch(ns, `{"metadata": {"annotations": null}}`)
	s.revive()
	s.awaitVersion(o, "1.0.0")
	installed := s.objectsOf(base, top)
	assert.Subset(t, installed, applied)

	// A restore brings the objects back one by one, with new UIDs and no status. Here the resolution's record is lost as well.
	s.awaitResolved()
	s.kill(stack.Pawl)
	for _, obj := range []v1alpha1.Object{o, stock} {
		s.Patch(obj, `{"metadata": {"finalizers": null}}`)
		s.deleteAndWait(obj)
	}
	s.must("kubectl", "delete", "configmap", "-n", namespace, operators.ResolutionRecord)
	s.registry.Fail(http.StatusServiceUnavailable, 0)
	s.revive()
	s.eventually(func(t *assert.CollectT) {
		require.Contains(t, s.must("kubectl", "get", "events", "-n", namespace, "--field-selector=reason=Orphaned"),
			"Operator "+top+" vanished without a teardown")
	})
	o = s.request(top, spec, ns.Name)
	s.awaitVersion(o, "1.0.0")
	s.awaitReady(s.catalog("stock", `source: {configMap: {name: %s}}`, stock.Name))
	assert.Equal(t, installed, s.objectsOf(base, top))

	s.awaitResolved()
	s.letTriggerCatchUp()
	observe := func() []any {
		seen := []any{s.writesByPawl(s.Tenant)}
		for _, id := range []string{"operator/" + top, "catalog/" + stock.Name, object.TheResolution.ID()} {
			seen = append(seen, s.awaitRun(id, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED))
		}
		return seen
	}
	before := observe()
	s.restartPawl(stack.PawlProcess{})
	s.letTriggerCatchUp()
	assert.Equal(t, before, observe(), "a restart starts nothing and writes nothing")

	s.deleteAndWait(o)
	s.requireOnlyCRDsLeft(2, base, top)
}

// bulk returns a catalog of that many packages, which does not compress into one piece.
func (s shop) bulk(packages int) []byte {
	var stream bytes.Buffer
	for p := range packages {
		pkg := fmt.Sprintf("%s-%d", s.Uniq("bulk"), p)
		var entries []string
		for v := range 20 {
			entries = append(entries, fmt.Sprintf(`{"name": "%s.v%d", "replaces": "%[1]s.v%[3]d"}`, pkg, v, v-1))
			var properties []string
			for k := range 5 {
				properties = append(properties,
					fmt.Sprintf(
						`{"type": "olm.gvk", "value": {"group": "example.com", "version": "v1", "kind": "K%x"}}`,
						sha256.Sum256(fmt.Append(nil, p, v, k))))
			}
			fmt.Fprintf(
				&stream,
				`{"schema": "olm.bundle", "package": %[1]q, "name": "%[1]s.v%[2]d", "image": "%[3]s/empty:v1", "properties": [{"type": "olm.package", "value": {"packageName": %[1]q, "version": "1.%[2]d.0"}}, %[4]s]}`+"\n",
				pkg,
				v,
				s.registry.Host(),
				strings.Join(properties, ","),
			)
		}
		fmt.Fprintf(
			&stream,
			`{"schema": "olm.package", "name": %[1]q, "defaultChannel": "a"} {"schema": "olm.channel", "package": %[1]q, "name": "a", "entries": [%s]}`+"\n",
			pkg,
			strings.Join(entries, ","),
		)
	}
	return stream.Bytes()
}

func TestBurstOfOperatorsIsResolvedFromOneParse(t *testing.T) {
	s := withRegistry(alone(t), registry.Options{})
	// Every bundle has this image, so each install ends at its check.
	_, err := s.registry.PushBundle("empty:v1", fstest.MapFS{"manifests/README": {}})
	require.NoError(t, err)
	bulk := s.catalog("bulk", `source: {http: {url: %q}}`, s.serveCatalog(s.bulk(350)).URL)
	catalogs, prefix := []*v1alpha1.Catalog{bulk}, s.Uniq("bulk")+"-"
	resolutions := func() int {
		return len(slices.DeleteFunc(s.writesByPawl(""),
			func(w stack.Write) bool { return w.Name != operators.ResolutionRecord }))
	}
	earlier := resolutions()
	var operators []*v1alpha1.Operator
	if derived := s.publicCatalog("community-derived", func(string) string { return "empty:v1" }); derived != nil {
		catalogs = append(catalogs, s.catalog("derived", `source: {http: {url: %q}}`, s.serveCatalog(derived).URL))
		operators = append(operators, s.request("a-kuadrant", `{packageName: kuadrant-operator, version: 0.6.1}`),
			s.request("b-dns", `packageName: dns-operator`),
			s.request("c-authorino", `{packageName: authorino-operator, version: ">=0.14.0"}`))
	}
	for p := len(operators); p < 50; p++ {
		operators = append(operators, s.request(fmt.Sprint(prefix, p), `{}`))
	}
	for _, o := range operators {
		if contested, clashes := map[string]string{"b-dns": "DNSRecord", "c-authorino": "authorino-operator"}[o.Name]; clashes {
			message := s.awaitMessage(o, "ResolutionFailed", contested)
			assert.True(t,
				strings.Contains(message, "Operator a-kuadrant") && strings.Contains(message, "Operator "+o.Name) &&
					len(message) < 700,
				message)
		} else {
			s.eventually(func(t *assert.CollectT) {
				require.True(t, s.Exists(o))
				require.Contains(t, conditionOf(o, "Installed"), "False InstallationFailed")
			})
		}
	}
	assert.Less(t, resolutions()-earlier, 10, "the burst is coalesced")
	assert.Greater(t, len(piecesOf(s.scene, bulk)), 1)

	edited, bystander := operators[49], operators[48]
	untouched := s.awaitRun("operator/"+bystander.Name, enums.WORKFLOW_EXECUTION_STATUS_FAILED)
	for minor := range 10 {
		version := fmt.Sprintf("1.%d.0", minor)
		s.Patch(edited, `{"spec": {"version": %q}}`, version)
		if minor%3 == 0 {
			s.eventually(func(t *assert.CollectT) {
				require.True(t, s.Exists(edited) && edited.Status.ResolvedVersion == version)
			})
		}
	}
	assert.Equal(t, untouched, s.latestRun("operator/"+bystander.Name).GetExecution().GetRunId())
	for _, c := range catalogs {
		assert.Equal(t, 1, s.parsesOf(c))
		require.True(t, s.Exists(c))
		history, err := historyOf(s.Ctx, "catalog/"+c.Name, "")
		require.NoError(t, err)
		assert.Less(t, proto.Size(history), 20_000, "no content passes through Temporal")
	}
	history, err := historyOf(s.Ctx, object.TheResolution.ID(), "")
	require.NoError(t, err)
	assert.Less(t, proto.Size(history), 20_000)
}

// walkOperators takes the workflows of a Catalog, an Operator and the resolution down their paths, and keeps each history.
func (s shop) walkOperators(keep func(name, workflowID string, status enums.WorkflowExecutionStatus)) {
	const completed, failed = enums.WORKFLOW_EXECUTION_STATUS_COMPLETED, enums.WORKFLOW_EXECUTION_STATUS_FAILED
	base, top := s.Uniq("base"), s.Uniq("top")
	stock := s.stock(offer{pkg: base, version: "1.0.0"}, offer{pkg: top, version: "1.0.0", needsAPI: base},
		offer{pkg: top, version: "2.0.0", replaces: "1.0.0", field: "weight"})
	keep("catalog-loaded", "catalog/"+stock.Name, completed)
	o := s.request(top, `version: 1.0.0`)
	s.awaitVersion(o, "1.0.0")
	keep("operator-installed", "operator/"+top, completed)
	s.storeThing(top, top+"-system")
	s.Patch(o, `{"spec": {"version": "2.0.0"}}`)
	s.await(o, "UnsafeCRDUpgrade")
	keep("operator-refused", "operator/"+top, failed)
	keep("resolution-changed", object.TheResolution.ID(), completed)
	s.Patch(o, `{"spec": {"crdUpgradeSafety": "None"}}`)
	s.awaitVersion(o, "2.0.0")
	keep("operator-upgraded", "operator/"+top, completed)
	s.Patch(o, `{"spec": {"version": "3.0.0"}}`)
	s.await(o, "ResolutionFailed")
	keep("operator-unmet", "operator/"+top, failed)
	s.must("kubectl", "patch", "configmap", "-n", namespace, stock.Name, "-p", `{"data": {"all.json": "{"}}`)
	keep("catalog-stale", "catalog/"+stock.Name, failed)
	s.deleteAndWait(o)
	s.deleteAndWait(stock)
	keep("operator-deleted", "operator/"+top, completed)
	keep("catalog-deleted", "catalog/"+stock.Name, completed)
}
