package automations

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

const passwords = "\n- {name: each, forEach: object.data, vaultSecret: {path: '${item}', generate: [key]}}"

func following(kind, rest string) string {
	return "\n- {name: a, forEach: steps.each, apply: {apiVersion: v1, kind: " + kind + ", metadata: {name: n}, " + rest + "}}"
}

func TestLoopPassesOnAListAndKeepsItsSecrets(t *testing.T) {
	const exposed = "would be exposed there"
	for steps, want := range map[string]string{
		applying("ConfigMap", `x: "${steps.each.map(r, r.path + r.item)}"`):                "",
		following("Secret", `stringData: {x: "${base64.encode(item.secrets.key)}"}`):       "",
		applying("ConfigMap", `x: "${steps.each.path}"`):                                   "write steps.each.map(r, r.path)",
		applying("ConfigMap", `x: "${steps.each[0].pth}"`):                                 `has no field "pth"`,
		applying("ConfigMap", `x: "${steps.each.map(r, r.secrets.key)}"`):                  exposed,
		applying("Secret", `stringData: {x: "${steps.each[0].secrets.key}"}`):              "forEach: steps.each",
		following("ConfigMap", `x: "${item.secrets.key}"`):                                 exposed,
		following("Secret", `stringData: {x: "${[item].map(i, i.secrets.key)[0]}"}`):       "name one",
		following("Secret", `stringData: {x: "${item.secrets.key > 'm' ? 'a' : ''}"}`):     "can only be passed on",
		applying("ConfigMap", `x: "${item}"`):                                              "undeclared reference to 'item'",
		applying("ConfigMap", `x: "${tick}"`):                                              "spec.schedule, which is missing",
		applying("List", "items: []"):                                                      "or one with forEach",
		"\n- {name: ok, forEach: '[1]', approval: {}}":                                     "give forEach or once to those",
		"\n- {name: o, once: steps.password.secrets.key, wait: {duration: 1s}}" + password: exposed,
	} {
		if _, err := compile(t, passwords+steps); want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, want, steps)
		}
	}
}

func TestOnlyWhatIsReadOfAListIsKept(t *testing.T) {
	p, err := compile(t, `
- {name: all, lookup: {apiVersion: v1, kind: Node}}
- name: each
  forEach: steps.all.objects.filter(n, n.spec.unschedulable)
  apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${item.metadata.name}"}}
- {name: last, when: "steps.each.all(r, r.object.data.ok == r.item.status.ok)", wait: {duration: 1s}}`)
	require.NoError(t, err)
	assert.Equal(
		t,
		"/objects/metadata/name /objects/spec/unschedulable /objects/status/ok",
		p.OutputReads("all").String(),
	)
	assert.Equal(t, "/item/status/ok /object/data/ok", p.OutputReads("each").String())
}

func TestValuesAreEscapedForTheBodysType(t *testing.T) {
	sending := func(contentType, body string) (*Program, error) {
		return compile(t, requesting(`send: {headers: {content-type: "`+contentType+`"}, body: "`+body+`"}`))
	}
	form, err := sending("application/x-www-form-urlencoded; charset=utf-8", "name=${object.x}&every=5")
	require.NoError(t, err)
	seeded.Check(t, func(t *rapid.T) {
		x := rapid.String().Draw(t, "x")
		body, err := form.Step("h").Fill("http.send.body", Variables{VarObject: map[string]any{"x": x}})
		require.NoError(t, err)
		require.Equal(t, map[string]any{"name": x, "every": "5"}, body, url.QueryEscape(x))
	})
	markup, err := sending("application/xml", "<a>${object.x}</a>")
	require.NoError(t, err)
	body, err := markup.Step("h").Fill("http.send.body", Variables{VarObject: map[string]any{"x": "</a>&"}})
	require.NoError(t, err)
	assert.Equal(t, "<a>&lt;/a&gt;&amp;</a>", body)

	_, err = sending("application/yaml", "a: ${object.x}")
	assert.ErrorContains(t, err, "cannot escape a value for application/yaml")
	_, err = sending("${object.x}", "a")
	assert.ErrorContains(t, err, "takes no expression")
}
