package e2e

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/matrix/bridge"
	"pawl.dev/pawl/test/chat"
	"pawl.dev/pawl/test/stack"
)

const (
	serverName  = "chat.test"
	matrixKinds = "synapses,heisenbridges,mautrixsignals,bridges"
	// breaksSynapse passes Pawl's checks, but Python has no look-behind of varying width.
	breaksSynapse = "@(?<=a+)odd_.*"
)

// matrix is a scene with a namespace of its own, which admits only restricted pods, and in which the Synapse is named chat.
type matrix struct {
	*scene
	namespace string
	pods      *podHistory
}

// podHistory holds what a watch has seen of the namespace's pods, by workload.
type podHistory struct {
	sync.Mutex
	seen       map[string]map[types.UID]*corev1.Pod
	alive      map[string]int
	overlapped []string
}

func withMatrix(s *scene) matrix {
	m := watchMatrix(s, s.Uniq("matrix"))
	s.Create(&corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{
			Name:   m.namespace,
			Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
		},
	})
	s.Cleanup(func() {
		m.removeAll()
		m.pods.Lock()
		defer m.pods.Unlock()
		assert.Empty(s, m.pods.overlapped, "there are never two pods of one workload")
	})
	return m
}

// watchMatrix follows the pods of a namespace until the test ends.
func watchMatrix(s *scene, namespace string) matrix {
	history := &podHistory{seen: map[string]map[types.UID]*corev1.Pod{}, alive: map[string]int{}}
	ctx, stop := context.WithCancel(s.Ctx)
	s.Cleanup(stop)
	// Without a version the watch would wait for a cache that this etcd cannot tell to catch up.
	pods, err := env.kube.Watch(ctx, &corev1.PodList{},
		&client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	require.NoError(s, err)
	go history.follow(pods)
	return matrix{scene: s, namespace: namespace, pods: history}
}

func (h *podHistory) follow(pods watch.Interface) {
	for event := range pods.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			continue
		}
		h.Lock()
		workload := pod.Labels[v1alpha1.LabelWorkload]
		if h.seen[workload] == nil {
			h.seen[workload] = map[types.UID]*corev1.Pod{}
		}
		h.seen[workload][pod.UID] = pod
		h.alive[workload] += map[watch.EventType]int{watch.Added: 1, watch.Deleted: -1}[event.Type]
		if h.alive[workload] > 1 {
			h.overlapped = append(h.overlapped, pod.Name)
		}
		h.Unlock()
	}
}

// starts returns how many pods a workload has had, and exits how often their processes ended by themselves.
func (m matrix) starts(workload string) int {
	m.pods.Lock()
	defer m.pods.Unlock()
	return len(m.pods.seen[workload])
}

func (m matrix) exits(workload string) (exits int) {
	m.pods.Lock()
	defer m.pods.Unlock()
	for _, pod := range m.pods.seen[workload] {
		for _, container := range pod.Status.ContainerStatuses {
			if container.LastTerminationState.Terminated != nil {
				exits += max(int(container.RestartCount), 1)
			}
		}
	}
	return exits
}

func (m matrix) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: m.namespace, Name: name}
}

func created[T client.Object](m matrix, obj T, changes []func(T)) T {
	m.Helper()
	for _, change := range changes {
		change(obj)
	}
	m.Create(obj)
	return obj
}

func (m matrix) synapse(changes ...func(*v1alpha1.Synapse)) *v1alpha1.Synapse {
	m.Helper()
	s := &v1alpha1.Synapse{ObjectMeta: m.meta("chat")}
	s.Spec.Homeserver.Values = &v1alpha1.HomeserverValues{ServerName: serverName}
	return created(m, s, changes)
}

func fromConfigMap(s *v1alpha1.Synapse) {
	s.Spec.Homeserver = v1alpha1.Homeserver{ConfigMap: &v1alpha1.LocalReference{Name: "own"}}
}

func ofChat() v1alpha1.AppserviceSpec {
	return v1alpha1.AppserviceSpec{Synapse: v1alpha1.LocalReference{Name: "chat"}}
}

func (m matrix) heisenbridge(name string, changes ...func(*v1alpha1.Heisenbridge)) *v1alpha1.Heisenbridge {
	m.Helper()
	return created(m,
		&v1alpha1.Heisenbridge{ObjectMeta: m.meta(name), Spec: v1alpha1.HeisenbridgeSpec{AppserviceSpec: ofChat()}},
		changes)
}

func (m matrix) signal(name string, changes ...func(*v1alpha1.MautrixSignal)) *v1alpha1.MautrixSignal {
	m.Helper()
	return created(m,
		&v1alpha1.MautrixSignal{ObjectMeta: m.meta(name), Spec: v1alpha1.MautrixSignalSpec{AppserviceSpec: ofChat()}},
		changes)
}

const mautrixTemplate = `
homeserver: {address: "${homeserverURL}", domain: "${serverName}"}
appservice:
  hostname: 0.0.0.0
  port: ${port}
  id: ${id}
  bot: {username: "${botName}"}
  as_token: ${asToken}
  hs_token: ${hsToken}
database: {type: sqlite3-fk-wal, uri: "file:/data/bridge.db"}
encryption:
  pickle_key: ${generated.pickle}
bridge: {permissions: {"${serverName}": user}}
`

// bridge creates a generic Bridge that runs the fake of mautrix-signal.
func (m matrix) bridge(name string, changes ...func(*v1alpha1.Bridge)) *v1alpha1.Bridge {
	m.Helper()
	b := &v1alpha1.Bridge{ObjectMeta: m.meta(name), Spec: v1alpha1.BridgeSpec{
		AppserviceSpec: ofChat(),
		Port:           29400,
		ReadinessPath:  "/_matrix/mau/live",
		Command:        []string{"/usr/bin/mautrix-signal"},
		Args:           []string{"-c", "/config/config.yaml", "--no-update"},
		Namespaces: v1alpha1.Namespaces{
			Users: []v1alpha1.Namespace{{Regex: "@" + name + "_.*:${serverName}", Exclusive: true}},
		},
		Config: &v1alpha1.BridgeConfig{Template: mautrixTemplate},
	}}
	b.Spec.Image = "dock.mau.dev/mautrix/signal:test"
	return created(m, b, changes)
}

func withUsers(regex string) func(*v1alpha1.Bridge) {
	return func(b *v1alpha1.Bridge) { b.Spec.Namespaces.Users[0].Regex = regex }
}

// files creates or replaces a ConfigMap, from keys and values in turn.
func (m matrix) files(name string, keysAndValues ...string) {
	m.Helper()
	configMap := &corev1.ConfigMap{ObjectMeta: m.meta(name)}
	isThere := m.Exists(configMap)
	configMap.Data = map[string]string{}
	for pair := range slices.Chunk(keysAndValues, 2) {
		configMap.Data[pair[0]] = pair[1]
	}
	if isThere {
		require.NoError(m, env.kube.Update(m.Ctx, configMap))
	} else {
		m.Create(configMap)
	}
}

func (m matrix) secretData(name string) map[string][]byte {
	m.Helper()
	secret := &corev1.Secret{ObjectMeta: m.meta(name)}
	require.True(m, m.Exists(secret), "Secret %s", name)
	return secret.Data
}

// steer sets one of the stand-in's annotations on the namespace.
func (m matrix) steer(annotation, value string) {
	m.Helper()
	m.Patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.namespace}},
		`{"metadata": {"annotations": {%q: %q}}}`, annotation, value)
}

func (m matrix) ref(obj client.Object) object.Ref {
	kind, err := env.kube.GroupVersionKindFor(obj)
	require.NoError(m, err)
	return object.Ref{Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// settled waits until the objects are Ready, the trigger has nothing more for them, and their runs have closed.
func (m matrix) settled(objects ...v1alpha1.Object) {
	m.Helper()
	m.awaitReady(objects...)
	m.letTriggerCatchUp()
	for _, obj := range objects {
		m.awaitRun(m.ref(obj).ID(), enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	}
	m.awaitReady(objects...)
}

func (m matrix) replay(objects ...v1alpha1.Object) {
	m.Helper()
	for _, obj := range objects {
		m.must("pawl", append([]string{"replay"}, strings.Fields(m.ref(obj).Arguments())...)...)
	}
}

// writes returns what Pawl has sent about the namespace, but for the statuses, which repeat a request for a replay.
func (m matrix) writes() []stack.Write {
	return slices.DeleteFunc(m.writesByPawl(""), func(w stack.Write) bool {
		return w.Namespace != m.namespace && !strings.Contains(w.Name, "."+m.namespace+".") ||
			strings.HasSuffix(w.Resource, "/status")
	})
}

func (m matrix) client(token string) chat.Client {
	return chat.Client{Proxy: env.ServiceProxy(), URL: "http://chat." + m.namespace + ".svc:8008", Token: token}
}

func (m matrix) user(name string) chat.Client {
	m.Helper()
	user, err := m.client("").
		Register(m.Ctx, string(m.secretData("chat-keys")["registration_shared_secret"]), name, "a password")
	require.NoError(m, err)
	return user
}

func (m matrix) token(b v1alpha1.Appservice) string {
	m.Helper()
	return string(m.secretData(bridge.Of(b).Names.KeysSecret().Name)["as_token"])
}

// whoami returns the status with which Synapse answers a token.
func (m matrix) whoami(token string) int {
	m.Helper()
	_, err := m.client(token).WhoAmI(m.Ctx)
	if failure, ok := errors.AsType[*chat.Error](err); ok {
		return failure.Status
	}
	require.NoError(m, err)
	return http.StatusOK
}

func (m matrix) requirePing(b v1alpha1.Appservice, id string) {
	m.Helper()
	require.NoError(m,
		m.client(m.token(b)).Call(m.Ctx, http.MethodPost, "/_matrix/client/v1/appservice/"+id+"/ping", struct{}{}, nil))
}

// rendered returns the ConfigMap's homeserver.yaml of the last good revision, as text and decoded.
func (m matrix) rendered(s *v1alpha1.Synapse) (string, map[string]any) {
	m.Helper()
	require.True(m, m.Exists(s))
	configMap := &corev1.ConfigMap{ObjectMeta: m.meta(s.Status.Revision)}
	require.True(m, m.Exists(configMap))
	var config map[string]any
	require.NoError(m, yaml.Unmarshal([]byte(configMap.Data["homeserver.yaml"]), &config))
	return configMap.Data["homeserver.yaml"], config
}

// restartPod ends a workload's pod and waits until the next is ready.
func (m matrix) restartPod(workload string) {
	m.Helper()
	before := m.starts(workload)
	m.must("kubectl", "-n", m.namespace, "rollout", "restart", "deployment/"+workload)
	m.must("kubectl", "-n", m.namespace, "rollout", "status", "deployment/"+workload)
	m.eventually(func(t *assert.CollectT) { require.Equal(t, before+1, m.starts(workload)) })
}

func (m matrix) podLogs() string {
	files, err := filepath.Glob(filepath.Join(env.PodLogs(), m.namespace+".*"))
	require.NoError(m, err)
	var logs strings.Builder
	for _, file := range files {
		log, err := os.ReadFile(file)
		require.NoError(m, err)
		logs.Write(log)
	}
	return logs.String()
}

// removeAll deletes the Synapses and bridges, which has to work whatever state the test left it in.
func (m matrix) removeAll() {
	if m.Failed() {
		m.Log(m.command("", "kubectl", "get", matrixKinds+",pods", "-n", m.namespace).stdout)
	}
	m.must("kubectl", "delete", matrixKinds, "--all", "-n", m.namespace)
}
