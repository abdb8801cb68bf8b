// Command fake-mautrix-signal is a fake of the Signal bridge, which cannot be installed for the tests.
// It bridges nothing. It starts in the real one's order, against a real Synapse, and exits with its codes.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	exitLegacy       = 1
	exitUnparsable   = 10
	exitInvalid      = 11
	exitPingFailed   = 13
	exitDatabase     = 14
	exitUnknownToken = 16
	exitWrongUser    = 17

	pings, pingPause, connectPause = 7, 5 * time.Second, 10 * time.Second
)

type exit struct {
	code int
	error
}

func main() {
	path := flag.String("c", "config.yaml", "the config")
	noUpdate := flag.Bool("no-update", false, "do not write to the config")
	flag.Parse()
	err := error(exit{exitUnparsable, errors.New("the config is read-only, so --no-update is needed")})
	if *noUpdate {
		err = run(context.Background(), *path)
	}
	fmt.Fprintln(os.Stderr, time.Now().Format(time.RFC3339), "FTL", err)
	if failure, ok := errors.AsType[exit](err); ok {
		os.Exit(failure.code)
	}
	os.Exit(1)
}

func run(ctx context.Context, path string) error {
	c, err := readConfig(path)
	if err != nil {
		return err
	}
	if err := c.openDatabase(); err != nil {
		return err
	}
	listener, err := new(
		net.ListenConfig,
	).Listen(ctx, "tcp", net.JoinHostPort(c.Appservice.Hostname, strconv.Itoa(c.Appservice.Port)))
	if err != nil {
		return err
	}
	var ready atomic.Bool
	served := make(chan error)
	go func() { served <- http.Serve(listener, c.handler(&ready)) }()
	if err := c.introduce(ctx); err != nil {
		return err
	}
	ready.Store(true)
	fmt.Println("Bridge started")
	return <-served
}

func (c config) handler(ready *atomic.Bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/_matrix/mau/live":
		case r.URL.Path == "/_matrix/mau/ready":
			if !ready.Load() {
				w.WriteHeader(http.StatusInternalServerError)
			}
		case !strings.HasPrefix(r.URL.Path, "/_matrix/app/v1/"):
			w.WriteHeader(http.StatusNotFound)
		case r.Header.Get("Authorization") != "Bearer "+c.Appservice.HSToken:
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "{}")
	})
}

// introduce registers the bot if need be, checks who it is, and has Synapse ping it.
func (c config) introduce(ctx context.Context) error {
	bot := "@" + c.Appservice.Bot.Username + ":" + c.Homeserver.Domain
	for {
		got, err := c.call(ctx, http.MethodGet, "v3/account/whoami?user_id="+url.QueryEscape(bot), "")
		if got.ErrCode == "M_FORBIDDEN" {
			got, err = c.call(ctx, http.MethodPost, "v3/register",
				fmt.Sprintf(`{"type": "m.login.application_service", "username": %q, "inhibit_login": true}`,
					c.Appservice.Bot.Username))
		}
		if got.ErrCode == "M_UNKNOWN_TOKEN" || got.ErrCode == "M_EXCLUSIVE" {
			return exit{exitUnknownToken, errors.New("the as_token was not accepted: " + got.ErrCode)}
		}
		if err == nil && got.UserID != bot {
			return exit{exitWrongUser, errors.New("unexpected user ID " + got.UserID)}
		}
		if err == nil {
			break
		}
		fmt.Println("Failed to connect to the homeserver, retrying:", err)
		time.Sleep(connectPause)
	}
	for attempt := 1; ; attempt++ {
		_, err := c.call(ctx, http.MethodPost, "v1/appservice/"+url.PathEscape(c.Appservice.ID)+"/ping", "{}")
		if err == nil {
			return nil
		}
		if attempt == pings {
			return exit{exitPingFailed, fmt.Errorf("the homeserver cannot reach the bridge: %w", err)}
		}
		time.Sleep(pingPause)
	}
}

type answer struct {
	ErrCode string `json:"errcode"`
	UserID  string `json:"user_id"`
}

func (c config) call(ctx context.Context, method, path, body string) (got answer, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.Homeserver.Address+"/_matrix/client/"+path,
		strings.NewReader(body))
	if err != nil {
		return got, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Appservice.ASToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return got, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&got)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s", response.Status, got.ErrCode)
	}
	return got, err
}
