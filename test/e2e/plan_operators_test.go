package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/test/registry"
)

const plannedCatalog = `
apiVersion: v1
kind: ConfigMap
metadata: {name: TENANT-stock, namespace: pawl-system}
data: {all.json: %q}
---
apiVersion: pawl.dev/v1alpha1
kind: Catalog
metadata: {name: TENANT-stock, labels: {scene: TENANT}}
spec: {source: {configMap: {name: TENANT-stock}}}
---`

const plannedOperators = `
apiVersion: pawl.dev/v1alpha1
kind: Operator
metadata: {name: TENANT-app, labels: {scene: TENANT}}
spec: {packageName: TENANT-app, installNamespace: TENANT-home, crdDeletionPolicy: Delete}
---
apiVersion: pawl.dev/v1alpha1
kind: Operator
metadata: {name: TENANT-hooked, labels: {scene: TENANT}}
spec: {packageName: TENANT-hooked, installNamespace: TENANT-home}
`

// It runs alone, as its plans would show what the Operators of other tests are in the middle of.
func TestPlanForetellsWhatOperatorsInstall(t *testing.T) {
	r := rehearse(alone(t))
	s := withRegistry(r.scene, registry.Options{})
	base, app := r.Expand("TENANT-base"), r.Expand("TENANT-app")
	offers := []offer{
		{pkg: base, version: "1.0.0"}, {pkg: app, version: "1.0.0", needsAPI: base, extra: "dropped"},
		{pkg: r.Expand("TENANT-hooked"), version: "1.0.0", needsAPI: base, webhooks: true},
	}
	stock := func(more ...offer) string { return fmt.Sprintf(plannedCatalog, s.publish(append(offers, more...)...)) }
	r.shows(r.checkApply(stock()+plannedOperators), "+ TENANT-app 1.0.0 (stable)", "Install TENANT-base 1.0.0",
		"create Deployment TENANT-home/TENANT-app", "tls.key: (hidden)", "caBundle: (known after apply)")

	// Only the catalog changes, and an Operator follows it along two edges.
	upgrades := []offer{
		{pkg: app, version: "1.1.0", replaces: "1.0.0", needsAPI: base},
		{pkg: app, version: "1.2.0", replaces: "1.1.0", needsAPI: base, extra: "added"},
	}
	r.shows(r.checkApply(stock(upgrades...)),
		"Operator TENANT-app, because it is resolved again after Catalog TENANT-stock", "- v1.1.0",
		"delete ConfigMap TENANT-home/dropped", "create ConfigMap TENANT-home/added")

	thing := s.storeThing(app, r.Expand("TENANT-home"))
	refused := r.plan(stock(append(upgrades, offer{pkg: app, version: "2.0.0", replaces: "1.2.0", field: "weight"})...))
	assert.Equal(t, 6, refused.code)
	assert.Contains(t, refused.stdout, "it could lose what is stored")
	s.Delete(thing)

	r.shows(r.checkDelete(stock(upgrades...)+plannedOperators),
		"delete CustomResourceDefinition things.TENANT-app.example.com", "delete Deployment TENANT-home/TENANT-base",
		"without its conversion webhook", "delete the content of Catalog TENANT-stock")
}
