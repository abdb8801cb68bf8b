package fileentry

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type object = map[string]any

// saved returns a text in the ways in which people save it.
var saved = map[string]func(string) string{
	"plain":            func(s string) string { return s },
	"CR LF":            func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"byte-order mark":  func(s string) string { return byteOrderMark + s },
	"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
}

func set(name, content, at string, value any) (string, error) {
	f, err := Parse(name, content)
	if err == nil {
		f, err = f.Set(strings.Split(at, "."), value)
	}
	if err != nil {
		return "", err
	}
	return f.String(), nil
}

func remove(name, content, at string) (string, error) {
	f, err := Parse(name, content)
	if err == nil {
		f, err = f.Remove(strings.Split(at, "."))
	}
	if err != nil {
		return "", err
	}
	return f.String(), nil
}

func TestAnEntryIsAddedInTheFilesStyleAndRemovedWithoutATrace(t *testing.T) {
	for name, c := range map[string]struct{ file, before, after string }{
		"between sorted keys": {
			"a.yaml",
			"# Fleet\nm:\n    a: 'x'  # first\n      # more on a\n    # on z\n    z: \"y\"\n\nend: 010\n",
			"# Fleet\nm:\n    a: 'x'  # first\n      # more on a\n    k:\n        t: v\n    # on z\n    z: \"y\"\n\nend: 010\n",
		},
		"after unsorted keys":     {"a.yaml", "m:\n  z: 1\n  a: 2\n", "m:\n  z: 1\n  a: 2\n  k:\n    t: v\n"},
		"above a first comment":   {"a.yaml", "m:\n  # on z\n  z: 1\n", "m:\n  k:\n    t: v\n  # on z\n  z: 1\n"},
		"under an empty parent":   {"a.yaml", "m: # none yet\nz: 1\n", "m: # none yet\n  k:\n    t: v\nz: 1\n"},
		"after a list":            {"a.yml", "m:\n  a:\n  - 1\n  -\n", "m:\n  a:\n  - 1\n  -\n  k:\n    t: v\n"},
		"after a block of text":   {"a.yaml", "m:\n  a: |+\n    # x\n\n  z: 1\n", "m:\n  a: |+\n    # x\n\n  k:\n    t: v\n  z: 1\n"},
		"beside a merge":          {"a.yaml", "d: &d {a: 1}\nm:\n  <<: *d\n", "d: &d {a: 1}\nm:\n  <<: *d\n  k:\n    t: v\n"},
		"before a document's end": {"a.yaml", "---\nm:\n  a: é\n...\n", "---\nm:\n  a: é\n  k:\n    t: v\n...\n"},
		"in empty braces":         {"a.yaml", "m: {} # none\nz: 1\n", "m: {k: {t: v}} # none\nz: 1\n"},
		"in braces":               {"a.yaml", "a: 1\nm: { é: '}', a: [b: c] }\n", "a: 1\nm: { é: '}', a: [b: c], k: {t: v} }\n"},
		"in braces over lines":    {"a.yaml", "m: {\n  a: 1 # one\n }\n", "m: {\n  a: 1, # one\n  k: {t: v}\n }\n"},
		"JSON with tabs": {
			"a.json",
			"{\n\t\"m\": {\n\t\t\"a\": \"\\ud83d\\ude00\"\n\t},\n\t\"n\": 1.50\n}\n",
			"{\n\t\"m\": {\n\t\t\"a\": \"\\ud83d\\ude00\",\n\t\t\"k\": {\n\t\t\t\"t\": \"v\"\n\t\t}\n\t},\n\t\"n\": 1.50\n}\n",
		},
		"JSON's empty object":  {"a.json", "{\n  \"m\": {}\n}\n", "{\n  \"m\": {\n    \"k\": {\n      \"t\": \"v\"\n    }\n  }\n}\n"},
		"JSON by another name": {"fleet", "\n{\"m\":{\"z\":1}}\n", "\n{\"m\":{\"k\": {\"t\":\"v\"}, \"z\":1}}\n"},
	} {
		for way, save := range saved {
			t.Run(name+"/"+way, func(t *testing.T) {
				added, err := set(c.file, save(c.before), "m.k", object{"t": "v"})
				require.NoError(t, err)
				assert.Equal(t, save(c.after), added)
				removed, err := remove(c.file, added, "m.k")
				require.NoError(t, err)
				assert.Equal(t, save(c.before), removed)
			})
		}
	}
}

func TestSet(t *testing.T) {
	for name, c := range map[string]struct {
		file, before, at string
		value            any
		after            string
	}{
		"an empty file":            {"a.yaml", "", "m.k", int64(1), "m:\n  k: 1\n"},
		"an empty JSON file":       {"a.json", "", "m.k", "<", "{\n  \"m\": {\n    \"k\": \"<\"\n  }\n}\n"},
		"only comments":            {"a.yaml", "---\n# Fleet", "k", true, "---\n# Fleet\nk: true"},
		"below the heading":        {"a.yaml", "# Fleet\nz: 1\n", "k", nil, "# Fleet\nk: null\nz: 1\n"},
		"missing parents":          {"a.yaml", "a: 1\n", "m.n.k", []any{"no", 1e21}, "a: 1\nm:\n  \"n\":\n    k:\n      - \"no\"\n      - 1000000000000000000000\n"},
		"a null parent":            {"a.yaml", "m: ~ # none\n", "m.k", "010", "m: # none\n  k: \"010\"\n"},
		"the same value":           {"a.yaml", "k: {b: 0x10, a: 'x'}\n", "k", object{"a": "x", "b": 16.0}, "k: {b: 0x10, a: 'x'}\n"},
		"one field of an entry":    {"a.yaml", "k: # ours\n  # why\n  b:   1 # old\n  a: 'x'\n  c: 3\n", "k", object{"a": "x", "b": int64(2)}, "k: # ours\n  # why\n  b:   2 # old\n  a: 'x'\n"},
		"a text for a map":         {"a.yaml", "k: # ours\n  a: 1\nz: 1\n", "k", "a\nb: ${c}", "k: \"a\\nb: ${c}\" # ours\nz: 1\n"},
		"a text for a date":        {"a.yaml", "k: 2020-01-01\n", "k", "2020-01-01", "k: \"2020-01-01\"\n"},
		"an alias":                 {"a.yaml", "a: &a {b: 1}\nk: *a\n", "k", object{"b": int64(2)}, "a: &a {b: 1}\nk:\n  b: 2\n"},
		"a key without a value":    {"a.yaml", "{k, z: }", "k", "x", "{k: x, z: }"},
		"a file that ends in text": {"a.yaml", "a: |\n  x", "k", "y1", "k: y1\na: |\n  x"},
	} {
		t.Run(name, func(t *testing.T) {
			after, err := set(c.file, c.before, c.at, c.value)
			require.NoError(t, err)
			assert.Equal(t, c.after, after)
		})
	}
}

func TestWhatCannotBeEditedSafelyIsRefusedWithItsCause(t *testing.T) {
	bomb := "a0: &a0 [secret, secret]\n"
	for i := 'a'; i < 'z'; i++ {
		bomb += strings.NewReplacer("X", string(i), "Y", string(i+1)).Replace("Y0: &Y0 [*X0, *X0]\n")
	}
	for _, c := range []struct{ file, content, says string }{
		{"a.yaml", "m: &m\n  k: secret\nz: *m\n", "line 3: it uses an anchor"},
		{"a.yaml", "m:\n  k: {a: &a secret}\n  z: *a\n", "line 3: it uses an anchor"},
		{"a.yaml", "d: &d {k: secret}\nm: *d\n", "comes from an anchor"},
		{"a.yaml", "d: &d {k: secret}\nm: {<<: *d}\n", "comes from an anchor"},
		{"a.yaml", "m: {k: 1}\nz:\n  secret: 1\n  'secret': 2\n", "line 4: a key comes twice"},
		{"a.json", "{\"m\": {\"k\": 1},\n\"secret\": 1, \"secret\": 2}", "line 2: a key comes twice"},
		{"a.yaml", "m: {k: 1}\n---\nsecret: 1\n", "line 2: a second document"},
		{"a.yaml", "- secret\n", "line 1: the file must be a map"},
		{"a.json", "\n[\"secret\"]", "line 2: the file must be a map"},
		{"a.json", "{\n// secret\n}", "line 2: it is not JSON"},
		{"a.yaml", "m:\n\tk: secret\n", "line 2: it is indented with a tab"},
		{"a.yaml", "m:\r  k: secret\r", "ends in CR alone"},
		{"a.yaml", "\xff\xfem\x00:\x00", "not UTF-8"},
		{"a.yaml", "m: {k: 1}\nz: secret\u2028\n", "line 2: it has a Unicode line separator"},
		{"a.yaml", strings.Repeat("# secret\n", MaxSize/8), "limit of 1024 KiB"},
		{"a.yaml", bomb, "with its anchors expanded"},
		{"a.json", `{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}", "nested more than 64"},
	} {
		_, setErr := set(c.file, c.content, "m.k", "new")
		_, removeErr := remove(c.file, c.content, "m.k")
		for _, err := range []error{setErr, removeErr} {
			require.ErrorContains(t, err, c.says)
			assert.NotContains(t, err.Error(), "secret")
		}
	}
	_, err := set("a.yaml", "a: 1\nm: [k]\n", "m.k", "new")
	assert.EqualError(t, err, `line 2: "m" holds a list or a plain value, and not a map`)
	_, err = remove("a.yaml", "a: |+\n  text\nk: 1\n\nz: 1\n", "k")
	assert.ErrorContains(t, err, "would change what the rest of it means")
	_, err = set("a.yaml", "a: 1\n", "k", strings.Repeat("x", MaxSize))
	assert.ErrorIs(t, err, errTooLarge)
}
