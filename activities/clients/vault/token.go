package vault

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/hashicorp/vault/api"

	"pawl.dev/pawl/internal/core/text"
)

// givenToken is a token that someone else made: that of VAULT_TOKEN, or the one in a file at the time of each call.
type givenToken struct {
	client      *Client
	fixed, file string
	// known is what tend, and nothing else, has learnt about the token.
	known *lease
}

func newGivenToken(c *Client, file string) *givenToken {
	return &givenToken{client: c, fixed: text.Trim(os.Getenv(api.EnvVaultToken)), file: file}
}

func (g *givenToken) token(context.Context) (string, error) {
	if g.file == "" {
		return g.fixed, nil
	}
	return readCredential("--vault-token-file", g.file)
}

func (g *givenToken) credential(ctx context.Context) (string, error) { return g.token(ctx) }

func (g *givenToken) replace(ctx context.Context, _ string, _ bool) (string, error) {
	return g.token(ctx)
}

func (g *givenToken) tend(ctx context.Context) error {
	token, err := g.token(ctx)
	if token == "" {
		return err // With none, a proxy at VAULT_ADDR may add its own.
	}
	var next *lease
	switch {
	case g.known == nil || g.known.token != token:
		next, err = g.client.lookUp(ctx, token)
	case g.known.renewable && g.known.due():
		next, err = g.client.renew(ctx, g.known)
	}
	if next == nil {
		return err
	}
	// Whatever writes a file is there to replace the token in time.
	if g.known = next; next.ttl > 0 && (next.cutShort || !next.renewable) && g.file == "" {
		slog.WarnContext(ctx, "Renewal will not keep VAULT_TOKEN alive: replace it in time, or use a periodic token or --vault-auth",
			"expires", next.asked.Add(next.ttl).UTC().Format(time.RFC3339))
	}
	return nil
}

func (g *givenToken) cure() string {
	if g.file == "" {
		return "set VAULT_TOKEN to a valid one"
	}
	return "put a valid one in the file of --vault-token-file"
}
