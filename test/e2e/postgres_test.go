package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/matrix/postgres"
	"pawl.dev/pawl/internal/matrix/workload"
	"pawl.dev/pawl/test/kubelet"
	"pawl.dev/pawl/test/stack"
	"pawl.dev/pawl/test/upstream"
)

var postgresStart sync.Mutex

func (m matrix) sql(database, script string, args ...any) string {
	m.Helper()
	postgresStart.Lock()
	defer postgresStart.Unlock()
	require.NoError(m, env.StartPostgres(m.Ctx))
	rows, err := env.SQL(m.Ctx, database, fmt.Sprintf(script, args...))
	require.NoError(m, err)
	return rows
}

// role creates a user whose password would be mangled by anything that did not treat it as text.
func (m matrix) role(name string) (password string) {
	password = `no: #"$(x)\ *` + rand.Text()
	m.sql(stack.Postgres, "CREATE ROLE %s LOGIN PASSWORD '%s'", name, password)
	return password
}

func TestSynapseOnAnExistingPostgreSQL(t *testing.T) {
	m := withMatrix(parallel(t))
	user := m.namespace
	password := m.role(user)
	// The server's own locale is not C. Any other would do as well: Synapse compares the name.
	m.sql(stack.Postgres,
		"CREATE DATABASE %[1]s_dummy OWNER %[1]s; CREATE DATABASE %[1]s_c OWNER %[1]s LOCALE 'C' TEMPLATE template0",
		user)
	host, port, err := net.SplitHostPort(env.PostgresAddress())
	require.NoError(t, err)
	s := m.synapse(func(s *v1alpha1.Synapse) {
		s.Spec.Database = &v1alpha1.Database{SecretRef: &v1alpha1.LocalReference{Name: "db"}}
	})
	m.await(s, "SecretNotFound")
	secret := &corev1.Secret{
		ObjectMeta: m.meta("db"),
		StringData: map[string]string{
			"host":     host,
			"port":     port + "\n",
			"user":     user,
			"password": password + "\r\n",
			"dbname":   user + "_dummy",
		},
	}
	m.Create(secret)
	assert.Contains(t, m.await(s, "SynapseFailing"), "incorrect collation")
	assert.Empty(t, s.Status.Revision, "it was never Ready")

	m.Patch(s, `{"spec": {"database": {"name": "%s_c"}}}`, user)
	irc := m.heisenbridge("irc")
	m.settled(irc, s)
	alice := m.user("alice")
	_, err = alice.AskVersion(m.Ctx, irc.Status.BotUserID)
	require.NoError(t, err)
	assert.Equal(t, "@alice:chat.test\n@irc-bot:chat.test",
		m.sql(user+"_c", "SELECT name FROM users WHERE name ~ 'alice|bot' ORDER BY name"))

	t.Log("a new password needs no confirmation")
	starts := m.starts("chat")
	password = rand.Text()
	m.sql(stack.Postgres, "ALTER ROLE %s PASSWORD '%s'", user, password)
	m.Patch(secret, `{"stringData": {"password": %q}}`, password)
	m.eventually(func(t *assert.CollectT) { require.Equal(t, starts+1, m.starts("chat")) })
	m.settled(s)

	t.Log("a move does, as the manual describes it")
	m.Patch(s, `{"spec": {"database": {"name": "%s_moved"}}}`, user)
	moved := "postgresql://" + env.PostgresAddress() + "/" + user + "_moved"
	assert.Contains(t, m.await(s, "DatabaseChanged"), fmt.Sprintf("spec.database.dataMovedTo to %q", moved))
	assert.Equal(t, starts+1, m.starts("chat"))
	m.must("kubectl", "scale", "deployment/chat", "--replicas=0", "-n", m.namespace)
	m.must("kubectl", "wait", "--for=delete", "pods", "-l", v1alpha1.LabelWorkload+"=chat", "-n", m.namespace)
	m.awaitMessage(s, "DatabaseChanged", "scaled to 0")
	m.sql(stack.Postgres, "CREATE DATABASE %[1]s_moved OWNER %[1]s TEMPLATE %[1]s_c; DROP DATABASE %[1]s_c", user)
	m.Patch(s, `{"spec": {"database": {"dataMovedTo": %q}}}`, moved)
	m.settled(s)
	assert.Equal(t, moved, s.Status.Database)
	assert.Equal(t, http.StatusOK, m.whoami(alice.Token))
	assert.Equal(t, starts+2, m.starts("chat"), "it never starts on the old database again")

	t.Log("an empty database gets no tables")
	m.sql(stack.Postgres, "DROP DATABASE %[1]s_moved WITH (FORCE); "+
		"CREATE DATABASE %[1]s_moved OWNER %[1]s LOCALE 'C' TEMPLATE template0", user)
	m.must("kubectl", "-n", m.namespace, "rollout", "restart", "deployment/chat")
	m.awaitMessage(s, "DataLost", moved+" is empty")
	assert.Equal(t, "0", m.sql(user+"_moved", "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"))
}

// fakeOperator stands for Crunchy's operator or CloudNativePG, with the real CRD. It does on the real PostgreSQL what
// the cluster's spec asks for.
type fakeOperator struct {
	matrix
	postgres.Operator
	cluster *unstructured.Unstructured
}

func (m matrix) installOperator(operator postgres.Operator, crd string) fakeOperator {
	m.installCRDs(crd)
	f := fakeOperator{matrix: m, Operator: operator, cluster: &unstructured.Unstructured{}}
	f.cluster.SetGroupVersionKind(operator.Kind)
	f.cluster.SetNamespace(m.namespace)
	f.cluster.SetName("chat-pgsql")
	return f
}

func (f fakeOperator) field(path ...string) string {
	value, _, _ := unstructured.NestedString(f.cluster.Object, append([]string{"spec"}, path...)...)
	return value
}

// requireFitsTheSchema checks that the API server has kept all that Pawl wrote, and would with every option set.
func (f fakeOperator) requireFitsTheSchema() {
	require.True(f, f.Exists(f.cluster))
	names := workload.Names{Namespace: f.namespace, Name: "chat"}
	stored, written := f.cluster.Object["spec"], f.Operator.Cluster(names, nil).Object["spec"]
	assert.True(f, object.Covers(stored, written), "%v", stored)

	names.Name = "tuned"
	tuned := f.Cluster(
		names,
		&v1alpha1.Storage{Size: new(resource.MustParse("1.5Gi")), StorageClassName: "fast"},
	)
	require.NoError(f, env.kube.Create(f.Ctx, tuned, client.DryRunAll, strictly))
}

// strictly makes the API server refuse a field that it would otherwise prune.
const strictly = client.FieldValidation(metav1.FieldValidationStrict)

func (f fakeOperator) provision() {
	require.True(f, f.Exists(f.cluster))
	f.sql(stack.Postgres, "DROP DATABASE IF EXISTS synapse WITH (FORCE); DROP ROLE IF EXISTS synapse")
	service := &corev1.Service{
		ObjectMeta: f.meta("chat-pgsql-rw"),
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 5432}}},
	}
	secret := &corev1.Secret{
		ObjectMeta: f.meta("chat-pgsql-app"),
		StringData: map[string]string{"port": "5432", "password": f.role("synapse"), "user": "synapse"},
	}
	if f.Kind == postgres.Crunchy.Kind {
		script := &corev1.ConfigMap{ObjectMeta: f.meta(f.field("databaseInitSQL", "name"))}
		require.True(f, f.Exists(script))
		f.sql(stack.Postgres, "%[1]s\n%[1]s", script.Data[f.field("databaseInitSQL", "key")])
		service.Name, secret.Name = "chat-pgsql-primary", "chat-pgsql-pguser-synapse"
		secret.StringData["host"], secret.StringData["dbname"] = service.Name+"."+f.namespace+".svc", "dummy"
	} else {
		initdb := func(name string) string { return f.field("bootstrap", "initdb", name) }
		f.sql(stack.Postgres,
			"CREATE DATABASE %s OWNER %s ENCODING '%s' LC_COLLATE '%s' LC_CTYPE '%s' TEMPLATE template0",
			initdb("database"), initdb("owner"), initdb("encoding"), initdb("localeCollate"), initdb("localeCType"))
		secret.StringData["host"], secret.StringData["dbname"] = service.Name, initdb("database")
	}
	service.Annotations = map[string]string{kubelet.Target: env.PostgresAddress()}
	f.Create(service)
	f.Create(secret)
}

func (f fakeOperator) reportReady() {
	require.True(f, f.Exists(f.cluster))
	f.cluster.Object["status"] = map[string]any{"conditions": []any{map[string]any{
		"type": "Ready", "status": "True", "reason": "ClusterIsReady", "message": "Cluster is Ready",
		"lastTransitionTime": time.Now().Format(time.RFC3339),
	}}}
	if f.Kind == postgres.Crunchy.Kind {
		f.cluster.Object["status"] = map[string]any{
			"databaseInitSQL": "chat-pgsql",
			"instances": []any{
				map[string]any{"name": "instance1", "replicas": 1, "readyReplicas": 1, "updatedReplicas": 1},
			},
		}
	}
	require.NoError(f, env.kube.Status().Update(f.Ctx, f.cluster, strictly))
}

func TestNewPostgreSQLFromWhicheverOperatorIsInstalled(t *testing.T) {
	t.Parallel()
	crds := []string{
		upstream.Path(t, "cloudnative-pg/postgresql.cnpg.io_clusters.yaml"),
		upstream.Path(t, "crunchy/postgres-operator.crunchydata.com_postgresclusters.yaml"),
	}
	var first *v1alpha1.Synapse
	// The second finds both installed, and the first keeps the cluster that it has.
	for i, operator := range []postgres.Operator{postgres.CloudNative, postgres.Crunchy} {
		m := withMatrix(alone(t))
		create := func() *v1alpha1.Synapse {
			return m.synapse(func(s *v1alpha1.Synapse) {
				s.Spec.CreateNewPostgreSQL, s.Spec.DeletionPolicy = true, v1alpha1.DeletionPolicyDelete
			})
		}
		var s *v1alpha1.Synapse
		if i == 0 {
			s = create()
			first = s
			m.await(s, "NoPostgreSQLOperator")
		}
		fake := m.installOperator(operator, crds[i])
		if i > 0 {
			m.replay(first)
			assert.Empty(t, m.must("kubectl", "get", "postgresclusters", "-A", "-o", "name"))
			m.deleteAndWait(first)
			assert.Empty(t, m.must("kubectl", "get", "clusters.postgresql.cnpg.io", "-A", "-o", "name"))
			s = create()
		}
		m.await(s, "WaitingForDatabase")
		fake.requireFitsTheSchema()
		fake.provision()
		m.awaitSignal(m.ref(s).ID(), "Secret "+m.namespace+"/chat-pgsql-")
		m.letTriggerCatchUp()
		assert.Zero(t, m.starts("chat"))
		fake.reportReady()
		m.settled(s)

		assert.Contains(t, m.signalsTo(m.ref(s).ID()),
			operator.Kind.GroupKind().String()+" "+m.namespace+"/chat-pgsql is ready")
		assert.True(t, strings.HasSuffix(s.Status.Database, ":5432/synapse"), s.Status.Database)
		m.user("alice")
		assert.Equal(t, "@alice:chat.test", m.sql("synapse", "SELECT name FROM users"))
		written := m.writes()
		m.replay(s)
		assert.Equal(t, written, m.writes(), "the CRD's defaults are no drift")
		assert.NotContains(
			t,
			strings.Join(m.signalsTo(m.ref(s).ID()), "\n"),
			operator.Kind.GroupKind().String()+" "+m.namespace+"/chat-pgsql changed",
		)
		fake.requireDatabaseFollowsProtection(s)
		if i > 0 {
			m.Delete(fake.cluster)
			m.await(s, "DataLost")
			assert.False(t, m.Exists(fake.cluster))
		}
	}
}
