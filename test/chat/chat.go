// Package chat is a Matrix client that can do just enough to talk to a bridge's bot, for the demo and the tests.
package chat

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	clientAPI = "/_matrix/client/v3"
	// Synapse limits how fast a user may ask.
	pollInterval = 200 * time.Millisecond
	patience     = 2 * time.Minute
)

// Client is one user of one homeserver.
type Client struct {
	// Proxy leads to the homeserver's Service, whose address is URL.
	Proxy, URL string
	Token      string
}

// Error is an answer other than 200.
type Error struct {
	Status  int
	ErrCode string `json:"errcode"`
}

func (e *Error) Error() string {
	return fmt.Sprint("the homeserver answers ", e.Status, " ", e.ErrCode)
}

// Call sends body, if any, as JSON, and decodes the reply into answer, if any.
func (c Client) Call(ctx context.Context, method, path string, body, answer any) error {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, &encoded)
	if err != nil {
		return err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	transport := &http.Transport{
		DisableKeepAlives: true,
		Proxy:             func(*http.Request) (*url.URL, error) { return url.Parse(c.Proxy) },
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		failure := &Error{Status: response.StatusCode}
		_ = json.Unmarshal(reply, failure) // A proxy's answer is not JSON.
		return failure
	}
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(reply, answer)
}

type session struct {
	Token string `json:"access_token"`
}

// Register creates a user with the homeserver's shared secret, and returns a client that is signed in.
func (c Client) Register(ctx context.Context, sharedSecret, user, password string) (Client, error) {
	const path = "/_synapse/admin/v1/register"
	var challenge struct{ Nonce string }
	if err := c.Call(ctx, http.MethodGet, path, nil, &challenge); err != nil {
		return c, err
	}
	mac := hmac.New(sha1.New, []byte(sharedSecret))
	fmt.Fprintf(mac, "%s\x00%s\x00%s\x00notadmin", challenge.Nonce, user, password)
	var s session
	err := c.Call(ctx, http.MethodPost, path,
		map[string]any{
			"nonce":    challenge.Nonce,
			"username": user,
			"password": password,
			"mac":      hex.EncodeToString(mac.Sum(nil)),
		},
		&s)
	c.Token = s.Token
	return c, err
}

// SignIn returns a client for a user who exists.
func (c Client) SignIn(ctx context.Context, user, password string) (Client, error) {
	var s session
	err := c.Call(ctx, http.MethodPost, clientAPI+"/login",
		map[string]any{
			"type":       "m.login.password",
			"identifier": map[string]string{"type": "m.id.user", "user": user},
			"password":   password,
		},
		&s)
	c.Token = s.Token
	return c, err
}

// WhoAmI returns the user that the token belongs to.
func (c Client) WhoAmI(ctx context.Context) (string, error) {
	var answer struct {
		UserID string `json:"user_id"`
	}
	err := c.Call(ctx, http.MethodGet, clientAPI+"/account/whoami", nil, &answer)
	return answer.UserID, err
}

// Heisenbridge may send the rest of its greeting late, by itself or in one message with the reply.
var anyWords, version = regexp.MustCompile(`.+`), regexp.MustCompile(`(?m)^heisenbridge v\S+$`)

// AskVersion invites a Heisenbridge to a new direct chat, waits for its greeting, and returns its reply to `version`.
func (c Client) AskVersion(ctx context.Context, bot string) (string, error) {
	var created struct {
		RoomID string `json:"room_id"`
	}
	if err := c.Call(ctx, http.MethodPost, clientAPI+"/createRoom",
		map[string]any{"is_direct": true, "invite": []string{bot}}, &created); err != nil {
		return "", err
	}
	room := clientAPI + "/rooms/" + url.PathEscape(created.RoomID)
	if _, err := c.awaitLastWord(ctx, room, bot, anyWords); err != nil {
		return "", fmt.Errorf("wait for the greeting of %s: %w", bot, err)
	}
	if err := c.Call(ctx, http.MethodPut, room+"/send/m.room.message/"+rand.Text(),
		map[string]string{"msgtype": "m.text", "body": "version"}, nil); err != nil {
		return "", err
	}
	return c.awaitLastWord(ctx, room, bot, version)
}

func (c Client) awaitLastWord(ctx context.Context, room, sender string, words *regexp.Regexp) (string, error) {
	var latest struct {
		Chunk []struct {
			Sender  string
			Content struct{ Body string }
		}
	}
	query := url.Values{"dir": {"b"}, "limit": {"1"}, "filter": {`{"types": ["m.room.message"]}`}}
	err := wait.PollUntilContextTimeout(ctx, pollInterval, patience, true, func(ctx context.Context) (bool, error) {
		err := c.Call(ctx, http.MethodGet, room+"/messages?"+query.Encode(), nil, &latest)
		return len(latest.Chunk) > 0 && latest.Chunk[0].Sender == sender &&
			words.MatchString(latest.Chunk[0].Content.Body), err
	})
	if err != nil {
		return "", err
	}
	return words.FindString(latest.Chunk[0].Content.Body), nil
}
