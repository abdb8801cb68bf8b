package text

import (
	"regexp"
	"slices"
	"strings"
)

const maxLastWords = 400

var (
	complaint = regexp.MustCompile(`(?i)error|exception|fatal|ftl|panic|fail|incorrect|invalid|refus|must|cannot`)
	// A time stamp would make the same cause read differently at each exit.
	timeStamp = regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z|[-+]\d\d:?\d\d)?( - )?`)
	userInfo  = regexp.MustCompile(`(://[^/:@\s]*:)[^@\s]+@`)
	pointer   = regexp.MustCompile(`(?i)^\W*(there may be more information|see .*for more information)`)
)

// LastWords returns the line of a log's end that best says why its process ended, without any of the secrets.
func LastWords(log string, secrets []string) string {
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
	return Line(strings.Join(words, " "), maxLastWords)
}

func sharesText(word, secret string) bool {
	for i := 0; i+tellingLength <= len(word); i++ {
		if strings.Contains(secret, word[i:i+tellingLength]) {
			return true
		}
	}
	return false
}
