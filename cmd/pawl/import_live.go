package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/convert"
	"pawl.dev/pawl/internal/core/object"
)

var deploymentKind = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}

// survey reads a cluster for an import.
type survey struct {
	discovery *discovery.DiscoveryClient
	dynamic   dynamic.Interface
	// namespace narrows the namespaced kinds, unless it is "".
	namespace string
	objects   []*unstructured.Unstructured
}

func (g *globals) listOldObjects(ctx context.Context, origins []string) ([]*unstructured.Unstructured, error) {
	config, err := g.restConfig()
	if err != nil {
		return nil, err
	}
	config.WarningHandler = rest.NoWarnings{} // Some of the old kinds are deprecated.
	s := survey{namespace: g.kubeOverrides.Context.Namespace}
	if s.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return nil, err
	}
	if s.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	err = s.readGroups(ctx, origins)
	if err == nil {
		err = s.readDeployments(ctx)
	}
	return s.objects, explainKubernetes(config, err)
}

// readGroups reads every kind of the old operators, so that those which Pawl lacks are named too.
func (s *survey) readGroups(ctx context.Context, origins []string) error {
	groups, err := s.discovery.ServerGroups()
	if err != nil {
		return err
	}
	for _, group := range groups.Groups {
		isPawls := group.Name == v1alpha1.GroupVersion.Group
		if !isPawls && !slices.Contains(origins, convert.OriginOf(group.Name)) {
			continue
		}
		seen := map[string]bool{}
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			served, err := s.discovery.ServerResourcesForGroupVersion(version.GroupVersion)
			if err != nil {
				return err
			}
			for _, resource := range served.APIResources {
				if seen[resource.Name] || strings.Contains(resource.Name, "/") || isPawls && !convert.Gives(resource.Kind, origins) {
					continue
				}
				seen[resource.Name] = true
				if err := s.list(ctx, schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: resource.Name}, resource.Namespaced); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *survey) list(ctx context.Context, resource schema.GroupVersionResource, namespaced bool) error {
	var api dynamic.ResourceInterface = s.dynamic.Resource(resource)
	if namespaced {
		api = s.dynamic.Resource(resource).Namespace(s.namespace)
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return api.List(ctx, options)
	})
	// OLM copies each ClusterServiceVersion into every namespace.
	err := pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: "!olm.copiedFrom"}, func(obj runtime.Object) error {
		s.objects = append(s.objects, obj.(*unstructured.Unstructured))
		return nil
	})
	if err != nil {
		return fmt.Errorf("list %s: %w", resource.GroupResource(), err)
	}
	return nil
}

// readDeployments reads those of synapse-operator, for their images.
func (s *survey) readDeployments(ctx context.Context) error {
	deployments := s.dynamic.Resource(deploymentKind.GroupVersion().WithResource("deployments"))
	for _, obj := range s.objects {
		if obj.GroupVersionKind().Group != object.GroupSynapseOperator {
			continue
		}
		deployment, err := deployments.Namespace(obj.GetNamespace()).Get(ctx, obj.GetName(), metav1.GetOptions{})
		if err == nil {
			s.objects = append(s.objects, deployment)
		} else if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
