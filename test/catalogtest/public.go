// Package catalogtest finds the public catalogs, which are no part of the project.
package catalogtest

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"pawl.dev/pawl/internal/operators/catalog"
)

// Folder returns the path of a public catalog, and skips the test if there are none.
func Folder(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("PAWL_TEST_CATALOGS")
	if root == "" {
		t.Skip("PAWL_TEST_CATALOGS does not name the folder of the public catalogs")
	}
	return filepath.Join(root, name)
}

var loaded sync.Map

// Public returns a public catalog, which is read only once.
func Public(t testing.TB, name string) *catalog.Catalog {
	t.Helper()
	if c, ok := loaded.Load(name); ok {
		return c.(*catalog.Catalog)
	}
	c, err := catalog.LoadFS(t.Context(), os.DirFS(Folder(t, name)))
	if err != nil {
		t.Fatal(err)
	}
	loaded.Store(name, c)
	return c
}
