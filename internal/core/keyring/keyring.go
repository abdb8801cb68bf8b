// Package keyring makes the secrets that Pawl generates once.
package keyring

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	cryptorsa "crypto/rsa"
	"encoding/base64"
	"encoding/pem"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Keys are the values of a Secret, by name.
type Keys map[string]string

// Once returns the named key, and generates it if there is none.
func (k Keys) Once(name string, generate func() string) string {
	if k[name] == "" {
		k[name] = generate()
	}
	return k[name]
}

// Token returns 256 random bits, as letters and digits that need no quoting in any format.
func Token() string { return "p" + rand.Text() + rand.Text() }

// Password returns 32 random letters and digits, with both cases and a digit among them, as password rules ask.
func Password() string {
	random := make([]byte, 24)
	for {
		_, _ = rand.Read(random) // It never fails.
		password := base64.StdEncoding.EncodeToString(random)
		if !strings.ContainsAny(password, "+/") && strings.ContainsAny(password, "0123456789") &&
			password != strings.ToLower(password) && password != strings.ToUpper(password) {
			return password
		}
	}
}

// SigningKey returns a new key in Synapse's format.
func SigningKey() string {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // It never fails.
	return "ed25519 a_" + rand.Text()[:4] + " " + base64.RawStdEncoding.EncodeToString(seed)
}

// IsSigningKey reports whether each line of text is a key in Synapse's format.
func IsSigningKey(text string) bool {
	for line := range strings.SplitSeq(text, "\n") {
		fields := strings.Fields(line)
		if len(fields) != 3 || fields[0] != "ed25519" {
			return false
		}
		standard := strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(fields[2])
		if seed, err := base64.RawStdEncoding.DecodeString(standard); err != nil || len(seed) != ed25519.SeedSize {
			return false
		}
	}
	return true
}

const rsaBits = 4096

// SSHKey returns a new Ed25519 or RSA key: the private half in OpenSSH's format, and the public as "<type> <base64>".
func SSHKey(rsa bool) (private, public string) {
	var key crypto.PrivateKey
	// None of this can fail: the system's randomness never does, and OpenSSH's format takes both types.
	if rsa {
		key, _ = cryptorsa.GenerateKey(rand.Reader, rsaBits)
	} else {
		_, key, _ = ed25519.GenerateKey(rand.Reader)
	}
	block, _ := ssh.MarshalPrivateKey(key, "")
	private = string(pem.EncodeToMemory(block))
	return private, SSHPublicKey(private)
}

// SSHPublicKey returns the public half of a private key, or "" if the text is not a key or needs a passphrase.
func SSHPublicKey(private string) string {
	signer, err := ssh.ParsePrivateKey([]byte(private))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
}
