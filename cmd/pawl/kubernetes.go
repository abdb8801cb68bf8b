package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/install"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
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

// explainKubernetes turns a network error into its cause and fix. It leaves an answer of the API server as it is.
func explainKubernetes(config *rest.Config, err error) error {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	if answered || err == nil || errors.Is(err, install.ErrNotInstalled) {
		return err
	}
	return fmt.Errorf("the API server at %s is unreachable (%s): check that it runs, and KUBECONFIG",
		config.Host, step.NetworkCause(err))
}

// getExisting fails with exitNotFound if the object is missing, or was recreated with a UID other than the target's.
func getExisting(ctx context.Context, client *kube.Client, target step.Target) (v1alpha1.Object, error) {
	switch obj, err := client.GetObject(ctx, target.Ref); {
	case step.HasReason(err, "InvalidSpec"): // The kind has runs, but no objects.
		return nil, usageError(err)
	case err != nil:
		return nil, err
	case obj == nil || target.UID != "" && target.UID != obj.GetUID():
		return nil, notFound(target.Ref)
	default:
		return obj, nil
	}
}

// annotate edits the metadata of an object, and returns the edited object.
func annotate(
	ctx context.Context, client *kube.Client, target step.Target, edit func(metav1.Object),
) (obj v1alpha1.Object, err error) {
	err = kube.RetryRaces(func() (err error) {
		if obj, err = getExisting(ctx, client, target); err != nil {
			return err
		}
		return client.EditMetadata(ctx, target.Ref, obj, func() { edit(obj) })
	})
	return obj, err
}

// checkSystemNamespace returns an error only if Pawl is known not to be installed there.
func checkSystemNamespace(ctx context.Context, client *kube.Client, namespace string) error {
	key := object.Ref{Kind: "Secret", Namespace: namespace, Name: plan.KeySecret}
	if found, err := client.Get(ctx, key, &corev1.Secret{}); !found && err == nil {
		return fail(exitUsage, "%s does not seem to be Pawl's system namespace, as there is no %s: "+
			"set --system-namespace", namespace, key)
	}
	return nil
}

func notFound(ref object.Ref) error {
	return fail(exitNotFound, "%s does not exist: `kubectl get pawl -A` lists what does", ref)
}
