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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/settings"
)

const (
	pollInterval = 100 * time.Millisecond
	readyTimeout = time.Minute
)

// Report is called for each installed resource, with "created", "configured" or "unchanged".
type Report func(what, outcome string)

// ErrNotInstalled is what CheckKubernetes returns when a CRD is missing.
var ErrNotInstalled = errors.New("the CRDs of pawl.dev are not installed: run `pawl install`")

// Manifests applies the system namespace and the groups' manifests, and waits until the kinds are served.
func Manifests(ctx context.Context, config *rest.Config, s settings.Settings, report Report) error {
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
		report(what, outcome)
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
	for _, kind := range append([]object.Kind{object.TenantTemplate}, object.Kinds...) {
		if !object.IsServed(kind.Name, groups) {
			continue
		}
		list := api.RESTClient().Get().AbsPath("apis", v1alpha1.GroupVersion.String(), kind.Plural)
		err := list.Param("limit", "1").Do(ctx).Error()
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("%w, or leave the group %s out of --groups, since the kind %s is not served",
				ErrNotInstalled, object.GroupsOf(kind.Name).Join(" and "), kind.Name)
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
	wanted := client.ApplyConfigurationFromUnstructured(obj)
	if err := api.Apply(ctx, wanted, client.FieldOwner("pawl-install"), client.ForceOwnership); err != nil {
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

// PlanKey creates the key that seals plans, and never replaces one.
func PlanKey(ctx context.Context, config *rest.Config, systemNamespace string, report Report) error {
	api, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: plan.KeySecret}}
	outcome := "unchanged"
	if err = api.Get(ctx, client.ObjectKeyFromObject(secret), secret); apierrors.IsNotFound(err) {
		secret.Data = map[string][]byte{plan.KeyField: []byte(plan.NewKeyText())}
		outcome, err = "created", client.IgnoreAlreadyExists(api.Create(ctx, secret))
	}
	if err != nil {
		return fmt.Errorf("create secret/%s: %w", plan.KeySecret, err)
	}
	report("secret/"+plan.KeySecret, outcome)
	return nil
}
