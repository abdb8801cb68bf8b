package main

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"pawl.dev/pawl/test/stack"
)

const demoCluster = "cluster/c-prod"

const closingWords = `
Repo          %s
Vault path    %s
Temporal UI   %s
Gitea         %s/catalogs/c-prod (sign in with GITEA_USER and GITEA_PASSWORD from .local/env)
Homeserver    %[6]s (sign in as %[7]s with MATRIX_PASSWORD from .local/env)

Try next:
  . .local/env
  kubectl get pawl
  vault kv get %[2]s
  pawl runs
  pawl replay %[5]s
  pawl describe heisenbridge/irc
  kubectl delete %[5]s
  make down
`

func demo(ctx context.Context, local *stack.Stack) error {
	if err := up(ctx, local); err != nil {
		return err
	}
	fmt.Println("Starting Pawl, which logs to .local/stack/logs/pawl.log")
	// One that is running may be an older build.
	if err := local.Stop(stack.Pawl); err != nil {
		return err
	}
	if err := local.StartPawl(ctx, stack.PawlProcess{}); err != nil {
		return err
	}
	known, err := local.Command(ctx, "kubectl", "get", "--ignore-not-found", "-o=name", "-f", filepath.Join(local.Root(), "examples")).Output()
	if err != nil {
		return fmt.Errorf("look for the examples: %w", err)
	}
	script := [][]string{{"kubectl", "apply", "-f", "examples/"}}
	// Applying changes nothing for an example that is already there, so a replay shows its steps, and ends a cancellation.
	for name := range strings.FieldsSeq(strings.ReplaceAll(string(known), ".pawl.dev", "")) {
		script = append(script, []string{"pawl", "replay", name, "--timeout=2m"})
	}
	if !strings.Contains(string(known), path.Base(demoCluster)) {
		script = append(script, []string{"pawl", "describe", demoCluster, "--watch", "--timeout=2m"})
	}
	for _, line := range append(script, []string{"kubectl", "wait", "--for=condition=Ready", "--timeout=2m", "-f", "examples/"}) {
		if err := show(ctx, local, line); err != nil {
			return fmt.Errorf("%w\nThe stack is still running: `. .local/env` to mend the example, or `make down` and delete .local/stack to start afresh", err)
		}
	}
	status, err := local.Command(ctx, "kubectl", "get", demoCluster, "-o=jsonpath={.status.gitRepoURL}|{.status.vaultPath}").Output()
	if err != nil {
		return fmt.Errorf("read %s: %w", demoCluster, err)
	}
	homeserver, err := talkToBridge(ctx, local)
	if err != nil {
		return fmt.Errorf("talk to the IRC bridge: %w\nThe pods' logs are in %s", err, local.PodLogs())
	}
	repo, vaultPath, _ := strings.Cut(string(status), "|")
	fmt.Printf(closingWords, repo, vaultPath, local.TemporalUI(), local.GiteaURL(), demoCluster, homeserver, demoUser)
	return nil
}

// show runs a command as if the user had typed it.
func show(ctx context.Context, local *stack.Stack, line []string) error {
	fmt.Println("\n$", strings.Join(line, " "))
	cmd := local.Command(ctx, line[0], line[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = local.Root(), os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(cmd.Path), err)
	}
	return nil
}
