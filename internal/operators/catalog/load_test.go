package catalog_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"pawl.dev/pawl/internal/operators/catalog"
	"pawl.dev/pawl/test/upstream"
)

const widgetYAML = `%YAML 1.1
# A comment.
---
schema: olm.package
name: widget
defaultChannel: 4.10
icon: {base64data: "", mediatype: null}
properties: null
---
---
schema: example.com/notes
name: [not, a, string]
entries: 7
--- {schema: olm.channel, package: widget, name: 4.10, entries: [{name: widget.v1, replaces: null, skips: null}]}
---
schema: olm.bundle
package: widget
name: widget.v1
image: example.invalid/widget:1
relatedImages: null
properties:
  - {type: olm.package, value: {packageName: widget, version: 1.0.0, release: 2}}
  - {type: olm.gvk, value: &api {group: example.com, version: v1, kind: Widget}}
  - {type: olm.gvk.required, value: {<<: *api, kind: Gadget}}
  - {type: olm.bundle.object, value: {data: e30=}}
  - {type: example.com/tier, value: {since: 2020-01-02, gold: true}}
  - type: olm.csv.metadata
    value:
      description: |
        ---
        Größe
`

// onePackage is a valid package in three lines of JSON.
func onePackage(name string) string {
	return strings.ReplaceAll(`{"schema": "olm.package", "name": "#"}
{"schema": "olm.channel", "package": "#", "name": "stable", "entries": [{"name": "#.v1"}]}
{"schema": "olm.bundle", "package": "#", "name": "#.v1", "properties": [{"type": "olm.package", "value": {"packageName": "#", "version": "1.0.0"}}]}
`, "#", name)
}

func load(name, content string) (*catalog.Catalog, error) {
	return catalog.Load(context.Background(), name, strings.NewReader(content))
}

func zipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return out.String()
}

func packageNames(c *catalog.Catalog) (names []string) {
	for p := range c.Packages() {
		names = append(names, p.Name)
	}
	return names
}

func TestKeepsOnlyWhatResolvingNeeds(t *testing.T) {
	c, err := load("widget.yaml", widgetYAML)
	require.NoError(t, err)
	assert.Empty(t, c.Warnings())
	widget := catalog.GVK{Group: "example.com", Version: "v1", Kind: "Widget"}
	assert.Equal(t, catalog.Bundle{
		Package: "widget", Name: "widget.v1", Version: "1.0.0", Release: "2", Image: "example.invalid/widget:1",
		Provides:   []catalog.GVK{widget},
		Requires:   []catalog.Constraint{{GVK: &catalog.GVK{Group: "example.com", Version: "v1", Kind: "Gadget"}}},
		Properties: []catalog.Property{{Type: "example.com/tier", Value: []byte(`{"gold":true,"since":"2020-01-02"}`)}},
	}, c.Package("widget").Bundles[0].Bundle)
	assert.Equal(t, []catalog.Entry{{Channel: "4.10"}}, c.Package("widget").Bundles[0].Entries)
	assert.Equal(t, []string{"widget"}, c.Providers(widget))
}

func TestFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, clean := range []string{widgetYAML, onePackage("a")} {
		want, err := load("file", clean)
		require.NoError(t, err)
		utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		for i, saved := range []string{
			"\uFEFF" + clean, utf16, zipped(utf16), "\n\n" + strings.TrimSpace(clean),
			strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		} {
			got, err := catalog.Load(t.Context(), "file", iotest.OneByteReader(strings.NewReader(saved)))
			require.NoError(t, err, i)
			assert.Equal(t, want.Digest(), got.Digest(), i)
		}
	}
}

func TestFolders(t *testing.T) {
	files := fstest.MapFS{}
	for name, content := range map[string]string{
		".indexignore":              "# Only catalogs.\r\n**/*\r\n!*.json\r\n!*.y?ml\r\n!*.gz\r\n**/objects/*.json\r\n/top.json\r\ndrafts/\r\n",
		"README.md":                 "# Ours",
		".git/HEAD.json":            "ref",
		"top.json":                  "broken",
		"empty.json":                "",
		"widget/catalog.yaml":       widgetYAML,
		"a/top.json":                onePackage("a"),
		"a/objects/crd.json":        "broken",
		"a/drafts/deep/next.json":   "broken",
		"b/all.gz":                  zipped(onePackage("b")),
		"b/.indexignore":            "!index\n[!a]*.json",
		"b/index":                   onePackage("c"),
		"b/old.json":                "broken",
		"copy/of/a/is/no/harm.yaml": onePackage("a"),
	} {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	c, err := catalog.LoadFS(t.Context(), files)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c", "widget"}, packageNames(c))
	assert.Empty(t, c.Warnings())

	delete(files, ".indexignore")
	files["README.md"].Data = []byte("# Ours\n\nRead me.")
	_, err = catalog.LoadFS(t.Context(), files)
	assert.ErrorContains(t, err, "README.md: line 3: ")
	assert.ErrorContains(t, err, "list it in .indexignore")

	c, err = catalog.LoadFiles(t.Context(),
		map[string][]byte{".indexignore": []byte("notes"), "notes": []byte("x"), "a": []byte(onePackage("a"))})
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, packageNames(c))
}

func TestBrokenFileIsNamedWithItsLine(t *testing.T) {
	good, goodYAML := onePackage("a"), "schema: olm.package\nname: a\n---\n"
	bomb := "schema: x\na0: &a0 [x, x, x, x, x, x, x, x]\n"
	mergeBomb := "schema: x\na0: &a0 {}\n"
	for i := range 20 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
		mergeBomb += fmt.Sprintf("a%d: &a%[1]d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for content, says := range map[string]string{
		good + "{\n\"schema\": \"x\",\n}":          "f: line 6: it is not valid JSON",
		good + "\n{\"schema\":\n":                  "f: line 5: the object that begins here does not end",
		good + "[]":                                "f: line 4: a catalog holds objects",
		"<html>Sign in</html>":                     "f: line 1: a catalog holds objects",
		goodYAML + "a: b\n\tc: d\n":                "f: line 5: it is not valid YAML",
		goodYAML + "a:\n  - b\n  - c\n d: e\nf: g": "f: line 7: it is not valid YAML",
		goodYAML + "a:\n\t- b\n":                   "f: line 5: it is not valid YAML: it is indented with a tab",
		"```yaml\n" + goodYAML:                     "f: line 1: it is not valid YAML",
		goodYAML + "a:\u00a0b\nc: d\n":             "f: line 4: it is not valid YAML: it has a no-break space",
		goodYAML + "a: b\nc: *d\n":                 "f: line 5: it is not valid YAML: * refers to an anchor",
		goodYAML + "a: b\nc: \xff\n":               "f: line 5: it is not valid YAML",
		goodYAML + "schema: a\nschema: b\n":        `f: line 4: the key "schema" comes twice`,
		goodYAML + bomb:                            "f: line 4: the document's aliases repeat too much",
		goodYAML + mergeBomb:                       "aliases repeat too much",
		goodYAML + "a: &a [*a]":                    "f: line 4: it is nested more than 200 deep, or an anchor holds itself",
		zipped(good)[:len(zipped(good))-4]:         "f: the gzip stream is broken",
		"":                                         "the catalog has no package",
		`{"message": "the token has expired"}`:     "the catalog has no package: f: line 1: an object is left out, as it has no schema",
	} {
		_, err := load("f", content)
		assert.ErrorAs(t, err, new(*catalog.Error), says)
		assert.ErrorContains(t, err, says)
	}
}

func TestInvalidObjectCostsOnlyItself(t *testing.T) {
	bundle := func(properties string) string {
		return `{"schema": "olm.bundle", "package": "b", "name": "b.v2", "properties": [` + properties + `]}`
	}
	const id = `{"type": "olm.package", "value": {"packageName": "b", "version": "2.0.0"}}`
	for content, says := range map[string]string{
		bundle(""): `olm.bundle "b.v2" is left out: it has no property olm.package`,
		bundle(strings.Replace(id, "2.0.0", "v2", 1)): `"v2" is not a version`,
		bundle(id + "," + id):                         "a bundle has only one",
		bundle(strings.Repeat("{},", 10_000) + id):    "more than the limit of 10000 properties",
		bundle(id):                           "it is in no channel",
		bundle(id + `, {"type": "olm.gvk"}`): "it needs a version and a kind",
		bundle(id + `, {"type": "olm.constraint", "value": {"any": {"constraints": [{"future": 1}]}}}`): "it needs exactly one of",
		`{"entries": "all", "schema": "olm.channel", "package": "b", "name": "x"}`:                      "entries cannot be of the type string",
		`{"schema": "olm.channel", "package": "b", "name": "x", "entries": [{"name": "b.v9"}]}`:         "there is no such bundle",
		`{"schema": "olm.channel", "package": "b", "name": "\u001b[2J"}`:                                "printable characters",
		`{"name": true, "schema": "olm.package"}`:                                                       "name cannot be of the type bool",
	} {
		c, err := load("f", onePackage("a")+content)
		require.NoError(t, err, says)
		assert.Len(t, c.Package("a").Bundles, 1)
		assert.Regexp(t, "^f: line 4: ", c.Warnings()[0])
		assert.Contains(t, c.Warnings()[0], says)
	}

	c, err := load("f", onePackage("a")+strings.Replace(onePackage("a"), "1.0.0", "1.0.1", 1)+strings.Repeat("{}", 100))
	require.NoError(t, err)
	assert.Empty(t, c.Package("a").Bundles, "neither of two bundles of one name is trusted")
	assert.Equal(t, "and 82 more", c.Warnings()[20])
}

// endless repeats a text, and counts how much was read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

// sparse claims that its files are huge.
type sparse struct{ fstest.MapFS }

type hugeFile struct{ fs.FileInfo }

func (hugeFile) Size() int64 { return catalog.MaxBytes/2 + 1 }

func (s sparse) Stat(name string) (fs.FileInfo, error) {
	info, err := s.MapFS.Stat(name)
	return hugeFile{info}, err
}

func TestLimits(t *testing.T) {
	for _, start := range []string{`{"schema": "`, "schema: "} {
		rest := &endless{text: strings.Repeat("x", 1<<16)}
		_, err := catalog.Load(t.Context(), "f", io.MultiReader(strings.NewReader(start), rest))
		assert.EqualError(t, err, "f: line 1: an object is larger than the limit of 16 MiB")
		assert.Less(t, rest.read, 17<<20)
	}
	_, err := catalog.LoadFS(t.Context(), sparse{fstest.MapFS{"a": {Data: []byte("never parsed")}, "b": {}}})
	assert.EqualError(t, err, "b: the catalog is larger than the limit of 256 MiB")
	_, err = catalog.Load(t.Context(), "f", &endless{text: strings.Repeat(`{"schema":"x"}`, 1000)})
	assert.ErrorContains(t, err, "more than the limit of 500000 objects")
}

// The content is no catalog, so a reader that began to parse it would say that instead.
func TestCompressedFilesPastTheLimitAreRefusedUnparsed(t *testing.T) {
	const tooLarge = "b: the catalog is larger than the limit of 256 MiB"
	half := []byte(strings.Repeat(zipped(strings.Repeat("no catalog\n---\n", 1<<16)), 137))
	_, err := catalog.Load(t.Context(), "b", bytes.NewReader(slices.Concat(half, half)))
	assert.EqualError(t, err, tooLarge)
	_, err = catalog.LoadFiles(t.Context(), map[string][]byte{"a": half, "b": half})
	assert.EqualError(t, err, tooLarge)
	_, err = catalog.LoadFS(t.Context(), fstest.MapFS{"a": {Data: half}, "b": {Data: half}})
	assert.EqualError(t, err, tooLarge)
}

func TestFailingSourceIsNoFaultOfTheContent(t *testing.T) {
	for _, start := range []string{"", onePackage("a"), widgetYAML, zipped(widgetYAML)[:40]} {
		_, err := catalog.Load(t.Context(), "f",
			io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrUnexpectedEOF)))
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.NotErrorAs(t, err, new(*catalog.Error))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := catalog.Load(ctx, "f", strings.NewReader(widgetYAML))
	assert.ErrorIs(t, err, context.Canceled)
}

func TestPublicCatalogs(t *testing.T) {
	for name, want := range map[string][3]int{"community-v4.19": {36, 80, 744}, "okderators": {16, 16, 25}, "community-derived": {332, 653, 7014}} {
		c := upstream.Catalog(t, name)
		packages, bundles := c.Size()
		channels := 0
		for p := range c.Packages() {
			channels += len(p.Channels)
		}
		assert.Equal(t, want, [3]int{packages, channels, bundles}, name)
		assert.Empty(t, c.Warnings(), name)
		requireRoundTrip(t, c)
	}
}
