// Command kubelet runs the stack's stand-in for a node. With `exec [-i] POD -- COMMAND` after its flags, it stands in
// for `kubectl exec`.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"pawl.dev/pawl/test/kubelet"
)

func main() {
	var options kubelet.Options
	flag.StringVar(&options.Kubeconfig, "kubeconfig-file", "", "an administrator's kubeconfig")
	flag.StringVar(&options.Listen, "listen", "127.0.0.1:0", "address of the HTTP proxy to Services")
	flag.StringVar(&options.Data, "data", "", "folder for mounts and volumes")
	flag.StringVar(&options.Logs, "logs", "", "folder for the pods' output")
	flag.StringVar(&options.Programs, "programs", "", "the checkout's .local folder")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, options, flag.Args())
	stop()
	if err != nil {
		slog.Error("Cannot run", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, options kubelet.Options, args []string) error {
	if len(args) == 0 {
		return kubelet.Run(ctx, options)
	}
	dashes := slices.Index(args, "--")
	if args[0] != "exec" || dashes < 2 || dashes == len(args)-1 {
		return errors.New("write exec [-i] POD -- COMMAND")
	}
	return kubelet.Exec(ctx, options, args[dashes-1], args[dashes+1:])
}
