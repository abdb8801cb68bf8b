package manifest

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

// files has the content of each file. One that begins with "-> " is a symbolic link.
type files map[string]string

func team(name string) string {
	return "apiVersion: old.example.com/v1\nkind: Team\nmetadata:\n  name: " + name + "\nspec:\n  size: 1\n"
}

const (
	resize  = "apiVersion: old.example.com/v1\nkind: Team\nmetadata: {name: a}\nspec: {size: 2}\n"
	sops    = "sops: {mac: 'ENC[AES256_GCM,data:x]', version: 3.9.0}\n"
	chart   = "apiVersion: v2\nname: chart\nversion: 1.0.0\n"
	failing = "hush: [\n"
)

var otherTools = files{
	"README.md":                    "```yaml\n" + team("example") + "```\n",
	".git/x.yaml":                  team("git"),
	".github/workflows/ci.yaml":    "on: push\njobs: {a: {steps: [{run: 'echo ${{ github.sha }}'}]}}\n",
	".sops.yaml":                   "creation_rules: [{path_regex: .*}]\n",
	"renovate.json":                "{\n  // a comment\n  \"extends\": []\n}",
	"dashboards/list.json":         `[{"kind": "Team"}]`,
	"ansible/play.yml":             "- hosts: all\n  vars: {a: !vault x}\n",
	"empty.yaml":                   "",
	"comments.yaml":                "---\n# nothing\n---\n",
	"latin1.yaml":                  "name: \xe9\n",
	"logo.png":                     "\x89PNG\x00",
	"secret.yaml":                  "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n" + sops,
	"whole.enc.yaml":               "apiVersion: ENC[a]\nkind: ENC[b]\ndata: {a: 'ENC[c]'}\n" + sops,
	"kind.yaml":                    "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Team\n",
	"role.yaml":                    "apiVersion: v1\nkind: Role\nmetadata: {name: r}\nrules: [{apiGroups: [old.example.com]}]\n",
	"nameless.yaml":                "apiVersion: apps/v1\nkind: Deployment\n",
	"chart/Chart.yaml":             chart,
	"chart/values.yaml":            "team: {kind: Team}\n",
	"chart/templates/service.yaml": "{{- if .Values.on }}\napiVersion: v1\nkind: Service\nmetadata: {}\n{{- end }}\n",
	"flux/kustomization.yaml":      "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec: {path: .}\n",
	"web/kustomization.yaml":       "resources: [missing.yaml]\npatches: [{path: patch.yaml}]\n",
	"web/patch.yaml":               "- {op: remove, path: /spec}\n",
}

func newSearch() *Search {
	return &Search{
		Recursive: true, Limits: planLimits,
		Groups: []string{"old.example.com"}, Kinds: []schema.GroupKind{{Group: "old.example.com", Kind: "Team"}},
		Consults: func(kind schema.GroupKind) bool { return kind.Kind == "Deployment" },
	}
}

func (f files) write(t require.TestingT, folder string) {
	for name, content := range f {
		name = filepath.Join(folder, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			require.NoError(t, os.Symlink(target, name))
		} else {
			require.NoError(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
}

// outcome has "<namespace>/<name>=<size>" for each object, and "lost <file>" or "note <file>" for each remark.
func outcome(found Found, folder string) string {
	var parts []string
	for _, obj := range found.Objects {
		spec, _ := obj.Object["spec"].(map[string]any)
		parts = append(parts, fmt.Sprintf("%s/%s=%v", obj.GetNamespace(), obj.GetName(), spec["size"]))
	}
	for _, remark := range found.Remarks {
		weight := map[bool]string{true: "lost ", false: "note "}[remark.Lost]
		parts = append(parts, weight+strings.TrimPrefix(remark.File, folder+"/"))
	}
	return strings.Join(parts, ", ")
}

func TestSearchOfAFolderAsPeopleKeepIt(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(team("a"))
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a search downloads nothing")
	}))
	defer server.Close()
	remote := strings.Replace(server.URL, "://", "://user:hush@", 1) + "/x.yaml"
	const asJSON = `{"apiVersion": "old.example.com/v1", "kind": "Team", "metadata": {"name": "j"}, "spec": {"size": 1}}`
	base := func(more files) files {
		all := files{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": team("a")}
		maps.Copy(all, more)
		return all
	}
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"other tools' files": {otherTools, ""},
		"nested folders, a list and stray documents": {files{
			"a/b/c.YML": "---\n---\nreplicas: 2\n---\n" + team("a") + "---\n- x\n",
			"list.json": `{"apiVersion": "v1", "kind": "List", "items": [` + asJSON + `]}`,
		}, "/a=1, /j=1"},
		"links": {files{
			"..data/a.yaml": team("a"), "a.yaml": "-> ..data/a.yaml", "again.yaml": "-> a.yaml", "sub/loop": "-> ..",
			".shared/b.yaml": team("b"), "linked": "-> .shared", "dangling.yaml": "-> nowhere",
		}, "/a=1, /b=1, note dangling.yaml"},
		"hidden files and backups": {
			files{".history/a.yaml": team("a"), "a.yaml.bak": team("a")}, "note .history/a.yaml, note a.yaml.bak",
		},
		"broken files": {files{
			"good.yaml": team("good"), "syntax.yaml": team("a") + failing, "latin1.yaml": team("\xe9"),
			"nameless.yaml": team(""), "kindless.yaml": strings.Replace(team("a"), "kind:", "knd:", 1),
			"versionless.yaml": strings.Replace(team("a"), "apiVersion:", "apiversion:", 1),
		}, "/good=1, lost kindless.yaml, lost latin1.yaml, lost nameless.yaml, lost syntax.yaml, lost versionless.yaml"},
		"templates": {files{
			"c/Chart.yaml": chart, "c/templates/plain.yaml": team("plain"), "c/templates/sub/valid.yaml": team(`"{{ .Values.a }}"`),
			"c/templates/range.yaml": "{{ range .Values.teams }}\n" + team("{{ . }}") + "{{ end }}", "a.yaml.j2": team("{{ a }}"),
			"templates/no-chart.yaml": team(`"{{ .Name }}"`), "c/values.yaml": "extraObjects: [" + asJSON + "]",
		}, "/plain=1, /{{ .Name }}=1, lost a.yaml.j2, lost c/templates/range.yaml, lost c/templates/sub/valid.yaml, lost c/values.yaml"},
		"SOPS": {files{
			"part.yaml": team("a") + sops, "whole.yaml": "apiVersion: ENC[a]\nkind: ENC[b]\nspec: {size: 'ENC[c]'}\n" + sops,
		}, "lost part.yaml, note whole.yaml"},
		"an overlay": {base(files{
			"prod/kustomization.yaml": "resources: [../base]\nnamespace: prod\npatches: [{path: patch.yaml}]", "prod/patch.yaml": resize,
		}), "prod/a=2"},
		"a component, and one that is not used": {base(files{
			"prod/kustomization.yml": "bases: [../base]\ncomponents: [../big]",
			"big/kustomization.yaml": "kind: Component\npatches: [{path: patch.yaml}]", "big/patch.yaml": resize,
			"idle/kustomization.yaml": "kind: Component\npatches: [{path: patch.yaml}]", "idle/patch.yaml": resize,
		}), "/a=2, note idle/kustomization.yaml"},
		"a kustomization with what cannot be had": {base(files{
			"base/kustomization.yaml": "resources: [a.yaml, ., broken.yaml, empty.yaml, '" + remote + "']\ngenerators: [ksops.yaml]\nnamespace: b",
			"base/a.yaml":             wide, "base/broken.yaml": failing, "base/empty.yaml": "",
		}), "b/a=1" + strings.Repeat(", note base/kustomization.yaml", 3)},
		"a misspelt resource": {
			base(files{"base/kustomization.yaml": "resources: [a.yaml, b.yaml, github.com/org/repo]"}),
			"/a=1, note base/kustomization.yaml, lost base/kustomization.yaml",
		},
		"a broken resource": {base(files{"base/a.yaml": team("a") + failing}), "lost base/a.yaml"},
		"a patch that does not apply": {base(files{
			"prod/kustomization.yaml": "resources: [../base]\npatches: [{patch: hush}]",
		}), "lost prod/kustomization.yaml"},
		"a remote patch": {base(files{
			"prod/kustomization.yaml": "resources: [../base]\npatches: [{path: '" + remote + "'}]",
		}), "lost prod/kustomization.yaml"},
		"a broken kustomization":    {base(files{"base/kustomization.yaml": failing}), "/a=1, lost base/kustomization.yaml"},
		"a file that is not listed": {base(files{"base/b.yaml": team("b")}), "/a=1, /b=1, note base/b.yaml"},
	} {
		folder := t.TempDir()
		c.files.write(t, folder)
		found, err := newSearch().In(folder)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, outcome(found, folder), "%s: %v", name, found.Remarks)
		assert.NotContains(t, fmt.Sprint(found.Remarks), "hush", name)
	}
}

func TestKustomizationNeitherDownloadsNorRunsGit(t *testing.T) {
	var reached atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer server.Close()
	programs := t.TempDir()
	require.NoError(
		t,
		os.WriteFile(filepath.Join(programs, "git"), []byte("#!/bin/sh\n: > \"$0.ran\"\nexit 1\n"), 0o755),
	)
	t.Setenv("PATH", programs)

	const repo, lost = "git@localhost:org/repo", "lost kustomization.yaml"
	url, own := server.URL+"/x.yaml", "resources: [a.yaml]\n"
	patcher := func(path string) string {
		return "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: '" + path + "'}"
	}
	for name, c := range map[string]struct {
		kustomization string
		files         files
		want          string
	}{
		"a ConfigMap's file":    {own + "configMapGenerator: [{name: c, files: ['key=" + url + "']}]", nil, lost},
		"a Secret's variables":  {own + "secretGenerator: [{name: s, env: '" + url + "'}]", nil, lost},
		"a transformer in git":  {own + "transformers: ['" + repo + "']", nil, lost},
		"a transformer's patch": {own + "transformers: [t.yaml]", files{"t.yaml": patcher(url)}, lost},
		"an inline one's patch": {own + "transformers:\n- |\n  " + patcher(url) + "\n", nil, lost},
		"a folder of them":      {own + "transformers: [t]", files{"t/kustomization.yaml": "resources: ['" + url + "']"}, lost},
		"a folder that is named like a repo": {
			"resources: ['" + repo + "']",
			files{repo + "/kustomization.yaml": "resources: [../../a.yaml]"}, "/a=1",
		},
		"local transformers": {
			own + "transformers:\n- t.yaml\n- '{apiVersion: builtin, kind: NamespaceTransformer, " +
				"metadata: {name: ns, namespace: b}, fieldSpecs: [{path: metadata/namespace, create: true}]}'",
			files{"t.yaml": patcher("p.yaml"), "p.yaml": resize}, "b/a=2",
		},
	} {
		folder := t.TempDir()
		files{"kustomization.yaml": c.kustomization, "a.yaml": team("a")}.write(t, folder)
		c.files.write(t, folder)
		found, err := newSearch().In(folder)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, outcome(found, folder), name)
		assert.False(t, reached.Swap(false), "%s is downloaded", name)
		assert.Error(t, os.Remove(filepath.Join(programs, "git.ran")), "%s runs git", name)
	}
}

func TestOnlyASearchOfAFolderPassesOverWhatIsNoManifest(t *testing.T) {
	folder := t.TempDir()
	files{"a.yaml": team("a"), "values.yaml": "replicas: 2"}.write(t, folder)
	_, err := (&Reader{}).Read(folder)
	assert.ErrorContains(t, err, "values.yaml: document 1")
	_, err = newSearch().In(filepath.Join(folder, "values.yaml"))
	assert.ErrorContains(t, err, "values.yaml: document 1")
}

func TestOtherToolsFilesCountTowardsNoLimit(t *testing.T) {
	folder, search := t.TempDir(), newSearch()
	search.Limits.Bytes, search.Limits.Objects = 200, 1
	files{"a.yaml": team("a"), "big.json": strings.Repeat(" ", 300), "other.yaml": two}.write(t, folder)
	found, err := search.In(folder)
	require.NoError(t, err)
	assert.Equal(t, "/a=1", outcome(found, folder))
	files{"b.yaml": team("b")}.write(t, folder)
	_, err = search.In(folder)
	assert.ErrorContains(t, err, "b.yaml: a plan may name 1 objects")
}

func TestNoObjectIsPassedOverInSilence(t *testing.T) {
	pieces := rapid.SliceOfN(
		rapid.SampledFrom(append(slices.Sorted(maps.Values(otherTools)), "---\n", "{{", "\t", "- ", sops)),
		0,
		2,
	)
	names := rapid.SampledFrom([]string{"a.yaml", "a.json", ".a.yaml", "a", "a.tpl", "c/templates/a.yaml", "k/a.yaml"})
	root := t.TempDir()
	seeded.Check(t, func(t *rapid.T) {
		folder, err := os.MkdirTemp(root, "")
		require.NoError(t, err)
		content := strings.Join(
			pieces.Draw(t, "before"),
			"",
		) + "\n---\n" + team(
			"a",
		) + "---\n" + strings.Join(
			pieces.Draw(t, "after"),
			"",
		)
		files{
			"c/Chart.yaml":         chart,
			"k/kustomization.yaml": "resources: [a.yaml]",
			names.Draw(t, "name"):  content,
		}.write(
			t,
			folder,
		)
		found, err := newSearch().In(folder)
		require.NoError(t, err)
		require.Regexp(t, "/a=1|(lost|note) ", outcome(found, folder))
	})
}
