package main

import (
	"github.com/spf13/cobra"
)

func newRunCommand(g *globals) *cobra.Command {
	return newServiceCommand(g, &cobra.Command{
		Use:   "run",
		Short: "Run the trigger and a worker in one process",
		Long: `Run the trigger and a worker in one process, until it is interrupted.
While Kubernetes or Temporal is unreachable it says so, and keeps trying.`,
		Example: `  # Run with health checks and metrics
  pawl run --listen 127.0.0.1:8080

  # Hold back every teardown until its object is unlocked
  pawl run --protect-by-default`,
	}, triggerRole, workerRole)
}

func newTriggerCommand(g *globals) *cobra.Command {
	return newServiceCommand(g, &cobra.Command{
		Use:   "trigger",
		Short: "Watch Kubernetes and start workflows",
		Long: `Watch Kubernetes, and wake the workflow of each object that needs a run.
Give it the same settings as the workers, VAULT_ADDR included. It needs no Vault token.
With --leader-elect several can run: one works, and the others stand by.`,
		Example: "  pawl trigger --leader-elect --resync 1h",
	}, triggerRole)
}

func newWorkerCommand(g *globals) *cobra.Command {
	return newServiceCommand(g, &cobra.Command{
		Use:     "worker",
		Short:   "Run workflows and their steps",
		Long:    "Run the workflows that the trigger starts, and their steps in Kubernetes, Vault and git hosts.",
		Example: "  VAULT_ADDR=https://vault.example.com:8200 pawl worker --vault-mount clusters",
	}, workerRole)
}
