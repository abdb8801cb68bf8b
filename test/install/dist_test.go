package install

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// It builds what is committed.
func TestPawlWorksOutsideItsCheckout(t *testing.T) {
	if _, err := os.Stat(filepath.Join(env.Root(), ".git")); err != nil {
		t.Skip("this is no git checkout, so there is nothing to clone")
	}
	work := t.TempDir()
	clone, name := filepath.Join(work, "clone"), fmt.Sprintf("pawl_v1.2.3_%s_%s", runtime.GOOS, runtime.GOARCH)
	run := func(line ...string) {
		cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
		cmd.Dir = work
		printed, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", printed)
	}
	run("git", "clone", "--quiet", "--depth=1", "file://"+env.Root(), clone)
	// With a release's own flags, every library would be compiled again.
	run("make", "-C", clone, "install", "dist", "VERSION=v1.2.3", "PREFIX="+filepath.Join(work, "a prefix"),
		"PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "RELEASE_BUILD=go build")
	archive, err := os.ReadFile(filepath.Join(clone, "dist", name+".tar.gz"))
	require.NoError(t, err)
	sums, err := os.ReadFile(filepath.Join(clone, "dist", "SHA256SUMS"))
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name), string(sums))
	run("tar", "-xzf", filepath.Join(clone, "dist", name+".tar.gz"))
	require.NoError(t, os.RemoveAll(clone))

	printed, err := helm(t, "template", filepath.Join(work, name, "deploy", "chart"), "")
	require.NoError(t, err, printed)
	for source, folder := range map[string]string{"archive": name, "clone": "a prefix"} {
		t.Run(source, func(t *testing.T) { useInstalled(t, source, filepath.Join(work, folder, "bin")) })
	}
}

func useInstalled(t *testing.T, source, bin string) {
	command := func(program string, args ...string) *exec.Cmd {
		cmd := env.Command(t.Context(), "kubectl", args...)
		cmd.Path, cmd.Args[0], cmd.Dir = program, program, t.TempDir()
		cmd.Env = append(cmd.Env, "PATH="+bin, "PAWL_GROUPS=onboarding")
		return cmd
	}
	kubectlPrints := func(line string) string {
		printed, err := command(env.Program("kubectl"), strings.Fields(line)...).CombinedOutput()
		require.NoError(t, err, "%s", printed)
		return string(printed)
	}
	assert.Contains(t, kubectlPrints("pawl version"), "pawl v1.2.3")
	help := kubectlPrints("pawl describe --help")
	assert.Contains(t, help, "Usage:\n  kubectl pawl describe")
	assert.NotRegexp(t, `(?m)^ *pawl `, help)

	installed := kubectlPrints("pawl install")
	assert.Equal(t, 4, strings.Count(installed, "customresourcedefinition/"), installed)
	t.Cleanup(func() {
		if t.Failed() {
			releaseLeftovers(t)
		}
		remove(t, "crd clusters.pawl.dev gitrepos.pawl.dev tenants.pawl.dev tenanttemplates.pawl.dev",
			"validatingadmissionpolicy,validatingadmissionpolicybinding cluster-status.pawl.dev")
	})
	pawl := command(filepath.Join(bin, "pawl"), "run")
	pawl.Stderr = t.Output()
	keepRunning(t, pawl)

	onboard(t, source)
	assert.Contains(t, kubectlPrints("pawl describe cluster/c-"+source), "Store the token in Vault")
	assert.Contains(t, kubectlPrints("__complete pawl describe cluster/"), "cluster/c-"+source)
	remove(t, "cluster/c-"+source, "tenant/t-"+source)
}
