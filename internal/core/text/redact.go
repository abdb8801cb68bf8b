package text

import (
	"encoding/base64"
	"regexp"
	"strings"
)

const (
	redacted = "[redacted]"
	// Text that shares this many bytes in a row with a secret may be that secret, cut short or escaped.
	tellingLength = 8
)

// Redact returns s without any of the secrets, also where they overlap or one is part of another.
func Redact(s string, secrets ...string) string {
	hidden := make(mask, len(s))
	for _, secret := range secrets {
		for from := 0; secret != ""; from += len(secret) {
			at := strings.Index(s[from:], secret)
			if at < 0 {
				break
			}
			from += at
			hidden.hide(from, from+len(secret))
		}
	}
	return hidden.apply(s)
}

// RedactEchoes is Redact for a short text from a server that quotes, encodes and shortens what it repeats. Pieces of a secret go as well.
func RedactEchoes(s string, secrets ...string) string {
	hidden := make(mask, len(s))
	for _, secret := range secrets {
		if secret != "" {
			hidden.hideEchoes(s, secret)
			hidden.hideEchoes(s, base64.StdEncoding.EncodeToString([]byte(secret)))
		}
	}
	return hidden.apply(s)
}

// mask says which bytes of a text are hidden.
type mask []bool

func (m mask) hide(from, to int) {
	for i := from; i < to; i++ {
		m[i] = true
	}
}

func (m mask) hideEchoes(s, secret string) {
	if len(secret) < tellingLength {
		// A short one counts only as a word of its own, or its letters would be picked out of every other word.
		whole := regexp.MustCompile(`(?:^|\W)(` + regexp.QuoteMeta(strings.ToValidUTF8(strings.TrimSpace(secret), "\uFFFD")) + `)(?:\W|$)`)
		for from := 0; from < len(s); {
			match := whole.FindStringSubmatchIndex(s[from:])
			if match == nil {
				break
			}
			m.hide(from+match[2], from+match[3])
			from += max(match[3], 1)
		}
	}
	for i := 0; i+tellingLength <= len(s); i++ {
		if strings.Contains(secret, s[i:i+tellingLength]) {
			m.hide(i, i+tellingLength)
		}
	}
}

func (m mask) apply(s string) string {
	var kept strings.Builder
	for i, hidden := range m {
		if !hidden {
			kept.WriteByte(s[i])
		} else if i == 0 || !m[i-1] {
			kept.WriteString(redacted)
		}
	}
	return kept.String()
}
