package expr

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

func fill(t require.TestingT, value, x any) (any, error) {
	env, err := NewEnv("x")
	require.NoError(t, err)
	template, err := env.Compile(value)
	if err != nil {
		return nil, err
	}
	return template(&Scope{Variables: map[string]any{"x": x}, Room: 1 << 20})
}

func TestExpressionsAreFilledIn(t *testing.T) {
	x := map[string]any{"name": "a", "labels": map[string]string{"tier": "one"}}
	for template, want := range map[string]any{
		"plain $ {x} {{x}}":                  "plain $ {x} {{x}}",
		"${x.name}-${1 + 1}":                 "a-2",
		"${1 + 1}":                           int64(2),
		"${x.labels}":                        map[string]any{"tier": "one"},
		"${[true, null]}":                    []any{true, nil},
		"${{'}': 'brace'}['}']}!":            "brace!",
		`${"\"}"}`:                           `"}`,
		"$${x.name} ${x.name}":               "${x.name} a",
		"${x.labels[?'size'].orValue('xs')}": "xs",
	} {
		got, err := fill(t, template, x)
		require.NoError(t, err, template)
		assert.Equal(t, want, got, template)
	}
	got, err := fill(t, map[string]any{"${x.name}.txt": []any{"${x.name}", 1.5}}, x)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"a.txt": []any{"a", 1.5}}, got)
}

func TestErrorsNameTheirPlaceAndNotTheTextAround(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	for template, want := range map[string]string{
		"${y}":        "undeclared reference to 'y'. For a literal",
		"${x.":        "never closed",
		"${x.absent}": "no such key: absent",
		"${x}":        "only a string, a number or a boolean",
		"${b'a'}":     "which JSON does not have",
		"${[0]" + strings.Repeat(".map(a, [a, a])", 40) + "}": "more than the limit",
		"${'hunter2' + x.absent}":                             "no such key",
		"${1.0/0.0}":                                          "no finite number",
		"${" + strings.Repeat(ten+".map(i, ", 8) + "i" + strings.Repeat(")", 8) + "}": "over the cost limit",
	} {
		_, err := fill(t, map[string]any{"data": []any{"hunter2 " + template}}, map[string]any{})
		require.ErrorContains(t, err, want)
		assert.Regexp(t, `^data\[0\]: `, err.Error())
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := fill(t, map[string]any{"a": 1, "${x}": 2}, "a")
	assert.ErrorContains(t, err, `two keys become "a"`)
}

func TestPlainEnvHasNoWayToMultiplyAValue(t *testing.T) {
	env, err := NewPlainEnv("x")
	require.NoError(t, err)
	for _, source := range []string{"${[0].map(a, [a, a])}", "${optional.of(0).optMap(a, [a, a])}", "${x.replace('', x)}", "${'%s'.format([x])}"} {
		_, err := env.Compile(source)
		assert.ErrorContains(t, err, "undeclared reference", source)
	}
	_, err = env.Compile("${has(x.a) ? x.?b.orValue('c') : base64.encode(b'd')}")
	assert.NoError(t, err)
}

func TestTextStaysText(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		tricky := rapid.StringOf(rapid.RuneFrom([]rune("${}x'\"\\:\n ä")))
		literal, value := tricky.Draw(t, "literal"), tricky.Draw(t, "value")
		got, err := fill(t, strings.ReplaceAll(literal, "${", "$${")+" ${x}", value)
		require.NoError(t, err)
		require.Equal(t, literal+" "+value, got)
	})
}

func TestUsesAreFoundInOrderInEveryKindOfExpression(t *testing.T) {
	env, err := NewEnv("x")
	require.NoError(t, err)
	for source, want := range map[string]string{
		"${1}":                          "",
		"${x.a.startsWith(x.b)}":        "x.b x.a",
		"${[x.a, {x.b: x['c']}][0].d}":  "x.a x.b x.c",
		"${has(x.a) ? x.?b : x.c[x.d]}": "x.a x.b x.c x.d",
		"${x.a.map(x, [x.b, .x.c])}":    "x.a x.c",

		"${google.protobuf.Int64Value{value: x.a}}": "x.a",
	} {
		var paths []string
		for _, use := range env.Uses(source) {
			paths = append(paths, use.String())
		}
		assert.Equal(t, want, strings.Join(paths, " "), source)
	}
}
