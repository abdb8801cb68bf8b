package automations

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/test/seeded"
)

const (
	password = "\n- {name: password, vaultSecret: {path: p, generate: [key]}}"
	secret   = "${steps.password.secrets.key}"
)

func compile(t require.TestingT, steps string) (*Program, error) {
	var definition v1alpha1.AutomationDefinition
	require.NoError(t,
		yaml.UnmarshalStrict([]byte("for: {apiVersion: v1, kind: ConfigMap}\nserviceAccountName: a\nsteps:"+steps),
			&definition))
	return Compile(definition)
}

func applying(kind, rest string) string {
	return "\n- {name: a, apply: {apiVersion: v1, kind: " + kind + ", metadata: {name: n}, " + rest + "}}"
}

func requesting(rest string) string {
	return "\n- {name: h, onDelete: Retain, http: {connectionRef: {name: c}, " + rest + "}}"
}

func TestMistakesAreNamedWithTheirPlace(t *testing.T) {
	for steps, want := range map[string]string{
		applying("ConfigMap", `data: {x: "${objetc.a}"}`):                                                "spec.steps[a].apply.data.x: undeclared reference to 'objetc'",
		applying("ConfigMap", `data: {x: "${self.a}"}`):                                                  "undeclared reference to 'self'",
		applying("ConfigMap", `list: [{x: "${object.a +}"}]`):                                            "spec.steps[a].apply.list[0].x: Syntax error",
		applying("ConfigMap", `x: "${steps.pasword.path}"`) + password:                                   `there is no step "pasword". The steps are a, password`,
		applying("ConfigMap", `x: "${steps.password.pth}"`) + password:                                   `steps.password has no field "pth". It has skipped, mount, path, rotatedAt, secrets`,
		applying("ConfigMap", `x: "${steps.my-step.path}"`):                                              "write steps['my-step']",
		applying("Secret", `stringData: {x: "${steps.password.secrets.k}"}`) + password:                  `steps.password.secrets has no field "k". It has key`,
		applying("ConfigMap", `x: "${steps[object.a].path}"`):                                            "name one output of one step",
		applying("ConfigMap", `x: "${`+strings.Repeat("1+", 3000)+`1}"`):                                 "the limit of an expression",
		applying("ConfigMap", "x: "+strings.Repeat("x", maxDefinition)):                                  "over the limit of 256 KiB",
		applying(`"${object.kind}"`, "x: 1"):                                                             "written out with no expression",
		"\n- {name: a, after: [b], approval: {}}\n- {name: b, when: \"steps.a.by == ''\", approval: {}}": "a needs b needs a",
		"\n- {name: a, timeout: 1h, gitRepo: {apiSecretRef: {name: g}, path: p, repoName: r}}":           "spec.steps[a].timeout: it is over the limit of 2m0s",
		"\n- {name: h, http: {connectionRef: {name: c}, look: {path: /a}, create: {path: /a}}}":          "no delete to undo its create",
		requesting(`look: {path: "${object.url}"}`):                                                      "must begin with one '/'",
		requesting(`look: {path: "//example.com/"}`):                                                     "must begin with one '/'",
		requesting(`look: {path: /a, method: DELETE}`):                                                   "must change nothing",
		requesting(`look: {path: /a, headers: {host: example.com}}`):                                     `cannot set "host"`,
		requesting(`look: {path: "/${found.id}"}`):                                                       "undeclared reference to 'found'",
	} {
		_, err := compile(t, steps)
		assert.ErrorContains(t, err, want)
	}
}

func TestASecretGoesOnlyWhereItStaysOne(t *testing.T) {
	const exposed, opaque = "would be exposed there", "can only be passed on"
	for steps, want := range map[string]string{
		applying("Secret", `stringData: {x: "a `+secret+` b"}`):                                                               "",
		requesting(`look: {path: /a, headers: {X-Key: "` + secret + `"}}, create: {path: /a, body: {a: ["` + secret + `"]}}`): "",
		"\n- {name: v, vaultSecret: {path: q, data: {x: '" + secret + "'}}}":                                                  "",
		"\n- {name: c, activity: {name: n, taskQueue: q, input: {x: '" + secret + "'}}}":                                      "",
		"\n- {name: c, activity: {name: n, taskQueue: q, input: {x: 'a" + secret + "'}}}":                                     "cannot be part of a text",
		applying("ConfigMap", `stringData: {x: "`+secret+`"}`):                                                                exposed,
		applying("Secret", `stringData: {x: "a ${urlEncode(steps.password.secrets.key)}"}`):                                   "",
		applying("Secret", `stringData: {x: "${base64.encode('me:' + sha256(steps.password.secrets.key))}"}`):                 "",
		applying("Secret", `stringData: {x: "${json.encode({'token': [steps.password.secrets.key]})}"}`):                      "",
		applying("Secret", `stringData: {x: "${size(sha256(steps.password.secrets.key))}"}`):                                  opaque,
		applying("Secret", `stringData: {x: "${{'a': 'b'}[steps.password.secrets.key]}"}`):                                    opaque,
		applying("Secret", `stringData: {x: "${{steps.password.secrets.key: 1}}"}`):                                           opaque,
		applying("Secret", `stringData: {x: "${json.encode({?'a': steps.password.secrets.key})}"}`):                           opaque,
		applying("Secret", `stringData: {x: "${json.encode([?steps.password.secrets.key])}"}`):                                opaque,
		applying("ConfigMap", `x: "${sha256(steps.password.secrets.key)}"`):                                                   exposed,
		applying("ConfigMap", `x: "${urlEncode(steps.password.secrets.key)}"`):                                                exposed,
		applying("Secret", `type: "`+secret+`"`):                                                                              exposed,
		applying("Secret", `stringDataX: {x: "`+secret+`"}`):                                                                  exposed,
		applying("Secret", `stringData: {"`+secret+`": x}`):                                                                   exposed,
		requesting(`look: {path: /a, query: {key: "` + secret + `"}}`):                                                        exposed,
		requesting(`look: {path: /a}, outputs: {key: "` + secret + `"}`):                                                      exposed,
		"\n- {name: f, gitFile: {apiSecretRef: {name: g}, repo: a/b, path: p, content: '" + secret + "'}}":                    exposed,
		"\n- {name: w, when: \"steps.password.secrets.key > 'm'\", approval: {}}":                                             exposed,
		applying("ConfigMap", `x: "${[1].map(steps, .steps.password.secrets.key)}"`):                                          exposed,
		applying("ConfigMap", `x: "${steps.?password['secrets'].key.orValue('')}"`):                                           exposed,
		applying("ConfigMap", `x: "${[steps.password].map(p, p.secrets.key)}"`):                                               "name one output of one step",
		applying("Secret", `stringData: {x: "${int(steps.password.secrets.key)}"}`):                                           opaque,
		applying("Secret", `stringData: "${steps.password.secrets}"`):                                                         opaque,
		applying("Secret", "x: 1") + "\n- {name: w, when: \"has(steps.a.object.data.x)\", approval: {}}":                      "see none of a Secret's values",
	} {
		if _, err := compile(t, password+steps); want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, want, steps)
		}
	}
}

func TestStepsComeAfterWhatTheyNeedAndApprovalsAfterWhatTheyShow(t *testing.T) {
	p, err := compile(
		t,
		"\n- {name: ok, approval: {}}\n- {name: use, after: [ok], vaultSecret: {path: '${steps.password.path}', generate: [k]}}"+password,
	)
	require.NoError(t, err)
	assert.Equal(t, []string{"password"}, p.Step("ok").Needs)

	seeded.Check(t, func(t *rapid.T) {
		var steps []string
		for i := range rapid.IntRange(1, 8).Draw(t, "steps") {
			var after []string
			for earlier := range i {
				if rapid.IntRange(0, 2).Draw(t, "edge") == 0 {
					after = append(after, fmt.Sprint("s", earlier))
				}
			}
			action := rapid.SampledFrom([]string{"approval: {}", "wait: {duration: 1s}"}).Draw(t, "action")
			steps = append(steps, fmt.Sprintf("\n- {name: s%d, after: [%s], %s}", i, strings.Join(after, ","), action))
		}
		p, err := compile(t, strings.Join(rapid.Permutation(steps).Draw(t, "order"), ""))
		require.NoError(t, err, "the edges for approvals must bring no cycle")
		for i, s := range p.Steps {
			require.Subset(t, s.Needs, s.After)
			for _, name := range s.Needs {
				require.Contains(t, p.Steps[:i], p.Step(name))
			}
		}
	})
}

func value(depth int) *rapid.Generator[any] {
	leaf := rapid.SampledFrom([]any{"a", "b", int64(1), true, []any{"a"}})
	if depth == 0 {
		return leaf
	}
	return rapid.OneOf(leaf, rapid.MapOfN(rapid.SampledFrom([]string{"x", "y", "a/b c"}), value(depth-1), 0, 3).AsAny())
}

// This is what lets a run sleep through all other changes to its object.
func TestAnExpressionGivesTheSameForTheFieldsThatItIsSaidToRead(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		path := func() string {
			return "object" + strings.Join(
				rapid.SliceOfN(rapid.SampledFrom([]string{".x", ".y", "['a/b c']", ".?x", "[?'y']"}), 0, 3).
					Draw(t, "path"),
				"")
		}
		source := fmt.Sprintf(
			rapid.SampledFrom([]string{"%s == %s", "[has(%s.x), size(%s)]", "%s.map(k, %s)", "%s[string(%s)]", "{'k': %s.?y.orValue(%s)}"}).
				Draw(t, "form"),
			path(),
			path(),
		)
		compiled, err := compileField("p", source, asExpression, []string{VarObject})
		if err != nil {
			t.Skip()
		}
		var fields Fields
		for _, use := range compiled.uses {
			fields = append(fields, use.Path[1:])
		}
		whole := map[string]any{"x": value(2).Draw(t, "x"), "y": value(2).Draw(t, "y")}
		want, wantErr := compiled.fill(Variables{VarObject: whole})
		got, gotErr := compiled.fill(Variables{VarObject: parseFields(fields.String()).Pick(whole)})
		require.Equal(t, wantErr == nil, gotErr == nil, source)
		require.Equal(t, want, got, source)
	})
}

func TestManyFieldsAreShortenedToTheirParents(t *testing.T) {
	var fields Fields
	for i := range 500 {
		fields = append(fields, expr.Path{"data", fmt.Sprint(i)})
	}
	assert.Equal(t, "/data", fields.String())
}

func TestTextStaysTextInPathsAndCostIsBounded(t *testing.T) {
	p, err := compile(t,
		requesting(
			`look: {path: "/a/${object.x}/b"}`,
		)+"\n- {name: v, vaultSecret: {path: 'a/${object.x}', generate: [k]}}"+
			"\n- {name: w, when: 'object.x.all(a, object.x.all(b, object.x.all(c, true)))', approval: {}}")
	require.NoError(t, err)
	seeded.Check(t, func(t *rapid.T) {
		variables := Variables{
			VarObject: map[string]any{"x": rapid.StringOf(rapid.RuneFrom([]rune(`a./\?#%; é`))).Draw(t, "x")},
		}
		if path, err := p.Step("h").Fill("http.look.path", variables); err == nil {
			require.Regexp(t, `^/a/[a-zA-Z0-9%.]+/b$`, path)
			require.NotContains(t, []any{"/a/./b", "/a/../b"}, path)
		}
		if path, err := p.Step("v").Fill("vaultSecret.path", variables); err == nil {
			require.Equal(t, 1, strings.Count(path.(string), "/"))
		}
	})
	_, err = p.Step("w").IsTrue("when", Variables{VarObject: map[string]any{"x": slices.Repeat([]any{"a"}, 1000)}})
	assert.EqualError(t, err,
		"spec.steps[w].when: the expression is over the cost limit of 100000: simplify it, or loop over less")
}

func TestAnAutomationNeverMatchesWhatCameFromIt(t *testing.T) {
	m, err := NewMatcher(
		v1alpha1.AutomationSubjects{KindReference: v1alpha1.KindReference{APIVersion: "v1", Kind: "Secret"}})
	require.NoError(t, err)
	for _, c := range []struct {
		owner, through string
		matches        bool
	}{{"", "", true}, {"cluster/c", "", true}, {"automationrun/r", "other", true}, {"automationrun/r", "this other", false}, {"automationrun/r", "", false}, {"automation/other", "", false}} {
		obj := &unstructured.Unstructured{}
		obj.SetAnnotations(
			map[string]string{v1alpha1.AnnotationOwner: c.owner, v1alpha1.AnnotationMadeThrough: c.through})
		mismatch, err := m.Mismatch("this", obj, nil)
		require.NoError(t, err)
		assert.Equal(t, c.matches, mismatch == "", c)
	}
}

func TestEveryObjectGivesARunName(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		name := RunName(rapid.StringMatching(`[a-z][a-z.-]{0,61}[a-z]`).Draw(t, "automation"),
			v1alpha1.MatchedObject{Name: rapid.String().Draw(t, "name")})
		require.Empty(t, validation.IsDNS1123Label(name))
	})
}
