package install

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/test/stack"
)

// No Docker engine is needed for this, and no container is started.
func TestComposeFileIsValidAndPublishesOnlyOnLoopback(t *testing.T) {
	var config struct {
		Services map[string]struct {
			Image    string
			Command  []string
			Networks map[string]any
			Ports    []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(must(t, "", stack.Compose, "config", "--format=json")), &config))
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
