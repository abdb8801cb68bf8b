package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/test/kubelet"
	"pawl.dev/pawl/test/registry"
)

func TestPackageThatOthersNeedIsLeftToThem(t *testing.T) {
	s := withRegistry(parallel(t), registry.Options{})
	lib, shared, app := s.Uniq("lib"), s.Uniq("shared"), s.Uniq("app")
	s.stock(offer{pkg: lib, version: "1.0.0"}, offer{pkg: app, version: "1.0.0", needsAPI: shared},
		offer{pkg: shared, version: "1.0.0"}, offer{pkg: shared, version: "2.0.0", replaces: "1.0.0", needsAPI: lib})
	own, dependant := s.request(
		shared,
		`{version: 1.0.0, crdDeletionPolicy: Delete}`,
	), s.request(app, `crdDeletionPolicy: Delete`)
	s.awaitVersion(own, "1.0.0")
	s.awaitVersion(dependant, "1.0.0")

	// What the two share gets a dependency while one of them does nothing, and then the other goes.
	s.Patch(dependant, `{"spec": {"suspend": true}}`)
	s.await(dependant, "Suspended")
	s.Patch(own, `{"spec": {"version": "2.0.0"}}`)
	s.awaitVersion(own, "2.0.0")
	installed := s.objectsOf(lib, shared, app)
	s.deleteAndWait(own)
	assert.Equal(t, installed, s.objectsOf(lib, shared, app))
	s.Patch(dependant, `{"spec": {"suspend": false}}`)
	s.awaitVersion(dependant, "1.0.0")

	// An Operator is renamed, as a sync from git does it: the old one goes before the new one has a verdict.
	installed = s.objectsOf(lib, shared, app)
	renamed := s.request(s.Uniq("renamed"), `{packageName: %s, crdDeletionPolicy: Delete}`, app)
	s.deleteAndWait(dependant)
	s.awaitVersion(renamed, "1.0.0")
	assert.Equal(t, installed, s.objectsOf(lib, shared, app))
	s.deleteAndWait(renamed)
	s.requireOnlyCRDsLeft(0, lib, shared, app)
}

func TestNothingIsLostOrTakenBackUnasked(t *testing.T) {
	s := withRegistry(parallel(t), registry.Options{})
	lib, app := s.Uniq("lib"), s.Uniq("app")
	s.stock(offer{pkg: lib, version: "1.0.0"}, offer{pkg: app, version: "1.0.0", needsAPI: lib},
		offer{pkg: app, version: "2.0.0", replaces: "1.0.0"})
	ns := s.annotatedNamespace("unasked", kubelet.Hold, "")
	o := s.request(app, `{version: 1.0.0, installNamespace: %s, crdDeletionPolicy: Delete}`, ns.Name)
	s.awaitVersion(o, "1.0.0")
	thing := operators.Entry{
		APIVersion: lib + ".example.com/v1",
		Kind:       "Thing",
		Namespace:  ns.Name,
		Name:       "data",
	}.Object()
	s.Create(thing)

	// The bundle's stored copy comes back.
	stored := func() string {
		return s.must("kubectl", "get", "secrets", "-n", namespace, "-o=name",
			"--selector="+contentOf(operators.Owner(app)))
	}
	copied := stored()
	s.must("kubectl", "delete", "-n", namespace, strings.TrimSpace(copied))
	s.must("pawl", "replay", "operator/"+app)
	assert.Equal(t, copied, stored())

	// A typo in the middle of an upgrade.
	s.Patch(ns, `{"metadata": {"annotations": {%q: %q}}}`, kubelet.Hold, app)
	s.Patch(o, `{"spec": {"version": "2.0.0"}}`)
	s.awaitMessage(o, "WaitingForReadiness", "Install "+app+" 2.0.0")
	upgrading := s.objectsOf(lib, app)
	s.Patch(o, `{"spec": {"version": "20.0.0"}}`)
	s.awaitMessage(o, "WaitingForReadiness", "No bundle matches")
	assert.Equal(t, upgrading, s.objectsOf(lib, app))

	// The upgrade drops the dependency, but not its data.
	s.Patch(o, `{"spec": {"version": "2.0.0"}}`)
	s.Patch(ns, `{"metadata": {"annotations": null}}`)
	s.awaitVersion(o, "2.0.0")
	s.requireOnlyCRDsLeft(1, lib)

	// Nor does that go with an Operator for whose dependency it was there already.
	s.Patch(o, `{"spec": {"version": "1.0.0", "upgradeConstraintPolicy": "Ignore"}}`)
	s.awaitVersion(o, "1.0.0")
	s.deleteAndWait(o)
	s.requireOnlyCRDsLeft(0, app)
	s.requireOnlyCRDsLeft(1, lib)
	assert.True(t, s.Exists(thing))
}
