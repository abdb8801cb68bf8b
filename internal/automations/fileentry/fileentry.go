// Package fileentry edits one entry of a YAML or JSON file, and leaves every other byte alone.
//
// An edit is a splice of the text. Its result is parsed again, and counts only if it means exactly what was asked for.
// No error repeats any of the file, which may hold someone's secret.
package fileentry

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// MaxSize is the size in bytes of the largest file, before and after an edit.
	MaxSize  = 1 << 20
	maxDepth = 64
	// maxPatches bounds how many fields of an entry are edited one by one, since each edit parses the file.
	maxPatches    = 8
	byteOrderMark = "\uFEFF"
)

// File is a parsed file.
type File struct {
	// mark is the byte-order mark, if the file has one. No position in text counts it.
	mark, text string
	isJSON     bool
	// data is what the file means. root is where its keys are, and is nil if the file has no map yet.
	data map[string]any
	root *mapping
	// aliases are YAML's references to anchors.
	aliases []alias
}

// mapping is a map in the text.
type mapping struct {
	// start is where the map begins, at its anchor if it has one.
	start int
	// inBraces is set for JSON and for YAML's flow style. open is then the position after the opening brace.
	inBraces bool
	open     int
	members  []member
}

// member is a key with its value. afterColon and valueStart equal end where the value is left out.
type member struct {
	key                                string
	start, afterColon, valueStart, end int
	// inner finds the keys of the value. It is nil unless that is a map which is written out here.
	inner func() *mapping
}

// Parse reads a file. The ending of its name tells JSON from YAML. With any other ending, the content does.
func Parse(name, content string) (*File, error) {
	switch strings.ToLower(path.Ext(name)) {
	case ".json":
		return parse(content, true)
	case ".yaml", ".yml":
		return parse(content, false)
	}
	return parse(content, len(content) <= MaxSize && json.Valid([]byte(strings.TrimPrefix(content, byteOrderMark))))
}

var errTooLarge = fmt.Errorf("it would be larger than the limit of %d KiB: split it", MaxSize>>10)

func parse(content string, isJSON bool) (*File, error) {
	f := &File{text: strings.TrimPrefix(content, byteOrderMark), isJSON: isJSON, data: map[string]any{}}
	f.mark = content[:len(content)-len(f.text)]
	switch {
	case len(content) > MaxSize:
		return nil, errTooLarge
	case !utf8.ValidString(content) || strings.ContainsRune(content, 0):
		return nil, errors.New("it is not UTF-8: save it in that encoding")
	case strings.Count(content, "\r") != strings.Count(content, "\r\n"):
		return nil, errors.New("it has a line that ends in CR alone: save it with LF or CR LF")
	case isJSON:
		return f, f.readJSON()
	}
	return f, f.readYAML()
}

// String returns the file's content.
func (f *File) String() string { return f.mark + f.text }

// Get returns the value that the keys lead to. It is only fit for Text.
func (f *File) Get(at []string) (value any, exists bool) {
	value = f.data
	for _, key := range at {
		parent, _ := value.(map[string]any)
		value, exists = parent[key]
		if !exists {
			return nil, false
		}
	}
	return value, true
}

// Set returns the file with a value, as decoded from JSON, under the keys. It adds the parents that are missing.
func (f *File) Set(at []string, value any) (*File, error) {
	value = normalized(value)
	present, exists := f.Get(at)
	if !exists {
		return f.put(at, value)
	}
	// Field by field, the comments and the layout within the entry stay too.
	if patches := differences(at, present, value); len(patches) <= maxPatches {
		if patched, err := f.patch(patches); err == nil {
			return patched, nil
		}
	}
	return f.put(at, value)
}

// Remove returns the file without the entry, and without the comments on the entry's own lines. Its parents stay.
func (f *File) Remove(at []string) (*File, error) {
	if _, exists := f.Get(at); !exists {
		return f, nil
	}
	parent, i, rest, err := f.locate(at)
	switch {
	case err != nil:
		return nil, err
	case len(rest) > 0:
		return nil, errInherited
	}
	want := changed(f.data, at, func(entries map[string]any, key string) { delete(entries, key) })
	if parent.inBraces {
		return f.firstThatMeans(want, f.removeInBraces(parent, i)...)
	}
	if len(parent.members) == 1 && len(at) > 1 { // A block without keys reads as null.
		want = changed(f.data, at[:len(at)-1], func(entries map[string]any, key string) { entries[key] = nil })
	}
	return f.firstThatMeans(want, f.removeInBlock(parent.members[i])...)
}

func (f *File) put(at []string, value any) (*File, error) {
	want := changed(f.data, at, func(entries map[string]any, key string) { entries[key] = value })
	if f.root == nil {
		return f.firstThatMeans(want, f.begin(nested(at, value)))
	}
	parent, i, rest, err := f.locate(at)
	switch {
	case err != nil:
		return nil, err
	case i >= 0 && parent.inBraces:
		return f.firstThatMeans(want, f.replaceInBraces(parent, parent.members[i], nested(rest, value)))
	case i >= 0:
		return f.firstThatMeans(want, f.replaceInBlock(parent.members[i], nested(rest, value)))
	case parent.inBraces:
		return f.firstThatMeans(want, f.addInBraces(parent, rest[0], nested(rest[1:], value)))
	}
	return f.firstThatMeans(want, f.addInBlock(parent, rest[0], nested(rest[1:], value))...)
}

var errInherited = errors.New("the entry, or a parent of it, comes from an anchor through * or <<: write it out")

// locate follows the keys as far as the text has them. It returns the last map, the index of the member of it that
// was reached or else -1, and the keys that are left.
func (f *File) locate(at []string) (parent *mapping, i int, rest []string, _ error) {
	parent = f.root
	for depth := 0; ; depth++ {
		if err := f.requireUnshared(parent.start, parent.start+1, true); err != nil {
			return nil, 0, nil, err
		}
		i = slices.IndexFunc(parent.members, func(m member) bool { return m.key == at[depth] })
		value, exists := f.Get(at[:depth+1])
		_, isMap := value.(map[string]any)
		switch {
		case i < 0 && exists:
			return nil, 0, nil, errInherited
		case i < 0:
			return parent, -1, at[depth:], nil
		case depth == len(at)-1 || value == nil:
			return parent, i, at[depth+1:], f.requireUnshared(parent.members[i].start, parent.members[i].end, false)
		case !isMap:
			return nil, 0, nil, f.errorAt(parent.members[i].start, "%.60q holds a list or a plain value, and not a map",
				at[depth])
		case parent.members[i].inner == nil:
			return nil, 0, nil, errInherited
		}
		parent = parent.members[i].inner()
	}
}

// firstThatMeans returns the first of the texts that has the wanted meaning.
func (f *File) firstThatMeans(want map[string]any, texts ...string) (*File, error) {
	for _, text := range texts {
		edited, err := parse(f.mark+text, f.isJSON)
		if errors.Is(err, errTooLarge) {
			return nil, err
		}
		if err == nil && reflect.DeepEqual(edited.data, want) {
			return edited, nil
		}
	}
	return nil, errors.New("the edit would change what the rest of it means: " +
		"write the entry and its neighbours as plain `key: value` lines")
}

// patch is a change to one field.
type patch struct {
	at      []string
	value   any
	removes bool
}

// differences returns the patches from one value to another. Removals come last, so that no map is empty in between.
func differences(at []string, before, after any) (patches []patch) {
	old, _ := before.(map[string]any)
	wanted, _ := after.(map[string]any)
	if reflect.DeepEqual(before, after) {
		return nil
	} else if len(old) == 0 || len(wanted) == 0 {
		return []patch{{at: at, value: after}}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		below := append(slices.Clip(at), key)
		if present, exists := old[key]; exists {
			patches = append(patches, differences(below, present, wanted[key])...)
		} else {
			patches = append(patches, patch{at: below, value: wanted[key]})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(old)) {
		if _, stays := wanted[key]; !stays {
			patches = append(patches, patch{at: append(slices.Clip(at), key), removes: true})
		}
	}
	return patches
}

func (f *File) patch(patches []patch) (_ *File, err error) {
	for _, p := range patches {
		if p.removes {
			f, err = f.Remove(p.at)
		} else {
			f, err = f.put(p.at, p.value)
		}
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}

// changed returns a copy of data in which change has been applied to the last key and its map.
func changed(data map[string]any, at []string, change func(entries map[string]any, key string)) map[string]any {
	copied := map[string]any{}
	maps.Copy(copied, data)
	if len(at) == 1 {
		change(copied, at[0])
	} else {
		below, _ := data[at[0]].(map[string]any)
		copied[at[0]] = changed(below, at[1:], change)
	}
	return copied
}

func nested(keys []string, value any) any {
	for _, key := range slices.Backward(keys) {
		value = map[string]any{key: value}
	}
	return value
}

// predecessor returns the index of the member that a new key is to follow, or -1. Sorted keys stay sorted. Then the
// order of the edits does not show in the file, and fewer of them meet in the same line.
func (m *mapping) predecessor(key string) int {
	byKey := func(a, b member) int { return strings.Compare(a.key, b.key) }
	if !slices.IsSortedFunc(m.members, byKey) {
		return len(m.members) - 1
	}
	i, _ := slices.BinarySearchFunc(m.members, member{key: key}, byKey)
	return i - 1
}
