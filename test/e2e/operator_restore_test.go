package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/test/registry"
)

func TestOperatorComesBackAtItsVersionWithItsObjects(t *testing.T) {
	s := withRegistry(parallel(t), registry.Options{})
	lib, app := s.Uniq("lib"), s.Uniq("app")
	offers := []offer{{pkg: lib, version: "1.0.0"}, {pkg: app, version: "1.0.0", needsAPI: lib}}
	s.stock(offers...)
	o := s.request(app, `{}`)
	s.awaitVersion(o, "1.0.0")
	thing := operators.Entry{
		APIVersion: app + ".example.com/v1",
		Kind:       "Thing",
		Namespace:  "default",
		Name:       app,
	}.Object()
	s.Create(thing)

	// No edge leads to this version, so only a fresh install would take it.
	stock := s.stock(append(offers, offer{pkg: app, version: "3.0.0", replaces: "2.0.0", needsAPI: lib},
		offer{pkg: app, version: "2.0.0", needsAPI: lib})...)
	s.awaitResolved()
	manifest := s.must("kubectl", "get", "operators.pawl.dev/"+app, "-o=yaml")
	require.Zero(t, s.command(manifest, "kubectl", "replace", "--force", "-f", "-").code)
	s.awaitVersion(o, "1.0.0")

	s.deleteAndWait(o)
	s.deleteAndWait(stock)
	s.requireOnlyCRDsLeft(2, lib, app)
	s.must("pawl", "restore", "catalog/"+stock.Name)
	s.must("pawl", "restore", "operator/"+app)
	s.awaitVersion(o, "1.0.0")
	assert.Equal(t, []string{lib + " 1.0.0", app + " 1.0.0"}, bundlesOf(o))
	assert.True(t, s.Exists(deploymentOf(app, app+"-system")))
	assert.True(t, s.Exists(thing))

	// Another request starts afresh.
	s.deleteAndWait(o)
	s.awaitVersion(s.request(app, `version: ">=2.0.0"`), "3.0.0")
}

func TestLostRecordsOfPackagesAndCatalogsAreMadeAgain(t *testing.T) {
	s := withRegistry(parallel(t), registry.Options{})
	lib, app := s.Uniq("lib"), s.Uniq("app")
	stock := s.stock(offer{pkg: lib, version: "1.0.0"}, offer{pkg: app, version: "1.0.0", needsAPI: lib})
	own, dependant := s.request(lib, `{}`), s.request(app, `{}`)
	s.awaitVersion(own, "1.0.0")
	s.awaitVersion(dependant, "1.0.0")
	installed, libOnly := s.objectsOf(lib, app), s.objectsOf(lib)
	record := func(name string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	}
	for _, name := range []string{operators.PackageRecord(app), operators.CatalogRecord(stock.Name)} {
		s.Delete(record(name))
		s.eventually(func(t *assert.CollectT) { require.True(t, s.Exists(record(name))) })
	}
	s.awaitVersion(dependant, "1.0.0")
	assert.Equal(t, installed, s.objectsOf(lib, app))

	// A teardown that finds no records uninstalls all the same, and spares what a suspended Operator uses.
	s.Patch(own, `{"spec": {"suspend": true}}`)
	s.Patch(dependant, `{"spec": {"suspend": true}}`)
	s.await(own, "Suspended")
	s.await(dependant, "Suspended")
	s.Delete(record(operators.PackageRecord(lib)))
	s.Delete(record(operators.PackageRecord(app)))
	s.Delete(dependant)
	s.Patch(dependant, `{"spec": {"suspend": false}}`)
	s.awaitGone(dependant)
	s.requireOnlyCRDsLeft(1, app)
	assert.Equal(t, libOnly, s.objectsOf(lib))

	// With no note of the package anywhere, only a person can let the Operator go.
	s.Delete(record(operators.PackageRecord(lib)))
	s.Patch(record("pawl-record.operator."+lib), `{"data": {%q: "{}"}}`, operators.UsagesEntry)
	s.Delete(own)
	s.Patch(own, `{"spec": {"suspend": false}}`)
	s.awaitMessage(own, "RecordLost", "Pawl cannot uninstall "+lib)
	s.must("pawl", "confirm", "operator/"+lib)
	s.awaitGone(own)
	assert.Equal(t, libOnly, s.objectsOf(lib))
}
