// Command kubelet runs the stack's stand-in for a node.
package main

import (
	"context"
	"flag"
	"log/slog"
	"os"
	"os/signal"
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
	err := kubelet.Run(ctx, options)
	stop()
	if err != nil {
		slog.Error("Cannot run", "error", err)
		os.Exit(1)
	}
}
