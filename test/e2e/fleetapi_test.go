package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/fakes/steward"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/fixture"
	"pawl.dev/pawl/test/stack"
)

func TestStewardInstallsReportsAndGetsItsRepo(t *testing.T) {
	a := parallel(t).startAPI("a")
	host := faults.NewProxy(t, env.GiteaURL())
	c := a.Cluster("c", withSecret(a.credentialsWithHostKeys(host.URL)))
	agent, manifests := a.installSteward(c)
	assert.Equal(t, a.RequireTokenInVault(c, 1), agent.Token)
	applied := a.command(manifests, "kubectl", "apply", "--dry-run=client", "--validate=strict", "-o=name", "-f", "-")
	assert.Len(t, strings.Fields(applied.stdout), 6, applied.stderr)
	a.awaitGone(secret(c.Name + "-bootstrap-token"))

	awaitKey := func() {
		a.eventually(func(t *assert.CollectT) {
			keys := a.deployKeysOf(c)
			require.Len(t, keys, 1)
			require.Equal(t, []any{"steward", true}, []any{keys[0].Title, keys[0].ReadOnly})
			require.Contains(t, keys[0].Key, strings.TrimSpace(agent.PublicKey))
		})
		a.settle(c)
		require.True(t, a.Exists(c))
	}
	require.NoError(t, agent.Report(a.Ctx))
	awaitKey()
	assert.Equal(t, []string{c.Status.GitRepoURL, c.Status.GitHostKeys}, []string{agent.RepoURL, agent.HostKeys})
	assert.NotEmpty(t, agent.HostKeys)
	assert.Contains(t, c.Status.Facts["kubernetesVersion"], `"minor":"34"`)
	assert.Empty(t, c.Spec.GitRepoTemplate.DeployKeys)
	assert.Regexp(t, c.Name+` +no kubeconfig +- +.* ago`, a.must("pawl", "status", "--tenant", a.Tenant))

	t.Log("a report that changes nothing writes nothing")
	version := c.ResourceVersion
	require.NoError(t, agent.Report(a.Ctx))
	require.True(t, a.Exists(c))
	assert.Equal(t, version, c.ResourceVersion)

	t.Log("but for the time of the last report, once an hour")
	a.must(
		"kubectl",
		"patch",
		id(c),
		"--subresource=status",
		"--type=merge",
		`-p={"status": {"lastReport": "2020-01-01T00:00:00Z"}}`,
	)
	require.NoError(t, agent.Report(a.Ctx))
	require.True(t, a.Exists(c))
	assert.False(t, c.Status.LastReport.Before(&c.CreationTimestamp))

	t.Log("a new fact starts no run, and a new key replaces the old one")
	requests := len(host.Requests())
	agent.DynamicFacts["tier"] = "1"
	require.NoError(t, agent.Report(a.Ctx))
	assert.Contains(t, a.expect(http.StatusOK, agent.Token, "GET /clusters/"+c.Name, ""), `"tier":"1"`)
	a.letTriggerCatchUp()
	assert.Len(t, host.Requests(), requests)
	keyType, key := fixture.PublicKey()
	agent.PublicKey = keyType + " " + key + "\n"
	require.NoError(t, agent.Report(a.Ctx))
	awaitKey()
	a.checkRepliesAgainstOpenAPI()
}

func TestStewardGetsNoAnswerBeforeItsRepoExists(t *testing.T) {
	a := parallel(t).startAPI("a")
	c := a.Cluster("c", noRepo)
	agent, _ := a.installSteward(c)
	require.ErrorContains(t, agent.Report(a.Ctx), "503: the report is stored, but Cluster "+c.Name+" has no repo yet")
	a.Set(
		c,
		`gitRepoTemplate: {apiSecretRef: {name: `+a.credentialsWithHostKeys(
			env.GiteaURL(),
		)+`}, path: catalogs, repoName: `+c.Name+`}`,
	)
	a.awaitReady(c)
	assert.Len(t, a.deployKeysOf(c), 1)
	require.NoError(t, agent.Report(a.Ctx))
	assert.NotEmpty(t, agent.HostKeys)
}

func TestBootstrapTokenIsRedeemedOnceByRequestsThatRace(t *testing.T) {
	s := parallel(t)
	servers := []*fleetAPI{s.startAPI("a"), s.startAPI("b")}
	c := s.Cluster("c", noRepo)
	for round := range 3 {
		token := servers[0].bootstrapTokenOf(c)
		servers[1].bootstrapTokenOf(c)
		assert.NotContains(t, servers[0].expect(http.StatusOK, s.adminToken(), "GET /clusters/"+c.Name, ""), token)
		servers[0].expect(http.StatusMethodNotAllowed, "", strings.Replace(installRequest(token), "GET", "HEAD", 1), "")

		codes, start := make([]int, 16), make(chan struct{})
		var racers sync.WaitGroup
		for i := range codes {
			racers.Go(func() {
				<-start
				codes[i] = servers[i%2].call("", installRequest(token), "").code
			})
		}
		close(start)
		racers.Wait()
		counts := map[int]int{}
		for _, code := range codes {
			counts[code]++
		}
		require.Equal(t, map[int]int{http.StatusOK: 1, http.StatusUnauthorized: 15}, counts, "round %d", round)
		s.awaitGone(secret(c.Name + "-bootstrap-token"))
		s.must("pawl", "rotate", id(c), "--bootstrap-token")
		servers[0].expect(http.StatusUnauthorized, "", installRequest(token), "")
	}

	t.Log("a token that has expired is refused, even while no run can end it")
	token := servers[0].bootstrapTokenOf(c)
	s.Set(c, `suspend: true`)
	s.must("kubectl", "patch", id(c), "--subresource=status", "--type=merge",
		`-p={"status": {"bootstrapToken": {"validUntil": "2020-01-01T00:00:00Z"}}}`)
	servers[0].expect(http.StatusUnauthorized, "", installRequest(token), "")
	servers[0].checkRepliesAgainstOpenAPI()
}

func TestAgentCanOnlyReportAndTheAPIOnlyRedeem(t *testing.T) {
	a := parallel(t).startAPI("a")
	c, other := a.Cluster("c", withValuables), a.Cluster("other", noRepo)
	agent, _ := a.installSteward(c)
	a.awaitReady(other)
	own := "/clusters/" + c.Name
	for request, body := range map[string]string{
		"GET /clusters/":                "",
		"GET /clusters/" + other.Name:   "",
		"PATCH /clusters/" + other.Name: `{"dynamicFacts": {"a": "b"}}`,
		"GET /tenants/" + a.Tenant:      "",
		"PATCH " + own:                  `{"gitRepo": {"url": "ssh://git@example.com/mine.git", "type": "unmanaged"}}`,
		"PUT " + own:                    `{"tenant": "TENANT", "displayName": "Mine"}`,
		"DELETE " + own:                 "",
		"POST /clusters":                `{"tenant": "TENANT"}`,
	} {
		a.expect(http.StatusForbidden, agent.Token, request, body)
	}
	a.expect(http.StatusUnauthorized, "wrong", "GET "+own, "")
	a.expect(http.StatusBadRequest, "", "GET "+own, "")
	a.expect(http.StatusBadRequest, agent.Token, "PATCH "+own, `{"gitRepo": {"deployKey": "ssh-rsa AAAA"}}`)

	clientOf := func(config *rest.Config) client.Client {
		made, err := client.New(config, client.Options{Scheme: env.kube.Scheme(), Mapper: env.kube.RESTMapper()})
		require.NoError(t, err)
		return made
	}
	config, err := env.RESTConfigOf(stack.APIUser)
	require.NoError(t, err)
	asAPI := clientOf(config)
	config.BearerToken = agent.Token
	patchStatus := func(as client.Client, status string) error {
		return as.Status().
			Patch(a.Ctx, c.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`)))
	}
	assert.ErrorContains(
		t,
		patchStatus(clientOf(config), `{"gitRepoURL": "ssh://git@example.com/mine.git"}`),
		"may change only",
	)
	assert.ErrorContains(t, patchStatus(asAPI, `{"facts": {"a": "b"}}`), "may change only")
	assert.ErrorContains(t, asAPI.Create(a.Ctx, secret(a.Uniq("mine"))), "the fleet API may write only")

	t.Log("an agent that reports another key of its repo takes nothing from that key")
	generated := a.deployKeysOf(c)
	agent.PublicKey = generated[0].Key
	require.NoError(t, agent.Report(a.Ctx))
	a.must("pawl", "replay", id(c))
	assert.Equal(t, generated, a.deployKeysOf(c))

	t.Log("a Tenant's account cannot give itself a key")
	owner := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: a.Tenant}}
	a.Set(owner, `gitRepoTemplate: {`+onGitea+`}`)
	a.awaitReady(owner)
	a.expect(http.StatusOK, a.SecretValue(a.Tenant, "token"), "GET "+own, "")
	key, err := steward.NewKey()
	require.NoError(t, err)
	a.expect(
		http.StatusForbidden,
		a.SecretValue(a.Tenant, "token"),
		"PATCH "+own,
		fmt.Sprintf(`{"gitRepo": {"deployKey": %q}}`, key),
	)
	a.checkRepliesAgainstOpenAPI()
}

func TestFleetAPIManagesClustersAndTenants(t *testing.T) {
	a := parallel(t).startAPI("a", "PAWL_PUBLIC_URL=https://fleet.example.com/v1/")
	admin := a.adminToken()
	assert.Contains(t, a.expect(http.StatusOK, "", "GET /", ""), `"apiVersion"`)
	assert.JSONEq(t, `[]`, a.expect(http.StatusOK, admin, "GET /v1/clusters/?tenant="+a.Tenant, ""))

	owner := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: a.Tenant}}
	a.Set(owner, `{gitRepoRevision: v1, clusterTemplate: {facts: {inherited: "yes"}}}`)
	var created struct{ ID string }
	answer := a.expect(
		http.StatusCreated,
		admin,
		"POST /clusters",
		`{"tenant": "TENANT", "displayName": "Z", "facts": {"cloud": "aws", "gone": "soon"},
		"gitRepo": {"url": "ssh://git@example.com/c.git"}, "dynamicFacts": {"nodes": 12345678901234567890}}`,
	)
	require.NoError(t, json.Unmarshal([]byte(answer), &created))
	c := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: created.ID}}
	a.awaitReady(c)
	own, second := "/clusters/"+c.Name, "/clusters/"+a.Uniq("second")

	t.Log("a PATCH changes what it names, and what is inherited stays so")
	answer = a.expect(
		http.StatusOK,
		admin,
		"PATCH "+own,
		`{"facts": {"region": "north", "gone": null}, "annotations": {"sla": "gold"}}`,
	)
	assert.Contains(t, answer, `"nodes":12345678901234567890`)
	a.awaitReady(c)
	assert.Equal(t, map[string]string{"cloud": "aws", "region": "north"}, c.Spec.Facts)
	shown := a.expect(http.StatusOK, admin, "GET "+own, "")
	assert.JSONEq(
		t,
		fmt.Sprintf(
			`{"id": %q, "tenant": %q, "displayName": "Z", "annotations": {"sla": "gold"}, "tenantGitRepoRevision": "v1",
		"facts": {"cloud": "aws", "region": "north", "inherited": "yes"}, "dynamicFacts": {"nodes": 12345678901234567890},
		"gitRepo": {"url": "ssh://git@example.com/c.git", "type": "unmanaged"}}`,
			c.Name,
			a.Tenant,
		),
		shown,
	)

	t.Log("a PUT of what was read changes nothing, and none lifts a protection")
	generation := c.Generation
	a.expect(http.StatusOK, admin, "PUT "+own, shown)
	a.Patch(c, `{"metadata": {"annotations": {"syn.tools/protected-delete": "true"}}}`)
	assert.Equal(t, generation, c.Generation)
	a.expect(http.StatusOK, admin, "PUT "+own, shown)
	require.True(t, a.Exists(c))
	assert.Equal(t, "true", c.Annotations["syn.tools/protected-delete"])
	a.expect(http.StatusOK, admin, "PATCH "+own, `{"annotations": {"syn.tools/protected-delete": "false"}}`)

	a.expect(http.StatusCreated, admin, "PUT "+second, `{"tenant": "TENANT", "displayName": "A"}`)
	assert.Regexp(
		t,
		`"displayName":"A".*"displayName":"Z"`,
		a.expect(http.StatusOK, admin, "GET /clusters?sort_by=displayName&tenant="+a.Tenant, ""),
	)
	for _, refused := range []struct {
		request, body, says string
		code                int
	}{
		{"POST /clusters", `{"id": "` + c.Name + `", "tenant": "TENANT"}`, "already exists", http.StatusConflict},
		{"POST /clusters", `{}`, "needs a tenant", http.StatusBadRequest},
		{"PATCH " + own, `{"displayNmae": "x"}`, "displayNmae", http.StatusBadRequest},
		{"PATCH " + own, `{"facts": {"n": 1}}`, "facts", http.StatusBadRequest},
		{"PATCH " + own, `[]`, "one JSON object", http.StatusBadRequest},
		{"PATCH " + own, `{"tenant": "another"}`, "tenantRef", http.StatusUnprocessableEntity},
		{"GET /clusters?sort_by=age", "", "sort_by", http.StatusBadRequest},
		{"GET /clusters/absent", "", "not found", http.StatusNotFound},
		{"GET /clusters/a%3Fb", "", "cannot be an id", http.StatusNotFound},
		{"GET /inventory", "", "no route", http.StatusNotFound},
	} {
		assert.Contains(t, a.expect(refused.code, admin, refused.request, refused.body), refused.says)
	}
	a.expect(http.StatusNoContent, admin, "DELETE "+own, "")
	a.expect(http.StatusNoContent, admin, "DELETE "+second, "")
	a.awaitGone(c)

	tenant := "/tenants/" + a.Uniq("new")
	a.expect(
		http.StatusCreated,
		admin,
		"POST /tenants",
		`{"id": "`+a.Uniq("new")+`", "gitRepo": {"url": "ssh://git@example.com/t.git"}}`,
	)
	a.expect(
		http.StatusOK,
		admin,
		"PATCH "+tenant,
		`{"globalGitRepoURL": "ssh://git@example.com/g.git", "gitRepo": {"revision": "v2"}}`,
	)
	assert.JSONEq(t, fmt.Sprintf(`{"id": %q, "displayName": %[1]q, "globalGitRepoURL": "ssh://git@example.com/g.git",
		"gitRepo": {"url": "ssh://git@example.com/t.git", "type": "unmanaged", "revision": "v2"}}`, a.Uniq("new")),
		a.expect(http.StatusOK, admin, "GET "+tenant, ""))
	assert.Contains(t, a.expect(http.StatusOK, admin, "GET /tenants", ""), a.Uniq("new"))
	a.expect(http.StatusNoContent, admin, "DELETE "+tenant, "")
	a.checkRepliesAgainstOpenAPI()
	assert.Equal(t, "ok", a.expect(http.StatusOK, "", "GET /healthz", ""))
}

func TestFleetAPIRefusesTooMuchWithoutAskingKubernetes(t *testing.T) {
	s := parallel(t)
	config, err := env.RESTConfigOf(stack.APIUser)
	require.NoError(t, err)
	kubernetes := faults.NewKubernetesProxy(t, config)
	a := s.startAPI("a", "KUBECONFIG="+faults.Kubeconfig(t, kubernetes.URL))
	c := s.Cluster("c", noRepo)
	token := a.bootstrapTokenOf(c)
	// refusedAfter counts the replies with the usual code until one is over the rate.
	refusedAfter := func(usual int, bearer, request string) (count int) {
		for reply := a.call(bearer, request, ""); reply.code != http.StatusTooManyRequests; reply = a.call(bearer, request, "") {
			require.Equal(t, usual, reply.code, reply.body)
			require.Less(t, count, 10_000)
			count++
		}
		return count
	}

	before := kubernetes.Requests()
	assert.GreaterOrEqual(t, refusedAfter(http.StatusUnauthorized, "", installRequest("wrong")), 90)
	assert.GreaterOrEqual(t, refusedAfter(http.StatusBadRequest, "hasty", "GET /clusters?sort_by=age"), 200)
	assert.Contains(
		t,
		a.expect(
			http.StatusRequestEntityTooLarge,
			s.adminToken(),
			"PATCH /clusters/"+c.Name,
			strings.Repeat(" ", 1<<20+1),
		),
		"1 MiB",
	)
	assert.Equal(t, before, kubernetes.Requests())

	t.Log("that has used up nobody else's share")
	a.expect(http.StatusOK, s.adminToken(), "GET /clusters/"+c.Name, "")
	a.expect(http.StatusOK, "", installRequest(token), "")
	assert.NotContains(t, kubernetes.Requests(), "GET /apis/pawl.dev/v1alpha1/clusters")
}
