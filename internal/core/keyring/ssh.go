package keyring

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	cryptorsa "crypto/rsa"
	"encoding/pem"
	"strings"

	"golang.org/x/crypto/ssh"
)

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

// SSHPublicKey returns the public half of a private key, or "" if the text is none or needs a passphrase.
func SSHPublicKey(private string) string {
	signer, err := ssh.ParsePrivateKey([]byte(private))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
}
