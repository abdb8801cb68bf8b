package object

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

// Covers reports whether live holds everything that desired sets. Both are decoded JSON.
// A map may hold more, such as defaults and other people's labels; a list may not.
func Covers(live, desired any) bool {
	switch desired := desired.(type) {
	case nil:
		return true
	case map[string]any:
		live, _ := live.(map[string]any)
		for key, value := range desired {
			if !Covers(live[key], value) {
				return false
			}
		}
		return true
	case []any:
		live, _ := live.([]any)
		return slices.EqualFunc(live, desired, Covers)
	}
	return live == desired
}

// Overlay changes live as little as it takes to cover desired.
func Overlay(live, desired map[string]any) {
	for key, value := range desired {
		if Covers(live[key], value) {
			continue
		}
		liveMap, isMap := live[key].(map[string]any)
		if desiredMap, wantsMap := value.(map[string]any); isMap && wantsMap {
			Overlay(liveMap, desiredMap)
		} else {
			live[key] = value
		}
	}
}

// Encode returns JSON for a server-side apply. The API server reads that as YAML, which allows fewer characters.
func Encode(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	isOdd := func(r rune) bool { return r >= 0x7F && r <= 0x9F || r == 0xFEFF || r == 0xFFFE || r == 0xFFFF }
	if err != nil || !bytes.ContainsFunc(encoded, isOdd) {
		return encoded, err
	}
	var escaped []byte
	for _, r := range string(encoded) {
		if isOdd(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	return escaped, nil
}
