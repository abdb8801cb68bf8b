package e2e

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/test/stack"
)

// series holds values by their name and labels, as /metrics writes those.
type series map[string]float64

// metrics adds up what the processes serve.
func (s *scene) metrics(processes ...stack.PawlProcess) series {
	s.Helper()
	sums := series{}
	for _, p := range processes {
		_, served := s.get(env.PawlURL(p) + "/metrics")
		for line := range strings.Lines(served) {
			if at := strings.LastIndex(line, " "); strings.HasPrefix(line, "pawl_") {
				value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
				require.NoError(s, err)
				sums[line[:at]] += value
			}
		}
	}
	return sums
}

// names returns those of the metrics.
func (m series) names() []string {
	var names []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		name, _, _ := strings.Cut(key, "{")
		names = append(names, name)
	}
	return slices.Compact(names)
}

// requireDocumented checks that the example alerts name only what is served, and that the manual names all of that.
func (s *scene) requireDocumented(served series) {
	s.Helper()
	metric := regexp.MustCompile(`pawl_[a-z_]+`)
	content, err := os.ReadFile(env.Root() + "/deploy/chart/files/alerts.yaml")
	require.NoError(s, err)
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	require.NoError(s, yaml.Unmarshal(content, &file))
	require.NotEmpty(s, file.Groups[0].Rules)
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			named := metric.FindAllString(rule.Expr, -1)
			assert.NotEmpty(s, named, rule.Alert)
			assert.Subset(s, served.names(), named, rule.Alert)
		}
	}
	manual, err := os.ReadFile(env.Root() + "/docs/how-to/monitoring.md")
	require.NoError(s, err)
	for _, name := range served.names() {
		assert.Contains(s, metric.FindAllString(string(manual), -1),
			regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(name, ""))
	}
}
