package install

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/test/stack"
)

func TestFleetAPIIsOffUnlessAskedForAndNeedsTLS(t *testing.T) {
	for name := range render(t, "") {
		assert.NotRegexp(t, `pawl.api|api-secrets`, name)
	}
	const on = `{api: {enabled: true, publicURL: "https://fleet.example.com/v1", `
	for values, says := range map[string]string{
		`{api: {enabled: true}}`:                            "needs api.publicURL",
		`{api: {enabled: true, publicURL: "http://fleet"}}`: "/api/publicURL",
		on + `}}`: "it needs api.tls.secretName, or api.ingress.enabled",
		on + `ingress: {enabled: true}, service: {type: LoadBalancer}}}`: "from outside needs api.tls.secretName",
		on + `ingress: {enabled: true}}, groups: {onboarding: false}}`:   "needs the group onboarding",
	} {
		printed, err := helm(t, "template", env.Chart(), values)
		assert.Error(t, err, values)
		assert.Contains(t, printed, says, values)
	}
	var ingress networkingv1.Ingress
	render(t, on+`ingress: {enabled: true}}}`).decode(t, "Ingress/pawl-api", &ingress)
	rule := ingress.Spec.Rules[0]
	assert.Equal(t, []string{"fleet.example.com", "fleet.example.com", "/v1"},
		[]string{ingress.Spec.TLS[0].Hosts[0], rule.Host, rule.HTTP.Paths[0].Path})
}

func TestFleetAPIRunsAsItsPodWouldWithFewRights(t *testing.T) {
	removeAllAfter(t)
	release(t, group.Set{group.Onboarding}, `
api:
  enabled: true
  publicURL: https://fleet.example.com
  tls: {secretName: fleet-tls}
  ingress: {enabled: true}
  oidc: {clientID: commodore, discoveryURL: "https://id.example.com/.well-known/openid-configuration"}`)
	// The namespace enforces the restricted standard, so a pod that exists has met it.
	await(t, "deployment/pawl-api -n pawl-system -o=jsonpath={.status.replicas}", "2")
	assert.Equal(
		t,
		"clusters/status\n",
		kubectl(t, `get clusterrole/pawl:api -o=jsonpath={.rules[?(@.verbs[0]=="patch")].resources[0]}{"\n"}`),
	)

	container, files := podOf(t, "api").Spec.Containers[0], t.TempDir()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	require.NoError(t, cert.WriteCert(filepath.Join(files, "tls.crt"), certificate))
	require.NoError(t, cert.WriteCert(filepath.Join(files, "tls.key"), key))
	args := strings.Fields(
		strings.ReplaceAll(strings.Join(container.Args[1:], " "), container.VolumeMounts[0].MountPath, files),
	)
	// The stack gives it an address on loopback.
	pod := stack.PawlProcess{
		Command: "api",
		Args:    slices.DeleteFunc(args, func(arg string) bool { return arg == "--listen=:8080" }),
	}
	require.NoError(t, env.LaunchPawl(t.Context(), pod))
	defer func() { require.NoError(t, env.Stop(pod.Name())) }()

	client, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: certificate}})
	require.NoError(t, err)
	var discovery struct{ OIDC struct{ ClientID string } }
	probe := container.ReadinessProbe.HTTPGet
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		for _, path := range []string{probe.Path, "/"} {
			url := strings.Replace(env.PawlURL(pod), "http", strings.ToLower(string(probe.Scheme)), 1) + path
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
			require.NoError(c, err)
			response, err := client.Do(request)
			require.NoError(c, err)
			_ = json.NewDecoder(response.Body).Decode(&discovery) // The probe's answer is text.
			require.NoError(c, response.Body.Close())
			require.Equal(c, http.StatusOK, response.StatusCode)
		}
	}, patience, glance)
	assert.Equal(t, "commodore", discovery.OIDC.ClientID)
}
