package main

import (
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"
)

// The names under which kubectl looks for a plugin and for its completion. Both are links to this binary.
const (
	pluginName           = "kubectl-pawl"
	pluginCompletionName = "kubectl_complete-pawl"
)

// commandInHelp matches the start of a command line in an example or in backquotes.
var commandInHelp = regexp.MustCompile("(?m)(^|[ `(])pawl ([a-z])")

// callAs adapts the commands to the name under which the binary was started, and returns their arguments.
func callAs(root *cobra.Command, commandLine []string) []string {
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
