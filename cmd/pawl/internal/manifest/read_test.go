package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/test/seeded"
)

const two = "apiVersion: v1\nkind: A\nmetadata: {name: a}\ndata:\n  text: |\n    é\n    b\n  port: 1\n---\napiVersion: v1\nkind: B\nmetadata: {name: b}\n"

func read(file string) ([]*unstructured.Unstructured, error) {
	return (&Reader{Stdin: strings.NewReader(file)}).Read(Stdin)
}

func TestFileAsPeopleSaveItGivesTheSameObjects(t *testing.T) {
	const a, b = `{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "data": {"text": "é\nb\n", "port": 1}}`, `{"apiVersion": "v1", "kind": "B", "metadata": {"name": "b"}}`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(two)
	require.NoError(t, err)
	want, err := read(two)
	require.NoError(t, err)
	require.Equal(t, map[string]any{"text": "é\nb\n", "port": int64(1)}, want[0].Object["data"])
	require.Len(t, want, 2)
	for _, file := range []string{
		"\uFEFF" + strings.ReplaceAll(two, "\n", "\r\n"), wide, "# only a comment\n---\n---\n" + two + "---\n", strings.ReplaceAll(two, "---\n", "--- # next\n\uFEFF"),
		strings.ReplaceAll(two, "---\n", "...\n---\n"), a + "\n\t" + b, a + "\n---\n" + b,
		a + "\n---\n" + b + strings.Repeat(" ", 4096-len(b)), "\uFEFF" + a + "\r\n\uFEFF" + b,
		`{"apiVersion": "v1", "kind": "List", "items": [` + a + `, {"apiVersion": "v1", "kind": "BList", "items": [` + b + `]}]}`,
	} {
		got, err := read(file)
		assert.NoError(t, err, file)
		assert.Equal(t, want, got, file)
	}
}

func TestBadFileNamesItsPlace(t *testing.T) {
	for file, says := range map[string]string{
		"":                               "there is no object in it",
		two + "---\nkind: [":             "standard input: document 3: error converting YAML to JSON: yaml: line 1",
		two + "--- {kind: C}":            "document 2: only a comment may follow --- on its line",
		"- a":                            "it is no Kubernetes object",
		"kind: A\nmetadata: {name: a}":   "it needs a kind, and an apiVersion",
		"{apiVersion: v1, kind: A}":      "the A needs a metadata.name",
		"kind: \xe9":                     "line 1: it is not UTF-8",
		strings.Repeat(two+"---\n", 501): "a plan may name 1000 objects",
		"{apiVersion: v1, kind: List, items: [5]}": "items[0]: it is no Kubernetes object",
	} {
		_, err := read(file)
		assert.ErrorContains(t, err, says)
	}
	_, err := read(strings.Repeat("#", plan.MaxBytes+1))
	assert.ErrorContains(t, err, "32 MiB in all")
}

func TestFolderGivesItsManifestsByName(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"b.YML", "a.yaml", "c.json", "notes.txt", "._a.yaml", "sub/d.yaml", ".git/e.yaml"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755))
		require.NoError(t,
			os.WriteFile(filepath.Join(folder, name),
				[]byte(`{"apiVersion": "v1", "kind": "A", "metadata": {"name": "`+name+`"}}`), 0o644))
	}
	for recursive, want := range map[bool][]string{false: {"a.yaml", "b.YML", "c.json"}, true: {"a.yaml", "b.YML", "c.json", "sub/d.yaml"}} {
		objects, err := (&Reader{Recursive: recursive}).Read(folder)
		require.NoError(t, err)
		var names []string
		for _, obj := range objects {
			names = append(names, obj.GetName())
		}
		assert.Equal(t, want, names)
	}
}

func TestAnyFileIsRefusedOrGivesNamedObjects(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		two,
		"---\n",
		"{",
		"}",
		"[",
		"\n",
		"kind: List\n",
		"items:\n- ",
		"apiVersion: v1\n",
		"metadata: 1\n",
		"&a ",
		"*a",
		`"`,
		"1: 2\n",
		"\uFEFF",
	})
	seeded.Check(t, func(t *rapid.T) {
		objects, err := read(strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), ""))
		require.Equal(t, err == nil, len(objects) > 0)
		for _, obj := range objects {
			require.NotEmpty(t, obj.DeepCopy().GetName())
		}
	})
}
