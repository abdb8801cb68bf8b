package trigger

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/kind"
)

func TestListIsReadAsTheLibraryReadsIt(t *testing.T) {
	w := Watch{Resource: kind.Secrets.GroupVersionResource, Whole: true}
	w.Reduce = func(obj metav1.Object) metav1.Object { return obj }
	for _, body := range []string{
		`{"kind": "SecretList", "apiVersion": "v1", "metadata": {"resourceVersion": "7", "continue": "on"}, "items": [{"metadata": {"name": "a", "generation": 2}}, {"metadata": {"name": "b"}}]}`,
		`{"apiVersion": "x/v1", "items": [{"apiVersion": "x/v1", "kind": "X", "metadata": {"name": "a"}, "spec": {"share": 0.5}}], "kind": "XList", "metadata": {"resourceVersion": "8"}}`,
		`{"kind": "SecretList", "apiVersion": "v1", "metadata": {"resourceVersion": "9"}, "items": null}`,
	} {
		var want unstructured.UnstructuredList
		require.NoError(t, want.UnmarshalJSON([]byte(body)))
		got, err := w.decodeList(strings.NewReader(body))
		require.NoError(t, err)
		assert.Equal(t, want.GetResourceVersion(), got.ResourceVersion)
		assert.Equal(t, want.GetContinue(), got.Continue)
		require.Len(t, got.Items, len(want.Items))
		for i, item := range got.Items {
			assert.Equal(t, &want.Items[i], item.(*listedItem).kept)
		}

		for cut := range len(body) {
			_, err := w.decodeList(strings.NewReader(body[:cut]))
			require.Error(t, err, "what is missing from %s would pass for deleted", body[:cut])
		}
	}
}
