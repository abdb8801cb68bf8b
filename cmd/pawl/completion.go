package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"pawl.dev/pawl/internal/core/object"
)

const completionTimeout = 3 * time.Second

// completeObject completes KIND/, and then the names of that kind's objects.
func (g *globals) completeObject(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	word, _, hasKind := strings.Cut(typed, "/")
	prefix := word + "/"
	switch {
	case len(args) == 1 && !strings.Contains(args[0], "/"):
		word, prefix = args[0], ""
	case len(args) > 0:
		return nil, cobra.ShellCompDirectiveNoFileComp
	case !hasKind:
		var kinds []string
		for _, kind := range object.Kinds {
			kinds = append(kinds, strings.ToLower(kind.Name)+"/")
		}
		return startingWith(typed, kinds), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return startingWith(typed, g.objectNames(cmd.Context(), word, prefix)), cobra.ShellCompDirectiveNoFileComp
}

// objectNames ignores errors, because a completion has no place to show them.
func (g *globals) objectNames(ctx context.Context, word, prefix string) []string {
	kind, kindErr := object.FindKind(word)
	config, configErr := g.restConfig()
	if kindErr != nil || configErr != nil {
		return nil
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	namespace := kind.Ref(g.namespace(), "").Namespace
	list, err := client.Resource(kind.Resource()).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, prefix+item.Name)
	}
	return names
}

func startingWith(typed string, candidates []string) []string {
	return slices.DeleteFunc(candidates, func(candidate string) bool { return !strings.HasPrefix(candidate, typed) })
}

// refuseUnknownShells keeps `source <(pawl completion bsh)` from running a help page.
func refuseUnknownShells(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"}) // The line above has added it.
	cmd.Example = "  source <(pawl completion bash)"
	cmd.RunE = func(*cobra.Command, []string) error {
		return fail(exitUsage, "name a shell: bash, zsh, fish or powershell")
	}
}
