package convert

import "regexp"

// withheld stands in the place of a secret that a spec held.
const withheld = "[withheld]"

// secretText finds a private key, and a password in a URL that is no variable's name.
var secretText = regexp.MustCompile(`PRIVATE KEY( BLOCK)?-----|://[^/:@\s]*:[^/@\s${][^/@\s]*@`)

// concealVariables marks the values in each env list within a manifest, which is a place for secrets.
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

// leaveOutSecretFiles keeps the placeholder for a secret out of repos. A Cluster that inherits it is not suspended.
func (f *field) leaveOutSecretFiles() {
	for _, file := range f.children() {
		if secretText.MatchString(file.peek()) {
			file.lose("it holds a password or a private key, so it is left out. A repo that has the file keeps it")
		}
	}
}

// conceal marks a field as a secret, whatever it looks like.
func (f *field) conceal() { f.secret = true }

// withhold reports whether a scalar must not be printed, and then says so.
func (f *field) withhold() bool {
	if !f.secret && !secretText.MatchString(f.peek()) {
		return false
	}
	f.lose("it may hold a secret, which is not printed: "+
		"put it back in place of %s, and remove any spec.suspend", withheld)
	return true
}
