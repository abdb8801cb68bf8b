package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/stack"
)

const demoCluster = "cluster/c-prod"

const closingWords = `
Repo          %s
Vault path    %s
Temporal UI   %s
Gitea         %s/catalogs/c-prod (sign in with GITEA_USER and GITEA_PASSWORD from .local/env)
Homeserver    %[6]s (sign in as %[7]s with the password that the second command below prints)

Try next:
  . .local/env
  kubectl get secret/chat-user-%[7]s -o go-template='{{.data.password | base64decode}}{{println}}'
  pawl status
  kubectl get pawl -A
  kubectl get configmaps,rolebindings -n acme-db
  vault kv get %[2]s
  pawl runs
  pawl describe %[5]s
  pawl approve %[5]s
  pawl replay %[5]s
  pawl describe heisenbridge/irc
  pawl describe operator/postcard
  pawl plan --delete %[5]s
  kubectl delete %[5]s
  pawl restore %[5]s
  make down
`

func demo(ctx context.Context, local *stack.Stack, withWorkload bool) error {
	if err := up(ctx, local, withWorkload); err != nil {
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
	known, err := examplesThere(ctx, local)
	if err != nil {
		return err
	}
	script := [][]string{{"kubectl", "apply", "-f", "examples/"}}
	// Applying changes nothing for an example that is already there, so a replay shows its steps, and ends a cancellation.
	for _, ref := range known {
		script = append(script, strings.Fields("pawl replay "+ref.Arguments()+" --timeout=2m"))
	}
	if !slices.ContainsFunc(known, func(ref object.Ref) bool { return ref.ID() == demoCluster }) {
		script = append(script, []string{"pawl", "describe", demoCluster, "--watch", "--timeout=2m"})
	}
	wait, err := local.AwaitExamples()
	if err != nil {
		return err
	}
	for _, line := range append(script, append([]string{"kubectl"}, wait...)) {
		if err := show(ctx, local, line); err != nil {
			return fmt.Errorf(
				"%w\nThe stack is still running: `. .local/env` to fix the example, or `make down` and delete .local/stack to start afresh",
				err,
			)
		}
	}
	status, err := local.Command(ctx, "kubectl", "get", demoCluster, "-o=jsonpath={.status.gitRepoURL}|{.status.vaultPath}").
		Output()
	if err != nil {
		return fmt.Errorf("read %s: %w", demoCluster, err)
	}
	homeserver, err := talkToBridge(ctx, local)
	if err != nil {
		return fmt.Errorf("talk to the IRC bridge: %w\nThe pods' logs are in %s", err, local.PodLogs())
	}
	if withWorkload {
		if err := showWorkload(ctx, local); err != nil {
			return err
		}
	}
	repo, vaultPath, _ := strings.Cut(string(status), "|")
	ui := cmp.Or(local.TemporalUI(), "none with this Temporal")
	fmt.Printf(closingWords, repo, vaultPath, ui, local.GiteaURL(), demoCluster, homeserver, demoUser)
	return nil
}

// examplesThere returns those of Pawl's objects in the examples that exist.
func examplesThere(ctx context.Context, local *stack.Stack) ([]object.Ref, error) {
	listed, err := local.Command(ctx, "kubectl", "get", "--ignore-not-found", "--no-headers", "-f", filepath.Join(local.Root(), "examples"),
		"-o=custom-columns=GROUP:.apiVersion,KIND:.kind,NAMESPACE:.metadata.namespace,NAME:.metadata.name").
		Output()
	if err != nil {
		return nil, fmt.Errorf("look for the examples: %w", err)
	}
	var refs []object.Ref
	for line := range strings.Lines(string(listed)) {
		if columns := strings.Fields(line); len(columns) == 4 && columns[0] == v1alpha1.GroupVersion.String() {
			refs = append(refs,
				object.Ref{Kind: columns[1], Namespace: strings.TrimPrefix(columns[2], "<none>"), Name: columns[3]})
		}
	}
	return refs, nil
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
