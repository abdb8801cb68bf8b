package fileentry

import (
	"encoding/json"
	"errors"
	"strings"
)

const (
	notAMap  = "the file must be a map of keys and values"
	repeated = "a key comes twice in one map: remove one"
)

func (f *File) readJSON() error {
	start := f.skip(0, whiteSpace)
	if start == len(f.text) {
		return nil
	}
	// Go's message would quote the file.
	if syntax, failed := errors.AsType[*json.SyntaxError](
		json.Unmarshal([]byte(f.text), new(json.RawMessage)),
	); failed {
		return f.errorAt(int(syntax.Offset)-1, "it is not JSON: check the commas, quotes and brackets. "+
			"JSON has no comments")
	}
	r := jsonReader{f, json.NewDecoder(strings.NewReader(f.text))}
	r.decoder.UseNumber()
	value, root, err := r.value(0)
	if err == nil && root == nil {
		return f.errorAt(start, notAMap)
	}
	f.data, _ = value.(map[string]any)
	f.root = root
	return err
}

// jsonReader goes through valid JSON, and notes where its keys are.
type jsonReader struct {
	*File
	decoder *json.Decoder
}

func (r jsonReader) position() int { return int(r.decoder.InputOffset()) }

// value reads the next value. It also returns the mapping of an object.
func (r jsonReader) value(depth int) (any, *mapping, error) {
	if depth > maxDepth {
		return nil, nil, r.errorAt(r.position(), "it is nested more than %d deep", maxDepth)
	}
	token, err := r.decoder.Token()
	switch token {
	case json.Delim('{'):
		return r.object(depth)
	case json.Delim('['):
		items, err := r.list(depth)
		return items, nil, err
	}
	if number, isNumber := token.(json.Number); isNumber && strings.ContainsAny(string(number), ".eE") {
		if value, err := number.Float64(); err == nil {
			token = normalized(value)
		}
	}
	return token, nil, err
}

func (r jsonReader) list(depth int) ([]any, error) {
	items := []any{}
	for r.decoder.More() {
		item, _, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := r.decoder.Token()
	return items, err
}

func (r jsonReader) object(depth int) (any, *mapping, error) {
	entries, found := map[string]any{}, &mapping{start: r.position() - 1, inBraces: true, open: r.position()}
	for r.decoder.More() {
		m := member{start: r.skip(r.position(), whiteSpace+",")}
		key, err := r.decoder.Token()
		if err != nil {
			return nil, nil, err
		}
		m.key, m.afterColon = key.(string), r.skip(r.position(), whiteSpace)+1
		if _, seen := entries[m.key]; seen {
			return nil, nil, r.errorAt(m.start, repeated)
		}
		value, inner, err := r.value(depth + 1)
		if err != nil {
			return nil, nil, err
		}
		if inner != nil {
			m.inner = func() *mapping { return inner }
		}
		m.valueStart, m.end = r.skip(m.afterColon, whiteSpace), r.position()
		entries[m.key], found.members = value, append(found.members, m)
	}
	_, err := r.decoder.Token()
	return entries, found, err
}
