package replication

import (
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// fieldSet is an entry of managedFields: "f:NAME" for a field, "k:KEYS" or "v:VALUE" for an item of a list,
// and nothing below a value that is owned as a whole.
type fieldSet map[string]fieldSet

// coverage compares a fieldSet with what was written.
type coverage struct {
	// unsure is set once a map was taken to be owned as a whole.
	unsure bool
}

func (c *coverage) covers(ours fieldSet, others []fieldSet, written any) bool {
	switch written := written.(type) {
	case map[string]any:
		if len(ours) == 0 {
			c.unsure = c.unsure || len(written) > 0
			return true
		}
		for name, value := range written {
			if !c.coversField(ours, others, "f:"+name, value) {
				return false
			}
		}
	case []any:
		return len(ours) == 0 || c.coversItems(ours, others, written)
	}
	return true
}

func (c *coverage) coversField(ours fieldSet, others []fieldSet, field string, written any) bool {
	others = below(others, field)
	if owned, isOwned := ours[field]; isOwned {
		return c.covers(owned, others, written)
	}
	// An empty list that is merged by item has no entry. An atomic list has none if another manager has taken it.
	list, isList := written.([]any)
	ownsWhole := func(theirs fieldSet) bool { return len(theirs) == 0 }
	return isList && len(list) == 0 && !slices.ContainsFunc(others, ownsWhole)
}

func (c *coverage) coversItems(ours fieldSet, others []fieldSet, written []any) bool {
	keysOf := map[string]map[string]any{}
	var items int
	for entry := range ours {
		if encoded, isKeyed := strings.CutPrefix(entry, "k:"); isKeyed {
			var keys map[string]any
			_ = utiljson.Unmarshal([]byte(encoded), &keys) // The API server wrote it.
			keysOf[entry] = keys
		}
		if entry != "." {
			items++
		}
	}
	for _, item := range written {
		fields, isObject := item.(map[string]any)
		covered := !isObject
		for entry, keys := range keysOf {
			covered = covered || hasKeys(fields, keys) && c.covers(ours[entry], below(others, entry), fields)
		}
		if !covered {
			return false
		}
	}
	return items >= len(written)
}

// hasKeys allows for a key that the API server fills in, such as a port's protocol.
func hasKeys(item, keys map[string]any) bool {
	for name, value := range keys {
		switch own := item[name].(type) {
		case nil, map[string]any, []any:
		default:
			if own != value {
				return false
			}
		}
	}
	return true
}

func below(sets []fieldSet, entry string) (found []fieldSet) {
	for _, set := range sets {
		if child, isThere := set[entry]; isThere {
			found = append(found, child)
		}
	}
	return found
}
