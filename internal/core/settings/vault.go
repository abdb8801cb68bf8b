package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The ways to sign in to Vault.
const (
	VaultByToken      = "token"
	VaultByKubernetes = "kubernetes"
	VaultByAppRole    = "approle"
)

// PodTokenFile is where a pod finds the token of its ServiceAccount.
const PodTokenFile = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// VaultAuth says how a worker signs in to Vault. It names the files of secrets, and holds none.
// The zero value uses VAULT_TOKEN.
type VaultAuth struct {
	Method string
	// Path is where the auth method is mounted. The default is the method's name.
	Path string
	// TokenFile takes the place of VAULT_TOKEN.
	TokenFile string
	// Role and JWTFile are for Kubernetes. Without the file, the pod's own token is used.
	Role, JWTFile string
	// RoleID and SecretIDFile are for AppRole.
	RoleID, SecretIDFile string
}

// Mount returns the path of the auth method below auth/.
func (a VaultAuth) Mount() string {
	return cmp.Or(strings.TrimPrefix(strings.Trim(a.Path, "/"), "auth/"), a.Method)
}

// Validate returns the first setting that cannot work, named by its flag. The trigger does not call it.
func (a VaultAuth) Validate() error {
	method := cmp.Or(a.Method, VaultByToken)
	if !slices.Contains([]string{VaultByToken, VaultByKubernetes, VaultByAppRole}, method) {
		return fmt.Errorf("--vault-auth is %q: use token, kubernetes or approle", method)
	}
	for _, flag := range []struct {
		name, value, method string
		required            bool
	}{
		{"vault-token-file", a.TokenFile, VaultByToken, false},
		{"vault-role", a.Role, VaultByKubernetes, true},
		{"vault-jwt-file", a.JWTFile, VaultByKubernetes, false},
		{"vault-role-id", a.RoleID, VaultByAppRole, true},
		{"vault-secret-id-file", a.SecretIDFile, VaultByAppRole, true},
	} {
		if flag.value != "" && flag.method != method {
			return fmt.Errorf("--%s goes with --vault-auth=%s, and that is %s: change one of the two",
				flag.name, flag.method, method)
		}
		if flag.value == "" && flag.method == method && flag.required {
			return fmt.Errorf("--vault-auth=%s needs --%s", method, flag.name)
		}
	}
	if method != VaultByToken && !isCleanPath(a.Mount()) {
		return errors.New("--vault-auth-path must name where the auth method is mounted, as `vault auth list` shows it")
	}
	return nil
}

// isCleanPath reports whether no element of a path is empty, "." or "..".
func isCleanPath(path string) bool {
	isStray := func(element string) bool { return element == "" || element == "." || element == ".." }
	return !slices.ContainsFunc(strings.Split(path, "/"), isStray)
}
