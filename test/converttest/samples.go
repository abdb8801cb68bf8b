// Package converttest draws objects of the old operators, sound and damaged, for property-based tests.
package converttest

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"
)

//go:embed samples/*.yaml
var files embed.FS

// Secret begins each secret in the samples.
const Secret = "hush-"

// Samples returns the objects of each operator's file.
func Samples() (map[string][]*unstructured.Unstructured, error) {
	names, err := fs.Glob(files, "samples/*.yaml")
	samples := map[string][]*unstructured.Unstructured{}
	for _, name := range names {
		file, err := files.Open(name)
		if err != nil {
			return nil, err
		}
		for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
			obj := &unstructured.Unstructured{}
			if err := decoder.Decode(obj); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			add := func(item runtime.Object) error {
				samples[name] = append(samples[name], item.(*unstructured.Unstructured))
				return nil
			}
			if obj.EachListItem(add) != nil {
				samples[name] = append(samples[name], obj)
			}
		}
	}
	return samples, err
}

// Place is where a value is, or could be put.
type Place struct {
	Path  []any
	Value any
	Set   func(any)
}

// Places returns all within a value, in a fixed order.
func Places(value any, path ...any) (places []Place) {
	add := func(step, value any, set func(any)) {
		here := append(slices.Clone(path), step)
		places = append(append(places, Place{here, value, set}), Places(value, here...)...)
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			add(key, value[key], func(next any) {
				value[key] = next
				if next == nil {
					delete(value, key)
				}
			})
		}
	case []any:
		for i, item := range value {
			add(i, item, func(next any) { value[i] = next })
		}
	}
	return places
}

// Damage changes one value in obj's spec: to nothing, to another type, to an odd text, or to a list with duplicates.
func Damage(t *rapid.T, obj *unstructured.Unstructured) {
	places := Places(obj.Object["spec"])
	if len(places) == 0 {
		return
	}
	place := places[rapid.IntRange(0, len(places)-1).Draw(t, "place")]
	odd := []any{
		nil, "", "7d", "a b", "UPPER", "{{ .Name }}", "a..b", "https://user@host/x", int64(-1), int64(7), 1.5,
		true, false, []any{}, map[string]any{}, []any{"x"},
	}
	if list, ok := place.Value.([]any); ok {
		odd = append(odd, slices.Concat(list, runtime.DeepCopyJSONValue(list).([]any)))
	}
	place.Set(odd[rapid.IntRange(0, len(odd)-1).Draw(t, "value")])
}
