package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMapsAreWalkedInTheOrderOfTheirKeys(t *testing.T) {
	data, labels := map[string]any{}, map[string]string{}
	for i := range 30 {
		data[fmt.Sprint("k", i)], labels[fmt.Sprint("k", i)] = "v", "v"
	}
	keys := slices.Sorted(maps.Keys(data))
	sorted, literal := strings.Join(keys, ","), "{'"+strings.Join(keys, "': 'v', '")+"': 'v'}"
	x := map[string]any{"data": data, "labels": labels, "list": []any{map[string]any{"inner": data}}}
	for source, want := range map[string]string{
		"x.data.map(k, {'name': k, 'value': x.data[k]}).map(e, e.name).join(',')": sorted,

		"x.labels.filter(k, true).join(',')":                        sorted,
		"x.data.map(k, k != '', k).join(',')":                       sorted,
		"x.list.map(e, e.inner.map(k, k).join(','))[0]":             sorted,
		literal + ".map(k, k).join(',')":                            sorted,
		"x.?data.orValue({}).map(k, k).join(',')":                   sorted,
		"x.?data.optMap(d, d.map(k, k)).value().join(',')":          sorted,
		"(true ? x.data : {}).map(k, k).join(',')":                  sorted,
		"'%s'.format([x.labels])":                                   "{" + strings.Join(keys, ": v, ") + ": v}",
		"{10: 0, 9: 0, 'a': 0, true: 0}.map(k, string(k))[2]":       "10",
		"['b', 'a'].map(e, e).join(',')":                            "b,a",
		"string(x.data.exists_one(k, k == 'k7') && 'k7' in x.data)": "true",
	} {
		got, err := fill(t, "${"+source+"}", x)
		require.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
	for range 10 {
		_, err := fill(t, "${x.data.all(k, x[k])}", x)
		require.EqualError(t, err, "no such key: k0", "an error is the same each time too")
	}
}

// Without a bound, each of these takes hours, or all the memory there is.
func TestNoExpressionOutgrowsTheCostLimit(t *testing.T) {
	x := map[string]any{"s": "ab", "big": strings.Repeat("a", 500_000), "list": make([]any, 100_000)}
	tree := "[x.s]" + strings.Repeat(".map(a, dyn(["+strings.Repeat("a, ", 99)+"a]))", 6)
	for _, source := range []string{
		"size([x.s]" + strings.Repeat(".map(a, a + a + a + a + a + a + a + a)", 14) + "[0])",
		"0 in [dyn([1])]" + strings.Repeat(".map(a, a + a + a + a + a + a + a + a)", 14) + "[0]",
		tree + " == " + tree,
		tree + "[0] in " + tree,
		"'%s'.format([" + tree + "])",
		"json.encode(" + tree + ")",
		"x.big.replace('', x.big)",
		"x.big.replace('', x.big) == '' || true",
		"x.list.join(x.big)",
		"x.big.indexOf(x.big + 'b')",
		"x.big.matches('" + strings.Repeat("[a-z]{1,1000}", 200) + "b')",
		"x.big.matches(x.big)",
		"x.list.all(i, size(x.big) > 0)",
	} {
		_, err := fill(t, "${"+source+"}", x)
		assert.ErrorContains(t, err, "over the cost limit of 20000", source)
	}
	_, err := fill(t, "${[0]"+strings.Repeat(".map(a, {a: a})", 12)+"}", x)
	assert.ErrorContains(t, err, "limit of 8 maps with computed keys")
	_, err = fill(t, "${[0]"+strings.Repeat(".map(a, [[[[a]]]])", 200)+"}", x)
	assert.ErrorContains(t, err, "limit of 32 deep")
	_, err = fill(t, strings.Repeat("${size(x.big)}", 200), x)
	assert.ErrorContains(t, err, "together, the expressions are over the cost limit")
}

func TestGuardedFunctionsStillWork(t *testing.T) {
	x := map[string]any{"s": "a-b", "n": int64(1), "big": strings.Repeat("a", 200_000), "list": []any{"a", "b"}}
	for source, want := range map[string]any{
		"x.s.replace('-', '+') + x.s.replace('-', '', 1)":      "a+bab",
		"x.s.split('-').join() + x.s.split('-', 1).join('.')":  "aba-b",
		"x.s.indexOf('b') + x.s.lastIndexOf('a', 1)":           int64(2),
		"x.s.matches('^[a-z-]{1,63}$') && !matches(x.s, '^b')": true,
		"x.n.matches('a') || size(x.big) == 200000":            true,
		"(x.list + x.list)[3] + base64.encode(bytes(x.s))":     "bYS1i",
		"x.list.all(e, x != null && e in x.list)":              true,
	} {
		got, err := fill(t, "${"+source+"}", x)
		require.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
}

func BenchmarkCompileTheSlowestExpressions(b *testing.B) {
	env, err := NewEnv("x")
	require.NoError(b, err)
	for name, source := range map[string]string{
		"lists": "[" + strings.Repeat(strings.Repeat("[", 31)+strings.Repeat("]", 31)+",", 64) + "]",
		"empty": "[" + strings.Repeat("{},", 1300) + "]",
		"sums":  "[" + strings.Repeat("[]+x+x+x,", 440) + "]",
		"equal": "[" + strings.Repeat("x[x]==x,", 500) + "]",
		"keys":  "[0].map(a,{{{a:a}:a}:{a:a}}).map(a,{{a:a}:{a:a}}).map(a,{a:a}).all(a,[" + strings.Repeat("a==a,", 780) + "]==[])",
		"loops": "[" + strings.Repeat("[0]"+strings.Repeat(".map(a,[a])", 10)+",", 35) + "]",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := env.Compile("${" + source + "}")
				require.NoError(b, err)
			}
		})
	}
}

func TestLongExpressionCountsAsSeveral(t *testing.T) {
	assert.Equal(t, 3, Count(map[string]any{"${x}": []any{"${x}-${x} $${x}", 1}}))
	assert.Equal(t, 245, Count("${"+strings.Repeat("x", 4000)+"}"))
}
