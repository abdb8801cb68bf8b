package synapse

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/postgres"
	"pawl.dev/pawl/internal/matrix/workload"
)

var hostAndPort = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?(:[0-9]{1,5})?$`)

// Config is a homeserver.yaml that has been checked, and adapted to run in a pod.
type Config struct {
	Summary v1alpha1.HomeserverConfiguration

	spec *v1alpha1.SynapseSpec
	doc  *yamldoc.Node
	// port is the main listener's, and morePorts are those of the others.
	port      int32
	morePorts []workload.Port
	// sources hold the files that the user supplied, and files those of them that the config names.
	sources []workload.Files
	files   map[string][]byte
	// own lists the user's own registrations.
	own []string
	// given holds the keys that the user chose, and inherits names those that may come from the volume instead.
	given    keyring.Keys
	inherits []string
	// namesSharedSecret is set if the config has registration_shared_secret in either form.
	namesSharedSecret bool
	// namesDriver is set if the config has database.name.
	namesDriver bool
	// signingKeyFile is the path of the signing key on the volume, if the spec sets keysOnVolume.
	signingKeyFile string
}

// Read returns the config that a Synapse asks for. settingsFrom has the object of each entry of that field.
func Read(s *v1alpha1.Synapse, configMap, secret workload.Files, settingsFrom ...workload.Files) (*Config, error) {
	c := &Config{spec: &s.Spec, files: map[string][]byte{}, given: keyring.Keys{}}
	c.sources = []workload.Files{secret, configMap}
	own, err := c.readFirst(configMap, secret)
	if err != nil {
		return nil, err
	}
	for _, fit := range []func() error{
		func() error { return c.mergeSettings(settingsFrom) },
		c.summarise, c.refuseOtherProcesses, c.fitListeners, c.fitFormerPaths, c.fitStorage,
		c.takeKeys, c.takeRegistrations, c.takeLogConfig, c.fitPaths,
	} {
		if err := fit(); err != nil {
			return nil, own.Invalid(homeserverFile, err)
		}
	}
	return c, nil
}

func fromValues(values *v1alpha1.HomeserverValues) *yamldoc.Node {
	doc := yamldoc.From(yamldoc.Map{"server_name": values.ServerName})
	doc.Set(values.ReportStats, "report_stats")
	doc.Set(values.EnableRegistration, "enable_registration")
	if values.EnableRegistration && values.EnableRegistrationWithoutVerification {
		doc.Set(true, "enable_registration_without_verification")
	} else if values.EnableRegistration {
		doc.Set(true, "registration_requires_token")
	}
	// The default is matrix.org. With an empty list, Synapse asks each server for its own keys.
	doc.Set([]any{}, "trusted_key_servers")
	doc.Set(keyRegistration, keyRegistration+"_path")
	return doc
}

func (c *Config) summarise() error {
	name := c.doc.Get("server_name")
	if !name.IsString() || !hostAndPort.MatchString(name.Text()) {
		return name.Errorf("server_name must be set to a host name with an optional port, such as example.com")
	}
	if c.doc.Get("report_stats") == nil {
		return c.doc.Errorf("report_stats is missing: add it, as true or false")
	}
	isOn := func(setting string) bool { return cmp.Or(c.doc.Get(setting, "enabled"), c.doc.Get(setting)).Truthy() }
	c.Summary = v1alpha1.HomeserverConfiguration{
		ServerName: name.Text(), ReportStats: c.doc.Get("report_stats").Truthy(),
		RegistrationEnabled: c.doc.Get("enable_registration").Truthy(),
		OtherSignUp:         slices.ContainsFunc(signUpSettings, isOn),
	}
	return nil
}

// With any of these, Synapse makes accounts for people whom no administrator has added.
var signUpSettings = []string{
	"allow_guest_access", "oidc_providers", "oidc_config", "saml2_config", "cas_config", "jwt_config",
	"matrix_authentication_service", "password_providers", "modules",
}

// fitStorage moves the media and SQLite's file onto the volume.
func (c *Config) fitStorage() error {
	c.doc.Set(workload.OnVolume(cmp.Or(c.doc.Get("media_store_path").Text(), "media_store")), "media_store_path")
	database := c.doc.Get("database")
	if !database.IsNull() && !database.IsMap() {
		return database.Errorf("database must be a map of name and args")
	}
	name := database.Get("name")
	c.namesDriver = name.Text() != ""
	switch name.Text() {
	case postgresDriver:
	case "", sqliteDriver:
		file := cmp.Or(c.doc.Delete("database_path").Text(), database.Get("args", "database").Text(), "homeserver.db")
		if file == ":memory:" {
			return database.Errorf("a database in memory would be lost whenever a bridge is added: name a file")
		}
		c.doc.Set(sqliteDriver, "database", "name")
		c.doc.Set(workload.OnVolume(file), "database", "args", "database")
	default:
		return name.Errorf("database.name must be %s or %s", sqliteDriver, postgresDriver)
	}
	return nil
}

const (
	sqliteDriver   = "sqlite3"
	sqlitePrefix   = "sqlite:"
	postgresDriver = "psycopg2"
)

func (c *Config) driver() string { return cmp.Or(c.doc.Get("database", "name").Text(), sqliteDriver) }

// UsePostgreSQL replaces the config's connection. Other settings for PostgreSQL, such as the pool's size, stay.
func (c *Config) UsePostgreSQL(connection postgres.Connection) {
	if c.namesDriver && c.driver() != postgresDriver {
		c.doc.Delete("database")
	}
	c.doc.Set(postgresDriver, "database", "name")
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
	port := cmp.Or(arg("port"), strconv.Itoa(postgres.DefaultPort))
	server := net.JoinHostPort(cmp.Or(arg("host"), arg("hostaddr")), port)
	return "postgresql://" + server + "/" + cmp.Or(arg("dbname"), arg("database"), arg("user"))
}

// CheckDatabase refuses a switch to another database, until the user says that the data was moved there.
func (c *Config) CheckDatabase(current, movedTo string) error {
	if c.doc.Get("database", "args", "dsn") != nil {
		return step.Permanent("InvalidConfig",
			"database.args.dsn in homeserver.yaml hides where the data is: use host, port, dbname, user and password")
	}
	host := cmp.Or(c.doc.Get("database", "args", "hostaddr").Text(), c.doc.Get("database", "args", "host").Text())
	if c.driver() == postgresDriver && (host == "" || strings.HasPrefix(host, "/")) {
		return step.Permanent("InvalidConfig", "database.args.host is missing or names a socket, and no PostgreSQL "+
			"runs in Synapse's pod: name its host, or use spec.database.secretRef")
	}
	next := c.Database()
	if current == "" || current == next || movedTo == next {
		return nil
	}
	return step.Permanent("DatabaseChanged", "the data is in %s, and the spec now names %s. "+
		"Change it back, or move the data and then set spec.database.dataMovedTo to %q", current, next, next)
}
