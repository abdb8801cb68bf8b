package homeserver

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"pawl.dev/pawl/internal/core/step"
)

const (
	registerPath = "/_synapse/admin/v1/register"
	usersPath    = "/_synapse/admin/v2/users/"
	tokensPath   = "/_synapse/admin/v1/registration_tokens"
)

// The reasons of the failures that a caller of Admin acts on.
const (
	ReasonNameTaken    = "NameTaken"
	ReasonSignedOut    = "SignedOut"
	ReasonAdminRefused = "AdminRefused"
)

// Admin calls Synapse's admin API.
type Admin struct {
	Client *Client
	URL    string
	// Token is an administrator's access token. Register and SignIn need none.
	Token string
}

// NewAccount is an account to register.
type NewAccount struct {
	Name, Password, DisplayName string
	Admin                       bool
	// Support is for Pawl's own account. Synapse keeps it out of the user directory and the count of active users.
	Support bool
}

type session struct {
	Token string `json:"access_token"`
}

// Register creates an account, and fails rather than change one that exists. Only a Support account is signed in.
func (a Admin) Register(ctx context.Context, sharedSecret string, account NewAccount) (token string, _ error) {
	var challenge struct{ Nonce string }
	got, err := a.call(ctx, http.MethodGet, registerPath, nil, &challenge)
	if got.ErrCode == "M_UNRECOGNIZED" {
		return "", step.Permanent("UsersUnsupported", "Synapse registers no accounts, as when it leaves them to "+
			"Matrix Authentication Service: make them there, and remove spec.users and spec.registrationToken")
	} else if err != nil {
		return "", err
	}
	body := map[string]any{
		"nonce": challenge.Nonce, "username": account.Name, "password": account.Password,
		"displayname": account.DisplayName, "admin": account.Admin, "inhibit_login": !account.Support,
	}
	signed := []string{challenge.Nonce, account.Name, account.Password, "notadmin"}
	if account.Admin {
		signed[len(signed)-1] = "admin"
	}
	if account.Support {
		body["user_type"], signed = "support", append(signed, "support")
	}
	mac := hmac.New(sha1.New, []byte(sharedSecret))
	mac.Write([]byte(strings.Join(signed, "\x00")))
	body["mac"] = hex.EncodeToString(mac.Sum(nil))
	var s session
	switch got, err = a.call(ctx, http.MethodPost, registerPath, body, &s); got.ErrCode {
	case "M_USER_IN_USE":
		err = step.Transient(ReasonNameTaken, "the account %s exists", account.Name)
	case "M_EXCLUSIVE":
		err = step.Permanent("Conflict", "Synapse keeps the name %s for a bridge or for itself: choose another",
			account.Name)
	case "M_INVALID_USERNAME", "M_RESOURCE_LIMIT_EXCEEDED", "M_FORBIDDEN":
		err = step.Permanent("AccountRefused", "Synapse refuses to make the account %s (%s): check its name, "+
			"and Synapse's limits and modules", account.Name, got.ErrCode)
	}
	return s.Token, err
}

// SignIn returns a new access token, or "" if Synapse does not take the password.
func (a Admin) SignIn(ctx context.Context, name, password string) (string, error) {
	var s session
	got, err := a.call(ctx, http.MethodPost, "/_matrix/client/v3/login", map[string]any{
		"type": "m.login.password", "identifier": map[string]string{"type": "m.id.user", "user": name},
		"password": password,
	}, &s)
	if got.code == http.StatusBadRequest || got.code == http.StatusForbidden {
		return "", nil
	}
	return s.Token, err
}

// Account decodes an account, and reports whether it exists.
func (a Admin) Account(ctx context.Context, userID string, account any) (bool, error) {
	got, err := a.call(ctx, http.MethodGet, usersPath+url.PathEscape(userID), nil, account)
	if got.ErrCode == "M_NOT_FOUND" {
		return false, nil
	}
	return err == nil, err
}

// SetField changes one field of an account that exists.
func (a Admin) SetField(ctx context.Context, userID, field string, value any) error {
	_, err := a.call(ctx, http.MethodPut, usersPath+url.PathEscape(userID), map[string]any{field: value}, nil)
	return err
}

// RegistrationToken lets people sign up.
type RegistrationToken struct {
	Token       string `json:"token"`
	UsesAllowed int32  `json:"uses_allowed,omitempty"`
}

// RegistrationTokens returns all tokens. Asking for one would put it in a path, and so in Synapse's log.
func (a Admin) RegistrationTokens(ctx context.Context) (tokens []string, _ error) {
	var list struct {
		Tokens []struct{ Token string } `json:"registration_tokens"`
	}
	_, err := a.call(ctx, http.MethodGet, tokensPath, nil, &list)
	for _, listed := range list.Tokens {
		tokens = append(tokens, listed.Token)
	}
	return tokens, err
}

// AddRegistrationToken fails if the token exists.
func (a Admin) AddRegistrationToken(ctx context.Context, token RegistrationToken) error {
	_, err := a.call(ctx, http.MethodPost, tokensPath+"/new", token, nil)
	return err
}

// DeleteRegistrationToken succeeds if there is no such token.
func (a Admin) DeleteRegistrationToken(ctx context.Context, token string) error {
	got, err := a.call(ctx, http.MethodDelete, tokensPath+"/"+url.PathEscape(token), nil, nil)
	if got.ErrCode == "M_NOT_FOUND" {
		return nil
	}
	return err
}

// call fails unless the answer is a success, which it decodes into result.
func (a Admin) call(ctx context.Context, method, path string, body, result any) (answer, error) {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // Plain data always encodes.
	}
	got, err := a.Client.call(ctx, method, a.URL, path, a.Token, string(encoded))
	switch refused := got.code == http.StatusUnauthorized || got.code == http.StatusForbidden; {
	case err != nil:
		return got, err
	case got.ErrCode == "M_UNKNOWN_TOKEN":
		return got, step.Transient(ReasonSignedOut, "Synapse has ended Pawl's session")
	case refused && (a.Token != "" || got.ErrCode == "M_USER_LOCKED"):
		return got, step.Permanent(ReasonAdminRefused, "Synapse refuses Pawl's own account (%d %s)",
			got.code, got.ErrCode)
	case got.code != http.StatusOK, result != nil && json.Unmarshal(got.body, result) != nil:
		return got, unexpected(a.URL, got)
	}
	return got, nil
}
