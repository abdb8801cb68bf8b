package stack

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Postgres is started only for the production Temporal, and by the tests that need it.
const Postgres = "postgres"

// StartPostgres starts PostgreSQL unless it runs. Every user but its administrator needs a password.
func (s *Stack) StartPostgres(ctx context.Context) error {
	data := s.path(Postgres)
	if _, err := os.Stat(data); err != nil {
		if _, err := output(
			notAsRoot(s.Command(ctx, "initdb", "--pgdata="+data, "--username="+Postgres, "--encoding=UTF8",
				"--locale=C.UTF-8", "--no-sync"))); err != nil {
			return err
		}
		rules := "host all " + Postgres + " 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
		if err := os.WriteFile(s.path(Postgres, "pg_hba.conf"), []byte(rules), 0o600); err != nil {
			return err
		}
	}
	if !s.Running(Postgres) {
		if err := s.reservePorts(ctx, Postgres); err != nil {
			return err
		}
		// With mmap its shared memory is in its folder. In /dev/shm that would outlast a server that is killed.
		err := s.launch(Postgres, notAsRoot(s.daemon(ctx, Postgres,
			"-D", data, "-h", "127.0.0.1", "-p", s.port(Postgres), "-k", "", "-F",
			"-c", "max_connections=200", "-c", "dynamic_shared_memory_type=mmap")))
		if err != nil {
			return err
		}
	}
	return s.await(ctx, Postgres, func(ctx context.Context) error {
		_, err := s.SQL(ctx, Postgres, "SELECT 1")
		return err
	})
}

// PostgresAddress returns its host and port.
func (s *Stack) PostgresAddress() string { return s.address(Postgres) }

// SQL runs a script in psql as the administrator, and returns the rows.
func (s *Stack) SQL(ctx context.Context, database, script string) (string, error) {
	cmd := s.Command(ctx, "psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1",
		"--host=127.0.0.1", "--port="+s.port(Postgres), "--username="+Postgres, "--dbname="+database)
	cmd.Stdin = strings.NewReader(script)
	return output(cmd)
}

// notAsRoot is for PostgreSQL, which refuses to run as root, as it would in most CI containers.
func notAsRoot(cmd *exec.Cmd) *exec.Cmd {
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
		appearAsNobody(cmd.SysProcAttr)
	}
	return cmd
}
