package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

const plannedSynapse = `
apiVersion: v1
kind: ConfigMap
metadata: {name: own, namespace: NAMESPACE}
data:
  homeserver.yaml: |
    server_name: chat.test
    report_stats: false
    trusted_key_servers: []
    max_upload_size: 10M
    turn_shared_secret: a-secret-in-homeserver-yaml
---
apiVersion: pawl.dev/v1alpha1
kind: Synapse
metadata: {name: chat, namespace: NAMESPACE}
spec: {homeserver: {configMap: {name: own}}, deletionPolicy: Delete}
---
apiVersion: pawl.dev/v1alpha1
kind: Heisenbridge
metadata: {name: irc, namespace: NAMESPACE}
spec: {synapse: {name: chat}}
---
apiVersion: pawl.dev/v1alpha1
kind: MautrixSignal
metadata: {name: signal, namespace: NAMESPACE}
spec: {synapse: {name: chat}, suspend: false}
---
apiVersion: pawl.dev/v1alpha1
kind: Bridge
metadata: {name: other, namespace: NAMESPACE}
spec:
  synapse: {name: chat}
  image: dock.mau.dev/mautrix/signal:test
  port: 29400
  readinessPath: /_matrix/mau/live
  command: [/usr/bin/mautrix-signal]
  args: [-c, /config/config.yaml, --no-update]
  namespaces: {users: [{regex: "@other_.*:${serverName}", exclusive: true}]}
  config:
    template: |TEMPLATE
`

func TestPlansOfASynapseAndItsBridgesComeTrue(t *testing.T) {
	m := withMatrix(parallel(t))
	r := rehearse(m.scene, m.namespace)
	env.secrets.Add("a-secret-in-homeserver-yaml", "another-secret-in-homeserver-yaml", "a-secret-in-a-bridge")
	all := r.edited(plannedSynapse, "NAMESPACE", m.namespace, "TEMPLATE",
		strings.ReplaceAll(mautrixTemplate, "\n", "\n      "))

	r.shows(r.checkApply(all), "+ create the registration of Heisenbridge irc",
		"note: whether the pod gets ready cannot be known")

	signal := &v1alpha1.MautrixSignal{ObjectMeta: m.meta("signal")}
	r.Set(signal, `suspend: true`)
	r.await(signal, "Suspended")
	r.Delete(&corev1.ServiceAccount{ObjectMeta: m.meta("signal-mautrixsignal")})
	all = r.edited(all, "10M", "20M", "a-secret-in-home", "another-secret-in-home", "encryption:",
		"provisioning: {shared_secret: a-secret-in-a-bridge}\n      encryption:")
	r.shows(r.checkApply(all), "secrets.yaml: (hidden, changed in max_upload_size, turn_shared_secret)",
		"config.yaml: (hidden, changed in provisioning.shared_secret)")

	irc := "{apiVersion: pawl.dev/v1alpha1, kind: Heisenbridge, metadata: {name: irc, namespace: " + m.namespace + "}}"
	r.shows(r.checkDelete(irc), "Synapse "+m.namespace+"/chat, because its bridges change",
		"- delete the registration of Heisenbridge irc")
	r.shows(r.checkDelete(r.edited(irc, "Heisenbridge", "Synapse", "irc", "chat")),
		"Bridge "+m.namespace+"/other (teardown), because a step deletes it",
		"Retain its keys and any volume\n    note: left as they are")
}
