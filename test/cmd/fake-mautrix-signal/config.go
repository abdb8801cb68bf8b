package main

import (
	"crypto/rand"
	"errors"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

// config holds the settings that decide whether the real bridge starts.
type config struct {
	Homeserver struct{ Address, Domain string }
	Appservice struct {
		Hostname, ID string
		Port         int
		Bot          struct{ Username string }
		ASToken      string `yaml:"as_token"`
		HSToken      string `yaml:"hs_token"`
		Database     any
	}
	Database   struct{ Type, URI string }
	Bridge     struct{ Permissions map[string]string }
	Encryption struct {
		PickleKey string `yaml:"pickle_key"`
	}
}

func readConfig(path string) (c config, err error) {
	// What is left out takes the value in the bridge's example.
	c.Homeserver.Domain, c.Appservice.Hostname, c.Appservice.Port, c.Database.Type = "example.com", "127.0.0.1", 29328, "postgres"
	c.Appservice.ID, c.Appservice.Bot.Username, c.Encryption.PickleKey = "signal", "signalbot", "generate"
	file, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(file, &c)
	}
	if err != nil {
		return c, exit{exitUnparsable, err}
	}
	if c.Appservice.Database != nil {
		return c, exit{exitLegacy, errors.New("legacy bridge config detected")}
	}
	for _, example := range []string{"*", "example.com", "@admin:example.com"} {
		delete(c.Bridge.Permissions, example)
	}
	var problem string
	switch {
	case c.Homeserver.Domain == "example.com":
		problem = "homeserver.domain not configured"
	case c.Appservice.ASToken == "" || c.Appservice.HSToken == "" || strings.HasPrefix(c.Appservice.ASToken, "This value"):
		problem = "appservice tokens not configured"
	case len(c.Bridge.Permissions) == 0:
		problem = "bridge.permissions not configured"
	case c.Database.Type == "sqlite3":
		problem = "invalid database type sqlite3"
	default:
		return c, nil
	}
	return c, exit{exitInvalid, errors.New(problem)}
}

// openDatabase keeps the pickle key in the database's file, and fails if that has changed. It reaches no PostgreSQL.
func (c config) openDatabase() error {
	if c.Database.Type != "sqlite3-fk-wal" {
		return exit{exitDatabase, errors.New("failed to connect to the database")}
	}
	file, _, _ := strings.Cut(strings.TrimPrefix(c.Database.URI, "file:"), "?")
	key := c.Encryption.PickleKey
	if key == "generate" {
		key = rand.Text()
	}
	if stored, err := os.ReadFile(file); err == nil && string(stored) != key {
		return exit{exitDatabase, errors.New("failed to decrypt the olm account: the pickle key has changed")}
	}
	if err := os.WriteFile(file, []byte(key), 0o600); err != nil {
		return exit{exitDatabase, err}
	}
	return nil
}
