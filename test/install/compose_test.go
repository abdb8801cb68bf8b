package install

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	vault "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/test/stack"
)

type composeFile struct {
	Services map[string]struct {
		Image, Restart      string
		Entrypoint, Command []string
		Environment         map[string]string
		Networks            map[string]any
		Ports               []struct {
			HostIP string `json:"host_ip"`
		}
		Configs, Volumes []struct{ Source, Target string }
		Healthcheck      struct{ Test []string }
		DependsOn        map[string]struct{ Condition string } `json:"depends_on"`
	}
	Configs map[string]struct{ Content string }
}

func composeConfig(t *testing.T) (config composeFile) {
	require.NoError(t, json.Unmarshal([]byte(must(t, "", stack.Compose, "config", "--format=json")), &config))
	return config
}

// No Docker engine is needed for this, and no container is started.
func TestComposeFileIsValidAndPublishesOnlyOnLoopback(t *testing.T) {
	config := composeConfig(t)
	var published []string
	for name, service := range config.Services {
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
			published = append(published, name)
		}
		if service.Image == "" {
			must(t, "", stack.Pawl, append(service.Command, "--help")...) // It refuses a flag that it does not have.
		} else {
			assert.Regexp(t, `:v?\d`, service.Image, "%s is pinned", name)
		}
	}
	var besidePods []string
	for name, service := range config.Services {
		for network := range config.Services["k3s"].Networks {
			if _, shares := service.Networks[network]; shares {
				besidePods = append(besidePods, name)
			}
		}
	}
	assert.ElementsMatch(t, []string{"k3s", "pawl", "pawl-install", "gitea-secret"}, besidePods,
		"no pod reaches Temporal")
	assert.Subset(t, published, []string{"pawl", "k3s", "temporal", "temporal-ui", "vault", "gitea"})
}

func TestComposeRestartsEveryServerAndNoJob(t *testing.T) {
	services, isJob := composeConfig(t).Services, map[string]bool{}
	for _, service := range services {
		for name, dependency := range service.DependsOn {
			isJob[name] = isJob[name] || dependency.Condition == "service_completed_successfully"
		}
	}
	for name, service := range services {
		assert.Equal(t, !isJob[name], service.Restart == "unless-stopped", name)
	}
}

// The service's own script and config run here, with the stack's Vault, a folder for the volume and a loopback port.
func TestComposeVaultKeepsItsSecretsOverARestart(t *testing.T) {
	config, root, address := composeConfig(t), t.TempDir(), "127.0.0.1:"+freePort(t)
	service := config.Services["vault"]
	here := strings.NewReplacer("$$", "$", "/vault/", root+"/",
		"0.0.0.0:8200", address, "127.0.0.1:8200", address).Replace
	command := func(ctx context.Context, program string, args ...string) *exec.Cmd {
		cmd := env.Command(ctx, program, args...)
		for name, value := range service.Environment {
			cmd.Env = append(cmd.Env, name+"="+here(value))
		}
		return cmd
	}
	volume, file := here(service.Volumes[0].Target), here(service.Configs[0].Target)
	require.NoError(t, errors.Join(os.Mkdir(volume, 0o700), os.Mkdir(filepath.Dir(file), 0o700)))
	require.NoError(t, os.WriteFile(file, []byte(here(config.Configs[service.Configs[0].Source].Content)), 0o600))
	pawl := config.Services["pawl"].Environment
	client, err := vault.NewClient(&vault.Config{Address: "http://" + address})
	require.NoError(t, err)
	client.SetToken(pawl["VAULT_TOKEN"])
	secrets := client.KVv2(pawl["PAWL_VAULT_MOUNT"])

	start := func(t *testing.T) {
		container := command(t.Context(), "/bin/sh", service.Entrypoint[1], here(service.Command[0]))
		container.Cancel = func() error { return syscall.Kill(-container.Process.Pid, syscall.SIGKILL) }
		keepRunning(t, container)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			check := service.Healthcheck.Test
			printed, err := command(t.Context(), check[1], check[2:]...).CombinedOutput()
			require.NoError(c, err, "%s", printed)
		}, patience, glance)
	}
	t.Run("first start", func(t *testing.T) {
		start(t)
		_, err := secrets.Put(t.Context(), "t-acme/backup", map[string]any{"password": "made once"})
		require.NoError(t, err)
	})
	start(t)
	kept, err := secrets.Get(t.Context(), "t-acme/backup")
	require.NoError(t, err)
	assert.Equal(t, "made once", kept.Data["password"])
	assert.DirExists(t, filepath.Join(volume, "data"))
}
