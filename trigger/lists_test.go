package trigger

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestListIsReadAsTheLibraryReadsIt(t *testing.T) {
	informer := &frugalInformer{what: &watched{resource: secrets}, form: wholeObjects, reduce: func(obj any) (any, error) { return obj, nil }}
	for _, body := range []string{
		`{"kind": "SecretList", "apiVersion": "v1", "metadata": {"resourceVersion": "7", "continue": "on"}, "items": [{"metadata": {"name": "a", "generation": 2}}, {"metadata": {"name": "b"}}]}`,
		`{"apiVersion": "x/v1", "items": [{"apiVersion": "x/v1", "kind": "X", "metadata": {"name": "a"}, "spec": {"share": 0.5}}], "kind": "XList", "metadata": {"resourceVersion": "8"}}`,
		`{"kind": "SecretList", "apiVersion": "v1", "metadata": {"resourceVersion": "9"}, "items": null}`,
	} {
		var want unstructured.UnstructuredList
		require.NoError(t, want.UnmarshalJSON([]byte(body)))
		got, err := informer.decode(strings.NewReader(body))
		require.NoError(t, err)
		assert.Equal(t, want.GetResourceVersion(), got.ResourceVersion)
		assert.Equal(t, want.GetContinue(), got.Continue)
		require.Len(t, got.Items, len(want.Items))
		for i, item := range got.Items {
			assert.Equal(t, &want.Items[i], item.(*reduced).kept)
		}

		for cut := range len(body) {
			_, err := informer.decode(strings.NewReader(body[:cut]))
			require.Error(t, err, "what is missing from %s would pass for deleted", body[:cut])
		}
	}
}
