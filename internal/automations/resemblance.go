package automations

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Resembles reports whether what an API shows is the value that it was sent, as APIs commonly rewrite values: in
// another case, order or type, with other white space, without a final slash, or masked.
func Resembles(sent, shown any) bool { return resembles(sent, shown, false) }

// DerivesFrom is a laxer Resembles, for a new resource, which has no earlier value to compare with.
// The API may also have added to a list, or have made a slug, a prefixed name or an excerpt of a text.
func DerivesFrom(sent, shown any) bool { return resembles(sent, shown, true) }

func resembles(sent, shown any, lax bool) bool {
	if sent == nil || shown == nil {
		return sent == nil || isZero(sent)
	}
	switch sent := sent.(type) {
	case map[string]any:
		entries, isMap := shown.(map[string]any)
		for name, value := range sent {
			if entry, isShown := entries[name]; isShown && !resembles(value, entry, lax) {
				return false
			}
		}
		return isMap
	case []any:
		items, isList := shown.([]any)
		return isList && listResembles(sent, items, lax)
	}
	// An API may show the whole of what it was given the name or id of.
	if entries, isMap := shown.(map[string]any); isMap {
		isSent := func(entry any) bool { return entry != nil && resembles(sent, entry, false) }
		return slices.ContainsFunc(slices.Collect(maps.Values(entries)), isSent)
	}
	return textResembles(fmt.Sprint(sent), fmt.Sprint(shown), lax)
}

func isZero(value any) bool {
	return slices.Contains([]string{"", "0", "false", "[]", "map[]"}, fmt.Sprint(value))
}

// maxUnordered bounds the work of comparing each item with each. Longer lists are compared in their order.
const maxUnordered = 200

func listResembles(sent, shown []any, lax bool) bool {
	match := func(a, b any) bool { return resembles(a, b, lax) }
	if max(len(sent), len(shown)) > maxUnordered {
		return slices.EqualFunc(sent, shown, match)
	}
	isMissing := func(a any) bool { return !slices.ContainsFunc(shown, func(b any) bool { return match(a, b) }) }
	isExtra := func(b any) bool { return !slices.ContainsFunc(sent, func(a any) bool { return match(a, b) }) }
	return !slices.ContainsFunc(sent, isMissing) && (lax || !slices.ContainsFunc(shown, isExtra))
}

var masks = []string{"***", "•••", "redacted"}

func textResembles(sent, shown string, lax bool) bool {
	plain := func(s string) string {
		return strings.TrimRight(strings.ToLower(strings.Join(strings.Fields(s), " ")), "/")
	}
	isMask := func(mask string) bool { return strings.Contains(plain(shown), mask) }
	if plain(sent) == plain(shown) || slices.ContainsFunc(masks, isMask) {
		return true
	}
	if a, b := quantityOf(sent), quantityOf(shown); a != nil && b != nil {
		return a == b
	}
	a, b := lettersOf(sent), lettersOf(shown)
	return lax && a != "" && b != "" && (strings.Contains(a, b) || strings.Contains(b, a))
}

// quantityOf returns what a number, a duration or a time stands for, and nil for any other text.
func quantityOf(written string) any {
	if whole, err := strconv.ParseInt(written, 10, 64); err == nil && int64(float64(whole)) != whole {
		return whole // Neighbouring ids of this size are one float.
	}
	if number, err := strconv.ParseFloat(written, 64); err == nil {
		return number
	}
	if duration, err := time.ParseDuration(written); err == nil {
		return duration.Seconds()
	}
	if instant, err := time.Parse(time.RFC3339, written); err == nil {
		return float64(instant.Unix())
	}
	return nil
}

func lettersOf(written string) string {
	isOther := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return strings.ToLower(strings.Join(strings.FieldsFunc(written, isOther), ""))
}
