// Package upstream finds other projects' CRDs, samples and catalogs, which are no part of the project.
// A test is skipped if it needs a folder of such files that is not at hand.
package upstream

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/operators/catalog"
)

// Path returns the path of a CRD or sample, such as "hive/hive.openshift.io_clusterdeployments.yaml".
func Path(t testing.TB, name string) string {
	t.Helper()
	return under(t, "PAWL_TEST_CRDS", name)
}

// CatalogPath returns the folder of a public catalog or bundle.
func CatalogPath(t testing.TB, name string) string {
	t.Helper()
	return under(t, "PAWL_TEST_CATALOGS", name)
}

// InModule returns the path of a file in a Go module, such as "sigs.k8s.io/gateway-api@v1.6.3", which it downloads.
func InModule(t testing.TB, module, name string) string {
	t.Helper()
	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module)
	download.Dir = t.TempDir() // Within the project, Go would add the module to go.sum.
	output, err := download.Output()
	require.NoError(t, err, "%s", output)
	var downloaded struct{ Dir string }
	require.NoError(t, json.Unmarshal(output, &downloaded))
	return filepath.Join(downloaded.Dir, name)
}

func under(t testing.TB, variable, name string) string {
	t.Helper()
	root := os.Getenv(variable)
	if root == "" {
		t.Skipf("%s does not name the folder that has %s", variable, name)
	}
	return filepath.Join(root, name)
}

var catalogs sync.Map

// Catalog returns a public catalog, which is read only once.
func Catalog(t testing.TB, name string) *catalog.Catalog {
	t.Helper()
	if c, ok := catalogs.Load(name); ok {
		return c.(*catalog.Catalog)
	}
	c, err := catalog.LoadFS(t.Context(), os.DirFS(CatalogPath(t, name)))
	if err != nil {
		t.Fatal(err)
	}
	catalogs.Store(name, c)
	return c
}
