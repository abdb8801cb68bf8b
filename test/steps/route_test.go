package steps

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/synapse"
	"pawl.dev/pawl/test/upstream"
)

var (
	mustBeReachable = []string{
		"/_matrix/client/versions", "/_matrix/client/v3/login", "/_matrix/media/v3/upload",
		"/_matrix/federation/v1/version", "/_matrix/key/v2/server", "/_matrix/static/client/login/",
		"/_synapse/client/oidc/callback", "/_synapse/client/password_reset/email/submit_token",
		"/.well-known/matrix/client", "/.well-known/matrix/server",
	}
	mustNotBeReachable = []string{
		"/", "/health", "/metrics", "/_synapse", "/_synapse/metrics", "/_synapse/admin/v1/register",
		"/_synapse/admin/v2/users", "/_synapse/replication/send_events", "/_synapse/mas/provision_user",
		"/.well-known/acme-challenge/x",
	}
)

// requirePaths reads a route's paths as narrowly as a controller may for what must be reachable, and as widely for
// what must not.
func (s *scene) requirePaths(paths, types []string) {
	require.Len(s, types, len(paths))
	for _, request := range mustBeReachable {
		var found bool
		for i, path := range paths {
			found = found || request == path ||
				strings.HasSuffix(types[i], "Prefix") && strings.HasPrefix(request, path+"/")
		}
		assert.True(s, found, request)
	}
	for _, request := range mustNotBeReachable {
		assert.False(
			s,
			slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(request, path) }),
			request,
		)
	}
}

// routed returns a Synapse with a revision and no route. No kubelet starts its pod.
func (s *scene) routed() *v1alpha1.Synapse {
	server := &v1alpha1.Synapse{ObjectMeta: metav1.ObjectMeta{Namespace: s.Uniq("route"), Name: "chat"}}
	s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: server.Namespace}})
	s.createWith(
		server,
		`{homeserver: {values: {serverName: a.test, reportStats: false}}, public: {url: "https://m.a.test"}}`,
	)
	s.await(server, "WaitingForPod")
	return server
}

func (s *scene) syncRoute(server *v1alpha1.Synapse, spec string) (step.Result, error) {
	s.Set(server, spec)
	target := step.Target{Ref: object.Synapse.RefTo(server), UID: server.UID, Generation: server.Generation}
	return recorded(s.activities.Synapse.EnsureSynapseRoute(s.Ctx, step.Input{Target: target}))
}

func (s *scene) routeChanges(server *v1alpha1.Synapse, spec string) []step.Change {
	s.Helper()
	result, err := s.syncRoute(server, spec)
	require.NoError(s, err)
	return result.Changes
}

func TestIngressFollowsTheSpecAndLeadsOnlyToThePublicPaths(t *testing.T) {
	s := parallel(t)
	server := s.routed()
	require.Len(t, server.Status.Delegation, 2)
	ingress := &networkingv1.Ingress{}
	exists := func() bool {
		*ingress = networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: server.Namespace, Name: "chat"}}
		return s.Exists(ingress)
	}
	require.False(t, exists())

	t.Log("someone else's Ingress is neither removed nor changed")
	ingress.Spec.DefaultBackend = &networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
		Name: "chat", Port: networkingv1.ServiceBackendPort{Number: synapse.Port},
	}}
	ingress.Annotations = map[string]string{"theirs": "kept"}
	s.Create(ingress)
	assert.Empty(t, s.routeChanges(server, `{}`))
	_, err := s.syncRoute(
		server,
		`public: {ingress: {className: nginx, tlsSecretName: tls, annotations: {a: b, c: d}}}`,
	)
	require.True(t, step.HasReason(err, "Conflict"), err)

	assert.Len(t, s.routeChanges(server, `creationPolicy: Adopt`), 1)
	assert.Empty(t, s.routeChanges(server, `{}`))
	require.True(t, exists())
	assert.Nil(t, ingress.Spec.DefaultBackend)
	assert.Equal(t, []networkingv1.IngressTLS{{Hosts: []string{"m.a.test"}, SecretName: "tls"}}, ingress.Spec.TLS)
	require.Len(t, ingress.Spec.Rules, 1)
	assert.Equal(t, "m.a.test", ingress.Spec.Rules[0].Host)
	var paths, types []string
	for _, path := range ingress.Spec.Rules[0].HTTP.Paths {
		paths, types = append(paths, path.Path), append(types, string(*path.PathType))
		assert.Equal(t, "chat", path.Backend.Service.Name)
		assert.EqualValues(t, synapse.Port, path.Backend.Service.Port.Number)
	}
	s.requirePaths(paths, types)

	t.Log("what leaves the spec leaves the Ingress, and so does a way to the admin API")
	assert.Len(
		t,
		s.routeChanges(server, `public: {ingress: {className: null, tlsSecretName: null, annotations: {a: null}}}`),
		1,
	)
	s.Patch(ingress, `{"spec": {"defaultBackend": {"service": {"name": "chat", "port": {"number": 8008}}}}}`)
	assert.Len(t, s.routeChanges(server, `{}`), 1)
	assert.Empty(t, s.routeChanges(server, `{}`))
	require.True(t, exists())
	assert.Nil(t, ingress.Spec.DefaultBackend)
	assert.Empty(t, ingress.Spec.TLS[0].SecretName)
	assert.Equal(t, new("nginx"), ingress.Spec.IngressClassName)
	assert.NotContains(t, ingress.Annotations, "a")
	assert.Subset(t, ingress.Annotations, map[string]string{"c": "d", "theirs": "kept"})

	t.Log("the route goes even while the config is invalid")
	s.Set(server, `{public: null, homeserver: {values: null, configMap: {name: missing}}}`)
	s.awaitMessage(server, "WaitingForPod", "missing does not exist")
	assert.False(t, exists())
	assert.Empty(t, s.kubectl("get", "synapse/chat", "-n", server.Namespace, "-o=jsonpath={.status.delegation}"))
}

func TestHTTPRouteFitsTheGatewayAPI(t *testing.T) {
	crd := upstream.InModule(t, "sigs.k8s.io/gateway-api@v1.6.3",
		"config/crd/standard/gateway.networking.k8s.io_httproutes.yaml")
	s := parallel(t)
	server := s.routed()
	names := synapse.Names(object.Synapse.RefTo(server))
	ingress, route := synapse.NamedRoute(names, synapse.IngressKind), synapse.NamedRoute(names, synapse.HTTPRouteKind)
	s.routeChanges(server, `public: {ingress: {}}`)
	_, err := s.syncRoute(
		server,
		`public: {ingress: null, httpRoute: {parentRefs: [{name: edge, namespace: gw, sectionName: https, port: 8443}]}}`,
	)
	require.True(t, step.HasReason(err, "NoGatewayAPI"), err)
	assert.True(t, s.Exists(ingress), "the old route serves until there is a new one")

	s.kubectl("create", "-f", crd)
	s.kubectl("wait", "--for=condition=Established", "-f", crd)
	s.eventually(func(t *assert.CollectT) {
		_, err := s.syncRoute(server, `{}`)
		require.NoError(t, err)
	})
	assert.False(t, s.Exists(ingress))
	assert.Empty(t, s.routeChanges(server, `{}`), "the CRD's defaults are no drift")
	field := func(path string) []string {
		return strings.Fields(s.kubectl("get", "httproute/chat", "-n", server.Namespace, "-o=jsonpath="+path))
	}
	s.requirePaths(field("{.spec.rules[*].matches[*].path.value}"), field("{.spec.rules[*].matches[*].path.type}"))
	assert.Equal(t, []string{"m.a.test", "Gateway", "gw", "edge", "https", "8443"},
		field("{.spec.hostnames[*]} {.spec.parentRefs[0]['kind','namespace','name','sectionName','port']}"))
	written, err := synapse.Route{Names: names, Public: *server.Spec.Public}.HTTPRoute()
	require.NoError(t, err)
	written.SetName("strict")
	require.NoError(t, s.strictDryRun().Create(s.Ctx, written), "the CRD knows each field")

	assert.Len(t, s.routeChanges(server, `public: {httpRoute: {parentRefs: [{name: edge}]}}`), 1)
	require.True(t, s.Exists(route))
	parents, _, _ := unstructured.NestedSlice(route.Object, "spec", "parentRefs")
	assert.NotContains(t, parents[0], "sectionName")
	assert.Len(t, s.routeChanges(server, `public: {httpRoute: null}`), 1)
	assert.False(t, s.Exists(route))
}

func TestSchemaRefusesABadAddressOrUser(t *testing.T) {
	s := parallel(t)
	for _, c := range [][2]string{
		{`public: {url: "https://m.a.test:8443/", ingress: {}}, users: [{name: anna.b-2}]`, ""},
		{`public: {url: m.a.test}`, "must be https://"},
		{`public: {url: "https://a.test/matrix"}`, "no path"},
		{`public: {url: "https://a.test:65536"}`, "optional port"},
		{`public: {url: "https://192.0.2.1", ingress: {}}`, "not an IP address"},
		{`public: {url: "http://a.test", ingress: {tlsSecretName: x}}`, "begins with https://"},
		{`public: {url: "https://a.test", httpRoute: {parentRefs: []}}`, "at least 1"},
		{`public: {url: "https://a.test", ingress: {annotations: {pawl.dev/owner: x}}}`, "Pawl's own"},
		{`public: {url: "https://a.test", ingress: {}, httpRoute: {parentRefs: [{name: a}]}}`, "not both"},
		{`users: [{name: "@anna:a.test"}]`, "lower-case letters"},
		{`users: [{name: "007"}]`, "guests"},
		{`users: [{name: anna}, {name: anna}]`, "Duplicate"},
	} {
		err := s.tryCreate("Synapse", "chat", "homeserver: {values: {serverName: a.test, reportStats: false}}, "+c[0])
		if c[1] == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, c[1], c[0])
		}
	}
}
