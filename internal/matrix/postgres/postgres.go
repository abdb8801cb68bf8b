// Package postgres describes the PostgreSQL of a Synapse: how to connect to it, and how to ask an operator for one.
package postgres

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/workload"
)

const (
	// Database is the name of Synapse's database, and of its owner, in a cluster that Pawl creates.
	Database = "synapse"
	suffix   = "-pgsql"
	initFile = "createdb.sql"
)

// Operator is a program that runs PostgreSQL clusters.
type Operator struct {
	Kind         schema.GroupVersionKind
	plural       string
	secretSuffix string
	// clusterLabel is on the volume claims of a cluster, and holds its name.
	clusterLabel string
	spec         func(name string, storage *v1alpha1.Storage) map[string]any
}

// The operators, in the order in which they are preferred.
var (
	Crunchy = Operator{
		Kind:   schema.FromAPIVersionAndKind("postgres-operator.crunchydata.com/v1beta1", "PostgresCluster"),
		plural: "postgresclusters", secretSuffix: "-pguser-" + Database, spec: crunchySpec,
		clusterLabel: "postgres-operator.crunchydata.com/cluster",
	}
	CloudNative = Operator{
		Kind:   schema.FromAPIVersionAndKind("postgresql.cnpg.io/v1", "Cluster"),
		plural: "clusters", secretSuffix: "-app", spec: cloudNativeSpec, clusterLabel: "cnpg.io/cluster",
	}
	Operators = []Operator{Crunchy, CloudNative}
)

// Resource returns where the API server serves the operator's clusters.
func (o Operator) Resource() schema.GroupVersionResource {
	return o.Kind.GroupVersion().WithResource(o.plural)
}

// ClusterName is the name of the cluster that is created for a workload. Its Services' names begin with it.
func ClusterName(n workload.Names) string { return n.Name + suffix }

// Cluster returns the operator's object for a database with the C locale, which Synapse requires.
func (o Operator) Cluster(n workload.Names, storage *v1alpha1.Storage) *unstructured.Unstructured {
	cluster := &unstructured.Unstructured{Object: map[string]any{"spec": o.spec(ClusterName(n), storage)}}
	cluster.SetGroupVersionKind(o.Kind)
	cluster.SetNamespace(n.Namespace)
	cluster.SetName(ClusterName(n))
	cluster.SetLabels(n.Selector())
	return cluster
}

// ClaimLabels select the volume claims that the operator makes for the cluster.
func (o Operator) ClaimLabels(n workload.Names) map[string]string {
	return map[string]string{o.clusterLabel: ClusterName(n)}
}

// Secret names the Secret in which the operator puts the connection.
func (o Operator) Secret(n workload.Names) object.Ref {
	return object.Ref{Kind: "Secret", Namespace: n.Namespace, Name: ClusterName(n) + o.secretSuffix}
}

// InitScript creates the database under Crunchy's operator, because the operator's own databases have the wrong locale.
func InitScript(n workload.Names) *corev1.ConfigMap {
	// The script is idempotent: the operator runs it again if it failed to record the first run.
	script := "SELECT 'CREATE DATABASE " + Database + " OWNER " + Database +
		" ENCODING ''UTF8'' LOCALE ''C'' TEMPLATE template0'\n" +
		"WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = '" + Database + "') \\gexec\n"
	return &corev1.ConfigMap{ObjectMeta: n.Meta(suffix), Data: map[string]string{initFile: script}}
}

func crunchySpec(name string, storage *v1alpha1.Storage) map[string]any {
	size := workload.Size(storage)
	claim := func() map[string]any {
		return withClass("storageClassName", storage, map[string]any{
			"accessModes": []any{string(corev1.ReadWriteOnce)},
			"resources":   map[string]any{"requests": map[string]any{"storage": size.String()}},
		})
	}
	return map[string]any{
		"postgresVersion": int64(17),
		"instances":       []any{map[string]any{"name": "instance1", "dataVolumeClaimSpec": claim()}},
		"backups": map[string]any{"pgbackrest": map[string]any{
			"repos": []any{map[string]any{"name": "repo1", "volume": map[string]any{"volumeClaimSpec": claim()}}},
		}},
		// The operator creates each database that a user lists, so Synapse's must not be among them.
		"users":           []any{map[string]any{"name": Database, "databases": []any{"dummy"}}},
		"databaseInitSQL": map[string]any{"name": name, "key": initFile},
	}
}

func cloudNativeSpec(_ string, storage *v1alpha1.Storage) map[string]any {
	return map[string]any{
		"instances": int64(1),
		"storage":   withClass("storageClass", storage, map[string]any{"size": new(workload.Size(storage)).String()}),
		"bootstrap": map[string]any{"initdb": map[string]any{
			"database": Database, "owner": Database, "encoding": "UTF8", "localeCollate": "C", "localeCType": "C",
		}},
	}
}

func withClass(field string, storage *v1alpha1.Storage, spec map[string]any) map[string]any {
	if storage != nil && storage.StorageClassName != "" {
		spec[field] = storage.StorageClassName
	}
	return spec
}

// DefaultPort is PostgreSQL's.
const DefaultPort = 5432

// Connection is how a database is reached.
type Connection struct {
	Host, Database, User, Password string
	Port                           int
	// SSLMode may be empty.
	SSLMode string
}

// ConnectionIn reads a Secret in the format of either operator. A database that is not "" overrides the Secret's.
func ConnectionIn(secret workload.Files, database string) (Connection, error) {
	value := func(key string) string { return text.Trim(string(secret.Data[key])) }
	c := Connection{
		Host: value("host"), Database: cmp.Or(database, value("dbname")), SSLMode: value("sslmode"),
		User: cmp.Or(value("user"), value("username")), Password: text.Value(secret.Data["password"]),
	}
	required := [][2]string{{"host", c.Host}, {"user", c.User}, {"password", c.Password}, {"dbname", c.Database}}
	for _, key := range required {
		if key[1] == "" {
			return c, step.Permanent("InvalidCredentials", "%s has no key %s: it needs host, user, password and dbname",
				secret.From, key[0])
		}
	}
	if strings.ContainsAny(c.Host, "@/ ") || strings.Count(c.Host, ":") == 1 {
		return c, step.Permanent("InvalidCredentials", "the key host of %s must be a bare name or address: "+
			"put the port and the rest in keys of their own", secret.From)
	}
	port, err := strconv.ParseUint(cmp.Or(value("port"), strconv.Itoa(DefaultPort)), 10, 16)
	if err != nil || port == 0 {
		return c, step.Permanent("InvalidCredentials", "the key port of %s must be a number from 1 to 65535",
			secret.From)
	}
	c.Port = int(port)
	return c, nil
}
