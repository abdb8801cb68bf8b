package synapse

import (
	"cmp"
	"net"
	"strconv"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/postgres"
)

const (
	sqliteDriver   = "sqlite3"
	sqlitePrefix   = "sqlite:"
	postgresDriver = "psycopg2"
)

// UsePostgreSQL puts a connection in place of the file's own. Its other settings for PostgreSQL, such as the pool's size, stay.
func (c *Config) UsePostgreSQL(connection postgres.Connection) {
	if c.doc.Get("database", "name").Text() != postgresDriver {
		c.doc.Set(yamldoc.Map{"name": postgresDriver}, "database")
	}
	c.doc.Set(connection.Host, "database", "args", "host")
	args := c.doc.Get("database", "args")
	for _, otherSpelling := range []string{"database", "dsn", "hostaddr"} {
		args.Delete(otherSpelling)
	}
	args.Set(connection.Port, "port")
	args.Set(connection.Database, "dbname")
	args.Set(connection.User, "user")
	args.Set(connection.Password, "password")
	if connection.SSLMode != "" {
		args.Set(connection.SSLMode, "sslmode")
	}
}

// Database says where the data is. It holds no secret, and stays the same when the user or password changes.
func (c *Config) Database() string {
	arg := func(name string) string { return c.doc.Get("database", "args", name).Text() }
	if c.doc.Get("database", "name").Text() == sqliteDriver {
		return sqlitePrefix + arg("database")
	}
	server := net.JoinHostPort(cmp.Or(arg("host"), arg("hostaddr")), cmp.Or(arg("port"), strconv.Itoa(postgres.DefaultPort)))
	return "postgresql://" + server + "/" + cmp.Or(arg("dbname"), arg("database"), arg("user"))
}

// CheckDatabase refuses to leave the database that holds the data, until the user says that it was moved.
func (c *Config) CheckDatabase(current, movedTo string) error {
	if c.doc.Get("database", "args", "dsn") != nil {
		return step.Permanent("InvalidConfig", "database.args.dsn in homeserver.yaml hides where the data is: use host, port, dbname, user and password")
	}
	next := c.Database()
	if current == "" || current == next || movedTo == next {
		return nil
	}
	return step.Permanent("DatabaseChanged", "the data is in %s, and the spec now names %s. Change it back, or move the data and then set spec.database.dataMovedTo to %q",
		current, next, next)
}
