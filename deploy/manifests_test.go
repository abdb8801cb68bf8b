package deploy

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
)

func TestEveryManifestIsInAGroup(t *testing.T) {
	listed, err := Manifests(group.All())
	require.NoError(t, err)
	names, err := fs.Glob(files, folder+"*/*")
	require.NoError(t, err)
	var all []*unstructured.Unstructured
	for _, name := range names {
		objects, err := read(name)
		require.NoError(t, err)
		all = append(all, objects...)
	}
	assert.Len(t, listed, len(all), "list each file in groups.yaml")
}

func TestGroupsBringTheCRDsOfTheirKinds(t *testing.T) {
	broughtBy := map[string]group.Set{}
	for _, name := range group.All() {
		objects, err := Manifests(group.Set{name})
		require.NoError(t, err)
		for _, obj := range objects {
			if kind, isCRD, _ := unstructured.NestedString(obj.Object, "spec", "names", "kind"); isCRD {
				broughtBy[kind] = append(broughtBy[kind], name)
			}
		}
	}
	require.NotEmpty(t, broughtBy)
	for kind, groups := range broughtBy {
		assert.Equal(t, object.GroupsOf(kind), groups, kind)
	}
}
