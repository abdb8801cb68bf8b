package git

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const (
	// Only the start of what a host says is shown, so only that is searched for secrets.
	maxWords = 400
	// A run of this many bytes that also occurs in a secret counts as an echo of it.
	echoLength = 8
	redacted   = "[redacted]"
)

// words returns the host's own message. Any other body, such as a proxy's error page, stays out.
func (e *exchange) words() string {
	var body map[string]any
	if json.Unmarshal(e.complaint, &body) == nil {
		if said := flatten([]any{body["message"], body["errors"], body["error"], body["error_description"]}); said != "" {
			return said
		}
	}
	return http.StatusText(e.response.StatusCode)
}

// flatten reads GitHub's lists of errors, and GitLab's maps from a field to its faults.
func flatten(value any) string {
	var parts []string
	switch value := value.(type) {
	case string:
		return value
	case []any:
		for _, element := range value {
			parts = append(parts, flatten(element))
		}
	case map[string]any:
		if message, ok := value["message"].(string); ok {
			return message
		}
		for _, field := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, field+" "+flatten(value[field]))
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// redact removes the secrets from what a host said. Hosts quote, encode and shorten what they echo,
// so pieces of a secret go as well.
func redact(words string, secrets ...string) string {
	words = words[:min(len(words), maxWords)]
	hidden := make([]bool, len(words))
	for _, secret := range secrets {
		if secret != "" {
			markEchoes(hidden, words, secret)
			markEchoes(hidden, words, base64.StdEncoding.EncodeToString([]byte(secret)))
		}
	}
	var kept strings.Builder
	for i := range len(words) {
		if !hidden[i] {
			kept.WriteByte(words[i])
		} else if i == 0 || !hidden[i-1] {
			kept.WriteString(redacted)
		}
	}
	return kept.String()
}

func markEchoes(hidden []bool, words, secret string) {
	hide := func(from, to int) {
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}
	if len(secret) < echoLength {
		// A short one counts only as a word of its own, or its letters would be picked out of every other word.
		whole := regexp.MustCompile(`(?:^|\W)(` + regexp.QuoteMeta(strings.ToValidUTF8(strings.TrimSpace(secret), "\uFFFD")) + `)(?:\W|$)`)
		for from := 0; from < len(words); {
			match := whole.FindStringSubmatchIndex(words[from:])
			if match == nil {
				break
			}
			hide(from+match[2], from+match[3])
			from += max(match[3], 1)
		}
	}
	for i := 0; i+echoLength <= len(words); i++ {
		if strings.Contains(secret, words[i:i+echoLength]) {
			hide(i, i+echoLength)
		}
	}
}
