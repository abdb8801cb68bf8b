package olm_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/internal/operators/olm"
	"pawl.dev/pawl/test/seeded"
)

const (
	extraFile = "manifests/extra.yaml"
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
)

func TestRefusalsNameFileAndLine(t *testing.T) {
	csv := func(old, replacement string) []edit { return []edit{{csvFile, old, replacement}} }
	extra := func(content string) []edit { return []edit{{extraFile, "", content}} }
	bomb := "a0: &a0 " + strings.Repeat("x", 1<<20) + "\nall: [" + strings.Repeat("*a0, ", 100) + "]\n"
	for _, c := range []struct {
		edits []edit
		// at is text on the line that must be named, in the file of the last edit.
		at, words string
	}{
		{csv("  version: 0.1.0\n  install", "  version: 0.1.0\n\tinstall"), "\tinstall", "indented with a tab"},
		{csv("strategy: deployment", "strategy: a: b"), "strategy", "check the indentation"},
		{csv("AllNamespaces", "allNamespaces"), "allNamespaces", "it must be AllNamespaces"},
		{csv("  version: 0.1.0\n  install", "  version: 0.1\n  install"), "  version: 0.1", "spec.version: it must be of type string, and is of type number"},
		{csv("verbs: [create]", "verbs: create"), "verbs: create", "permissions[0].rules[0].verbs: it must be of type array"},
		{csv("/version: 0.1.0", "/version: yes"), "/version: yes", "is of type bool"},
		{csv("containers:\n", "overhead: {cpu: '1e-999999999'}\n                containers:\n"), "apiVersion", "template.spec.overhead.cpu must be a quantity"},
		{csv("supported: true", "supported: false"), "- type: AllNamespaces", "none is supported"},
		{csv("strategy: deployment", "strategy: helm"), "strategy: helm", "must be deployment"},
		{csv("name: postcards.", "name: letters."), "name: letters.", "is not in manifests/"},
		{csv("", "  apiservicedefinitions:\n    owned: [{name: metrics}]\n"), "name: metrics", "does not install API services"},
		{csv("deploymentName: postcard", "deploymentName: other"), "deploymentName", `no Deployment "other"`},
		{csv("sideEffects: None", "sideEffects: Some"), "sideEffects", "only None"},
		{csv("[postcard.example.com]\n          apiV", "['*']\n          apiV"), "'*'", `the group "*"`},
		{csv("[postcard.example.com]\n          apiV", "[pawl.dev]\n          apiV"), "pawl.dev", `the group "pawl.dev"`},
		{csv("", "        - {apiGroups: [admissionregistration.k8s.io], resources: ['*']}\n"), "'*'", "webhook configurations"},
		{csv("", "    - {deploymentName: postcard, containerPort: 9443, targetPort: 8443}\n"), "8443", "leads the port 9443 to 9443"},
		{[]edit{asConversion, {csvFile, "supported: false", "supported: true"}}, "ConversionWebhook", "only the install mode AllNamespaces"},
		{[]edit{asConversion, {csvFile, "CRDs: [postcards", "CRDs: [letters"}}, "conversionCRDs", "does not own"},
		{[]edit{{crdFile, "", "  preserveUnknownFields: true\n"}, asConversion}, "conversionCRDs", "preserveUnknownFields"},
		{[]edit{{crdFile, "k8s.io/v1", "k8s.io/v1beta1"}}, "v1beta1", "only as apiextensions.k8s.io/v1"},
		{[]edit{{"metadata/annotations.yaml", "registry+v1", "plain+v0"}}, "plain+v0", "only registry+v1"},
		{extra(configMap + "---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: a}\n"), "kind: Job", "may not hold a Job.batch"},
		{extra("apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: a}\n"), "kind: Service", "may not hold"},
		{extra(configMap + "--- #\ndata: {}\n" + configMap), "data: {}", "ConfigMap settings is also in manifests/extra.yaml, line 1"},
		{extra("\nkind: ClusterServiceVersion\n"), "kind", "has one already"},
		{extra("# Notes\nJust words\n"), "Just", "not a Kubernetes object"},
		{extra(configMap + "data:\n  key: *hunter2\n"), "key", "an anchor that is not defined"},
		{extra("a: &a [*a]\n"), "a", "holds itself"},
		{extra(bomb), "a0", "passes the limit of 64 MiB"},
	} {
		files := example(t, "postcard.v0.1.0", c.edits...)
		file := c.edits[len(c.edits)-1].file
		line := 1 + slices.IndexFunc(strings.Split(string(files[file].Data), "\n"),
			func(line string) bool { return strings.Contains(line, c.at) })
		_, err := olm.Parse(files)
		if assert.ErrorContains(t, err, c.words) {
			assert.ErrorContains(t, err, fmt.Sprintf("%s: line %d: ", file, line))
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestRefusedLayouts(t *testing.T) {
	for words, change := range map[string]func(fstest.MapFS){
		"metadata/annotations.yaml: it is missing": func(f fstest.MapFS) { delete(f, "metadata/annotations.yaml") },
		"no ClusterServiceVersion":                 func(f fstest.MapFS) { delete(f, csvFile) },
		"manifests/more: it is a folder":           func(f fstest.MapFS) { f["manifests/more/crd.yaml"] = f[crdFile] },
		"larger than the limit of 8 MiB":           func(f fstest.MapFS) { f[crdFile].Data = make([]byte, olm.MaxFileSize+1) },
		"the limit of 2000 objects":                func(f fstest.MapFS) { f[crdFile].Data = []byte(strings.Repeat("{}\n---\n", olm.MaxObjects+1)) },
	} {
		files := example(t, "greeter.v1.0.0")
		change(files)
		_, err := olm.Parse(files)
		assert.ErrorContains(t, err, words)
	}
}

func TestHowFilesAreSavedDoesNotMatter(t *testing.T) {
	want := render(t, example(t, "greeter.v1.0.0"), olm.Options{})
	seeded.Check(t, func(t *rapid.T) {
		files := example(t, "greeter.v1.0.0")
		for _, name := range []string{crdFile, csvFile, "metadata/annotations.yaml"} {
			content := string(files[name].Data)
			if rapid.Bool().Draw(t, "as JSON") {
				encoded, err := yaml.YAMLToJSON(files[name].Data)
				require.NoError(t, err)
				indented, err := json.MarshalIndent(json.RawMessage(encoded), "", "\t")
				require.NoError(t, err)
				content = string(indented)
			}
			content = rapid.SampledFrom([]string{"", "---\n", "# A comment\n---\n---\n"}).
				Draw(t, "head") +
				content + rapid.SampledFrom([]string{"", "\n---\n"}).
				Draw(t, "tail")
			content = strings.ReplaceAll(content, "\n",
				rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end"))
			switch rapid.IntRange(0, 2).Draw(t, "encoding") {
			case 1:
				content = "\uFEFF" + content
			case 2:
				content, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(content)
			}
			files[name].Data = []byte(content)
		}
		files["manifests/.DS_Store"] = &fstest.MapFile{Data: []byte{0, 1}}
		require.Equal(t, want, render(t, files, olm.Options{}))
	})
}

func TestValuesMeanWhatTheyMeanToKubectl(t *testing.T) {
	scalar := rapid.OneOf(rapid.SampledFrom([]string{
		"yes",
		"No",
		"on",
		"y",
		`"off"`,
		"!!str no",
		"true",
		"0644",
		"0x1F",
		"1_000",
		"1e3",
		"1.50",
		"2027-01-01",
		"1:30",
		"1.2.3",
		"*base",
		"{<<: *base, b: 3}",
	}),
		rapid.StringMatching(`-?[0-9]{1,6}(\.[0-9]{1,3})?`), rapid.StringMatching(`[a-m]{1,5}`))
	seeded.Check(t, func(t *rapid.T) {
		content := configMap + "base: &base {a: 1, b: 2}\nvalues: [" + strings.Join(
			rapid.SliceOf(scalar).Draw(t, "values"), ", ") + "]\n"
		var want map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(content), &want))
		got := ofKind(render(t, example(t, "greeter.v1.0.0", edit{extraFile, "", content}), olm.Options{}), "ConfigMap")[0].Object
		wantJSON, _ := json.Marshal(want["values"])
		gotJSON, _ := json.Marshal(got["values"])
		require.JSONEq(t, string(wantJSON), string(gotJSON))
	})
}

func TestDamagedBundleIsRefusedWithALineOrRenders(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		for range 10 {
			files := example(t, "postcard.v0.1.0")
			if rapid.Bool().Draw(t, "converts") {
				files = example(t, "postcard.v0.1.0", asConversion)
			}
			file := files[rapid.SampledFrom([]string{csvFile, csvFile, crdFile, "metadata/annotations.yaml"}).Draw(t, "file")]
			lines := strings.Split(string(file.Data), "\n")
			i := rapid.IntRange(0, len(lines)-1).Draw(t, "line")
			key, _, _ := strings.Cut(lines[i], ":")
			lines[i] = rapid.SampledFrom([]string{"", " " + lines[i], strings.ToUpper(lines[i]), key + ":", key + ": []", key + ": [~]", key + ": {}", key + ": 7", key + `: "`}).
				Draw(t, "damage")
			file.Data = []byte(strings.Join(lines, "\n"))
			bundle, err := olm.Parse(files)
			if err != nil {
				require.Regexp(t, `^(manifests|metadata)/\w+\.yaml: line [1-9]\d*: [^\n]+$`, err.Error())
				continue
			}
			_, err = olm.Render(bundle, olm.Options{Namespace: "ops", Now: now})
			require.NoError(t, err)
		}
	})
}
