// Command pawl runs Pawl, and inspects and steers its runs.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // Expressions can name a time zone, and the image has none.

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args, os.Stdout, os.Stderr))
}

// execute runs a command line, which begins with the name of the program, and returns its exit code.
func execute(ctx context.Context, commandLine []string, stdout, stderr io.Writer) int {
	g := &globals{stdin: os.Stdin, stdout: stdout, stderr: stderr}
	root := newRootCommand(g)
	root.SetArgs(adaptToBinaryName(root, commandLine))
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return exitInterrupted
	}
	code := exitCodeOf(err)
	if !errors.Is(err, errShown) {
		fmt.Fprintln(stderr, "error:", err)
	}
	if !g.started {
		code = exitUsage // Cobra refused the command, its flags or its arguments.
	}
	if code == exitUsage {
		fmt.Fprintf(stderr, "See `%s --help`.\n", cmd.CommandPath())
	}
	return code
}

func newRootCommand(g *globals) *cobra.Command {
	root := &cobra.Command{
		Use:   "pawl",
		Short: "Pawl runs durable workflows for the objects of a Kubernetes platform",
		Long: `Pawl watches Clusters and Tenants, and runs a Temporal workflow for each change.

It finds Kubernetes as kubectl does, and takes its connection flags (--as, --server, --token and
the rest). It finds Temporal through TEMPORAL_ADDRESS and Temporal's other standard settings,
and Vault through VAULT_ADDR and VAULT_TOKEN.

` + exitCodesHelp,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := flagsFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			g.started = true
			return nil
		},
	}
	g.addFlags(root.PersistentFlags())
	addGroup(root, "Inspect and steer runs:", newStatusCommand(g), newPlanCommand(g), newRunsCommand(g),
		newDescribeCommand(g), newHistoryCommand(g), newReplayCommand(g), newCancelCommand(g), newRotateCommand(g),
		newApproveCommand(g), newRejectCommand(g))
	addGroup(root, "Brakes:",
		newRestoreCommand(g), newPauseCommand(g), newResumeCommand(g), newConfirmCommand(g), newReleaseCommand(g))
	addGroup(root, "Install and run Pawl:",
		newInstallCommand(g), newDoctorCommand(g), newRunCommand(g), newTriggerCommand(g), newWorkerCommand(g),
		newAPICommand(g))
	root.AddCommand(newValidateCommand(g), newTestCommand(g))
	root.AddCommand(newJoinCommand(g), newImportCommand(g), newResolveCommand(g), newVersionCommand(g))
	root.SetOut(g.stdout)
	root.SetErr(g.stderr)
	refuseUnknownShells(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// The names under which kubectl looks for a plugin and for its completion. Both are links to this binary.
const (
	pluginName           = "kubectl-pawl"
	pluginCompletionName = "kubectl_complete-pawl"
)

// commandInHelp matches the start of a command line in an example or in backquotes.
var commandInHelp = regexp.MustCompile("(?m)(^|[ `(])pawl ([a-z])")

// adaptToBinaryName adjusts the commands if the binary was started as a kubectl plugin. It returns the arguments.
func adaptToBinaryName(root *cobra.Command, commandLine []string) []string {
	switch args := commandLine[1:]; filepath.Base(commandLine[0]) {
	case pluginCompletionName:
		return append([]string{cobra.ShellCompRequestCmd}, args...)
	case pluginName:
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl pawl"}
		rewordForPlugin(root)
	}
	return commandLine[1:]
}

func rewordForPlugin(cmd *cobra.Command) {
	if cmd.Name() == "completion" {
		cmd.Hidden = true // kubectl's own completion covers its plugins.
		return
	}
	for _, help := range []*string{&cmd.Long, &cmd.Example} {
		*help = commandInHelp.ReplaceAllString(*help, "${1}kubectl pawl $2")
	}
	for _, child := range cmd.Commands() {
		rewordForPlugin(child)
	}
}

// version is set by `make build`.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func newVersionCommand(g *globals) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  pawl version -o json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			build := struct {
				Version   string `json:"version"`
				GoVersion string `json:"goVersion"`
				Platform  string `json:"platform"`
			}{buildVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			line := fmt.Sprintf("pawl %s (%s, %s)\n", build.Version, build.GoVersion, build.Platform)
			return output.print(g.stdout, build, line)
		},
	}
	output.addFlag(cmd)
	return cmd
}
