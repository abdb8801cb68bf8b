// Package install prepares Kubernetes and Temporal for Pawl. All of it is safe to repeat.
package install

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

const (
	pollInterval = 100 * time.Millisecond
	readyTimeout = time.Minute
)

// Tell is called for each thing that is installed, with "created", "configured" or "unchanged".
type Tell func(what, outcome string)

// ErrNotInstalled is what CheckKubernetes returns when a CRD is missing.
var ErrNotInstalled = errors.New("the CRDs of pawl.dev are not installed: run `pawl install`")

// Manifests applies the system namespace and the groups' CRDs, admission policies and roles, and waits until the kinds are served.
func Manifests(ctx context.Context, config *rest.Config, s settings.Settings, tell Tell) error {
	api, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	objects, err := deploy.Manifests(s.Groups)
	if err != nil {
		return err
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	namespace.SetName(s.SystemNamespace)
	for _, obj := range append([]*unstructured.Unstructured{namespace}, objects...) {
		what := strings.ToLower(obj.GetKind()) + "/" + obj.GetName()
		outcome, err := apply(ctx, api, obj)
		if err != nil {
			return fmt.Errorf("apply %s: %w", what, err)
		}
		tell(what, outcome)
	}
	return wait.PollUntilContextTimeout(ctx, pollInterval, readyTimeout, true, func(ctx context.Context) (bool, error) {
		err := CheckKubernetes(ctx, config, s.Groups)
		if errors.Is(err, ErrNotInstalled) {
			return false, nil
		}
		return true, err
	})
}

// CheckKubernetes returns nil if the API server serves all kinds of the groups.
func CheckKubernetes(ctx context.Context, config *rest.Config, groups group.Set) error {
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	for _, kind := range append([]object.Kind{{Name: object.TenantTemplate.Name, Plural: object.TenantTemplate.Plural}}, object.Kinds...) {
		if !object.IsServed(kind.Name, groups) {
			continue
		}
		err := api.RESTClient().Get().AbsPath("apis", v1alpha1.GroupVersion.String(), kind.Plural).Param("limit", "1").Do(ctx).Error()
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("%w, or leave the group %s out of --groups, since the kind %s is not served", ErrNotInstalled, object.GroupsOf(kind.Name).Join(" and "), kind.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func apply(ctx context.Context, api client.Client, obj *unstructured.Unstructured) (string, error) {
	before := &unstructured.Unstructured{}
	before.SetGroupVersionKind(obj.GroupVersionKind())
	if err := api.Get(ctx, client.ObjectKeyFromObject(obj), before); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	if err := api.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("pawl-install"), client.ForceOwnership); err != nil {
		return "", err
	}
	switch {
	case before.GetUID() == "":
		return "created", nil
	case before.GetGeneration() != obj.GetGeneration():
		return "configured", nil
	}
	return "unchanged", nil
}
