package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/operators/catalog"
)

const resolveCatalog = "testdata/catalog"

func TestResolvePrintsATree(t *testing.T) {
	code, output := pawl(t, "resolve", "--catalog", resolveCatalog, "shop", "queue@>=1 <3:stable", "queue@2.x")
	assert.Equal(t, exitNo, code)
	assert.Equal(t, `shop 1.0.0
├── cache 1.0.0
│   │ The package cache is deprecated: Use queue alone.
│   └── queue 1.0.0
│         The newest version is 2.0.0. shop 1.0.0 needs queue <2.0.0, which that version does not meet.
└── queue 1.0.0 (see above)
queue 1.0.0 (see above)
queue cannot be met
  Operator queue#2 asks for queue 2.x, but Operator shop needs queue <2.0.0 (for shop 1.0.0). Only one version of queue can be installed. `+
		`No choice of versions suits both Operator queue#2 and Operator shop, which came first.
error: 1 of 3 requests cannot be met
`, output)
}

func TestResolvePrintsJSON(t *testing.T) {
	const queue = `{"package": "queue", "version": "2.0.0", "image": "example.invalid/queue:2.0.0", "name": "queue.v2.0.0", "catalog": "testdata/catalog"}`
	for args, want := range map[string]struct {
		code int
		json string
	}{
		"queue":  {0, `{"bundles": [` + queue + `], "unsatisfied": []}`},
		"absent": {exitNo, `{"bundles": [], "unsatisfied": [{"package": "absent", "message": "No catalog has the package \"absent\"."}]}`},
	} {
		var stdout, stderr strings.Builder
		assert.Equal(t, want.code,
			execute(t.Context(), []string{"pawl", "resolve", "-o", "json", "--catalog", resolveCatalog, args}, &stdout,
				&stderr))
		assert.JSONEq(t, want.json, stdout.String())
	}
}

func TestResolvePrefersTheEarlierCatalog(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a, b.yaml")
	content, err := os.ReadFile(resolveCatalog + "/catalog.yaml")
	require.NoError(t, err)
	require.NoError(t,
		os.WriteFile(file, []byte(strings.ReplaceAll(string(content), "2.0.0", "1.5.0")+"---\nname: stray"), 0o600))
	code, output := pawl(t, "resolve", "--catalog", file, "--catalog", resolveCatalog, "queue")
	assert.Zero(t, code)
	assert.Contains(t, output, "queue 1.5.0 from "+file)
	assert.Regexp(t, `warning: .*: line \d+: an object is left out`, output)
}

func TestResolveTellsErrorsFromUnmetRequests(t *testing.T) {
	broken, huge := t.TempDir(), filepath.Join(t.TempDir(), "huge")
	require.NoError(t, os.WriteFile(filepath.Join(broken, "a.json"), []byte("{\n\"schema\" 1}"), 0o600))
	require.NoError(t, os.WriteFile(huge, nil, 0o600))
	require.NoError(t, os.Truncate(huge, catalog.MaxBytes+1))
	for says, c := range map[string]struct {
		code int
		args []string
	}{
		"name at least one package":         {exitUsage, []string{"--catalog", resolveCatalog}},
		"with --catalog":                    {exitUsage, []string{"shop"}},
		"write PACKAGE[@RANGE][:CHANNEL]":   {exitUsage, []string{"--catalog", resolveCatalog, "shop:stable@1"}},
		`"latest" is not a version`:         {exitUsage, []string{"--catalog", resolveCatalog, "shop@latest"}},
		"absent: no such file or directory": {exitError, []string{"--catalog", "absent", "shop"}},
		"a.json: line 2: ":                  {exitError, []string{"--catalog", broken, "shop"}},
		"the limit of 256 MiB":              {exitError, []string{"--catalog", huge, "shop"}},
	} {
		code, output := pawl(t, append([]string{"resolve"}, c.args...)...)
		assert.Equal(t, c.code, code, says)
		assert.Contains(t, output, says)
	}
}
