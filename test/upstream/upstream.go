// Package upstream finds other projects' CRDs and samples, which are no part of the project.
package upstream

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns the path of a file or folder, such as "hive/hive.openshift.io_clusterdeployments.yaml".
// It skips the test if the files are not at hand.
func Path(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("PAWL_TEST_CRDS")
	if root == "" {
		t.Skip("PAWL_TEST_CRDS does not name the folder of other projects' CRDs")
	}
	return filepath.Join(root, name)
}
