package trigger

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/internal/group"
	"pawl.dev/pawl/internal/object"
)

// Every informer is built, but only those run that the groups need. The others stay empty, and take no right.
// The trigger's rights, in deploy/chart/files/rights.yaml, follow this file and madeKinds.

// needed returns the informers that must be full before any object is looked at, but for those of inputs.
func (c *caches) needed() []cache.SharedIndexInformer {
	groups := c.settings.Groups
	informers := []cache.SharedIndexInformer{c.records, c.backups}
	add := func(informer cache.SharedIndexInformer, forAnyOf ...group.Name) {
		if groups.Has(forAnyOf...) {
			informers = append(informers, informer)
		}
	}
	add(c.operatorRecords, group.Operators)
	add(c.states, group.Automations)
	add(c.namespaces, group.Replication, group.Trust, group.Automations)
	add(c.crds, group.Replication, group.Automations)
	add(c.templates, group.Of(object.TenantTemplate.Kind)...)
	for kind, informer := range c.objects {
		add(informer, group.Of(kind)...)
	}
	for kind, informer := range c.made {
		if !madeKinds[kind].optional {
			informers = append(informers, informer)
		}
	}
	return informers
}

// watchInputs builds the caches of the Secrets and ConfigMaps that objects may name. Where those can only be in a few namespaces,
// it watches no other: RBAC cannot tell the right to list their metadata from the right to read them.
func (c *caches) watchInputs() error {
	groups := c.settings.Groups
	c.kinds.always, c.fewSecrets = map[schema.GroupKind]schema.GroupVersionResource{}, map[string]*kindCache{}
	if groups.Has(group.Replication, group.Trust, group.Matrix, group.Operators) {
		c.kinds.always[configMapKind] = configMaps
	}
	if groups.Has(group.Replication, group.Matrix, group.Operators) {
		c.kinds.always[secretKind] = secrets
		return nil
	}
	var namespaces []string
	if groups.Has(group.Onboarding) {
		namespaces = c.settings.CredentialNamespaces()
	}
	if groups.Has(group.Trust) {
		namespaces = append(namespaces, c.settings.TrustNamespace())
	}
	for _, namespace := range namespaces {
		informer, err := c.kinds.informerOf(secretKind, watched{resource: secrets, namespace: namespace})
		if err != nil {
			return err
		}
		c.fewSecrets[namespace] = &kindCache{SharedIndexInformer: informer, resource: secrets}
	}
	return nil
}

func (c *caches) startInputs(ctx context.Context) (full []cache.InformerSynced, _ error) {
	for _, informer := range c.fewSecrets {
		go informer.RunWithContext(ctx)
		full = append(full, informer.HasSynced)
	}
	for kind, resource := range c.kinds.always {
		started, err := c.kinds.start(kind, resource)
		if err != nil {
			return nil, err
		}
		full = append(full, started.HasSynced)
	}
	return full, nil
}

// cacheOf returns the running cache that holds the inputs of a kind in a namespace, or nil.
func (c *caches) cacheOf(kind schema.GroupKind, namespace string) *kindCache {
	if few := c.fewSecrets[namespace]; few != nil && kind == secretKind {
		return few
	}
	return c.kinds.get(kind)
}
