// Command stack is what `make up`, `make demo` and `make down` run.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pawl.dev/pawl/test/stack"
)

func main() {
	log.SetLogger(logr.Discard())
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	local, err := stack.Local()
	if err != nil {
		return err
	}
	flags := pflag.NewFlagSet("stack up|demo|down", pflag.ExitOnError)
	flags.BoolVar(&local.ProductionTemporal, "production-temporal", false, "Run Temporal on PostgreSQL")
	withWorkload := flags.Bool("workload", false, "Also run a workload cluster and the fleet API")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch flags.Arg(0) {
	case "up":
		if err := up(ctx, local, *withWorkload); err != nil {
			return err
		}
		fmt.Println("\nThe stack is up. To run Pawl on it:\n\n  . .local/env\n  pawl run")
		return nil
	case "demo":
		return demo(ctx, local, *withWorkload)
	case "down":
		return down(local)
	}
	return errors.New("usage: stack up|demo|down [--production-temporal] [--workload]")
}

func up(ctx context.Context, local *stack.Stack, withWorkload bool) error {
	fmt.Println(
		"Starting what is not running of etcd, kube-apiserver, kube-controller-manager, the kubelet stand-in, Temporal, Vault, Gitea and a registry",
	)
	if err := local.Up(ctx); err != nil {
		return fmt.Errorf("%w\n`make down` stops what did start", err)
	}
	if err := writeEnv(local); err != nil {
		return err
	}
	fmt.Println("Installing Pawl's CRDs")
	if err := local.InstallPawl(ctx); err != nil || !withWorkload {
		return err
	}
	settings, err := startWorkload(ctx, local)
	return errors.Join(err, writeEnv(local, settings...))
}

func down(local *stack.Stack) error {
	running := local.Processes()
	if len(running) == 0 {
		fmt.Println("Nothing is running.")
		return nil
	}
	fmt.Println("Stopping", strings.Join(running, ", "))
	if err := local.Down(); err != nil {
		return err
	}
	fmt.Println("Stopped. To start afresh next time, delete .local/stack.")
	return nil
}

const envFile = ".local/env"

func writeEnv(local *stack.Stack, further ...string) error {
	// Only these go on the PATH: the programs' own folder would also replace the user's git, perl and openssl.
	links := filepath.Join(local.Root(), ".local", "path")
	if err := errors.Join(os.RemoveAll(links), os.MkdirAll(links, 0o755)); err != nil {
		return err
	}
	for _, program := range []string{"pawl", "kubectl", "temporal", "vault"} {
		if err := os.Symlink(local.Program(program), filepath.Join(links, program)); err != nil {
			return err
		}
	}
	script := fmt.Appendf(nil, "export PATH=%s:\"$PATH\"\n", shellQuote(links))
	for _, setting := range append(local.Env(), further...) {
		name, value, _ := strings.Cut(setting, "=")
		script = fmt.Appendf(script, "export %s=%s\n", name, shellQuote(value))
	}
	return os.WriteFile(filepath.Join(local.Root(), envFile), script, 0o600)
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
