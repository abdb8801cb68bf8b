package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/test/stack"
)

func bundledSet(t *testing.T) (set appsv1.StatefulSet) {
	require.NoError(t, env.kube.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "pawl-temporal"}, &set))
	return set
}

func TestBundledTemporalKeepsItsVolumeAndOnlyPawlReachesIt(t *testing.T) {
	removeAllAfter(t)
	onboarding := group.Set{group.Onboarding}
	older := t.TempDir()
	require.NoError(t, os.CopyFS(older, os.DirFS(env.Chart())))
	released, err := os.ReadFile(filepath.Join("testdata", "temporal-in-a-pod-of-its-own.yaml"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(older, "templates", "temporal.yaml"), released, 0o600))
	printed, err := helm(t, "install", older, bundled, stack.GroupValues(onboarding)...)
	require.NoError(t, err, printed)
	before := bundledSet(t)

	release(t, onboarding, bundled)
	set := bundledSet(t)
	assert.Equal(t, before.UID, set.UID)
	assert.Equal(t, before.Spec.VolumeClaimTemplates, set.Spec.VolumeClaimTemplates)
	assert.Empty(t, kubectl(t, "get deployments,services,networkpolicies -n "+namespace+" -o=name"))
	pod := set.Spec.Template.Spec
	require.Len(t, pod.Containers, 1)
	temporal, prepare, pawl := pod.InitContainers[0], pod.InitContainers[1], pod.Containers[0]
	assert.Equal(t, before.Spec.Template.Spec.Containers[0].VolumeMounts[0], temporal.VolumeMounts[0])
	assert.Contains(t, temporal.Args, "--db-filename=/data/temporal.db")
	require.Contains(t, temporal.Args, "--ip=127.0.0.1")

	here := strings.NewReplacer("7233", freePort(t), "8233", freePort(t), "/data/", t.TempDir()+"/")
	args := strings.Fields(here.Replace(strings.Join(temporal.Args, " ")))
	server := exec.CommandContext(t.Context(), env.Program(stack.Temporal), args...)
	keepRunning(t, server)
	for i, variable := range pawl.Env {
		pawl.Env[i].Value = here.Replace(variable.Value)
	}
	variables := environmentOf(t, pod, pawl)
	preparing := env.Command(t.Context(), stack.Pawl, prepare.Args...)
	preparing.Env = append(preparing.Env, variables...)
	prepared, err := preparing.CombinedOutput()
	require.NoError(t, err, "%s", prepared)
	assert.Contains(t, string(prepared), "temporal search attribute PawlTenant created")
	assert.Contains(t, string(prepared), "temporal namespace default configured", "for 30 days of runs")
	assert.NotContains(t, string(prepared), "customresourcedefinition")
	assert.Equal(t, map[string]bool{"0100007F": true}, listeningAddresses(t, server.Process.Pid), "that is 127.0.0.1")

	process := stack.PawlProcess{Command: pawl.Args[0], Args: pawl.Args[1:], Env: variables}
	t.Cleanup(func() { require.NoError(t, env.Stop(process.Name())) })
	require.NoError(t, env.StartPawl(t.Context(), process))
	onboard(t, "bundled")
	remove(t, "cluster/c-bundled", "tenant/t-bundled")
}

func TestEachVersionOfTheBundledTemporalHasItsOwnDatabase(t *testing.T) {
	for image, file := range map[string]string{
		"mirror.example.com:5000/temporal:1.7.0@sha256:0a1b": "temporal.db",
		"temporalio/temporal:1.8.0":                          "temporal-1.8.0.db",
		"mirror.example.com:5000/temporal@sha256:0a1b":       "temporal-0a1b.db",
	} {
		var set appsv1.StatefulSet
		render(t, `{temporal: {address: "", bundled: {enabled: true, image: "`+image+`"}}}`).
			decode(t, "StatefulSet/pawl-temporal", &set)
		assert.Contains(t, set.Spec.Template.Spec.InitContainers[0].Args, "--db-filename=/data/"+file, image)
	}
}

// listeningAddresses returns those of a process's TCP sockets, as Linux writes them.
func listeningAddresses(t *testing.T, pid int) map[string]bool {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	open := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // It may have been closed since.
		open[target] = true
	}
	const local, state, inode, listening = 1, 3, 9, "0A"
	tables, err := filepath.Glob(fmt.Sprintf("/proc/%d/net/tcp*", pid))
	require.NoError(t, err)
	addresses := map[string]bool{}
	for _, table := range tables {
		content, err := os.ReadFile(table)
		require.NoError(t, err)
		for line := range strings.Lines(string(content)) {
			if row := strings.Fields(line); row[state] == listening && open["socket:["+row[inode]+"]"] {
				address, _, _ := strings.Cut(row[local], ":")
				addresses[address] = true
			}
		}
	}
	return addresses
}
