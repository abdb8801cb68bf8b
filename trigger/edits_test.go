package trigger

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/kinds"
	"pawl.dev/pawl/test/seeded"
)

// wrote returns an entry of managedFields, from some seconds after the object was created.
func wrote(manager string, second int, owns string) string {
	return fmt.Sprintf(`{manager: %s, time: "2027-01-01T00:00:%02dZ", fieldsV1: {%s}}, `, manager, second, owns)
}

// versions feeds a trigger's journal with versions of one Cluster.
type versions struct {
	require.TestingT
	trigger *Trigger
	count   int
}

var editedCluster = object.Cluster.Ref("", "c")

func newVersions(t require.TestingT) *versions {
	return &versions{TestingT: t, trigger: &Trigger{journal: newJournal()}}
}

func (v *versions) add(generation int, managers, rest string) *versions {
	v.count++
	raw := &unstructured.Unstructured{}
	require.NoError(v, yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: pawl.dev/v1alpha1, kind: Cluster, %s, metadata: {
  name: c, uid: u, creationTimestamp: "2027-01-01T00:00:00Z", resourceVersion: "%d", generation: %d, managedFields: [%s]}}`,
		rest, v.count, generation, managers), raw))
	cached := v.trigger.decodeAndNote([]kind.Kind{kinds.Named(editedCluster.Kind)}, raw)
	require.Empty(v, cached.GetManagedFields())
	return v
}

func (v *versions) untold() []run.Edit {
	return v.trigger.journal.untoldUpTo(editedCluster, strconv.Itoa(v.count))
}

// take returns a line for each edit since the last call.
func (v *versions) take() (lines []string) {
	for _, e := range v.untold() {
		lines = append(
			lines,
			fmt.Sprint(e.Action, " ", e.Managers, e.Fields, e.Removed, map[bool]string{true: " missed"}[e.Missed]),
		)
	}
	v.trigger.journal.drop(editedCluster, strconv.Itoa(v.count))
	return lines
}

func TestEditsNameOnlyTheManagerThatIsKnown(t *testing.T) {
	const name, facts = `"f:spec": {"f:displayName": {}}`, `"f:spec": {"f:facts": {.: {}, "f:a": {}}}`
	const noFacts = `"f:spec": {"f:facts": {}}`
	for reason, c := range map[string]struct {
		generation     int
		managers, spec string
		want           []string
	}{
		"a status or a resync is no edit": {1, wrote("helm", 1, facts), `facts: {a: one}`, nil},
		"the new owner has set a field": {
			2, wrote("helm", 1, noFacts) + wrote("edit", 1, `"f:spec": {"f:facts": {"f:a": {}}}`), `facts: {a: two}`,
			[]string{"changed [edit] [spec.facts.a] []"},
		},
		"a patch that only removes leaves no trace, and is not the creator's": {
			2, wrote("helm", 1, noFacts), `facts: {}`, []string{"changed [] [] [spec.facts.a]"},
		},
		"an apply that only removes moves its time": {
			2, wrote("helm", 5, noFacts), `facts: {}`, []string{"changed [helm] [] [spec.facts.a]"},
		},
		"one write has set one field and removed another": {
			2, wrote("helm", 1, noFacts) + wrote("edit", 5, name), `displayName: x`,
			[]string{"changed [edit] [spec.displayName] [spec.facts.a]"},
		},
		"after a gap each field has its owner, and a removal has none": {
			4, wrote("edit", 5, name) + wrote("flux", 6, `"f:spec": {"f:tokenLifeTime": {}}`), `displayName: x, tokenLifeTime: 1h`,
			[]string{"changed [edit] [spec.displayName] []", "changed [] [] [spec.facts.a]", "changed [flux] [spec.tokenLifeTime] []"},
		},
	} {
		v := newVersions(t).add(1, wrote("helm", 1, facts), `spec: {facts: {a: one}}, status: {observedGeneration: -1}`)
		assert.Equal(t, []string{"created [helm] [] []"}, v.take())
		assert.Equal(t, c.want, v.add(c.generation, c.managers, "spec: {"+c.spec+"}").take(), reason)
	}
}

func TestEditsWhileNoTriggerRanHaveNoFields(t *testing.T) {
	const spec = `"f:spec": {"f:displayName": {}}`
	managers := wrote("before", 1, spec) + wrote("after", 9, spec) + wrote("labeller", 9, `"f:metadata": {}`) +
		`{manager: pawl, subresource: status, time: "2027-01-01T00:00:05Z"}`
	assert.Empty(t, newVersions(t).add(3, managers, `status: {observedGeneration: 3}`).take())
	assert.Equal(t, []string{"changed [after] [] [] missed"},
		newVersions(t).add(3, managers, `status: {observedGeneration: 1}`).take())
	assert.Equal(t, []string{"created [] [] []", "changed [after] [] [] missed"},
		newVersions(t).add(2, managers, `status: {}`).take(), "the creator's fields may have changed hands")
}

func TestEditsWaitForTheCacheAndStayBounded(t *testing.T) {
	v := newVersions(t).add(1, "", `status: {observedGeneration: 1}`)
	for i := range 200 {
		owns := fmt.Sprintf(`"f:spec": {"f:facts": {"f:k%d": {}}}`, i)
		v.add(i+2, wrote(fmt.Sprint("m", i), 1, owns), fmt.Sprintf("spec: {facts: {k%d: hunter2}}", i))
		if i == 1 {
			assert.Len(t, v.trigger.journal.untoldUpTo(editedCluster, "2"), 1, "the cache lacks the second edit")
		}
	}
	edits := v.untold()
	require.Len(t, edits, run.MaxEdits)
	last := edits[len(edits)-1]
	assert.Equal(t, []string{"m0"}, edits[0].Managers)
	assert.Contains(t, last.Managers, "", "some managers did not fit")
	assert.LessOrEqual(t, len(last.Managers), run.MaxManagers)
	assert.Equal(t, 2*(200-run.MaxEdits+1), len(last.Fields)+len(last.Removed)+last.MoreFields)
	encoded, err := json.Marshal(edits)
	require.NoError(t, err)
	assert.NotContains(t, string(encoded), "hunter2")

	v.take()
	assert.Empty(t, v.trigger.journal.untold)
}

func TestDifferencesNameFieldsAndItems(t *testing.T) {
	for _, c := range [][4]string{
		{`{s: [{name: a, x: 1}, {name: b}]}`, `{s: [{name: c}, {name: a, x: 2}]}`, "", "[s[a].x -s[b] s[c]]"},
		{`{s: [{name: a}, {name: b}]}`, `{s: [{name: b}, {name: a}]}`, "", "[s]"},
		{`{s: [a, b]}`, `{s: [a, c]}`, "", "[s[1]]"},
		{`{s: [a, b]}`, `{s: [a]}`, "", "[s]"},
		{`{m: {a.b: 1}}`, `{}`, "", "[-m[a.b]]"},
		{`{suspend: true}`, `{}`, `{suspend: false}`, "[suspend]"},
		{`{a: {b: {c: {d: [{name: secret}]}}}}`, `{a: {b: {c: {d: [{name: other}]}}}}`, "", "[a.b.c.d[0].name]"},
	} {
		var before, after, stored any
		require.NoError(t, yaml.Unmarshal([]byte(c[0]), &before))
		require.NoError(t, yaml.Unmarshal([]byte(c[1]), &after))
		require.NoError(t, yaml.Unmarshal([]byte(c[2]), &stored))
		if stored == nil {
			stored = after
		}
		var paths []string
		for _, d := range differences(nil, before, after, stored) {
			paths = append(paths, map[bool]string{true: "-"}[d.removed]+d.path.String())
		}
		assert.Equal(t, c[3], fmt.Sprint(paths), c)
	}
}

func TestWriterOfAnInputIsNeverAnEarlierOne(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var now int64 = 1
		entries := managers{{name: "a", wroteAt: now}}
		for range 10 {
			before, writer := entries.lastWrite(), rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "writer")
			passed := rapid.Int64Range(0, 1).Draw(t, "seconds")
			now += passed
			leavesTrace := rapid.Bool().Draw(t, "sets a field")
			var next managers
			for _, m := range entries {
				if (m.name != writer || !leavesTrace) && rapid.IntRange(0, 3).Draw(t, "fields left") > 0 {
					next = append(next, m)
				}
			}
			if leavesTrace {
				next = append(next, manager{name: writer, wroteAt: now})
			}
			entries = next
			named := entries.lastWrite().since(before)
			assert.Contains(t, []string{writer, ""}, named)
			assert.True(t, named == writer || !leavesTrace || passed == 0)
		}
	})
}

// Go rounds an allocation up to 288 bytes, and then to 320.
func TestLastWriteTakesNoRoomInACache(t *testing.T) {
	assert.LessOrEqual(t, unsafe.Sizeof(Object{}), uintptr(288))
}
