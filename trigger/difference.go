package trigger

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"pawl.dev/pawl/internal/core/text"
)

const (
	maxPath = 160
	// A list deeper than this may be part of a template or of a request's body, where even a name may be a secret.
	namedDepth = 3
)

// pathStep is a field's name, or an item of a list. An item is named by the value of its key, or else by its index.
type pathStep struct {
	name, key string
	isItem    bool
}

type fieldPath []pathStep

func (p fieldPath) with(step pathStep) fieldPath { return append(slices.Clip(p), step) }

func (p fieldPath) String() string {
	var written strings.Builder
	for _, step := range p {
		if step.isItem || strings.ContainsAny(step.name, ". ") {
			written.WriteString("[" + step.name + "]")
		} else {
			written.WriteString("." + step.name)
		}
	}
	return text.Line(strings.TrimPrefix(written.String(), "."), maxPath)
}

// difference is a field that two versions of an object do not have alike.
type difference struct {
	path    fieldPath
	removed bool
}

// differences compares two versions that have passed through the same Go type. That type leaves out false and "", so
// stored, the later version as the API server has it, tells a field that was removed from one that was emptied.
func differences(path fieldPath, before, after, stored any) (found []difference) {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	wasMap, _ := before.(map[string]any)
	isMap, _ := after.(map[string]any)
	wasList, _ := before.([]any)
	isList, _ := after.([]any)
	switch {
	case (wasMap != nil || before == nil) && (isMap != nil || after == nil):
		storedMap, _ := stored.(map[string]any)
		keys := slices.AppendSeq(slices.Collect(maps.Keys(wasMap)), maps.Keys(isMap))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			found = append(
				found,
				differences(path.with(pathStep{name: key}), wasMap[key], isMap[key], storedMap[key])...)
		}
	case wasList != nil && isList != nil:
		storedList, _ := stored.([]any)
		if len(storedList) == len(isList) {
			found = differentItems(path, wasList, isList, storedList)
		}
	}
	if len(found) == 0 {
		found = []difference{{path, after == nil && stored == nil}}
	}
	return found
}

// differentItems returns nothing if the items cannot be told apart, or have only moved.
func differentItems(path fieldPath, before, after, stored []any) (found []difference) {
	for _, key := range []string{"name", "path"} {
		was, is := indexBy(key, before), indexBy(key, after)
		if was == nil || is == nil || len(path) > namedDepth {
			continue
		}
		names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			item := path.with(pathStep{name: name, key: key, isItem: true})
			i, existed := was[name]
			if j, exists := is[name]; existed && exists {
				found = append(found, differences(item, before[i], after[j], stored[j])...)
			} else {
				found = append(found, difference{item, !exists})
			}
		}
		return found
	}
	for i := 0; len(before) == len(after) && i < len(after); i++ {
		item := path.with(pathStep{name: strconv.Itoa(i), isItem: true})
		found = append(found, differences(item, before[i], after[i], stored[i])...)
	}
	return found
}

// indexBy returns nil unless each item has a text of its own under the key.
func indexBy(key string, items []any) map[string]int {
	indexes := map[string]int{}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		name, _ := fields[key].(string)
		if _, repeated := indexes[name]; repeated || name == "" {
			return nil
		}
		indexes[name] = i
	}
	return indexes
}
