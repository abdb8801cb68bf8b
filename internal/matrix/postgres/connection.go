// Package postgres describes the PostgreSQL of a Synapse: how it is reached, and how an operator is asked for one.
package postgres

import (
	"cmp"
	"strconv"
	"strings"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/workload"
)

// DefaultPort is PostgreSQL's.
const DefaultPort = 5432

// Connection is how a database is reached.
type Connection struct {
	Host, Database, User, Password string
	Port                           int
	// SSLMode may be empty.
	SSLMode string
}

// ConnectionIn reads a Secret as both operators write it. A database that is not empty stands in for the Secret's own.
func ConnectionIn(secret workload.Files, database string) (Connection, error) {
	value := func(key string) string { return text.Trim(string(secret.Data[key])) }
	c := Connection{
		Host: value("host"), Database: cmp.Or(database, value("dbname")), User: cmp.Or(value("user"), value("username")),
		Password: text.Value(secret.Data["password"]), SSLMode: value("sslmode"),
	}
	for _, required := range [][2]string{{"host", c.Host}, {"user", c.User}, {"password", c.Password}, {"dbname", c.Database}} {
		if required[1] == "" {
			return c, step.Permanent("InvalidCredentials", "%s has no key %s: it needs host, user, password and dbname", secret.From, required[0])
		}
	}
	if strings.ContainsAny(c.Host, "@/ ") || strings.Count(c.Host, ":") == 1 {
		return c, step.Permanent("InvalidCredentials", "the key host of %s must be a bare name or address: put the port and the rest in keys of their own", secret.From)
	}
	port, err := strconv.ParseUint(cmp.Or(value("port"), strconv.Itoa(DefaultPort)), 10, 16)
	if err != nil || port == 0 {
		return c, step.Permanent("InvalidCredentials", "the key port of %s must be a number from 1 to 65535", secret.From)
	}
	c.Port = int(port)
	return c, nil
}
