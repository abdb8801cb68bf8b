package resolve_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/operators/catalog"
	"pawl.dev/pawl/internal/operators/resolve"
	"pawl.dev/pawl/test/upstream"
)

const (
	published = "community-v4.19"
	derived   = "community-derived"
	topology  = "rabbitmq-messaging-topology-operator"
	rabbit    = "rabbitmq-cluster-operator"
	kuadrant  = "authorino-operator 0.13.0, dns-operator 0.6.0, limitador-operator 0.11.0, kuadrant-operator 0.11.1"
)

func public(t *testing.T, name string) *cluster {
	return clusterOf(t, resolve.Source{Name: name, Content: upstream.Catalog(t, name)})
}

// The expected answers come from a separate exhaustive search.
func TestPublicAnswers(t *testing.T) {
	for _, c := range []struct {
		catalog  string
		requests []string
		want     string
	}{
		{published, []string{topology}, rabbit + " 2.22.3, " + topology + " 1.19.3"},
		{published, []string{topology, rabbit + "@<2.10.0"}, rabbit + " 2.9.0, " + topology + " 1.19.3"},
		{published, []string{"kube-green"}, "kube-green 0.7.1"},
		{derived, []string{"kuadrant-operator"}, kuadrant},
		{derived, []string{"kuadrant-operator", "authorino-operator"}, kuadrant},
		{derived, []string{"kuadrant-operator:alpha"}, "authorino-operator 0.7.0, limitador-operator 0.5.0, kuadrant-operator 0.3.1"},
		{derived, []string{"sn-operator"}, "sn-operator 0.19.7"},
		{derived, []string{"pulsar-operator"}, "pulsar-operator 0.17.10"},
		{derived, []string{"alloydb-omni-operator"}, "cert-manager 1.16.5, alloydb-omni-operator 1.8.0"},
		{derived, []string{"dbaas-operator@0.5.0"}, "ack-rds-controller 0.1.3, service-binding-operator 1.4.0, dbaas-operator 0.5.0"},
		{derived, []string{"eclipse-che"}, "eclipse-che 7.41.2"},
		{derived, []string{"mercury-operator"}, "camel-k 2.10.1, strimzi-kafka-operator 0.48.0, mercury-operator 1.0.1"},
		{"okderators", []string{"odf-operator"}, strings.ReplaceAll("csi-addons #, noobaa-operator #, ocs-operator #, odf-operator #", "#", "4.15.0-2024-10-16-184240")},
	} {
		assert.Equal(t, c.want, summary(public(t, c.catalog).ask(c.requests...)))
		slices.Reverse(c.requests)
		assert.Equal(t, c.want, summary(public(t, c.catalog).ask(c.requests...)), "reversed")
	}
	assert.Regexp(t, `newest version is 7\.121\.0.* needs devworkspace-operator .*no catalog provides`,
		public(t, derived).ask("eclipse-che").Bundles[0].Note)
	assert.Regexp(t, `newest version is 0\.16\.0\. kuadrant-operator 0\.11\.1 needs`,
		public(t, derived).ask("kuadrant-operator").Bundles[0].Note)
}

func TestPublicConflictsNameBothSidesAndNothingElse(t *testing.T) {
	for _, c := range []struct {
		catalog    string
		pair, says []string
	}{
		{published, []string{"first=" + topology + "@>=1.15.0", "second=" + rabbit + "@<=2.0.0"}, []string{rabbit + " >2.0.0", rabbit + " <=2.0.0"}},
		{derived, []string{"first=kuadrant-operator", "second=authorino-operator@>=0.14.0"}, []string{"authorino-operator 0.13.0", "authorino-operator >=0.14.0"}},
		{derived, []string{"first=kuadrant-operator@0.6.1", "second=dns-operator"}, []string{"kuadrant.io/v1alpha1 DNSRecord", "kuadrant-operator 0.6.1", "dns-operator"}},
		{derived, []string{"first=sn-operator", "second=pulsar-operator"}, []string{"pulsar.streamnative.io/v1alpha1 PulsarBroker", "PulsarProxy"}},
	} {
		for range 2 {
			slices.Reverse(c.pair)
			alone := public(t, c.catalog).ask(c.pair[0]).Outcomes[0]
			require.Empty(t, alone.Failure)
			cluster := public(t, c.catalog)
			result := cluster.ask(c.pair[0], "kube-green", c.pair[1])
			assert.Equal(t, alone, result.Outcomes[0], "the older request gets what it would alone")
			loser := result.Outcomes[2]
			assert.Equal(t, resolve.Conflict, loser.Failure)
			for _, words := range append(c.says, "Operator first", "Operator second") {
				assert.Contains(t, loser.Message, words)
			}
			assert.NotRegexp(t, "kube-green|limitador", loser.Message)
			assert.Less(t, len(loser.Message), 450)
			assert.Equal(t, loser, cluster.ask(c.pair[0], "kube-green", c.pair[1]).Outcomes[2],
				"installing the winner changes no word")
		}
	}
}

func TestPublicBadRequestsFailAlone(t *testing.T) {
	result := public(
		t,
		published,
	).ask("alloydb-omni-operator", "no-such-package", "night=kube-green:nightly", "kube-green")
	assert.Equal(t,
		"kube-green 0.7.1; my-alloydb-omni-operator Unsatisfiable; my-no-such-package NotFound; night NotFound",
		summary(result))
	assert.Regexp(t, "needs the API cert-manager.io/v1 .* no catalog provides", result.Outcomes[0].Message)
	assert.Equal(t, `No catalog has the package "no-such-package".`, result.Outcomes[1].Message)
	assert.Equal(t, `The package kube-green has no channel "nightly". It has alpha.`, result.Outcomes[2].Message)
}

// defaultHead returns the highest version in the default channel, or in any channel if there is no default.
func defaultHead(p *catalog.Package) *catalog.Listing {
	return p.Bundles[max(0, slices.IndexFunc(p.Bundles, func(b *catalog.Listing) bool {
		return slices.ContainsFunc(b.Entries, func(e catalog.Entry) bool { return e.Channel == p.DefaultChannel })
	}))]
}

func TestPublicNightlyBuildIsNotChosenUnasked(t *testing.T) {
	c := public(t, published)
	first := c.ask("sailoperator").Bundles[0]
	assert.NotContains(t, first.Version, "nightly")
	assert.Regexp(t, `newest version is \S+nightly\S+ It is not in the default channel stable, but in `, first.Note)
	assert.Equal(t, first, c.ask("sailoperator").Bundles[0], "nor is it upgraded to one")
}

func TestEveryPublicPackageAlone(t *testing.T) {
	for name, want := range map[string]struct{ unmet, lower []string }{
		published: {unmet: []string{"alloydb-omni-operator"}},
		derived:   {[]string{"l5-operator", "shipwright-operator", "special-resource-operator"}, []string{"eclipse-che"}},
	} {
		var unmet, lower []string
		for p := range upstream.Catalog(t, name).Packages() {
			if result := public(t, name).ask(p.Name); result.Outcomes[0].Failure != "" {
				unmet = append(unmet, p.Name)
			} else if selected(result, p.Name).Version != defaultHead(p).Version {
				lower = append(lower, p.Name)
			}
		}
		assert.Equal(t, want.unmet, unmet, name)
		assert.Equal(t, want.lower, lower, name)
	}
}

func TestPublicConflictReadsTheSameInAnyOrder(t *testing.T) {
	var stream bytes.Buffer
	require.NoError(t, upstream.Catalog(t, derived).Write(&stream))
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(stream.String())), func(line string) bool {
		return !strings.Contains(line, "kuadrant") && !strings.Contains(line, `"authorino-operator"`) &&
			!strings.Contains(line, `"limitador-operator"`) && !strings.Contains(line, `"dns-operator"`)
	})
	want := public(t, derived).ask("kuadrant-operator", "authorino-operator@>=0.14.0")
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		content, err := catalog.Load(t.Context(), "shuffled",
			strings.NewReader(strings.Join(shuffled(random, lines), "")))
		require.NoError(t, err)
		require.Equal(t, want, solve(t, resolve.Problem{
			Catalogs: []resolve.Source{{Name: derived, Content: content}},
			Requests: shuffled(random, requests("kuadrant-operator", "authorino-operator@>=0.14.0")),
		}))
	}
}

func TestPublicUpgradeEdgesLeadToTheNewest(t *testing.T) {
	c := public(t, published)
	require.Equal(t, rabbit+" 2.9.0", summary(c.ask(rabbit+"@2.9.0")))
	var path []string
	for len(path) < 2 || path[len(path)-1] != path[len(path)-2] {
		path = append(path, c.ask(rabbit).Bundles[0].Version)
	}
	assert.Greater(t, len(path), 2, "it takes more than one step")
	assert.Equal(t, "2.22.3", path[len(path)-1])
}
