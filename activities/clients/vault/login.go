package vault

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"

	"pawl.dev/pawl/internal/core/settings"
)

// loginMethod is an auth method that takes a role's name and a credential from a file.
type loginMethod struct {
	path                 string
	roleField, role      string
	credentialField      string
	credentialFlag, file string
	// checks is what to look at when Vault refuses, as its own words often say no more than that.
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
		checks: fmt.Sprintf("check --vault-auth-path, that the role %q is bound to Pawl's ServiceAccount, namespace and audience, "+
			"and that Vault can reach the API server and review tokens", auth.Role),
	}
}

func (m loginMethod) credential() (string, error) { return readCredential(m.credentialFlag, m.file) }

func (m loginMethod) login(ctx context.Context, c *Client, credential string) (*lease, error) {
	return c.requestLease(ctx, request{
		method: http.MethodPut, path: m.path, body: map[string]any{m.roleField: m.role, m.credentialField: credential},
		secrets: []string{credential}, loginChecks: m.checks,
	})
}
