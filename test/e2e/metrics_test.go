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

// requireDocumented checks that the manual names every metric that is served.
func (s *scene) requireDocumented(served series) {
	s.Helper()
	metric := regexp.MustCompile(`pawl_[a-z_]+`)
	manual, err := os.ReadFile(env.Root() + "/docs/how-to/monitoring.md")
	require.NoError(s, err)
	for _, name := range served.names() {
		assert.Contains(s, metric.FindAllString(string(manual), -1),
			regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(name, ""))
	}
}
