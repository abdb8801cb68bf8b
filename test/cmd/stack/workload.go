package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"pawl.dev/pawl/test/stack"
)

// joinCommand is that of docs/how-to/clusters.md.
const joinCommand = `kubectl -n pawl-system get secret c-north-bootstrap-token -o jsonpath='{.data.token}' | base64 -d |
    pawl join --kubeconfig "$WORKLOAD" --api-url "$FLEET_API" --token-file -`

// startWorkload starts a second cluster and the fleet API, and returns the settings that name them.
func startWorkload(ctx context.Context, local *stack.Stack) ([]string, error) {
	fmt.Println("Starting a workload cluster, and the fleet API")
	workload, err := local.StartWorkload(ctx, "workload")
	if err != nil {
		return nil, err
	}
	api := stack.PawlProcess{Command: "api"}
	// One that is running may be an older build.
	if err := local.Stop(api.Name()); err != nil {
		return nil, err
	}
	err = local.StartPawl(ctx, api)
	return []string{"WORKLOAD=" + workload.Kubeconfig(), "FLEET_API=" + local.PawlURL(api)}, err
}

// showWorkload joins the workload cluster unless it has joined, and has an Automation work in it.
func showWorkload(ctx context.Context, local *stack.Stack) error {
	script := []string{
		"kubectl apply -f examples/workload/cluster.yaml",
		"kubectl wait --for=condition=Ready cluster/c-north --timeout=2m",
	}
	if local.Command(ctx, "kubectl", "get", "secret/c-north-kubeconfig", "--namespace=pawl-system").Run() != nil {
		script = append(script, joinCommand)
	}
	script = append(script,
		"kubectl apply -f examples/workload/welcome.yaml",
		"kubectl wait --for=condition=Ready automation/welcome --timeout=2m",
		`kubectl --kubeconfig "$WORKLOAD" -n platform wait --for=create configmap/hello --timeout=2m`,
		"kubectl wait --for=jsonpath={.status.connection.reachable}=true cluster/c-north --timeout=2m",
		"pawl status --tenant t-edge")
	for _, line := range script {
		fmt.Println("\n$", line)
		shell := local.Command(ctx, "/bin/sh", "-c", ". "+shellQuote(filepath.Join(local.Root(), envFile))+"\n"+line)
		shell.Dir, shell.Stdout, shell.Stderr = local.Root(), os.Stdout, os.Stderr
		if err := shell.Run(); err != nil {
			return fmt.Errorf("%s: %w", strings.Fields(line)[0], err)
		}
	}
	return nil
}
