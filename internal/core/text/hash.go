package text

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// Hash returns a short, stable name for the parts. A part may be a secret only if another part is random and secret.
func Hash(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:6])
}

// HashJSON is Hash for plain data.
func HashJSON(value any) string {
	encoded, _ := json.Marshal(value) // Plain data always encodes.
	return Hash(string(encoded))
}

// KeyedHash returns size bytes of a hash of plain data, in hex. Without the key, nobody can test a guess at a secret.
func KeyedHash(key string, value any, size int) string {
	hash := hmac.New(sha256.New, []byte(key))
	_ = json.NewEncoder(hash).Encode(value) // Plain data always encodes, and a hash takes any write.
	return hex.EncodeToString(hash.Sum(nil)[:size])
}
