package install

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/test/registry"
)

// Beside a Cluster, these need what a machine has and an image may lack: roots, time zones and a temporary folder.
const needsOfAMachine = `
{apiVersion: v1, kind: Namespace, metadata: {name: image, labels: {subject: image}}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Bundle, metadata: {name: roots}, spec: {sources: [{useDefaultCAs: true}],
  target: {configMap: {key: ca.crt}, namespaceSelector: {matchLabels: {subject: image}}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: zones, namespace: image},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit},
  subjects: [{kind: ServiceAccount, name: default, namespace: pawl-system}]}
---
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata: {name: zones}
spec:
  for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, when: "object.metadata.name == 'c-image'"}
  serviceAccountName: default
  steps:
  - name: hour
    apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: hour, namespace: image},
      data: {inTokyo: "${string(timestamp('2026-01-01T12:00:00Z').getHours('Asia/Tokyo'))} o'clock"}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Catalog, metadata: {name: pulled}, spec: {source: {image: {ref: "CATALOG"}}}}`

func TestImageRunsAsTheChartsPodsUnderAnUnknownUser(t *testing.T) {
	root, image := unpackImage(t, makeImage(t))
	admin := allowKubernetesSignIn(t, "kubernetes", "")
	vaultFront := front(t, "image-vault-ca", strings.TrimPrefix(env.VaultURL(), "http://"), nil, nil)
	removeAllAfter(t)
	release(t, group.Set{group.Onboarding, group.Trust, group.Automations, group.Operators},
		fmt.Sprintf(`{vault: {address: "https://%s", caSecret: {name: image-vault-ca}}}`, vaultFront))
	for _, component := range components {
		runPod(t, root, image, podOf(t, component).Spec)
	}

	apply(t, strings.ReplaceAll(needsOfAMachine, "CATALOG", servedCatalog(t)))
	onboard(t, "image")
	_, err := admin.KVv2("kv").Get(t.Context(), "t-image/c-image/steward")
	require.NoError(t, err)
	awaitReady(t, "bundle/roots", "catalog/pulled")
	roots := readFile(t, filepath.Join(root, "etc/ssl/certs/ca-certificates.crt"))
	copied := kubectl(t, `get configmap/roots -n image -o=jsonpath={.data.ca\.crt}`)
	assert.ElementsMatch(t, strings.Fields(roots), strings.Fields(copied))
	await(t, "configmap/hour -n image -o=jsonpath={.data.inTokyo}", "21 o'clock")
	remove(t, "automation/zones bundle/roots catalog/pulled", "cluster/c-image", "tenant/t-image")
}

// makeImage returns an archive for this machine's architecture. A release's own flags would compile every library
// again, so the binary is linked from what `make build` has compiled, with the C library inside it.
func makeImage(t *testing.T) string {
	archive := filepath.Join(t.TempDir(), "pawl image.tar")
	build := exec.CommandContext(t.Context(), "make", "-C", env.Root(), "image", "VERSION=v1.2.3",
		"IMAGE_ARCHIVE="+archive, "PLATFORMS=linux/"+runtime.GOARCH, "RELEASE_BUILD=$(BUILD)",
		"RELEASE_LDFLAGS=-s -w $(if $(HAS_CGO),-linkmode=external -extldflags=-static)")
	printed, err := build.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	return archive
}

// servedCatalog returns the name of the example catalog's image, in a registry of the test's own.
func servedCatalog(t *testing.T) string {
	served, err := registry.Start(registry.Options{})
	require.NoError(t, err)
	t.Cleanup(served.Close)
	image, err := served.PushCatalog("catalog:latest", os.DirFS(env.Root()+"/examples/operators/catalog"))
	require.NoError(t, err)
	return image
}

// runPod runs a pod's init containers, and then its container until the test ends. It returns once that is ready.
func runPod(t *testing.T, root string, image v1.Config, pod corev1.PodSpec) {
	for _, spec := range pod.InitContainers {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		printed, err := containerOf(t, root, image, pod, spec).command(ctx, t).CombinedOutput()
		cancel()
		require.NoError(t, err, "%s", printed)
	}
	spec, address := pod.Containers[0], "127.0.0.1:"+freePort(t)
	main := containerOf(t, root, image, pod, spec)
	// The pod has no network of its own, and must not listen on every address of the host.
	main.Env = append(main.Env, "PAWL_LISTEN="+address)
	cmd := main.command(t.Context(), t)
	cmd.Stderr = t.Output()
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // It reports that the test has ended.
		assert.Zero(t, cmd.ProcessState.ExitCode(), "%s stops on SIGTERM", spec.Name)
	})

	for _, probe := range []*corev1.Probe{spec.LivenessProbe, spec.ReadinessProbe} {
		url := "http://" + address + probe.HTTPGet.Path
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		require.NoError(t, err)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			response, err := http.DefaultClient.Do(request)
			require.NoError(c, err)
			defer response.Body.Close()
			require.Equal(c, http.StatusOK, response.StatusCode)
		}, patience, glance/10)
	}
	process := fmt.Sprint("/proc/", cmd.Process.Pid)
	assert.Regexp(t, `CapEff:\s+0+\n`, readFile(t, process+"/status"))
	assert.ErrorIs(t, os.Mkdir(process+"/root/written", 0o700), syscall.EROFS)
}

// containerOf adds to a container's spec what the kubelet and the image add.
func containerOf(t *testing.T, root string, image v1.Config, pod corev1.PodSpec, spec corev1.Container) container {
	require.Empty(t, spec.Command, "the chart runs the image's entrypoint")
	require.True(t, *spec.SecurityContext.ReadOnlyRootFilesystem)
	config, err := env.RESTConfig()
	require.NoError(t, err)
	host, port, err := net.SplitHostPort(strings.TrimPrefix(config.Host, "https://"))
	require.NoError(t, err)
	account, ca := t.TempDir(), readFile(t, config.CAFile)
	token := kubectl(t, "create token -n "+namespace+" "+pod.ServiceAccountName)
	for name, content := range map[string]string{"token": token, "ca.crt": ca, "namespace": namespace} {
		require.NoError(t, os.WriteFile(filepath.Join(account, name), []byte(content), 0o600))
	}

	c := container{
		Root: root, Dir: image.WorkingDir, Args: slices.Concat(image.Entrypoint, spec.Args),
		Env:    append([]string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port}, image.Env...),
		Mounts: []bindMount{{Source: account, Target: "/var/run/secrets/kubernetes.io/serviceaccount", ReadOnly: true}},
	}
	for _, variable := range spec.Env {
		c.Env = append(c.Env, variable.Name+"="+valueOf(t, variable))
	}
	for _, mount := range spec.VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		source := t.TempDir()
		if volume.EmptyDir == nil {
			source = project(t, pod, volume.Projected.Sources)
		}
		c.Mounts = append(c.Mounts, bindMount{Source: source, Target: mount.MountPath, ReadOnly: mount.ReadOnly})
	}
	return c
}
