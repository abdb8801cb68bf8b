package plan

import (
	"fmt"
	"regexp"
	"strings"
)

// What a plan shows instead of a secret. It never shows a hash, which could confirm a guess.
const (
	Hidden  = "(hidden)"
	Changed = "(hidden, changed)"
)

const secretWord = `(?:pass(?:word|wd|phrase)?|pwd|secrets?|tokens?|pepper|salt|dsn|` +
	`credentials?|authorization|[\w.-]key)`

var (
	secretName = regexp.MustCompile(`(?i)` + secretWord + `$`)
	// A setting in YAML, JSON, TOML, INI or a shell. All that follows it on the line counts as its value.
	secretSetting = regexp.MustCompile(`(?i)^(.*?(?:` + secretWord + `|\bkey)["']?\s*[:=]+\s*)(.*)$`)
	secretFlag    = regexp.MustCompile(`(?i)^-.*` + secretWord + `$`)
	// A Secret's manifest as text, such as one of a Tenant's items.
	secretManifest = regexp.MustCompile(`kind["']?\s*:\s*["']?Secret\b|stringData["']?\s*:`)
	urlPassword    = regexp.MustCompile(`(://[^/:@\s]*:)([^@\s]+)@`)
	// Git hosts take a token in place of the user.
	urlToken   = regexp.MustCompile(`(https?://)([^/:@\s]+)@`)
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)`)
)

// mask hides the secrets in two versions of an object or file, the earlier first, and marks the secrets that differ.
type mask struct {
	earlier map[string]string
	// seen counts how often each place has come up in this version.
	seen  map[string]int
	later bool
	// foreign holds the strings that count as secrets because of their origin, wherever they appear.
	foreign stringSet
}

func newMask() *mask { return &mask{earlier: map[string]string{}, seen: map[string]int{}} }

// both renders the earlier version and then the later one.
func both[T, R any](m *mask, before, after T, render func(T) R) (R, R) {
	earlier := render(before)
	m.later, m.seen = true, map[string]int{}
	return earlier, render(after)
}

// hide returns what to show for the secret at a place.
func (m *mask) hide(place string, secret any) string {
	m.seen[place]++
	place, value := fmt.Sprint(place, "#", m.seen[place]), fmt.Sprint(secret)
	if !m.later {
		m.earlier[place] = value
	} else if earlier, was := m.earlier[place]; was && earlier != value {
		return Changed
	}
	return Hidden
}

// Texts returns two versions of a file without what looks like a secret: private keys, passwords in URLs, and the
// values of settings with names such as "password". A file that holds a Secret is hidden whole. In doubt, it hides.
func Texts(before, after string) (string, string) {
	m := newMask()
	return both(m, before, after, func(text string) string { return m.text("", text) })
}

func (m *mask) text(place, text string) string {
	if (strings.Contains(text, "Secret") || strings.Contains(text, "stringData")) && secretManifest.MatchString(text) {
		return m.hide(place, text)
	}
	text = privateKey.ReplaceAllStringFunc(text, func(key string) string { return m.hide(place+" private key", key) })
	lines := strings.Split(text, "\n")
	var shown []string
	for i := 0; i < len(lines); i++ {
		line, value := lines[i], ""
		if !strings.ContainsAny(line, ":=") {
			shown = append(shown, line) // A shortcut for large files, such as a bundle of certificates.
			continue
		}
		if setting := secretSetting.FindStringSubmatch(line); setting != nil {
			for line, value = setting[1], setting[2]; i+1 < len(lines) && continues(line, value, lines[i+1]); i++ {
				value += "\n" + lines[i+1]
			}
		}
		for _, inURL := range []*regexp.Regexp{urlPassword, urlToken} {
			line = inURL.ReplaceAllStringFunc(line, func(match string) string {
				parts := inURL.FindStringSubmatch(match)
				return parts[1] + m.hide(place+parts[1], parts[2]) + "@"
			})
		}
		if strings.TrimSpace(value) != "" {
			if strings.HasPrefix(value, "\n") {
				line = strings.TrimRight(line, " \r") + " "
			}
			line += m.hide(place+" "+line, value)
		}
		shown = append(shown, line)
	}
	return strings.Join(shown, "\n")
}

// continues reports whether a line continues a setting's value: it is indented further, is an item of the setting's
// list, or is a blank line in a block scalar.
func continues(setting, value, line string) bool {
	if strings.TrimSpace(line) == "" {
		return strings.HasPrefix(value, "|") || strings.HasPrefix(value, ">")
	}
	depth, own := len(line)-len(strings.TrimLeft(line, " \t")), len(setting)-len(strings.TrimLeft(setting, " \t-"))
	return depth > own || depth == own && line[depth] == '-'
}

// Values returns two versions of a set of secrets, such as a Vault secret, as their keys alone. Either may be nil.
func Values[V any](before, after map[string]V) (string, string) {
	m := newMask()
	return both(m, before, after, func(values map[string]V) string { return asYAML(hideEach(m, "", values)) })
}

func hideEach[V any](m *mask, place string, values map[string]V) map[string]any {
	hidden := map[string]any{}
	for key, value := range values {
		hidden[key] = m.hide(place+"/"+key, value)
	}
	return hidden
}
