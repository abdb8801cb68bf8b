package keyring

import (
	"crypto/rsa"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

func TestSSHKeyHalvesBelongTogether(t *testing.T) {
	for keyType, isRSA := range map[string]bool{"ssh-ed25519": false, "ssh-rsa": true} {
		private, public := SSHKey(isRSA)
		assert.True(t, strings.HasPrefix(private, "-----BEGIN OPENSSH PRIVATE KEY-----\n"))
		assert.Regexp(t, "^"+keyType+" [A-Za-z0-9+/=]+$", public)

		signer, err := ssh.ParsePrivateKey([]byte(private))
		require.NoError(t, err)
		signature, err := signer.Sign(nil, []byte("text"))
		require.NoError(t, err)
		verifier, _, _, _, err := ssh.ParseAuthorizedKey([]byte(public))
		require.NoError(t, err)
		require.NoError(t, verifier.Verify([]byte("text"), signature))
		if isRSA {
			assert.Equal(t, 4096, verifier.(ssh.CryptoPublicKey).CryptoPublicKey().(*rsa.PublicKey).N.BitLen())
		}
	}
	assert.Empty(t, SSHPublicKey("a password"))
}
