package yamldoc

import (
	"regexp"
	"slices"
	"strings"
)

var (
	secretKey = regexp.MustCompile(
		`(?i)secret|pass(word|wd|phrase|$)|pwd|token|key|pepper|salt|dsn|credential|authorization`)
	// Keys with these endings only say where a secret is, or how it is used.
	aboutSecretKey = regexp.MustCompile(`(?i)_(path|file|lifetime|interval|endpoint|method|validity)$`)
	urlPassword    = regexp.MustCompile(`(?i)(?:://[^/:@\s]*:([^@\s]+)@|password=([^&\s]+))`)
)

// Shorter values, such as numbers, would blot out a whole message.
const shortestValue = 6

// Values returns what must not be repeated from a user's file. Any value may be a secret, whatever its key is called.
func (n *Node) Values() []string {
	values := n.Secrets()
	n.Walk(func(_ []string, scalar *Node) {
		if len(scalar.Text()) >= shortestValue {
			values = append(values, scalar.Text())
		}
	})
	return values
}

// Secrets returns the values that look like secrets, by the name of their key or as the password in a URL.
// It errs on the side of too many.
func (n *Node) Secrets() (secrets []string) {
	n.Walk(func(keys []string, scalar *Node) {
		if len(keys) == 0 || scalar.Text() == "" || scalar.IsBool() {
			return
		}
		key := keys[len(keys)-1]
		if (secretKey.MatchString(key) && !aboutSecretKey.MatchString(key)) || slices.Contains(keys, "secrets") {
			secrets = append(secrets, scalar.text)
		}
		address := scalar.text
		if strings.HasSuffix(key, "_proxy") && !strings.Contains(address, "://") {
			address = "http://" + address
		}
		if match := urlPassword.FindStringSubmatch(address); match != nil {
			secrets = append(secrets, match[1]+match[2])
		}
	})
	return secrets
}
