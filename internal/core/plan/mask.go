package plan

import (
	"fmt"
	"regexp"
	"strings"
)

// What stands in the place of a secret. No hash of it does, which could confirm a guess.
const (
	Hidden  = "(hidden)"
	Changed = "(hidden, changed)"
)

const secretWord = `(?:pass(?:word|wd|phrase)?|pwd|secrets?|tokens?|pepper|salt|dsn|credentials?|authorization|[\w.-]key)`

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

// mask hides the secrets of two versions of a thing, the earlier first, and marks those that differ.
type mask struct {
	earlier map[string]string
	// visits counts how often each place has come up in this version.
	visits map[string]int
	later  bool
	// foreign are the strings that are secrets by their origin, wherever they stand.
	foreign texts
}

func newMask() *mask { return &mask{earlier: map[string]string{}, visits: map[string]int{}} }

// turn goes on to the later version.
func (m *mask) turn() { m.later, m.visits = true, map[string]int{} }

// hide returns what to show for the secret at a place.
func (m *mask) hide(place string, secret any) string {
	m.visits[place]++
	place, value := fmt.Sprint(place, "#", m.visits[place]), fmt.Sprint(secret)
	if !m.later {
		m.earlier[place] = value
	} else if earlier, was := m.earlier[place]; was && earlier != value {
		return Changed
	}
	return Hidden
}

// Texts returns two versions of a file without what looks like a secret: private keys, passwords in URLs,
// and the values of settings with names such as "password". One that holds a Secret is hidden as a whole. It errs on the side of too many.
func Texts(before, after string) (string, string) {
	m := newMask()
	before = m.text("", before)
	m.turn()
	return before, m.text("", after)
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
			shown = append(shown, line) // That spares a bundle of certificates the patterns.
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

// continues reports whether a line is more of a setting's value: it is indented further, is an item of its list, or follows a gap in a block.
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
	earlier := asYAML(hideEach(m, "", before))
	m.turn()
	return earlier, asYAML(hideEach(m, "", after))
}

func hideEach[V any](m *mask, place string, values map[string]V) map[string]any {
	hidden := map[string]any{}
	for key, value := range values {
		hidden[key] = m.hide(place+"/"+key, value)
	}
	return hidden
}
