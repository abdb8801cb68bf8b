package plan

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/test/seeded"
)

func parsed(t require.TestingT, manifest string) (obj map[string]any) {
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &obj))
	return obj
}

// requireMasked checks that a secret is in no version, and that the versions differ exactly if it does.
func requireMasked(t *rapid.T, form string, show func(before, after string) (string, string)) {
	secrets := rapid.StringMatching(`q[a-z0-9]{12}`)
	old, next := secrets.Draw(t, "old"), secrets.Draw(t, "next")
	for _, later := range []string{old, next} {
		before, after := show(strings.ReplaceAll(form, "SECRET", old), strings.ReplaceAll(form, "SECRET", later))
		require.NotContains(t, before+after, old, form)
		require.NotContains(t, before+after, later, form)
		require.Equal(t, old == later, before == after, "%s\n%s\n%s", form, before, after)
	}
}

func TestNoSecretOfAnObjectIsShownAndEachChangeIs(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		for _, form := range []string{
			`{kind: Secret, data: {harmless: SECRET}}`,
			`{kind: Secret, data: SECRET}`,
			`{kind: ConfigMap, binaryData: {store.p12: SECRET}}`,
			`{kind: ConfigMap, data: {apiKey: SECRET}}`,
			`{kind: ConfigMap, data: {app.ini: "[db]\npassword = SECRET"}}`,
			`{kind: ConfigMap, metadata: {annotations: {kapp.k14s.io/original: '{"kind":"Secret","data":{"a":"SECRET"}}'}}}`,
			`{kind: Secret, metadata: {annotations: {objectset.rio.cattle.io/applied: SECRET}}}`,
			`{kind: Secret, metadata: {annotations: {openshift.io/token-secret.value: SECRET}}}`,
			`{kind: ConfigMap, data: {key: SECRET}}`,
			`{spec: {tokens: [first, SECRET]}}`,
			`{spec: {additionalResources: {items: [{kind: Secret, data: {a: SECRET}}]}}}`,
			`{spec: {additionalResources: {items: ["apiVersion: v1\nkind: Secret\ndata: {a: SECRET}"]}}}`,
			`{spec: {additionalResources: {templates: [{kind: "${kind}", stringData: {a: SECRET}}]}}}`,
			`{spec: {clusterTemplate: {gitRepoTemplate: {ciVariables: [{name: A, value: SECRET}]}}}}`,
			`{spec: {template: {spec: {containers: [{name: c, env: [{name: A, value: SECRET}]}]}}}}`,
			`{spec: {args: [--api-token, SECRET]}}`,
			`{spec: {args: [--password=SECRET]}}`,
			`{spec: {config: {template: "api_hash: SECRET"}}}`,
			`{spec: {target: {additionalFormats: {jks: {password: SECRET}}}}}`,
			`{spec: {gitRepoURL: "https://me:SECRET@git.example.test/a.git"}}`,
		} {
			requireMasked(t, form,
				func(before, after string) (string, string) { return Objects(parsed(t, before), parsed(t, after)) })
		}
		requireMasked(t, `{kind: ConfigMap, data: {homeserver.yaml: "modules: [{config: {x: SECRET}}]"}}`,
			func(before, after string) (string, string) {
				return Inputs(parsed(t, before), parsed(t, after))
			})
	})
}

func TestNoSecretOfAFileIsShownAndEachChangeIs(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		for _, form := range []string{
			"export GITHUB_TOKEN=SECRET\r\nOTHER=1\r\n",
			`{"user": "a", "clientSecret": "SECRET"}`,
			"password: |\n  first\n\n  SECRET\nnext: 1",
			"secrets:\r\n  example.test: SECRET\r\n",
			"tokens:\n- SECRET\nnext: 1",
			"- token:\n    SECRET",
			"Authorization: Bearer SECRET",
			"git clone https://SECRET@git.example.test/a.git",
			"uri: postgres://app:SECRET@db/app",
			"a\n-----BEGIN OPENSSH PRIVATE KEY-----\nSECRET\n-----END OPENSSH PRIVATE KEY-----\nb",
			"-----BEGIN PRIVATE KEY-----\nSECRET",
		} {
			requireMasked(t, form, Texts)
		}
		requireMasked(t, "SECRET", func(before, after string) (string, string) {
			return Values(map[string]string{"a": before}, map[string]string{"a": after})
		})
	})
}

func TestWhatIsNoSecretStays(t *testing.T) {
	_, shown := Texts("", "users:\n- password: x\n  name: a\nsigning_key_path: /secrets/k\n\nport: 1\n")
	assert.Equal(t, "users:\n- password: (hidden)\n  name: a\nsigning_key_path: /secrets/k\n\nport: 1\n", shown)

	const spec = "spec:\n  automountServiceAccountToken: false\n  generate:\n    password: Password\n  imagePullSecrets:\n  - name: pull\n  secretKeyRef:\n    key: a\n  secretName: s\n  topologyKey: zone\n"
	_, shown = Objects(nil, parsed(t, "kind: A\nmetadata: {name: a, uid: b}\nstatus: {c: d}\n"+spec))
	assert.Equal(t, spec, shown)
}

func TestAnyTextIsMaskedTheSameInBothVersions(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"password",
		"key",
		":",
		"=",
		" ",
		"\t",
		"-",
		"\n",
		"\r\n",
		"|",
		"a",
		"://",
		"@",
		"\xff",
		"-----BEGIN PRIVATE KEY-----",
	})
	seeded.Check(t, func(t *rapid.T) {
		file := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		before, after := Texts(file, file)
		require.Equal(t, before, after)
	})
}

func TestARenderedFileNamesTheSettingsThatChange(t *testing.T) {
	rendered := func(managedAs, file string) map[string]any {
		return parsed(t,
			fmt.Sprintf(`{kind: Secret, metadata: {labels: {pawl.dev/managed-as: %s}}, data: {config.yaml: %s}}`,
				managedAs, base64.StdEncoding.EncodeToString([]byte(file))))
	}
	const before, after = "a: {b: {c: 1}, same: 1}\ngoes: 1\ntokens: {first: me}", "a: {b: {c: 2}, same: 1}\ntokens: {second: me}"
	_, shown := Objects(rendered("object", before), rendered("object", after))
	assert.Equal(t, "data:\n  config.yaml: (hidden, changed in a.b, goes, tokens)\n", shown)
	_, shown = Objects(rendered("copy", before), rendered("copy", after))
	assert.Equal(t, "data:\n  config.yaml: (hidden, changed)\n", shown)
}
