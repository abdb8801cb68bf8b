// Package e2e tests the pawl binary on the real stack, through kubectl and its own CLI. Pawl has only the rights that the chart gives it.
//
// One stack and one Pawl serve many tests. A test that stops or reconfigures either runs alone;
// the others run in parallel, each with a Tenant of its own.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/go-logr/logr"
	vault "github.com/hashicorp/vault/api"
	temporalclient "go.temporal.io/sdk/client"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/test/fixture"
	"pawl.dev/pawl/test/stack"
)

const namespace = fixture.SystemNamespace

var env struct {
	*stack.Stack
	kube     client.WithWatch
	vault    *vault.Client
	temporal temporalclient.Client
	// vaultToken is Pawl's, and has only the policy that the manual gives.
	vaultToken string
	secrets    secretsSeen
	changes    changes
}

var (
	groups             = group.All()
	productionTemporal = flag.Bool("production-temporal", false, "run Temporal on PostgreSQL, with default settings")
)

func TestMain(m *testing.M) {
	flag.Var(&groups, "groups", "run Pawl with only these groups and their rights, for the tests that need no other")
	flag.Parse()
	log.SetLogger(logr.Discard())
	// These tests mostly wait, so more of them than there are cores can run at once.
	if parallel := flag.Lookup("test.parallel"); parallel.Value.String() == parallel.DefValue {
		_ = parallel.Value.Set("6")
	}
	if run := flag.Lookup("test.run").Value; testing.Short() && run.String() == "" {
		_ = run.Set(pattern(mainStories))
	}
	var err error
	switch {
	case flag.Lookup("test.list").Value.String() != "":
		os.Exit(m.Run())
	case flag.Lookup("test.run").Value.String() == "":
		err = runShards(context.Background())
	default:
		err = stack.WithTemporary("e2e", func(s *stack.Stack) error { return runOn(s, m) })
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func runOn(s *stack.Stack, m *testing.M) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	env.Stack = s
	if err := setUp(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.Join(errors.New("a test failed"), env.MissingRights())
	}
	// Whatever the tests have put Pawl through must replay, and must have leaked nothing.
	if output, err := env.Command(ctx, "pawl", "replay", "--verify", "--limit=0").CombinedOutput(); err != nil {
		return fmt.Errorf("replay every history: %w\n%s", err, output)
	}
	sources, err := everythingPawlWrote(ctx)
	return errors.Join(err, env.secrets.LeaksIn(sources), env.MissingRights())
}

func setUp(ctx context.Context) (err error) {
	env.Groups, env.ProductionTemporal = groups, *productionTemporal
	if err := env.Up(ctx); err != nil {
		return err
	}
	if err := env.InstallPawl(ctx); err != nil {
		return err
	}
	if env.kube, err = env.KubeClient(); err != nil {
		return err
	}
	if env.temporal, err = env.DialTemporal(ctx); err != nil {
		return err
	}
	if env.vault, err = env.VaultClient(); err != nil {
		return err
	}
	if env.vaultToken, err = fixture.PawlsVaultToken(ctx, env.Stack, env.vault); err != nil {
		return err
	}
	env.secrets.Add(env.vaultToken, env.VaultToken(), env.GiteaToken(), env.GiteaPassword())
	if err := env.secrets.collect(ctx); err != nil {
		return err
	}
	return env.StartPawl(ctx, configured(stack.PawlProcess{}))
}

// configured adds what every Pawl in these tests has.
func configured(p stack.PawlProcess) stack.PawlProcess {
	p.Env = append(
		[]string{
			"VAULT_TOKEN=" + env.vaultToken,
			"PAWL_LOG_LEVEL=debug",
			"PAWL_TEARDOWN_LIMIT=1000",
			"PAWL_TEARDOWN_WINDOW=10s",
		},
		p.Env...)
	return p
}
