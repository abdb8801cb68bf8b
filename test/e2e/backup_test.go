package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

// withExec gives a terminal a kubeconfig of its own, and a kubectl that sends `exec` to the kubelet's stand-in.
func (s *scene) withExec(term terminal) terminal {
	folder := s.TempDir()
	kubeconfig, err := os.ReadFile(env.Kubeconfig(stack.AdminUser))
	require.NoError(s, err)
	require.NoError(s, os.WriteFile(filepath.Join(folder, "config"), kubeconfig, 0o600))
	script := fmt.Sprintf("#!/bin/sh\n[ \"$1\" = exec ] || exec %q \"$@\"\n"+
		"PATH=%q:$PATH exec %q -kubeconfig-file=\"$KUBECONFIG\" -data=%q \"$@\"\n",
		env.Program("kubectl"), filepath.Dir(env.Python()), env.Program(stack.Kubelet), env.KubeletData())
	require.NoError(s, os.WriteFile(filepath.Join(folder, "kubectl"), []byte(script), 0o700))
	for _, program := range []string{"pg_dump", "pg_restore", "createdb", "psql"} {
		require.NoError(s, os.Symlink(env.Program(program), filepath.Join(folder, program)))
	}
	term.path = folder + string(os.PathListSeparator) + term.path
	term.settings = append(term.settings, "KUBECONFIG="+filepath.Join(folder, "config"))
	return term
}

// followBackupGuide runs one chapter, without the sections for the other database.
func (s *scene) followBackupGuide(term terminal, chapter, otherDatabase string) {
	page, err := os.ReadFile(filepath.Join(env.Root(), "docs/how-to/synapse-backup.md"))
	require.NoError(s, err)
	_, text, found := strings.Cut(string(page), "\n## "+chapter+"\n")
	require.True(s, found, chapter)
	text, _, _ = strings.Cut(text, "\n## ")
	sections := slices.DeleteFunc(strings.Split(text, "\n### "), func(section string) bool {
		heading, _, _ := strings.Cut(section, "\n")
		return strings.Contains(heading, otherDatabase)
	})
	s.followText(strings.Join(sections, "\n"), term, readsRun)
}

func TestGuideToBackupsOnSQLite(t *testing.T) {
	m := withMatrix(parallel(t))
	m.backUpAndRestore(m.withExec(newTerminal(m.scene)), "PostgreSQL", nil, func() {})
}

func TestGuideToBackupsOnPostgreSQL(t *testing.T) {
	m := withMatrix(parallel(t))
	name := m.namespace
	password := m.role(name)
	m.sql(
		stack.Postgres,
		"ALTER ROLE %[1]s CREATEDB; CREATE DATABASE %[1]s OWNER %[1]s LOCALE 'C' TEMPLATE template0",
		name,
	)
	host, port, err := net.SplitHostPort(env.PostgresAddress())
	require.NoError(t, err)
	m.Create(&corev1.Secret{ObjectMeta: m.meta("db"), StringData: map[string]string{
		"host": host, "port": port, "user": name, "password": password, "dbname": name,
	}})
	term := m.withExec(newTerminal(m.scene))
	term.settings = append(term.settings,
		"PGHOST="+host, "PGPORT="+port, "PGUSER="+name, "PGPASSWORD="+password, "PGDATABASE="+name)
	m.backUpAndRestore(term, "SQLite", &v1alpha1.Database{SecretRef: &v1alpha1.LocalReference{Name: "db"}},
		func() { m.sql(stack.Postgres, "DROP DATABASE %s WITH (FORCE)", name) })
}

func (m matrix) backUpAndRestore(term terminal, otherDatabase string, database *v1alpha1.Database, destroy func()) {
	const api = "/_matrix/client/v3"
	term.settings = append(term.settings, "NAMESPACE="+m.namespace)
	s := m.synapse(func(s *v1alpha1.Synapse) {
		s.Spec.Users, s.Spec.Database = []v1alpha1.SynapseUser{{Name: "boss", Admin: true}}, database
	})
	irc, signal := m.heisenbridge("irc"), m.signal("signal")
	m.settled(irc, signal, s)
	password, words := m.password("boss"), map[string]any{"msgtype": "m.text", "body": rand.Text()}
	boss := m.signIn("boss", password)
	room := api + "/rooms/" + url.PathEscape(
		m.ask(boss, http.MethodPost, api+"/createRoom", struct{}{})["room_id"].(string),
	)
	message := m.ask(boss, http.MethodPut, room+"/send/m.room.message/1", words)["event_id"].(string)
	file := m.ask(boss, http.MethodPost, "/_matrix/media/v3/upload", words)["content_uri"].(string)
	oneTimeKeys := func(upload map[string]any) any {
		counts := m.ask(boss, http.MethodPost, api+"/keys/upload", map[string]any{"one_time_keys": upload})
		return counts["one_time_key_counts"].(map[string]any)["signed_curve25519"]
	}
	require.EqualValues(
		m,
		1,
		oneTimeKeys(
			map[string]any{"signed_curve25519:a": map[string]any{"key": "used later", "signatures": map[string]any{}}},
		),
	)
	signingKeys := func() any { return m.ask(m.client(""), http.MethodGet, "/_matrix/key/v2/server", nil)["verify_keys"] }
	keys, signalKeys := signingKeys(), m.secretData("signal-mautrixsignal-keys")
	require.NotEmpty(m, keys)
	signalState := func() string {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: m.meta("signal-mautrixsignal")}
		require.True(m, m.Exists(claim))
		return filepath.Join(env.KubeletData(), "volumes", string(claim.UID), "linked-devices")
	}
	oldState := signalState()
	require.NoError(m, os.WriteFile(oldState, []byte("a phone"), 0o600))

	m.followBackupGuide(term, "Back up", otherDatabase)
	require.Equal(m, http.StatusOK, m.whoami(boss.Token), "the server is back after the backup")

	m.must("kubectl", "delete", "namespace", m.namespace)
	destroy()
	m.eventually(func(t *assert.CollectT) { require.NoFileExists(t, oldState) })
	m.followBackupGuide(term, "Restore", otherDatabase)

	assert.Equal(m, password, m.password("boss"))
	again := m.signIn("boss", password)
	assert.Equal(m, words, m.ask(again, http.MethodGet, room+"/event/"+url.PathEscape(message), nil)["content"])
	download := "/_matrix/client/v1/media/download/" + strings.TrimPrefix(file, "mxc://")
	assert.Equal(m, words, m.ask(again, http.MethodGet, download, nil))
	assert.Equal(m, keys, signingKeys())
	assert.EqualValues(m, 0, oneTimeKeys(map[string]any{}), "the old session works, and has no one-time key")
	assert.Equal(m, signalKeys, m.secretData("signal-mautrixsignal-keys"))
	assert.FileExists(m, signalState())
	reply, err := again.AskVersion(m.Ctx, irc.Status.BotUserID)
	require.NoError(m, err)
	assert.Contains(m, reply, "heisenbridge")
}

func TestEmptySQLiteDatabaseIsNotServedUntilItIsBackOrGivenUp(t *testing.T) {
	m := withMatrix(parallel(t))
	m.files("own", "homeserver.yaml", withManySignIns)
	s := m.synapse(fromConfigMap)
	m.settled(s)
	alice := m.user("alice")
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: m.meta("chat")}
	require.True(t, m.Exists(claim))
	volume, aside := filepath.Join(env.KubeletData(), "volumes", string(claim.UID)), t.TempDir()
	// The database's own file moves last, since the pod starts once that is there.
	move := func(from, to string) {
		for _, file := range []string{"homeserver.db-wal", "homeserver.db-shm", "homeserver.db"} {
			if err := os.Rename(filepath.Join(from, file), filepath.Join(to, file)); !os.IsNotExist(err) {
				require.NoError(t, err)
			}
		}
	}
	lose := func() {
		move(volume, aside)
		m.must("kubectl", "-n", m.namespace, "rollout", "restart", "deployment/chat")
		m.awaitMessage(s, "DataLost", "homeserver.db is empty, although this server has run before")
		assert.NoFileExists(t, filepath.Join(volume, "homeserver.db"))
	}

	lose()
	move(aside, volume)
	m.awaitReady(s)
	assert.Equal(t, http.StatusOK, m.whoami(alice.Token))

	t.Log("an edit that waits meanwhile is not blamed")
	lose()
	m.files("own", "homeserver.yaml", withManySignIns+"max_upload_size: 1M\n")
	m.Set(s, `users: [{name: boss}]`)
	m.eventually(func(t *assert.CollectT) { require.Equal(t, 4, m.starts("chat")) })
	m.awaitRun(m.ref(s).ID(), enums.WORKFLOW_EXECUTION_STATUS_FAILED)
	m.must("pawl", "confirm", m.ref(s).ID(), "--yes")
	m.settled(s)
	assert.Equal(t, http.StatusUnauthorized, m.whoami(alice.Token))
	m.signIn("boss", m.password("boss"))

	t.Log("the confirmation covers no later loss")
	lose()
}
