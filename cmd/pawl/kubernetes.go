package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

const completionTimeout = 3 * time.Second

func (g *globals) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = g.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &g.kubeOverrides)
}

func (g *globals) restConfig() (*rest.Config, error) {
	config, err := g.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes cluster is configured: set KUBECONFIG, or pass --kubeconfig")
	}
	if err != nil {
		return nil, fail(exitUsage, "read the kubeconfig: %w", err)
	}
	config.QPS = -1 // The API server's own priority and fairness does the limiting.
	config.UserAgent = "pawl/" + buildVersion()
	return config, nil
}

func (g *globals) kubeClient() (*kube.Client, error) {
	config, err := g.restConfig()
	if err != nil {
		return nil, err
	}
	return kube.New(config)
}

// explainKubernetes names the cause and cure of an error that no step has sorted.
func explainKubernetes(config *rest.Config, err error) error {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered || err == nil {
		return err
	}
	return fmt.Errorf("the API server at %s is unreachable (%s): check that it runs, and KUBECONFIG", config.Host, step.NetworkCause(err))
}

// annotate edits the metadata of an object.
func annotate(ctx context.Context, client *kube.Client, ref object.Ref, edit func(metav1.Object)) error {
	return kube.RetryRaces(func() error {
		obj, err := client.GetObject(ctx, ref)
		if err != nil {
			return err
		}
		if obj == nil {
			return notFound(ref)
		}
		return client.EditMetadata(ctx, ref, obj, func() { edit(obj) })
	})
}

func notFound(ref object.Ref) error {
	return fail(exitNotFound, "%s does not exist: `kubectl get pawl -A` lists what does", ref)
}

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

// objectNames is for completion, where there is no place to show an error.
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
	namespace, _, _ := g.clientConfig().Namespace()
	list, err := client.Resource(kind.Resource()).Namespace(kind.Ref(namespace, "").Namespace).List(ctx, metav1.ListOptions{})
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
