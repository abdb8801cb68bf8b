package fileentry

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

var texts = rapid.OneOf(
	rapid.String(),
	rapid.SampledFrom([]string{"a", "no", "010", "<<", "a: b", "# c", "é", "x\ny", "~"}),
)

func values(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		texts.AsAny(), rapid.Int64().AsAny(), rapid.Bool().AsAny(), rapid.Float64Range(-1e6, 1e6).AsAny(),
		rapid.Just[any](nil),
	}
	if depth > 0 {
		below := values(depth - 1)
		choices = append(choices, rapid.SliceOfN(below, 0, 3).AsAny(), rapid.MapOfN(texts, below, 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

// written are values as people write them after a colon. A ¶ begins a line that is indented further.
var written = []string{
	" plain",
	" two words # note",
	" 'it''s # }'",
	` "a \" # b"`,
	" \"one¶# two\"",
	" one¶two",
	"",
	" # nothing",
	" ~",
	" |¶text¶# no comment",
	" >-¶folded¶¶on",
	" |+ # kept¶text\n",
	" |",
	" [a, {b: c}, d: e]",
	" [ # list¶a,¶]",
	" {}",
	" { a: 1, b, c: }",
	" &anchorN v",
	" !!str 1",
	" !!map &anchorN {a: b}",
	"¶- a¶- b: c¶  d: e¶-",
	" é 😀",
	" 2020-01-01",
	"¶a: 1¶# inner",
	" &anchorN",
}

// drawBlock writes a map, and returns the paths of the maps in it.
func drawBlock(t *rapid.T, file *strings.Builder, indent string, at []string) (paths [][]string) {
	deeper := indent + strings.Repeat(" ", rapid.IntRange(1, 4).Draw(t, "indent"))
	for _, key := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"b", "d", "'f'", `"h"`, "é"}), 1, 4, rapid.ID).Draw(t, "keys") {
		file.WriteString(rapid.SampledFrom([]string{"", "", "\n", "# above\n", indent + "# above\n"}).Draw(t, "above"))
		file.WriteString(indent + key + ":")
		below := append(slices.Clip(at), strings.Trim(key, `'"`))
		switch shape := rapid.IntRange(0, 3).Draw(t, "shape"); {
		case shape == 0 && len(at) < 2:
			file.WriteString("\n")
			paths = append(paths, drawBlock(t, file, deeper, below)...)
			continue
		case shape == 1:
			flows := []string{
				" {}",
				" {b: 1}",
				" { d: [1], b: '}', }",
				" {¶b: 1, # one¶d: 2 # two¶}",
				" {¶d: 1 }",
				" {b: 1,¶d: 2}",
			}
			file.WriteString(strings.ReplaceAll(rapid.SampledFrom(flows).Draw(t, "flow"), "¶", "\n"+deeper))
			paths = append(paths, below)
		default:
			value := rapid.SampledFrom(written).Draw(t, "value")
			file.WriteString(strings.NewReplacer("¶", "\n"+deeper, "N", fmt.Sprint(file.Len())).Replace(value))
		}
		file.WriteString("\n")
	}
	return append(paths, at)
}

// drawFile returns a file's name and content, and the path of one of its maps.
func drawFile(t *rapid.T) (name, content string, parent []string) {
	save := saved[rapid.SampledFrom(slices.Sorted(maps.Keys(saved))).Draw(t, "saved")]
	if rapid.Bool().Draw(t, "mixed line ends") {
		save = func(s string) string { return strings.Replace(s, "\n", "\r\n", 2) }
	}
	if rapid.IntRange(0, 3).Draw(t, "format") > 0 {
		var file strings.Builder
		paths := drawBlock(t, &file, "", nil)
		return "a.yaml", save(file.String() + "# end\n"), rapid.SampledFrom(paths).Draw(t, "parent")
	}
	entries := rapid.MapOfN(rapid.SampledFrom([]string{"b", "d", "é"}), values(1), 0, 3)
	step := rapid.SampledFrom([]string{"", "\t", "    "}).Draw(t, "step")
	text := jsonText(object{"m": entries.Draw(t, "entries"), "z": values(1).Draw(t, "other")}, step)
	return "a.json", save(text + "\n"), rapid.SampledFrom([][]string{nil, {"m"}}).Draw(t, "parent")
}

// meaning reads a file with none of the code under test, and returns it as JSON after a change.
func meaning(t *rapid.T, name, content string, change func(object)) string {
	data, unmarshal := object{}, yaml.Unmarshal
	if name == "a.json" {
		unmarshal = json.Unmarshal
	}
	require.NoError(t, unmarshal([]byte(strings.TrimPrefix(content, byteOrderMark)), &data), content)
	change(data)
	encoded, err := json.Marshal(data)
	require.NoError(t, err)
	return string(encoded)
}

func parentIn(data object, keys []string) object {
	for _, key := range keys {
		data = data[key].(object)
	}
	return data
}

func TestAddingChangingAndRemovingAnEntryGivesTheSameBytesBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		name, content, parent := drawFile(t)
		key := rapid.SampledFrom([]string{"a", "c: #", "e", "zz", "ü"}).Draw(t, "key")
		at := append(slices.Clip(parent), key)
		f, err := Parse(name, content)
		require.NoError(t, err, content)
		for range 3 {
			value := values(2).Draw(t, "entry")
			f, err = f.Set(at, value)
			require.NoError(t, err, content)
			require.JSONEq(t, meaning(t, name, content, func(data object) { parentIn(data, parent)[key] = value }),
				meaning(t, name, f.String(), func(object) {}))
			found, _ := f.Get(at)
			require.Equal(t, Text(at, value), Text(at, found))
			again, err := f.Set(at, value)
			require.NoError(t, err)
			require.Equal(t, f.String(), again.String())
		}
		f, err = f.Remove(at)
		require.NoError(t, err, content)
		require.Equal(t, content, f.String())
	})
}

func TestAnEntryThatSomeoneElseWroteCanBeReplacedOrRemoved(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		name, content, parent := drawFile(t)
		f, err := Parse(name, content)
		require.NoError(t, err, content)
		entries, _ := f.Get(parent)
		for key := range entries.(object) {
			at := append(slices.Clip(parent), key)
			replaced, err := f.Set(at, []any{"new"})
			require.NoError(t, err, "%s in\n%s", key, content)
			require.JSONEq(
				t,
				meaning(t, name, content, func(data object) { parentIn(data, parent)[key] = []any{"new"} }),
				meaning(t, name, replaced.String(), func(object) {}),
			)
			removed, err := f.Remove(at)
			if err != nil && strings.Contains(content, "|+") {
				continue // An empty line below the entry would become part of the text above it.
			}
			require.NoError(t, err, "%s in\n%s", key, content)
			_, exists := removed.Get(at)
			require.False(t, exists)
			require.Equal(t, strings.Contains(content, "# end"), strings.Contains(removed.String(), "# end"))
		}
	})
}

func TestAnyTextIsEditedOrRefused(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"m:",
		"k:",
		" ",
		"\n",
		"\n  ",
		"{",
		"}",
		"[",
		"]",
		",",
		"? ",
		": ",
		"- ",
		"&a ",
		"*a",
		"!t ",
		"! ",
		"|",
		"'",
		`"`,
		"#",
		"x",
		"<<: ",
		"\t",
	})
	seeded.Check(t, func(t *rapid.T) {
		for range 50 {
			content := "m:" + strings.Join(rapid.SliceOfN(pieces, 0, 10).Draw(t, "pieces"), "")
			if after, err := set("a.yaml", content, "m.k", "new"); err == nil {
				require.Contains(t, after, "new")
			}
			if after, err := remove("a.yaml", content, "m.k"); err == nil {
				require.LessOrEqual(t, len(after), len(content))
			}
		}
	})
}
