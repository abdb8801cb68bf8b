package convert

import "regexp"

// withheld replaces a secret that a spec held.
const withheld = "[withheld]"

// secretText matches a private key, and a password in a URL unless it is a reference to a variable.
var secretText = regexp.MustCompile(`PRIVATE KEY( BLOCK)?-----|://[^/:@\s]*:[^/@\s${][^/@\s]*@`)

// concealVariables marks the values in each env list of a manifest as secrets.
func (f *field) concealVariables() {
	for _, variable := range f.get("env").list() {
		if value := variable.get("value"); !value.empty() {
			value.conceal()
		}
	}
	for _, child := range f.children() {
		child.concealVariables()
	}
}

// leaveOutSecretFiles drops files that hold a secret. With the secret withheld, the placeholder would be committed: a
// Cluster that inherits the file is not suspended.
func (f *field) leaveOutSecretFiles() {
	for _, file := range f.children() {
		if secretText.MatchString(file.peek()) {
			file.lose("it holds a password or a private key, so it is left out. A repo that has the file keeps it")
		}
	}
}

// conceal marks a field as a secret, whatever it looks like.
func (f *field) conceal() { f.secret = true }

// withhold reports whether a scalar must not be printed, and adds a finding if so.
func (f *field) withhold() bool {
	if !f.secret && !secretText.MatchString(f.peek()) {
		return false
	}
	f.lose("it may hold a secret, which is not printed: "+
		"put it back in place of %s, and remove any spec.suspend", withheld)
	return true
}
