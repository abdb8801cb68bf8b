package fileentry

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pawl.dev/pawl/internal/core/yamldoc"
)

// tagged is a value of YAML that JSON does not have, such as a date.
type tagged struct{ tag, text string }

// Text returns an entry by itself, as YAML. Two values have the same text if they mean the same.
func Text(at []string, value any) string {
	return strings.Join(blockLines(nested(at, normalized(value)), defaultIndent), "\n") + "\n"
}

// normalized spells each number in one way, and without an exponent, on which the versions of YAML disagree.
func normalized(value any) any {
	switch value := value.(type) {
	case map[string]any:
		entries := make(map[string]any, len(value))
		for key, entry := range value {
			entries[key] = normalized(entry)
		}
		return entries
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = normalized(item)
		}
		return items
	case int, int64, uint64:
		return json.Number(fmt.Sprint(value))
	case float64:
		if value == 0 {
			return json.Number("0") // Also for -0.
		}
		return json.Number(strconv.FormatFloat(value, 'f', -1, 64))
	}
	return value
}

func hasItems(value any) bool {
	entries, _ := value.(map[string]any)
	items, _ := value.([]any)
	return len(entries)+len(items) > 0
}

// blockLines returns a value in YAML's block style.
func blockLines(value any, step string) (lines []string) {
	if !hasItems(value) {
		return []string{flowText(value)}
	}
	items, _ := value.([]any)
	for _, item := range items {
		prefix := "- "
		for _, line := range blockLines(item, step) {
			lines, prefix = append(lines, prefix+line), "  "
		}
	}
	entries, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if !hasItems(entries[key]) {
			lines = append(lines, flowText(key)+": "+flowText(entries[key]))
			continue
		}
		lines = append(lines, flowText(key)+":")
		for _, line := range blockLines(entries[key], step) {
			lines = append(lines, step+line)
		}
	}
	return lines
}

// flowText returns a value as one line of YAML.
func flowText(value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		if yamldoc.NeedsQuotes(value) {
			return strconv.Quote(value) // YAML has all of Go's escapes.
		}
		return value
	case tagged:
		return value.tag + " " + strconv.Quote(value.text)
	case []any:
		for _, item := range value {
			parts = append(parts, flowText(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, flowText(key)+": "+flowText(value[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(value)
}

func jsonText(value any, step string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", step)
	_ = encoder.Encode(value) // What JSON cannot hold leaves a gap, which the check of the edit refuses.
	return strings.TrimSuffix(text.String(), "\n")
}

func jsonLines(value any, step string) []string { return strings.Split(jsonText(value, step), "\n") }
