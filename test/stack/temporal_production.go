package stack

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"strings"

	"go.temporal.io/sdk/client"
)

// The programs of the production Temporal, by the names that `go install` gives them.
const (
	temporalServer  = "server"
	temporalSQLTool = "sql"
)

//go:embed temporal_production.yaml
var productionConfig string

// productionPorts are those that the config names. Temporal stores membership ports as 16-bit signed numbers, which
// every random port fits.
var productionPorts = []string{
	Temporal, "temporal-membership", "history", "history-membership", "matching", "matching-membership",
	"system-worker", "system-worker-membership",
}

// startProductionTemporal starts Temporal's own server on PostgreSQL. It has no namespace until `pawl install` runs.
func (s *Stack) startProductionTemporal(ctx context.Context) error {
	if _, err := os.Stat(s.Program(temporalServer)); err != nil {
		return fmt.Errorf("`make temporal-server` builds the production Temporal: %w", err)
	}
	if err := s.StartPostgres(ctx); err != nil {
		return err
	}
	if !s.Running(Temporal) {
		if err := s.launchProductionTemporal(ctx); err != nil {
			return err
		}
	}
	return s.await(ctx, Temporal, func(ctx context.Context) error {
		temporal, err := s.DialTemporal(ctx)
		if err != nil {
			return err
		}
		defer temporal.Close()
		_, err = temporal.CheckHealth(ctx, &client.CheckHealthRequest{})
		return err
	})
}

func (s *Stack) launchProductionTemporal(ctx context.Context) error {
	for _, schema := range []string{"temporal", "visibility"} {
		if err := s.migrate(ctx, schema); err != nil {
			return err
		}
	}
	if err := s.reservePorts(ctx, productionPorts...); err != nil {
		return err
	}
	config := s.path("temporal.yaml")
	if err := os.WriteFile(config, []byte(os.Expand(productionConfig, s.port)), 0o600); err != nil {
		return err
	}
	return s.launch(Temporal, s.daemon(ctx, temporalServer, "--config-file="+config, "--allow-no-auth", "start"))
}

// migrate brings one of Temporal's databases up to date, and creates it if it is missing. It has its schema's name.
func (s *Stack) migrate(ctx context.Context, schema string) error {
	for _, command := range []string{
		"create-database", "setup-schema --version=0.0", "update-schema --schema-name=postgresql/v12/" + schema,
	} {
		args := append([]string{
			"--plugin=postgres12", "--endpoint=127.0.0.1", "--port=" + s.port(Postgres), "--user=" + Postgres,
			"--database=" + schema,
		}, strings.Fields(command)...)
		if _, err := output(s.Command(ctx, temporalSQLTool, args...)); err != nil {
			return err
		}
	}
	return nil
}
