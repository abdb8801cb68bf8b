package vault

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"time"

	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	shortestPause = time.Second
	longestPause  = 30 * time.Second
)

// tokenSource is one way to sign in.
type tokenSource interface {
	// token returns the token for a call.
	token(ctx context.Context) (string, error)
	// replace returns the token with which to repeat a call that Vault refused, or the same if no other would help.
	replace(ctx context.Context, refused string, invalid bool) (string, error)
	// tend does what is due to keep the token alive, which is mostly nothing.
	tend(ctx context.Context) error
	// credential returns the lasting secret with which Pawl signs in.
	credential(ctx context.Context) (string, error)
	// cure says what to do about a token that Vault does not know.
	cure() string
}

func newTokenSource(c *Client, auth settings.VaultAuth) tokenSource {
	if cmp.Or(auth.Method, settings.VaultByToken) == settings.VaultByToken {
		return newGivenToken(c, auth.TokenFile)
	}
	return &session{client: c, method: loginMethodFor(auth), turn: make(chan struct{}, 1)}
}

// SignsInWith reports whether one of the values is Pawl's own token, or what it logs in with.
func (c *Client) SignsInWith(ctx context.Context, values [][]byte) bool {
	own, _ := c.tokens.credential(ctx) // Without one, the next call to Vault says what is wrong.
	return own != "" && slices.ContainsFunc(values, func(value []byte) bool { return text.Trim(string(value)) == own })
}

// StaySignedIn keeps the token from expiring, also while nothing calls Vault, until ctx ends. Call it once.
func (c *Client) StaySignedIn(ctx context.Context) {
	var pause time.Duration
	var logged string
	for {
		if err := c.tokens.tend(ctx); err == nil {
			pause, logged = shortestPause, ""
		} else if pause = longer(pause); err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			slog.WarnContext(ctx, "Cannot stay signed in to Vault, and will keep trying", "error", logged)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func longer(pause time.Duration) time.Duration { return min(max(2*pause, shortestPause), longestPause) }

// readCredential names the flag in its errors, and not the file: the secret itself may have been given by mistake.
func readCredential(flag, file string) (string, error) {
	content, err := os.ReadFile(file)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return "", signInFailure("cannot read the file of %s (%v): mount it, or correct the flag", flag, err)
	}
	credential := text.Trim(string(content))
	if credential == "" {
		return "", signInFailure("the file of %s is empty: check what writes it", flag)
	}
	return credential, nil
}

// signInFailure is transient, because nothing that the trigger watches changes when it is mended.
func signInFailure(format string, args ...any) *step.Failure {
	return step.Transient("VaultSignInFailed", format, args...).AsRefused()
}
