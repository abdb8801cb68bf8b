package stack

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

const temporalUI = "temporal-ui"

// TemporalAddress returns the address of Temporal's frontend.
func (s *Stack) TemporalAddress() string { return s.address(Temporal) }

// TemporalUI returns the address of Temporal's web UI, or "" for the production Temporal, which has none.
func (s *Stack) TemporalUI() string {
	if s.ProductionTemporal {
		return ""
	}
	return "http://" + s.address(temporalUI)
}

// DialTemporal connects to Temporal's default namespace.
func (s *Stack) DialTemporal(ctx context.Context) (client.Client, error) {
	return client.DialContext(ctx, client.Options{
		HostPort: s.TemporalAddress(),
		Logger:   log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
}

// WipeTemporal kills Temporal, and starts it again with a new database that is prepared for Pawl.
func (s *Stack) WipeTemporal(ctx context.Context) error {
	err := s.Kill(Temporal)
	for _, suffix := range []string{"", "-wal", "-shm"} {
		err = errors.Join(err, os.RemoveAll(s.path("temporal.db"+suffix)))
	}
	if err == nil && s.ProductionTemporal {
		_, err = s.SQL(ctx, Postgres, "DROP DATABASE temporal WITH (FORCE); DROP DATABASE visibility WITH (FORCE)")
	}
	if err == nil {
		err = s.startTemporal(ctx)
	}
	if err == nil {
		_, err = output(s.Command(ctx, Pawl, "install"))
	}
	return err
}

func (s *Stack) startTemporal(ctx context.Context) error {
	if err := s.stopOtherTemporal(); err != nil {
		return err
	}
	if s.ProductionTemporal {
		return s.startProductionTemporal(ctx)
	}
	if !s.Running(Temporal) {
		if err := s.launchTemporal(ctx); err != nil {
			return err
		}
	}
	return s.await(ctx, Temporal, answers(s.TemporalUI()+"/api/v1/namespaces/default"))
}

// stopOtherTemporal stops a dev server where the production Temporal is wanted, and the reverse.
func (s *Stack) stopOtherTemporal() error {
	var last bool
	err := s.update(func(st *state) { last, st.ProductionTemporal = st.ProductionTemporal, s.ProductionTemporal })
	if err != nil || last == s.ProductionTemporal {
		return err
	}
	return s.Stop(Temporal)
}

func (s *Stack) launchTemporal(ctx context.Context) error {
	if err := s.reservePorts(ctx, Temporal, temporalUI); err != nil {
		return err
	}
	return s.launch(Temporal, s.daemon(ctx, Temporal, "server", "start-dev",
		"--ip=127.0.0.1", "--port="+s.port(Temporal), "--ui-port="+s.port(temporalUI),
		"--db-filename="+s.path("temporal.db"),
		"--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=NORMAL",
		// With its one shard, the default rate adds 100 ms to every regular activity.
		"--dynamic-config-value=history.transferProcessorMaxPollRPS=1000",
		"--dynamic-config-value=system.enableActivityEagerExecution=true",
		// On one node, more partitions only add the work of forwarding tasks between them.
		"--dynamic-config-value=matching.numTaskqueueReadPartitions=1",
		"--dynamic-config-value=matching.numTaskqueueWritePartitions=1"))
}
