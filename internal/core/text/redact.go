package text

import (
	"encoding/base64"
	"regexp"
	"slices"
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

// RedactEchoes is Redact for a server's short message, which may quote, encode or shorten what it repeats. It also
// hides pieces of a secret.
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
		// A short secret counts only as a whole word, or its letters would be picked out of other words.
		word := regexp.QuoteMeta(strings.ToValidUTF8(strings.TrimSpace(secret), "\uFFFD"))
		whole := regexp.MustCompile(`(?:^|\W)(` + word + `)(?:\W|$)`)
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

const maxExitCause = 400

var (
	complaint = regexp.MustCompile(`(?i)error|exception|fatal|ftl|panic|fail|incorrect|invalid|refus|must|cannot`)
	// A time stamp would make the same cause read differently at each exit.
	timeStamp = regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z|[-+]\d\d:?\d\d)?( - )?`)
	userInfo  = regexp.MustCompile(`(://[^/:@\s]*:)[^@\s]+@`)
	pointer   = regexp.MustCompile(`(?i)^\W*(there may be more information|see .*for more information)`)
)

// ExitCause returns the line of a log's end that best says why its process ended, without any of the secrets.
func ExitCause(log string, secrets []string) string {
	var lines []string
	for line := range strings.Lines(userInfo.ReplaceAllString(Redact(log, secrets...), "${1}"+redacted+"@")) {
		if strings.Trim(line, "*^~ \t\r\n") != "" && !pointer.MatchString(line) {
			lines = append(lines, line)
		}
	}
	from := max(len(lines)-1, 0)
	for i, line := range slices.Backward(lines) {
		if complaint.MatchString(line) {
			from = i
			break
		}
	}
	words := strings.Fields(timeStamp.ReplaceAllString(strings.Join(lines[from:], ""), ""))
	for i, word := range words {
		if slices.ContainsFunc(secrets, func(secret string) bool { return sharesText(word, secret) }) {
			words[i] = redacted
		}
	}
	return Line(strings.Join(words, " "), maxExitCause)
}

func sharesText(word, secret string) bool {
	for i := 0; i+tellingLength <= len(word); i++ {
		if strings.Contains(secret, word[i:i+tellingLength]) {
			return true
		}
	}
	return false
}
