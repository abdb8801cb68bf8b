package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/faults"
)

func TestStatusAndSelectors(t *testing.T) {
	e := withNamespaces(parallel(t))
	proxy, viaProxy := e.GiteaProxy()
	proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusUnauthorized, ""))
	prod := func(c *v1alpha1.Cluster) { c.Labels["tier"] = "prod" }
	good, denied := e.Cluster("good", noRepo, prod), []v1alpha1.Object{
		e.Cluster("denied-a", viaProxy, prod),
		e.Cluster("denied-b", viaProxy),
	}
	waiting := e.Cluster("waiting", noRepo, func(c *v1alpha1.Cluster) { c.Spec.TenantRef.Name = e.Uniq("absent") })
	e.Namespace("home")
	suspended := e.resource("home", "idle", `{suspend: true}`)
	e.settle(good)
	e.await(waiting, "WaitingForTenant")
	e.await(suspended, "Suspended")
	for _, c := range denied {
		e.await(c, "GitHostDenied")
	}
	a, b, tenant := "cluster/"+denied[0].GetName(), "cluster/"+denied[1].GetName(), "--tenant="+e.Tenant
	names := func(args ...string) []string { return strings.Fields(e.tryPawl(append(args, "-o=name")...).stdout) }

	shown := e.tryPawl("status", tenant, "--limit=1", "--temporal-namespace=unused")
	assert.Equal(t, 1, shown.code, shown.stderr)
	assert.Regexp(
		t,
		`(?s)^STUCK, stalled: GitHostDenied \(2 objects\)\n  cluster/denied-.*replace it with a valid one\n  and 1 more.*`+
			`tenantresource/idle -n `+e.NS(
			"home",
		)+`.*\n2 of 5 objects stuck.\n$`,
		shown.stdout,
	)
	assert.Zero(t, e.tryPawl("status", "tenants,tenantresources", tenant).code)
	assert.ElementsMatch(t, []string{a, b}, names("status", "-l", "scene="+e.Tenant, "--state=stuck"))
	assert.ElementsMatch(t, []string{a, b, id(waiting)},
		names("status", "-l", "scene="+e.Tenant, "--state=stuck", "--stuck-after=0s", "clusters"))
	assert.Equal(t, []string{"tenantresource/" + e.NS("home") + "/idle"}, names("status", "-n", e.NS("home")))
	assert.Equal(t, 3, e.tryPawl("status", "--as=nobody").code)
	e.eventually(func(t *assert.CollectT) {
		require.Equal(t, []string{a}, names("runs", tenant, "-l", "tier=prod", "--state=stalled", "--limit=1"))
	})
	assert.Empty(t, names("runs", tenant, "--state=cancelled"))

	unasked := e.tryPawl("cancel", tenant, "--state=stalled")
	assert.Equal(t, 2, unasked.code)
	assert.Regexp(t, `(?s)`+a+` .*add --yes to go ahead`, unasked.stderr)
	assert.Contains(t, e.must("pawl", "cancel", tenant, "--state=stalled", "--dry-run", "--yes"), b)
	assert.Empty(t, names("status", tenant, "--state=cancelled"))
	assert.Equal(t, 1, e.tryPawl("replay", tenant, "--reason=GitHostDenied", "--yes").code, "they stall again")
	assert.Equal(t, 5, e.tryPawl("replay", "clusters", "--tenant", e.Uniq("absent"), "--yes", "--timeout=1s").code)

	assert.Equal(t, "2 objects cancelled\n", e.must("pawl", "cancel", "clusters", tenant, "-l", "tier=prod", "--yes"))
	proxy.Heal()
	var replayed struct {
		Items []struct{ Name, State, Tenant string }
	}
	require.NoError(t,
		json.Unmarshal([]byte(e.must("pawl", "replay", tenant, "--state=stalled", "--yes", "-o=json")), &replayed))
	assert.Equal(t, fmt.Sprintf("[{%s Ready %s}]", denied[1].GetName(), e.Tenant), fmt.Sprint(replayed.Items))
	assert.ElementsMatch(t, []string{a, id(good)}, names("status", tenant, "--state=cancelled"))
	assert.Nil(t, e.Repo(denied[0].GetName()))
}
