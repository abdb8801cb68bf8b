package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/cmd/pawl/internal/install"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/text"
	"pawl.dev/pawl/internal/trust"
)

const startRetryInterval = time.Second

// service is a long-running process of Pawl.
type service struct {
	roles       []role
	settings    settings.Settings
	listen      string
	logging     logging
	leaderElect bool

	config   *rest.Config
	temporal temporalClient
	// temporalMetrics is set by the role that wants those of Temporal's client.
	temporalMetrics client.MetricsHandler
	health          health
}

func newServiceCommand(g *globals, cmd *cobra.Command, roles ...role) *cobra.Command {
	s := &service{roles: roles, settings: settings.Default()}
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context(), g) }

	flags := cmd.Flags()
	addReachFlags(cmd, &s.settings)
	flags.BoolVar(&s.settings.ProtectByDefault, "protect-by-default", false, "Hold back the teardown of objects that have no protected-delete annotation")
	flags.IntVar(&s.settings.TeardownLimit, "teardown-limit", s.settings.TeardownLimit, "How many teardowns of one kind may start within the window before the rest wait for pawl confirm; 0 for any number")
	flags.Var(span{&s.settings.TeardownWindow}, "teardown-window", "The window of --teardown-limit")
	flags.Var(span{&s.settings.Resync}, "resync", "How often an unchanged object is checked for drift in git and Vault; 0 for never")
	flags.StringSliceVar(&s.settings.AnyUIDNamespaces, "anyuid-namespaces", nil, "Namespaces in which a Synapse and its bridges may use OpenShift's anyuid")
	flags.StringVar(&s.settings.ServiceProxy, "service-proxy", "", "HTTP proxy through which a worker outside the cluster reaches a Synapse's Service")
	flags.StringVar((*string)(&s.settings.DeletionPolicy), "default-deletion-policy", string(s.settings.DeletionPolicy), "For the Clusters, Tenants and GitRepos that have none")
	flags.StringVar((*string)(&s.settings.CreationPolicy), "default-creation-policy", string(s.settings.CreationPolicy), "For the Clusters, Tenants and GitRepos that have none")
	flags.StringVar(&s.settings.GlobalGitRepoURL, "default-global-git-repo-url", "", "For the Tenants that have no globalGitRepoURL")
	flags.StringVar(&s.settings.CommodoreAPIURL, "commodore-api-url", s.settings.CommodoreAPIURL, "What a compile pipeline gets as COMMODORE_API_URL")
	flags.StringVar(&s.settings.TenantLabel, "tenant-label", s.settings.TenantLabel, "Label of a namespace that names its Tenant")
	flags.StringSliceVar(&s.settings.ProtectedNamespaces, "protected-namespaces", nil, "Further namespaces that never belong to a Tenant")
	flags.StringVar(&s.settings.Trust.Namespace, "trust-namespace", "", "Namespace of Bundle sources, in place of the system namespace")
	flags.StringVar(&s.settings.Trust.DefaultPackage, "default-package-location", "", "File with the public roots for useDefaultCAs, in place of the system's")
	flags.BoolVar(&s.settings.Trust.FilterExpired, "filter-expired-certificates", false, "Leave expired certificates out of the Bundles that do not say")
	flags.BoolVar(&s.settings.Trust.FilterNonCA, "filter-non-ca-certs", false, "Leave certificates that are not a CA's out of the Bundles that do not say")
	flags.StringVar(&s.listen, "listen", "", "Address on which to serve /healthz, /readyz and /metrics")
	flags.BoolVar(&s.leaderElect, "leader-elect", false, "Let a trigger work only while it holds the Lease, so that several can run")
	flags.IntVar(&s.settings.MaxSteps, "max-steps", s.settings.MaxSteps, "The most steps that a worker takes from each task queue at once")
	s.logging.addFlags(cmd)
	fromEnvironment(flags, "protect-by-default", "teardown-limit", "teardown-window", "resync", "anyuid-namespaces", "service-proxy", "listen", "leader-elect", "max-steps",
		"default-deletion-policy", "default-creation-policy", "default-global-git-repo-url", "commodore-api-url",
		"tenant-label", "protected-namespaces", "trust-namespace", "default-package-location", "filter-expired-certificates", "filter-non-ca-certs")
	return cmd
}

// addReachFlags adds the settings that say what Pawl works with, and where.
func addReachFlags(cmd *cobra.Command, s *settings.Settings) {
	flags := cmd.Flags()
	addSystemNamespaceFlag(flags, s)
	addGroupsFlag(cmd, s)
	flags.StringSliceVar(&s.SecretNamespaces, "secret-namespaces", nil, "Other namespaces that an apiSecretRef may name")
	flags.StringVar(&s.TaskQueue, "task-queue", s.TaskQueue, "Temporal's task queue")
	flags.StringVar(&s.VaultMount, "vault-mount", s.VaultMount, "Path of Vault's KV version 2 engine")
	addVaultAuthFlags(cmd, &s.VaultAuth)
	fromEnvironment(flags, "secret-namespaces", "task-queue", "vault-mount")
}

func addSystemNamespaceFlag(flags *pflag.FlagSet, s *settings.Settings) {
	flags.StringVar(&s.SystemNamespace, "system-namespace", s.SystemNamespace, "Namespace of credentials, records and the Clusters' accounts")
	fromEnvironment(flags, "system-namespace")
}

// completeSettings adds what no flag sets, and checks the whole.
func completeSettings(s *settings.Settings) error {
	s.VaultAddress = strings.TrimRight(text.Trim(os.Getenv("VAULT_ADDR")), "/")
	s.VaultMount = strings.Trim(s.VaultMount, "/")
	if err := s.Validate(); err != nil {
		return exitCodeError{error: err, code: exitUsage}
	}
	return nil
}

func (s *service) run(ctx context.Context, g *globals) (err error) {
	if err := completeSettings(&s.settings); err != nil {
		return err
	}
	defaultCAs, err := trust.LoadDefaults(s.settings.Trust.DefaultPackage)
	if err != nil {
		return exitCodeError{error: err, code: exitUsage}
	}
	s.settings.Trust.DefaultVersion = defaultCAs.Version()
	libraryLogger := s.logging.start(g.stderr)
	if s.config, err = g.restConfig(); err != nil {
		return err
	}
	s.health.add("temporal", func(ctx context.Context) error { return s.temporal.ping(ctx) })
	var parts []part
	for _, prepare := range s.roles {
		part, err := prepare(s)
		if err != nil {
			return err
		}
		parts = append(parts, part)
	}
	if s.temporal, err = g.lazyTemporal(libraryLogger, s.temporalMetrics); err != nil {
		return err
	}
	defer s.temporal.Close()
	promauto.NewGauge(prometheus.GaugeOpts{Name: "pawl_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": buildVersion()}}).Set(1)
	slog.InfoContext(ctx, "Starting", "version", buildVersion(), "temporal", s.temporal.address, "vault", s.settings.VaultAddress != "")
	return s.runParts(ctx, parts)
}

// runParts serves the probes until the last part has stopped, so that nothing kills a process that waits for its steps.
func (s *service) runParts(ctx context.Context, parts []part) error {
	if s.listen != "" {
		stop, err := s.health.serve(ctx, s.listen)
		if err != nil {
			return err
		}
		defer stop()
	}
	group, groupCtx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() {
		s.health.stopping.Store(true)
		slog.Info("Stopping once the steps in flight have ended")
	})()
	group.Go(func() error {
		if err := s.awaitKubernetes(groupCtx); err != nil {
			return err
		}
		for _, part := range parts {
			group.Go(func() error { return part(groupCtx) })
		}
		return nil
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	slog.Info("Stopped")
	return nil
}

// awaitKubernetes waits out an outage, but returns at once what only an administrator can mend.
func (s *service) awaitKubernetes(ctx context.Context) error {
	var refusal error
	err := keepTrying(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
		defer cancel()
		err := install.CheckKubernetes(ctx, s.config, s.settings.Groups)
		if errors.Is(err, install.ErrNotInstalled) || apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
			refusal = err
			return nil
		}
		return explainKubernetes(s.config, err)
	})
	return errors.Join(err, refusal)
}

// keepTrying calls attempt until it succeeds or ctx ends, and logs each new cause of failure.
func keepTrying(ctx context.Context, attempt func(context.Context) error) error {
	var logged string
	for {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			slog.ErrorContext(ctx, "Cannot start yet, and will keep trying", "error", logged)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(startRetryInterval):
		}
	}
}
