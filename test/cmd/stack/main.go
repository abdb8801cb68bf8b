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
	command, production := strings.CutSuffix(strings.Join(args, " "), " --production-temporal")
	local.ProductionTemporal = production
	switch command {
	case "up":
		if err := up(ctx, local); err != nil {
			return err
		}
		fmt.Println("\nThe stack is up. To run Pawl on it:\n\n  . .local/env\n  pawl run")
		return nil
	case "demo":
		return demo(ctx, local)
	case "down":
		return down(local)
	}
	return errors.New("usage: stack up|demo|down [--production-temporal]")
}

func up(ctx context.Context, local *stack.Stack) error {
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
	return local.InstallPawl(ctx)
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

func writeEnv(local *stack.Stack) error {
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
	for _, setting := range local.Env() {
		name, value, _ := strings.Cut(setting, "=")
		script = fmt.Appendf(script, "export %s=%s\n", name, shellQuote(value))
	}
	return os.WriteFile(filepath.Join(local.Root(), ".local", "env"), script, 0o600)
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
