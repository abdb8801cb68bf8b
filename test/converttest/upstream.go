package converttest

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/test/upstream"
)

// Decode returns the objects of some YAML documents.
func Decode(t *testing.T, documents string) (objects []*unstructured.Unstructured) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(documents)); ; {
		obj := &unstructured.Unstructured{}
		err := decoder.Decode(&obj)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		if obj != nil && obj.Object != nil {
			objects = append(objects, obj)
		}
	}
}

// Upstream returns the objects in the old operators' own files, which a pattern such as "olm/samples/*" names.
func Upstream(t *testing.T, pattern string) (objects []*unstructured.Unstructured) {
	t.Helper()
	names, err := filepath.Glob(upstream.Path(t, pattern))
	require.NoError(t, err)
	require.NotEmpty(t, names, pattern)
	for _, name := range names {
		file, err := os.ReadFile(name)
		require.NoError(t, err)
		objects = append(objects, Decode(t, string(file))...)
	}
	return objects
}

// Definitions is Upstream for CRDs. It removes their conversion webhooks, which nothing serves in a test.
func Definitions(t *testing.T, pattern string) []*unstructured.Unstructured {
	t.Helper()
	definitions := Upstream(t, pattern)
	for _, definition := range definitions {
		unstructured.RemoveNestedField(definition.Object, "spec", "conversion")
	}
	return definitions
}

// Serve installs the Definitions, and waits until the API server lists their kinds.
func Serve(t *testing.T, kube client.Client, pattern string) {
	t.Helper()
	definitions := Definitions(t, pattern)
	for _, definition := range definitions {
		require.NoError(t, client.IgnoreAlreadyExists(kube.Create(t.Context(), definition.DeepCopy())))
	}
	for _, definition := range definitions {
		group, _, _ := unstructured.NestedString(definition.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(definition.Object, "spec", "names", "kind")
		versions, _, _ := unstructured.NestedSlice(definition.Object, "spec", "versions")
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(group + "/" + versions[len(versions)-1].(map[string]any)["name"].(string))
		list.SetKind(kind + "List")
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			require.NoError(c, kube.List(t.Context(), list.DeepCopy()))
		}, 2*time.Minute, 100*time.Millisecond)
	}
}
