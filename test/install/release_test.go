package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/test/stack"
)

var components = []string{"trigger", "worker"}

// helm runs install, upgrade or template with the values that every release needs, and then the given ones.
func helm(t *testing.T, command, chart, values string, args ...string) (string, error) {
	least := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t,
		os.WriteFile(least,
			fmt.Appendf(nil, "{image: {repository: registry.invalid/pawl}, temporal: {address: %q}}",
				env.TemporalAddress()),
			0o600))
	line := append(strings.Fields(command), "pawl", chart, "--namespace="+namespace, "--values="+least, "--values=-")
	return try(t, values, stack.Helm, append(line, args...)...)
}

// release installs or upgrades the chart with some groups on.
func release(t *testing.T, groups group.Set, values string) {
	t.Helper()
	printed, err := helm(t, "upgrade --install", env.Chart(), values, stack.GroupValues(groups)...)
	require.NoError(t, err, printed)
	kubectl(t, "wait --for=condition=Established crd -l app.kubernetes.io/name=pawl")
}

// removeAllAfter leaves the cluster as if Pawl had never been installed, in the way that the manual gives.
func removeAllAfter(t *testing.T) {
	t.Cleanup(func() {
		stopPods(t)
		must(t, "", stack.Helm, "uninstall", "pawl", "--namespace="+namespace, "--ignore-not-found")
		if t.Failed() {
			t.Log(env.LogTail("pawl-trigger"), env.LogTail("pawl-worker"))
			releaseLeftovers(t)
		}
		// This test's teardowns must not count against the next test's limit.
		remove(t, "--ignore-not-found --namespace="+namespace+" configmap/"+brake.TeardownsName)
		remove(t, "crd,validatingadmissionpolicies,validatingadmissionpolicybindings -l app.kubernetes.io/name=pawl")
	})
}

// releaseLeftovers keeps one failed test from failing the next.
func releaseLeftovers(t *testing.T) {
	left, _ := try(t, "", "kubectl", "get", "pawl", "--all-namespaces",
		`-o=jsonpath={range .items[*]}{.kind}/{.metadata.name} --namespace={.metadata.namespace}{"\n"}{end}`)
	for object := range strings.Lines(left) {
		_, _ = try(
			t,
			"",
			"kubectl",
			append(
				[]string{"patch", "--type=merge", `--patch={"metadata": {"finalizers": null}}`},
				strings.Fields(object)...)...)
	}
}

// startPods does a kubelet's work for one pod of each Deployment: it runs the built binary with the pod's arguments,
// variables and files, under the name of its account, and waits until it is ready.
func startPods(t *testing.T) {
	t.Helper()
	for _, component := range components {
		pod := podOf(t, component).Spec
		for _, container := range pod.InitContainers {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			cmd := env.Command(ctx, stack.Pawl, container.Args...)
			cmd.Env = append(cmd.Env, environmentOf(t, pod, container)...)
			printed, err := cmd.CombinedOutput()
			cancel()
			require.NoError(t, err, "%s", printed)
		}
		require.NoError(t, env.LaunchPawl(t.Context(), processOf(t, pod)))
	}
	for _, component := range components {
		require.NoError(t, env.AwaitPawl(t.Context(), stack.PawlProcess{Command: component}))
	}
}

func podOf(t *testing.T, component string) corev1.PodTemplateSpec {
	var deployment appsv1.Deployment
	key := client.ObjectKey{Namespace: namespace, Name: "pawl-" + component}
	require.NoError(t, env.kube.Get(t.Context(), key, &deployment))
	return deployment.Spec.Template
}

func processOf(t *testing.T, pod corev1.PodSpec) stack.PawlProcess {
	container := pod.Containers[0]
	return stack.PawlProcess{
		Command: container.Args[0], Args: container.Args[1:], Env: environmentOf(t, pod, container),
	}
}

func stopPods(t *testing.T) {
	require.NoError(t, errors.Join(env.Stop("pawl-trigger"), env.Stop("pawl-worker")))
}

func environmentOf(t *testing.T, pod corev1.PodSpec, container corev1.Container) []string {
	variables := []string{
		"VAULT_ADDR=",
		"VAULT_TOKEN=",
		"KUBECONFIG=" + env.Kubeconfig("system:serviceaccount:"+namespace+":"+pod.ServiceAccountName),
	}
	var mounts []string
	for _, mount := range container.VolumeMounts {
		for _, volume := range pod.Volumes {
			if volume.Name == mount.Name && volume.Projected != nil {
				mounts = append(mounts, mount.MountPath, project(t, pod, volume.Projected.Sources))
			}
		}
	}
	for _, variable := range container.Env {
		variables = append(variables, variable.Name+"="+strings.NewReplacer(mounts...).Replace(valueOf(t, variable)))
	}
	return variables
}

func valueOf(t *testing.T, variable corev1.EnvVar) string {
	if from := variable.ValueFrom; from != nil {
		return string(secretData(t, from.SecretKeyRef.Name)[from.SecretKeyRef.Key])
	}
	return variable.Value
}

// project returns a folder with the files of a projected volume.
func project(t *testing.T, pod corev1.PodSpec, sources []corev1.VolumeProjection) string {
	folder := t.TempDir()
	write := func(name string, content []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	for _, source := range sources {
		if token := source.ServiceAccountToken; token != nil {
			write(token.Path,
				[]byte(
					kubectl(t, "create token -n "+namespace+" "+pod.ServiceAccountName+" --audience="+token.Audience)))
			continue
		}
		for _, item := range source.Secret.Items {
			write(item.Path, secretData(t, source.Secret.Name)[item.Key])
		}
	}
	return folder
}

func secretData(t *testing.T, name string) map[string][]byte {
	var secret corev1.Secret
	require.NoError(t, env.kube.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &secret))
	return secret.Data
}

func storeSecret(t *testing.T, name string, data map[string]string) {
	secret := &corev1.Secret{StringData: data}
	secret.Namespace, secret.Name = namespace, name
	require.NoError(t, env.kube.Create(t.Context(), secret))
}
