// Package install prepares Kubernetes and Temporal for Pawl. All of it is safe to repeat.
package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/plan"
)

const (
	pollInterval = 100 * time.Millisecond
	readyTimeout = time.Minute
)

// Tell is called for each thing that is installed, with "created", "configured" or "unchanged".
type Tell func(what, outcome string)

// ErrNotInstalled is what CheckKubernetes returns when a CRD is missing.
var ErrNotInstalled = errors.New("the CRDs of pawl.dev are not installed: run `pawl install`")

// Kubernetes applies the system namespace, the CRDs, the admission policies and the key for plans, and waits until the kinds are served.
func Kubernetes(ctx context.Context, config *rest.Config, systemNamespace string, tell Tell) error {
	api, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	objects, err := manifests()
	if err != nil {
		return err
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	namespace.SetName(systemNamespace)
	for _, obj := range append([]*unstructured.Unstructured{namespace}, objects...) {
		what := strings.ToLower(obj.GetKind()) + "/" + obj.GetName()
		outcome, err := apply(ctx, api, obj)
		if err != nil {
			return fmt.Errorf("apply %s: %w", what, err)
		}
		tell(what, outcome)
	}
	outcome, err := ensurePlanKey(ctx, api, systemNamespace)
	if err != nil {
		return fmt.Errorf("create secret/%s: %w", plan.KeySecret, err)
	}
	tell("secret/"+plan.KeySecret, outcome)
	return wait.PollUntilContextTimeout(ctx, pollInterval, readyTimeout, true, func(ctx context.Context) (bool, error) {
		err := CheckKubernetes(ctx, config)
		if errors.Is(err, ErrNotInstalled) {
			return false, nil
		}
		return true, err
	})
}

// CheckKubernetes returns nil if the API server serves all of Pawl's kinds.
func CheckKubernetes(ctx context.Context, config *rest.Config) error {
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	for _, kind := range append([]object.Kind{{Plural: object.TenantTemplates}}, object.Kinds...) {
		err := api.RESTClient().Get().AbsPath("apis", v1alpha1.GroupVersion.String(), kind.Plural).Param("limit", "1").Do(ctx).Error()
		if apierrors.IsNotFound(err) {
			return ErrNotInstalled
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

func manifests() ([]*unstructured.Unstructured, error) {
	files, err := fs.Glob(deploy.Manifests, "*/*.yaml")
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, file := range files {
		content, err := deploy.Manifests.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); ; {
			obj := &unstructured.Unstructured{}
			if err := documents.Decode(obj); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("read %s: %w", file, err)
			}
			objects = append(objects, obj)
		}
	}
	return objects, nil
}
