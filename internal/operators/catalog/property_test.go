package catalog_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/blang/semver/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/internal/operators/catalog"
	"pawl.dev/pawl/test/seeded"
)

type object = map[string]any

// awkward are strings that YAML would take for something else.
var awkward = rapid.SampledFrom(
	[]string{"a", "4.10", "1e3", "no", "null", "010", "---", "a: b", "#c", "<é>", "2020-01-02"})

// drawObjects returns a valid catalog, and how many bundles it has.
func drawObjects(t *rapid.T) (objects []object, bundles int) {
	for _, pkg := range rapid.SliceOfNDistinct(awkward, 1, 3, rapid.ID).Draw(t, "packages") {
		channel := awkward.Draw(t, "channel")
		var entries []object
		for i := range rapid.IntRange(1, 3).Draw(t, "versions") {
			name, api := fmt.Sprint(pkg, ".v", i), object{
				"group":   awkward.Draw(t, "group"),
				"version": "v1",
				"kind":    "K",
			}
			entries = append(entries,
				object{
					"name":     name,
					"replaces": fmt.Sprint(pkg, ".v", i-1),
					"skips":    rapid.SliceOfN(awkward, 0, 2).Draw(t, "skips"),
				})
			properties := rapid.SliceOfN(rapid.SampledFrom([]object{
				{"type": "olm.gvk", "value": api},
				{"type": "olm.gvk.required", "value": api},
				{"type": "olm.package.required", "value": object{"packageName": channel, "versionRange": ">1.0.0"}},
				{
					"type": "olm.constraint",
					"value": object{
						"failureMessage": "a\n---\nb",
						"not":            object{"constraints": []object{{"gvk": api}}},
					},
				},
				{"type": "unknown", "value": object{"z": nil, "a": []any{1.5, channel, true}}},
			}), 0, 4).Draw(t, "properties")
			properties = append(properties,
				object{"type": "olm.package", "value": object{"packageName": pkg, "version": fmt.Sprintf("1.%d.0", i)}})
			objects = append(objects,
				object{
					"schema":     "olm.bundle",
					"package":    pkg,
					"name":       name,
					"image":      channel,
					"properties": properties,
				})
			bundles++
		}
		objects = append(objects, object{"schema": "olm.package", "name": pkg, "defaultChannel": channel, "icon": nil},
			object{"schema": "olm.channel", "package": pkg, "name": channel, "entries": entries},
			object{"schema": "unknown", "package": 7},
			object{
				"schema":  "olm.deprecations",
				"package": pkg,
				"entries": []object{{"message": channel, "reference": rapid.SampledFrom([]object{
					{
						"schema": "olm.package",
					},
					{"schema": "olm.channel", "name": channel},
					{"schema": "olm.bundle", "name": pkg + ".v0"},
				}).Draw(t, "deprecated")}},
			})
	}
	return objects, bundles
}

func encode(t *rapid.T, objects []object, form string) string {
	var out []byte
	for _, o := range objects {
		encoded, err := json.MarshalIndent(o, "", "\t")
		if form == "yaml" {
			out = append(out, "---\n"...)
			encoded, err = yaml.Marshal(o)
		}
		require.NoError(t, err)
		out = append(out, encoded...)
	}
	return string(out)
}

func requireRoundTrip(t require.TestingT, c *catalog.Catalog) {
	var written bytes.Buffer
	require.NoError(t, c.Write(&written))
	again, err := catalog.Load(context.Background(), "copy", &written)
	require.NoError(t, err)
	require.Equal(t, slices.Collect(c.Packages()), slices.Collect(again.Packages()))
	require.Empty(t, again.Warnings())
}

func TestLayoutMeansNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		objects, bundles := drawObjects(t)
		want, err := load("all", encode(t, objects, "json"))
		require.NoError(t, err)
		_, loaded := want.Size()
		require.Equal(t, bundles, loaded)
		requireRoundTrip(t, want)

		files := fstest.MapFS{}
		for part := range slices.Chunk(rapid.Permutation(objects).Draw(t, "order"), rapid.IntRange(1, 5).Draw(t, "per file")) {
			content := encode(t, part, rapid.SampledFrom([]string{"json", "yaml"}).Draw(t, "form"))
			if rapid.Bool().Draw(t, "zipped") {
				content = zipped(content)
			}
			files[fmt.Sprintf("%d/%d", len(files)%2, len(files))] = &fstest.MapFile{Data: []byte(content)}
		}
		got, err := catalog.LoadFS(context.Background(), files)
		require.NoError(t, err)
		require.Equal(t, slices.Collect(want.Packages()), slices.Collect(got.Packages()))
		require.Equal(t, want.Digest(), got.Digest())
	})
}

func TestFaultIsFoundInItsLine(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		objects, _ := drawObjects(t)
		form := rapid.SampledFrom([]string{"json", "yaml"}).Draw(t, "form")
		lines := strings.Split(encode(t, objects, form), "\n")
		line := rapid.IntRange(1, len(lines)).Draw(t, "line")
		lines[line-1] += "\x01"
		_, err := load("f."+form, strings.Join(lines, "\n"))
		require.ErrorContains(t, err, fmt.Sprintf("f.%s: line %d: ", form, line))
	})
}

func TestDamageGivesAnErrorOrASoundCatalog(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		objects, _ := drawObjects(t)
		words := strings.SplitAfter(encode(t, objects, rapid.SampledFrom([]string{"json", "yaml"}).Draw(t, "form")),
			" ")
		for range 10 {
			damaged := slices.Clone(words)
			damaged[rapid.IntRange(0, len(words)-1).Draw(t, "place")] += rapid.SampledFrom([]string{
				`null, "x": `,
				`7, "x": `,
				`[], "x": `,
				`{}, "x": `,
				"null\nx: ",
				"*a ",
				"&a ",
				"!!int ",
				"\n",
				"{",
				"? ",
				"<<: ",
			}).Draw(t, "damage")
			c, err := load("f", strings.Join(damaged, ""))
			if err == nil {
				requireRoundTrip(t, c)
			} else {
				require.ErrorAs(t, err, new(*catalog.Error))
			}
		}
	})
}

func TestRangeThatParsesCanBeUsed(t *testing.T) {
	word := rapid.SampledFrom([]string{"||", "|", " ", " ", ">=", "<", "!", "x", "1", "1.x", "1.2.0", "1.2.0-x", "-"})
	seeded.Check(t, func(t *rapid.T) {
		for _, words := range rapid.SliceOfN(rapid.SliceOfN(word, 0, 7), 50, 50).Draw(t, "ranges") {
			if contains, err := catalog.ParseRange(strings.Join(words, "")); err == nil {
				require.NotPanics(t, func() { contains(semver.MustParse("0.1.0")) })
			}
		}
	})
}

func TestRanges(t *testing.T) {
	for versions, want := range map[string]bool{">=1.0.0": true, "1.2.x": true, ">= 1.0.0 < 2.0.0": true, "!1.2.4": true, "<1.0.0 || 1.2.5": true, "1.0.0 - 2.0.0": false} {
		contains, err := catalog.ParseRange(versions)
		require.NoError(t, err)
		assert.Equal(t, want, contains(semver.MustParse("1.2.5")), versions)
	}
	for _, versions := range []string{"", "^1.2.0", "~1.2.0", "1.2", "*", "<v1.12.0", ">=1.0.0, <2.0.0", "1.0.0 || || 2.0.0"} {
		_, err := catalog.ParseRange(versions)
		assert.Error(t, err, versions)
	}
}
