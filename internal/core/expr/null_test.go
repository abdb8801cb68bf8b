package expr

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

func fillWith(t require.TestingT, value, v any) (any, error) {
	env, err := NewEnv("v")
	require.NoError(t, err)
	template, err := env.Compile(value)
	require.NoError(t, err)
	return template(&Scope{Variables: map[string]any{"v": v}, Room: 1 << 20})
}

func TestNullAndMissingAreAlike(t *testing.T) {
	for source, want := range map[string]any{
		"has(v.a)": false, "v.a == null": true, "null != v.a": false, "v.a.b == null": true, "'a' in v": false,
		"v.?a.orValue('x')": "x", "v.?a.?b.orValue('x')": "x", "v.?a == null": true, "v.?a.orValue(null)": nil,
		"v[?'a'].hasValue()": false, "size(v)": int64(0), "[v.?a, 1]": []any{int64(1)},
		"json.encode({'a': v.?a})": "{}", "v.map(k, k)": []any{},
	} {
		for _, v := range []map[string]any{{}, {"a": nil}} {
			got, err := fillWith(t, "${"+source+"}", v)
			require.NoError(t, err, source)
			assert.Equal(t, want, got, "%s for %v", source, v)
		}
	}
}

func TestNothingLeavesItsFieldOrItemOut(t *testing.T) {
	template := map[string]any{
		"optional": "${v.?gone}", "default": "${v.?gone.orValue(null)}", "null": "${v.null_}", "there": "${v.?here}",
		"literal": nil, "list": []any{"${v.?gone}", "a", nil}, "copy": "${v}",
	}
	v := map[string]any{"here": "x", "null_": nil}
	got, err := fillWith(t, template, v)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"there": "x", "literal": nil, "list": []any{"a", nil}, "copy": v}, got)

	_, err = fillWith(t, "a-${v.?gone}", v)
	assert.ErrorContains(t, err, "give it a default")
	_, err = fillWith(t, "${v.misspelt}", v)
	assert.True(t, IsMissing(err))
}

func TestEncodersGiveWhatEncodingsLists(t *testing.T) {
	got, err := fillWith(
		t,
		[]any{"${base64.encode(v)}", "${json.encode(v)}", "${sha256('abc')}", "${urlEncode(v)}"},
		"a\n\"<b",
	)
	require.NoError(t, err)
	assert.Equal(t, []any{
		"YQoiPGI=", `"a\n\"<b"`, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", "a%0A%22%3Cb",
	}, got)
	seeded.Check(t, func(t *rapid.T) {
		text, encoder := rapid.String().Draw(t, "text"), rapid.SampledFrom(encoders).Draw(t, "encoder")
		got, err := fillWith(t, "${"+encoder+"(v)}", text)
		require.NoError(t, err)
		if encoder == "json.encode" {
			got = got.(string)[1 : len(got.(string))-1]
		}
		require.Contains(t, Encodings(text), got)
	})
}

func TestUsesNameWhatIsReadOfEachElement(t *testing.T) {
	env, err := NewEnv("v")
	require.NoError(t, err)
	for source, want := range map[string][]Path{
		"v.map(x, x.a.b)": {{"a", "b"}}, "size(v)": nil, "v[0].a": {{"a"}}, "v.filter(x, x.a)": {{}, {"a"}},
		"v.filter(x, x.a).map(y, y.b)": {{"b"}, {"a"}}, "v.exists(x, [1].all(x, x > 0))": nil, "v + []": {{}},
		"v.map(x, x.a, x.b)": {{"a"}, {"b"}}, "v.map(x, [x][0].a)": {{}},
	} {
		uses := env.Uses("${" + source + "}")
		require.Len(t, uses, 1, source)
		assert.ElementsMatch(t, want, uses[0].Each, source)
	}
}
