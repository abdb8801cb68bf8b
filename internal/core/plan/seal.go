package plan

import (
	"bytes"
	"compress/gzip"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"pawl.dev/pawl/internal/core/text"
)

// The names by which the CLI and the workers find each other.
const (
	Workflow = "Plan"
	// KeySecret is in the system namespace, and holds the Key under KeyField.
	KeySecret = "pawl-plan.key"
	KeyField  = "key"
)

const (
	// MaxObjects is how many objects a Request may name.
	MaxObjects = 1000
	// MaxBytes bounds the files of a plan, and a request or an answer before it is compressed.
	MaxBytes = 32 << 20
	// maxSealed stays within Temporal's limit for a payload, even in base64.
	maxSealed = 1 << 20

	minKeyLength = 32
)

// ErrTooLarge is returned for a request or an answer that exceeds a limit.
var ErrTooLarge = fmt.Errorf("it takes more than %d MiB, or more than %d MiB compressed: plan fewer objects at once",
	MaxBytes>>20, maxSealed>>20)

// Key encrypts requests and answers, because they hold specs and are stored in a Temporal history.
type Key struct{ aead cipher.AEAD }

// NewKeyText returns the content of a new KeySecret.
func NewKeyText() string { return rand.Text() + rand.Text() }

// ParseKey derives the key from any random text that is long enough.
func ParseKey(stored []byte) (Key, error) {
	secret := text.Trim(string(stored))
	if len(secret) < minKeyLength {
		return Key{}, fmt.Errorf("needs a key %q of %d random characters or more: delete it and run `pawl install`",
			KeyField, minKeyLength)
	}
	sum := sha256.Sum256([]byte(secret))
	block, err := aes.NewCipher(sum[:])
	if err != nil {
		return Key{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return Key{aead}, err
}

// SealRequest encrypts the CLI's request.
func (k Key) SealRequest(r Request) ([]byte, error) { return k.seal(r, nil) }

// OpenRequest decrypts a request on the worker.
func (k Key) OpenRequest(sealed []byte) (r Request, err error) {
	err = k.open(sealed, nil, &r)
	return r, err
}

// SealAnswer encrypts a plan and binds it to its request. A plan that is too large loses its diffs, and says so.
func (k Key) SealAnswer(plan Plan, request []byte) ([]byte, error) {
	sealed, err := k.seal(plan, request)
	if !errors.Is(err, ErrTooLarge) {
		return sealed, err
	}
	plan.eachChange(func(c *Change) { c.Before, c.After = "", "" })
	plan.Notes = append(plan.Notes, "the lines that change are left out, because "+ErrTooLarge.Error())
	return k.seal(plan, request)
}

// OpenAnswer decrypts a plan. It refuses the answer to another request.
func (k Key) OpenAnswer(sealed, request []byte) (plan Plan, err error) {
	err = k.open(sealed, request, &plan)
	return plan, err
}

func (k Key) seal(value any, boundTo []byte) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if len(encoded) > MaxBytes {
		return nil, ErrTooLarge
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(encoded) // Writing to a buffer cannot fail.
	_ = packer.Close()
	if packed.Len() > maxSealed {
		return nil, ErrTooLarge
	}
	return k.aead.Seal(nil, nil, packed.Bytes(), boundTo), nil
}

func (k Key) open(sealed, boundTo []byte, value any) error {
	packed, err := k.aead.Open(nil, nil, sealed, boundTo)
	if err != nil {
		return errors.New("it was sealed with another key: " +
			"check that the CLI and the worker use the same cluster and --system-namespace")
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(unpacker, MaxBytes)).Decode(value)
}
