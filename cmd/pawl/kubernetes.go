package main

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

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
