package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/upstream"
)

func (m matrix) podOf(workload string) corev1.Pod {
	m.Helper()
	var pods corev1.PodList
	require.NoError(m, env.kube.List(m.Ctx, &pods, client.InNamespace(m.namespace),
		client.MatchingLabels{v1alpha1.LabelWorkload: workload}))
	require.Len(m, pods.Items, 1)
	return pods.Items[0]
}

// fromPod returns the status and the body of the answer at one of the Synapse pod's ports.
func (m matrix) fromPod(port, path string) string {
	m.Helper()
	url := "http://" + net.JoinHostPort(m.podOf("chat").Status.PodIP, port) + path
	request, err := http.NewRequestWithContext(m.Ctx, http.MethodGet, url, nil)
	require.NoError(m, err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(m, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(m, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// requireIPv6Socket looks for a listening IPv6 socket, which the stand-in binds to the mapped form of the pod's address.
func (m matrix) requireIPv6Socket(workload string, port int) {
	m.Helper()
	sockets, err := os.ReadFile("/proc/net/tcp6")
	if err != nil {
		return // This is not Linux, or has no IPv6.
	}
	ip := net.ParseIP(m.podOf(workload).Status.PodIP).To4()
	slices.Reverse(ip)
	require.Contains(
		m,
		string(sockets),
		fmt.Sprintf("FFFF0000%X:%04X %s:0000 0A", []byte(ip), port, strings.Repeat("0", 32)),
	)
}

func TestAnySettingFromAnywhereWithAnAddressAndMetrics(t *testing.T) {
	m := withMatrix(parallel(t))
	m.installCRDs(upstream.Path(t, "prometheus-operator/monitoring.coreos.com_podmonitors.yaml"))
	hidden, bad := "plain"+rand.Text(), "plain"+rand.Text()
	env.secrets.Add(hidden, bad)
	own := &corev1.Secret{ObjectMeta: m.meta("own"), StringData: map[string]string{
		"homeserver.yaml": "server_name: chat.test\nreport_stats: no\ntrusted_key_servers: []\n" +
			"admin_contact: https://example.test/" + hidden + `
listeners:
- {port: 8008, type: http, bind_addresses: [0.0.0.0], resources: [{names: [client]}]}
- {port: 8448, type: http, bind_addresses: [127.0.0.1], resources: [{names: [federation]}]}`,
		"more.yaml":         "max_upload_size: 1K",
		"heisenbridge.yaml": "id: from-a-secret\nheisenbridge: {displayname: " + hidden + "}",
	}}
	m.Create(own)
	s := m.synapse(func(s *v1alpha1.Synapse) {
		s.Spec = v1alpha1.SynapseSpec{}
		m.DecodeSpec(s, `homeserver: {secret: {name: own}, settingsFrom: [{secretKeyRef: {name: own, key: more.yaml}}],
    settings: {extra_well_known_client_content: {team: ours}}}
public: {url: "https://matrix.chat.test:8443"}
metrics: {podMonitorLabels: {release: a}}
tolerations: [{key: chat, operator: Exists}]`)
	})
	irc := m.heisenbridge("irc", func(h *v1alpha1.Heisenbridge) {
		h.Spec.Secret, h.Spec.Tolerations = &v1alpha1.LocalReference{Name: "own"}, s.Spec.Tolerations
	})
	m.settled(irc, s)
	m.requirePing(irc, "from-a-secret")
	assert.Equal(t, 1024, m.uploadLimit())
	for workload, port := range map[string]int{"chat": 8008, "irc-heisenbridge": 9898} {
		m.requireIPv6Socket(workload, port)
		deployment := &appsv1.Deployment{ObjectMeta: m.meta(workload)}
		require.True(t, m.Exists(deployment))
		assert.Equal(t, s.Spec.Tolerations, deployment.Spec.Template.Spec.Tolerations)
	}

	t.Log("the public address is in both well-known answers, and federation is on both ports of the Service")
	assert.Equal(t, `200 {"m.homeserver":{"base_url":"https://matrix.chat.test:8443/"},"team":"ours"}`,
		m.fromPod("8008", "/.well-known/matrix/client"))
	assert.Equal(t, `200 {"m.server": "matrix.chat.test:8443"}`, m.fromPod("8008", "/.well-known/matrix/server"))
	for _, port := range []string{"8008", "8448"} {
		other := m.client("")
		other.URL = strings.Replace(other.URL, ":8008", ":"+port, 1)
		assert.NoError(t, other.Call(m.Ctx, http.MethodGet, "/_matrix/federation/v1/version", nil, nil))
	}

	t.Log("only the PodMonitor leads to the metrics")
	get := func(kind, fields string) string {
		return m.must("kubectl", "get", kind, "-n", m.namespace, "-o=jsonpath="+fields)
	}
	assert.Contains(t, m.fromPod("9000", "/_synapse/metrics"), "synapse_build_info")
	assert.True(t, strings.HasPrefix(m.fromPod("8008", "/_synapse/metrics"), "404"))
	assert.Equal(t, "8008 8448", get("service/chat", "{.spec.ports[*].port}"))
	assert.Equal(
		t,
		"metrics /_synapse/metrics a",
		get(
			"podmonitor/chat",
			"{..podMetricsEndpoints[0].port} {..podMetricsEndpoints[0].path} {.metadata.labels.release}",
		),
	)
	starts := m.starts("chat")
	m.Patch(s, `{"spec": {"metrics": {"podMonitorLabels": {"release": null, "team": "b"}}}}`)
	m.settled(s)
	assert.Equal(t, "/b", get("podmonitor/chat", "{.metadata.labels.release}/{.metadata.labels.team}"))

	t.Log("a bad edit of the Secret is refused, or else rolled back")
	edit := func(settings string) { m.Patch(own, `{"stringData": {"more.yaml": %q}}`, settings) }
	edit("instance_map: {scribe: {host: a, port: 9093}}\nstream_writers: {events: [scribe]}")
	m.awaitMessage(s, "InvalidConfig", "more.yaml in Secret "+m.namespace+"/own: line 1: instance_map cannot be used")
	assert.Equal(t, starts, m.starts("chat"))
	edit("default_room_version: " + bad + "\nlisteners: [{port: 8008, type: http, resources: [{names: [client]}]}]")
	m.awaitMessage(s, "ConfigRejected", "Unknown default_room_version")
	assert.Equal(t, 1024, m.uploadLimit())
	assert.Equal(t, "8008 8448", get("service/chat", "{.spec.ports[*].port}"))

	t.Log("a good edit is followed")
	edit("max_upload_size: 2K\nlisteners: null")
	m.Patch(s, `{"spec": {"metrics": null}}`)
	m.settled(s)
	assert.Equal(t, 2048, m.uploadLimit())
	assert.Equal(t, "8008", get("service/chat", "{.spec.ports[*].port}"))
	assert.Empty(t, get("podmonitors", "{.items[*].metadata.name}"))
}
