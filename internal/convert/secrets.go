package convert

import (
	"regexp"

	"pawl.dev/pawl/internal/yamldoc"
)

// withheld stands in the place of a secret that a spec held.
const withheld = "[withheld]"

// secretText finds a private key, and a password in a URL that is no variable's name.
var secretText = regexp.MustCompile(`PRIVATE KEY( BLOCK)?-----|://[^/:@\s]*:[^/@\s${][^/@\s]*@`)

// looksSecret judges a variable by its name, its text, and the settings in it, as of a kubeconfig. It errs on the side of too many.
func looksSecret(name, value string) bool {
	settings, err := yamldoc.Parse([]byte(value))
	return len(yamldoc.From(yamldoc.Map{name: "value"}).Secrets()) > 0 || secretText.MatchString(value) || err == nil && len(settings.Secrets()) > 0
}

// conceal marks a field as a secret, whatever it looks like.
func (f *field) conceal() { f.secret = true }

// withhold reports whether a scalar must not be printed, and then says so.
func (f *field) withhold() bool {
	if !f.secret && !secretText.MatchString(f.peek()) {
		return false
	}
	f.lose("it holds a password or a private key, which is not printed: put it back in place of %s, and remove any spec.suspend", withheld)
	return true
}
