package httpclient

import (
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Secret is one that says how to reach an API. Its errors repeat no value, because a token may have been put under the wrong key.
type Secret struct {
	Ref  object.Ref
	Data map[string][]byte
}

// Value returns "" for a key that is missing.
func (s Secret) Value(key string) string { return text.Trim(string(s.Data[key])) }

// Invalid returns the failure for a key. Problem completes the sentence.
func (s Secret) Invalid(key, problem string) error {
	return step.Permanent("InvalidCredentials", "the key %q of %s %s", key, s.Ref, problem)
}

// Authorities returns those under ca.crt, which may be left out.
func (s Secret) Authorities() (Authorities, error) {
	const key = "ca.crt"
	authorities, found := ParseAuthorities(s.Data[key])
	if !found && s.Value(key) != "" {
		return Authorities{}, s.Invalid(key, "holds no certificate: store the CA's certificate there, as PEM")
	}
	return authorities, nil
}
