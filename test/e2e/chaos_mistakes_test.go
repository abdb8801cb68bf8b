package e2e

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// mistake is something that a person does to one object. It returns how they take it back.
type mistake struct {
	name string
	// kinds are those that it is made on. With none, it is made on any.
	kinds []object.Kind
	make  func(*chaos, *member) (takeBack func())
}

var (
	// withRecord are the kinds of which every object in the fleet has a record.
	withRecord = []object.Kind{
		object.Cluster,
		object.Tenant,
		object.GitRepo,
		object.TenantResource,
		object.GlobalTenantResource,
		object.Bundle,
		object.Synapse,
	}
	// needNoOthersGone are those whose teardown waits for nothing that a person must delete.
	needNoOthersGone = slices.DeleteFunc(slices.Clone(object.Kinds), func(kind object.Kind) bool {
		return kind.Name == object.Tenant.Name || kind.Name == object.Catalog.Name
	})

	mistakes = []mistake{
		{"delete, and apply again", nil, (*chaos).deleteAndApplyAgain},
		{"delete, and pawl restore", nil, (*chaos).deleteAndRestore},
		{"kubectl replace", nil, replacing()},
		{"kubectl replace --force", needNoOthersGone, replacing("--force")},
		{"a label edit", []object.Kind{object.Cluster, object.Tenant}, (*chaos).relabel},
		{"a deleted record", withRecord, (*chaos).deleteRecord},
		{"a removed finalizer", nil, (*chaos).removeFinalizer},
		{"a removed finalizer, and a delete", []object.Kind{object.Cluster, object.GitRepo}, (*chaos).letGetAway},
	}
)

// blunder makes each mistake that many times, half of them on a Cluster, and lets a fault strike before they are taken back.
// None counts as a new life, so the checks allow no value to change.
func (c *chaos) blunder(rounds int) {
	for round := range rounds {
		var touched []*member
		var takeBacks []func()
		for i, m := range mistakes {
			victim := c.victim(m, (round+i)%2 == 0, touched)
			if victim == nil {
				continue
			}
			c.Logf("mistake: %s, on %s", m.name, victim.Ref)
			touched, takeBacks = append(touched, c.family(victim)...), append(takeBacks, m.make(c, victim))
		}
		c.strikeOnce(round)
		for _, takeBack := range takeBacks {
			takeBack()
		}
		c.strikeOnce(round)
		c.requireOrder()
	}
}

// strikeOnce kills something while Pawl is at work.
func (c *chaos) strikeOnce(round int) {
	kills := slices.DeleteFunc(slices.Clone(mishaps), func(m mishap) bool { return m.name[:4] != "kill" })
	fault := kills[c.random.IntN(len(kills))]
	c.awaitActivity()
	mend, _ := fault.strike(c)
	mend()
	c.Logf("fault in round %d: %s", round+1, fault.name)
}

// victim returns nil if every object that would do is a part of another mistake.
func (c *chaos) victim(m mistake, prefersCluster bool, touched []*member) *member {
	kinds := m.kinds
	if kinds == nil {
		kinds = object.Kinds
	}
	free := slices.DeleteFunc(c.wanted(kinds...), func(candidate *member) bool {
		return slices.ContainsFunc(c.family(candidate), func(m *member) bool { return slices.Contains(touched, m) })
	})
	c.random.Shuffle(len(free), func(i, j int) { free[i], free[j] = free[j], free[i] })
	if i := slices.IndexFunc(free, func(m *member) bool { return m.Kind == object.Cluster.Name }); prefersCluster &&
		i >= 0 {
		return free[i]
	}
	if len(free) == 0 {
		return nil
	}
	return free[0]
}

// family returns a member and those that it takes along.
func (c *chaos) family(m *member) []*member {
	return slices.DeleteFunc(slices.Clone(c.fleet), func(other *member) bool { return other != m && other.parent != m })
}

// onLive repeats a request until it is answered. The API server may only just be coming back.
func (c *chaos) onLive(m *member, request func(client.Object) error) {
	c.eventually(func(t *assert.CollectT) {
		obj, err := m.manifest()
		require.NoError(t, err)
		require.NoError(t, client.IgnoreNotFound(request(obj)))
	})
}

func (c *chaos) deleteFamily(m *member) {
	for _, relative := range c.family(m) {
		c.onLive(relative, func(obj client.Object) error { return env.kube.Delete(c.Ctx, obj) })
	}
}

func (c *chaos) awaitFamilyGone(m *member) {
	for _, relative := range c.family(m) {
		c.eventually(func(t *assert.CollectT) { require.Nil(t, c.live(relative), relative.Ref) })
	}
}

func (c *chaos) deleteAndApplyAgain(m *member) func() {
	c.deleteFamily(m)
	return func() {
		c.awaitFamilyGone(m)
		for _, relative := range c.family(m) {
			c.write(relative)
		}
	}
}

// deleteAndRestore does not wait, so it finds the teardowns at any point.
func (c *chaos) deleteAndRestore(m *member) func() {
	c.deleteFamily(m)
	return func() {
		for _, relative := range c.family(m) {
			c.eventually(func(t *assert.CollectT) {
				o := c.tryPawl("restore", relative.Kind+"/"+relative.Name, "-n", relative.team+"-a")
				obj := c.live(relative)
				require.True(t, obj != nil && !object.Deleting(obj), o.stderr)
			})
		}
	}
}

func replacing(flags ...string) func(*chaos, *member) func() {
	return func(c *chaos, m *member) func() {
		obj, err := m.manifest()
		require.NoError(c, err)
		c.eventually(func(t *assert.CollectT) {
			o := c.command(asJSON(c, obj), "kubectl", append([]string{"replace", "-f", "-"}, flags...)...)
			require.Zero(t, o.code, o.stderr)
		})
		return func() {}
	}
}

// relabel takes a Cluster from its Automation, or a Tenant from its GlobalTenantResource.
func (c *chaos) relabel(m *member) func() {
	c.onLive(m,
		func(obj client.Object) error { return c.mergePatch(obj, `{"metadata": {"labels": {"team": "typo"}}}`) })
	return func() { c.write(m) }
}

func (c *chaos) deleteRecord(m *member) func() {
	ref := object.RecordRef(m.Ref, namespace)
	c.Delete(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}})
	return func() {}
}

func (c *chaos) removeFinalizer(m *member) func() {
	c.onLive(m, func(obj client.Object) error { return c.mergePatch(obj, `{"metadata": {"finalizers": null}}`) })
	return func() {
		c.eventually(func(t *assert.CollectT) { require.Contains(t, c.live(m).GetFinalizers(), v1alpha1.Finalizer) })
	}
}

func (c *chaos) letGetAway(m *member) func() {
	c.removeFinalizer(m)
	return c.deleteAndApplyAgain(m)
}

func (c *chaos) mergePatch(obj client.Object, patch string) error {
	return env.kube.Patch(c.Ctx, obj, client.RawPatch(types.MergePatchType, []byte(patch)))
}

// leaveDeletionPolicies has the fleet say Delete nowhere, or again wherever it can.
func (c *chaos) leaveDeletionPolicies(atDefaults bool) {
	for _, m := range c.fleet {
		m.atDefaults = atDefaults
		if m.wanted {
			c.write(m)
		}
	}
}
