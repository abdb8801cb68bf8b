package preview

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/operators"
)

func objectsOf(t *testing.T, lines string) objectsByRef {
	objects := objectsByRef{}
	for _, obj := range parseObjects(t, lines) {
		objects[storedRef(obj)] = obj
	}
	return objects
}

// The cluster has no client here, so a second list, which could see another run's write, would panic.
func TestRecordsDifferOnlyByWhatThePlanWrites(t *testing.T) {
	set := operators.OperatorKind.Records
	record := func(name string) string {
		return "{kind: ConfigMap, metadata: {name: " + name + ", namespace: pawl-system, " +
			"labels: {pawl.dev/managed-as: " + set.ManagedAs + "}}}\n"
	}
	c := newLiveCluster(&Activities{Settings: settings.Default()})
	c.stored[set] = objectsOf(t, record("kept")+record("removed"))
	changes := objectsOf(t, record("added")+"{kind: ConfigMap, metadata: {name: other, namespace: pawl-system}}")
	changes[storedRef(parseObjects(t, record("removed"))[0])] = nil

	names := func(applied bool) (names []string) {
		for _, record := range c.store(t.Context(), changes, applied).Records(set) {
			names = append(names, record.Name)
		}
		return names
	}
	assert.Equal(t, []string{"added", "kept"}, names(true))
	assert.Equal(t, []string{"kept", "removed"}, names(false))
}

func TestAnEditSinceTheListIsNotThePlans(t *testing.T) {
	listed := parseObjects(t, "{kind: Namespace, metadata: {name: a, labels: {tier: old}}}")[0]
	c := newLiveCluster(&Activities{Settings: settings.Default()})
	c.lists[kind.Namespaces.Kind] = append(c.lists[kind.Namespaces.Kind], asStored(listed))
	c.before = objectsOf(t, "{kind: Namespace, metadata: {name: a, labels: {tier: new}}}")

	for _, applied := range []bool{false, true} {
		assert.Equal(t, "new", c.store(t.Context(), c.before, applied).Get(storedRef(listed)).GetLabels()["tier"])
	}
}
