package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"slices"
	"time"

	"github.com/hashicorp/vault/api"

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
	// replace returns the token for repeating a refused call. It returns the refused token if no other would help.
	replace(ctx context.Context, refused string, invalid bool) (string, error)
	// keepAlive renews the token or logs in again, if either is due.
	keepAlive(ctx context.Context) error
	// credential returns the lasting secret with which Pawl signs in.
	credential(ctx context.Context) (string, error)
	// advice says what to do about a token that Vault does not know.
	advice() string
}

func newTokenSource(c *Client, auth settings.VaultAuth) tokenSource {
	if cmp.Or(auth.Method, settings.VaultByToken) == settings.VaultByToken {
		return &givenToken{client: c, fixed: text.Trim(os.Getenv(api.EnvVaultToken)), file: auth.TokenFile}
	}
	return &session{client: c, method: loginMethodFor(auth), lock: make(chan struct{}, 1)}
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
		err := c.tokens.keepAlive(ctx)
		pause = nextPause(pause)
		if err == nil {
			pause, logged = shortestPause, ""
		} else if err.Error() != logged && ctx.Err() == nil {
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

func nextPause(pause time.Duration) time.Duration {
	return min(max(2*pause, shortestPause), longestPause)
}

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

// signInFailure is transient, because nothing that the trigger watches changes when the cause is fixed.
func signInFailure(format string, args ...any) *step.Failure {
	return step.Transient("VaultSignInFailed", format, args...).AsRefused()
}

// loginMethod is an auth method that takes a role's name and a credential from a file.
type loginMethod struct {
	path                 string
	roleField, role      string
	credentialField      string
	credentialFlag, file string
	// checks says what to check when Vault refuses the login, because Vault's own message rarely gives the cause.
	checks string
}

func loginMethodFor(auth settings.VaultAuth) loginMethod {
	login := path.Join("auth", auth.Mount(), "login")
	if auth.Method == settings.VaultByAppRole {
		return loginMethod{
			path: login, roleField: "role_id", role: auth.RoleID,
			credentialField: "secret_id", credentialFlag: "--vault-secret-id-file", file: auth.SecretIDFile,
			checks: "check --vault-auth-path and --vault-role-id, that the secret ID is neither expired nor used up, " +
				"and that failed logins have not locked the role (`vault read sys/locked-users`)",
		}
	}
	return loginMethod{
		path: login, roleField: "role", role: auth.Role,
		credentialField: "jwt", credentialFlag: "--vault-jwt-file", file: cmp.Or(auth.JWTFile, settings.PodTokenFile),
		checks: fmt.Sprintf("check --vault-auth-path, that the role %q is bound to Pawl's ServiceAccount, namespace "+
			"and audience, and that Vault can reach the API server and review tokens", auth.Role),
	}
}

func (m loginMethod) credential() (string, error) { return readCredential(m.credentialFlag, m.file) }

// givenToken is a token that someone else issued: VAULT_TOKEN, or the content of a file that is read for each call.
type givenToken struct {
	client      *Client
	fixed, file string
	// known is the token's lease. Only keepAlive uses it, so it needs no lock.
	known *lease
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

func (g *givenToken) keepAlive(ctx context.Context) error {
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
	g.known = next
	// A token in a file needs no warning: whatever writes the file replaces the token in time.
	if next.ttl > 0 && (next.cutShort || !next.renewable) && g.file == "" {
		slog.WarnContext(ctx, "Renewal will not keep VAULT_TOKEN alive: replace it in time, or use a periodic token "+
			"or --vault-auth", "expires", next.asked.Add(next.ttl).UTC().Format(time.RFC3339))
	}
	return nil
}

func (g *givenToken) advice() string {
	if g.file == "" {
		return "set VAULT_TOKEN to a valid one"
	}
	return "put a valid one in the file of --vault-token-file"
}
